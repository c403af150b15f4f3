"""The back end that compiles functions to machine code, for `jit=True`."""
