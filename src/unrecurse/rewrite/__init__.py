"""Splices converted functions into source text."""
