"""Recursion in a whole codebase: a summary of each file, linked into one graph, then reported."""
