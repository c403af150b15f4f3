"""What machine code calls, written in the dialect of `jit.llvm.dialect`. Python never runs it.

A routine borrows its arguments unless it says that it consumes them. One that gives a value gives
a new reference. With an exception set, a routine gives 0, and a test gives -1.
"""
