"""Which recursive calls can be compiled without changing what the program does, and why not."""
