"""Recursive Python at any depth: a compiler from recursion to loops with an explicit stack."""
