"""Measures unrecurse beside native recursion and other libraries: `python -m benchmarks`."""
