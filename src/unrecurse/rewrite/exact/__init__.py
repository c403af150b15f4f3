"""Puts the exact compiler's output into a file, with the helpers of `runtime.portable`."""
