"""Measures unrecurse beside plain recursion and other libraries: `python -m benchmarks`."""
