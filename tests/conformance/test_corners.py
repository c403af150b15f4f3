"""Corners of the language that the fuzzer cannot write, against CPython and then deep.

Each program in corners/ stands under a `## title`, and is a module of its own that defines `case`.
Those in whole_programs.txt define `run`, and choose their own depth.
"""

import re
import sys
from pathlib import Path

import pytest
from ways import COMPILED, load

SMALL = (0, 1, 2, 7, 120)
DEEP = 1500
PRELUDE = """
import collections, contextlib, functools
from dataclasses import dataclass

def attempt(function, *args):
    try:
        return function(*args)
    except Exception as error:
        return f"{type(error).__name__}: {error}"

def nest(depth):
    tree = []
    for _ in range(depth):
        tree = [[], tree]
    return tree

"""


def programs(pattern):
    for path in sorted(Path(__file__).parent.glob(pattern)):
        for section in re.split(r"(?m)^## ", path.read_text())[1:]:
            title, text = section.split("\n", 1)
            needs = re.search(r"\(3\.(\d+)\)$", title)
            if not needs or sys.version_info >= (3, int(needs[1])):
                yield pytest.param(PRELUDE + text, id=title)


@pytest.mark.parametrize("way", [*COMPILED, "decorator, never native"])
@pytest.mark.parametrize("text", list(programs("corners/*.txt")))
def test_same_as_cpython(text, way, tmp_path, monkeypatch):
    if way not in COMPILED:
        way = "decorator"
        monkeypatch.setenv("UNRECURSE_SHALLOW", "0")
    native, ours = load(text, "native", tmp_path), load(text, way, tmp_path)
    for depth in SMALL:
        assert repr(ours.case(depth)) == repr(native.case(depth)), depth
    assert "RecursionError" not in repr(ours.case(DEEP))


@pytest.mark.parametrize("way", COMPILED)
@pytest.mark.parametrize("text", list(programs("whole_programs.txt")))
def test_whole_program(text, way, tmp_path):
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(20_000)
    try:
        native = load(text, "native", tmp_path)
        expected = repr(native.attempt(native.run))
    finally:
        sys.setrecursionlimit(limit)
    assert repr(native.attempt(load(text, way, tmp_path).run)) == expected
