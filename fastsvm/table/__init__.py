"""Models of tables, whose columns need preparing."""
