"""What `convert` prints for each program in snapshots/. `--update-snapshots` rewrites it."""

import re
import sys
from pathlib import Path

import pytest

from unrecurse import convert_source

PROGRAMS = sorted(Path(__file__).with_name("snapshots").glob("*.in"))


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_output(path, request):
    style = "fast" if path.stem.startswith("fast_") else "loop"
    converted = convert_source(path.read_text(), style)
    printed = re.sub(r"(?s)# unrecurse: begin helpers.*# unrecurse: end helpers\s*", "", converted)
    # From 3.14 a frame's variables are freed in the other order, which exact code follows.
    follows_order = style == "fast" and sys.version_info >= (3, 14)
    expected = path.with_suffix(".py314.out" if follows_order else ".out")
    if request.config.getoption("--update-snapshots"):
        expected.write_text(printed)
    assert printed == expected.read_text()
