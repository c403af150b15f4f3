"""Unified diffs, in the form that `git apply` and `patch -p1` take."""

import difflib
import io
import os
from pathlib import Path

_COLOURS = {b"+": b"\x1b[32m", b"-": b"\x1b[31m", b"@": b"\x1b[36m"}


def diff(path: Path, old: bytes | None, new: bytes) -> bytes:
    """`old` is None for a new file. As for those programs, only "\\n" ends a line."""
    is_below = path.is_absolute() and path.is_relative_to(Path.cwd())
    name = os.fsencode((path.relative_to(Path.cwd()) if is_below else path).as_posix().lstrip("/"))
    name += b"\t" * (b" " in name)
    before, after = (io.BytesIO(data or b"").readlines() for data in (old, new))
    origin = b"/dev/null" if old is None else b"a/" + name
    lines = difflib.diff_bytes(difflib.unified_diff, before, after, origin, b"b/" + name)
    unended = b"\n\\ No newline at end of file\n"
    return b"".join(line if line.endswith(b"\n") else line + unended for line in lines)


def coloured(patch: bytes) -> bytes:
    return b"".join(map(_coloured_line, patch.splitlines(keepends=True)))


def _coloured_line(line: bytes) -> bytes:
    colour = _COLOURS.get(line[:1])
    return colour + line.rstrip(b"\r\n") + b"\x1b[0m\n" if colour else line
