"""Writes a model as one C99 file. export.py puts the parts together."""
