"""Adds a depth check to functions that are not compiled, so that they can use stack segments."""
