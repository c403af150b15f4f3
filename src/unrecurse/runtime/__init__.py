"""What compiled code calls, and the two ways to more stack. Nothing here imports the compiler."""
