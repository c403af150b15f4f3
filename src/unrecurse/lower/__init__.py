"""Python syntax to raw IR: the only place that knows Python's evaluation rules."""
