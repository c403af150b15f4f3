"""From one function's raw IR to LLVM's language."""
