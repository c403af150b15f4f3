"""Puts compiled code into a running program: decorator, import hook, code cache."""
