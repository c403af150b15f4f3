"""Gives a file the short drivers of `runtime.readable`, and reads back code that uses them."""
