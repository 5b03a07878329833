"""Immutable values, and how they are checked, stored and upgraded."""
