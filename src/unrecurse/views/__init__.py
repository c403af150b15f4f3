"""What `explain` and `trace` show: the compiler's stages, its decisions, and a machine at work."""
