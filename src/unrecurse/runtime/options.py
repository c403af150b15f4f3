"""What the variable UNRECURSE asks for."""

import os

# `unrecurse run --jit` sets this, and not the variable, which child programs would inherit.
jit = os.environ.get("UNRECURSE") == "jit"


def is_off() -> bool:
    return os.environ.get("UNRECURSE") == "off"
