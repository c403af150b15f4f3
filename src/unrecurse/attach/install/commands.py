"""Finds an installed command, such as `flake8`, so that it can run in this process."""

import os
from importlib.metadata import entry_points

from unrecurse.attach.files import read_bytes

_CALLS_ENTRY_POINT = """\
import sys
from {module} import {name}
sys.exit({attribute}())
"""


def source_for(command: str) -> str | None:
    """A script that does what a console script of this Python's does."""
    for entry in entry_points(group="console_scripts", name=command):
        name = entry.attr.partition(".")[0]
        return _CALLS_ENTRY_POINT.format(module=entry.module, name=name, attribute=entry.attr)
    return None


def is_python(path: str) -> bool:
    """Whether its `#!` line names Python."""
    try:
        first = read_bytes(path).partition(b"\n")[0]
    except OSError:
        return False
    words = first.removeprefix(b"#!").split() if first.startswith(b"#!") else []
    return any(os.path.basename(word).startswith(b"python") for word in words)
