"""IR to Python syntax."""
