"""Helpers that generated code calls, and that `convert` copies into its output.

Generated code spells the helper `drive` as `_ur_drive`. Top-level names are unique across these
modules. They import only the standard library and each other, and run on Python 3.9 once their
annotations are stripped.
"""

PREFIX = "_ur_"
HELPER = "\0unrecurse helper "  # starts a constant that stands for one, in compiled code
DEFAULT_MAX_DEPTH = 6_000_000
