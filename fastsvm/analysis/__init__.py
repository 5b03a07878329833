"""Judges fitted models from the outside: their certificates and their margins."""
