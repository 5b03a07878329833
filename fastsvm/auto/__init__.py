"""AutoSVC and AutoSVR, which take a table as it comes and choose their own model."""
