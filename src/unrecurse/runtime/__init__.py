"""What compiled code calls. Imports no compiler."""
