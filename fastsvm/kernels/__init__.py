"""Kernels, their matrices and their feature maps."""
