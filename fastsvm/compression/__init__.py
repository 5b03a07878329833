"""Smaller models: a projection, a new fit on a few vectors, or both, within a budget."""
