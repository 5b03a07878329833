"""Reads and writes the model files of LIBSVM."""
