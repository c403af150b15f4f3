"""What `quiet` makes programs from. Each topic has `SHAPES`, and `RULES` for their holes."""
