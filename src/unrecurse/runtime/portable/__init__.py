"""Helpers that generated code calls, and that `convert` copies into its output.

Generated code spells the helper `drive` as `_ur_drive`. Top-level names are unique across these
modules. They import only the standard library and each other, and run on Python 3.9 once their
annotations are stripped. The one exception is `runtime.budget.look`, in whose place a converted
file gets `limits.look`.
"""

PREFIX = "_ur_"
BUILTIN = "_ur_builtin_"  # starts the name under which converted source imports a builtin
HELPER = "\0unrecurse helper "  # starts a constant that stands for one, in compiled code
