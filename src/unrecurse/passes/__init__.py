"""IR to IR, one pass to a file."""
