"""Reads a pasted report of a RecursionError, and finds the frames that repeat in it."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_NAME = r"(?:[\w.]|<\w+>)+"
# Reports are pasted with quote marks or log prefixes in front, so no form starts at the margin.
_FRAMES = [
    # Python itself, and faulthandler
    re.compile(rf'File "(?P<file>[^"]+)", line (?P<line>\d+),? in (?P<name>{_NAME})'),
    # IPython
    re.compile(rf"File (?P<file>[^\"]+?):(?P<line>\d+), in (?P<name>{_NAME})"),
    # pytest and rich
    re.compile(rf"(?P<file>\S+\.pyw?):(?P<line>\d+):? in (?P<name>{_NAME})"),
    # pytest's long form, which does not name the function
    re.compile(r"^(?P<file>\S+\.pyw?):(?P<line>\d+):(?P<name>) ?\w*$"),
]
_REPEATED = re.compile(r"Previous line repeated (\d+) more time")
_SKIPPED = re.compile(rf"({_NAME}) at line (\d+) \((\d+) times\)")  # IPython
_LONGEST_LINE = 2_000


class Frame(NamedTuple):
    file: tuple[str, ...]  # the parts of its path on the machine that made the report
    line: int
    function: str  # empty if the report does not say


def repeating_frames(report: str) -> list[Frame]:
    """The most frequent first. The frames on the way to the cycle are left out."""
    counts: Counter[Frame] = Counter()
    skipped: Counter[tuple[str, int]] = Counter()
    last = None
    for line in _COLOURS.sub("", report).splitlines():
        line = line[:_LONGEST_LINE]
        if found := next(filter(None, (form.search(line) for form in _FRAMES)), None):
            file = tuple(re.split(r"[\\/]+", found["file"]))
            last = Frame(file, int(found["line"]), found["name"].rpartition(".")[2])
            counts[last] += 1
        elif last and (found := _REPEATED.search(line)):
            counts[last] += int(found[1])
        else:
            for name, number, times in _SKIPPED.findall(line):
                skipped[name.rpartition(".")[2], int(number)] += int(times)
    for frame in counts:
        counts[frame] += skipped[frame.function, frame.line]
    # A frame may also be there twice because of a decorator or a chained exception.
    least = max(2, max(counts.values(), default=0) // 20)
    return [frame for frame, count in counts.most_common() if count >= least]


def files_of(frame: Frame, paths: list[Path]) -> list[Path]:
    """The files whose paths end most like the frame's, from their outermost package at least."""
    shared = {path: _shared_parts(frame, path) for path in paths if path.name == frame.file[-1]}
    most = max(shared.values(), default=0)
    return [path for path, count in shared.items() if count and count == most]


def _shared_parts(frame: Frame, path: Path) -> int:
    """How many of the last parts agree, or 0 if they show the files to be in different packages."""
    parts = Path(os.path.abspath(path)).parts
    for shared, (theirs, ours) in enumerate(zip(frame.file[::-1], parts[::-1], strict=False)):
        if theirs != ours:
            is_package = Path(*parts[: len(parts) - shared], "__init__.py").exists()
            return 0 if is_package and theirs != "." else shared
    return min(len(frame.file), len(parts))
