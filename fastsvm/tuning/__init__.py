"""Searches for C, ε and γ, and paths along C."""
