"""Reads a table from a file. Each format gives rows of text, and `Table` casts their columns."""
