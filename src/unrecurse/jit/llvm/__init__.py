"""Writing LLVM's language and compiling it. Nothing here knows about Python's objects."""
