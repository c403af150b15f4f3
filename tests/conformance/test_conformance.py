"""Each program in cases/ against plain CPython, and then far past the recursion limit."""

import re
import sys
from pathlib import Path

import pytest
from ways import COMPILED, load

SMALL = (0, 1, 2, 7, 50, 120)
DEEP = 3000
# Their cycles pass through the interpreter, so only the decorator's segments can carry them.
NEED_SEGMENTS = {
    "case_map_filter_zip_and_next",
    "case_async_generator",
    "case_property_classmethod_staticmethod",
    "case_recursive_constructor",
    "case_repr_str_eq_hash_and_iter",
    "case_len_getitem_call_and_add",
}


def runs_here(path):
    needs = re.search(r"_py3(\d+)$", path.stem)
    return not needs or sys.version_info >= (3, int(needs[1]))


FILES = sorted(filter(runs_here, Path(__file__).with_name("cases").glob("*.py")))


@pytest.mark.parametrize("way", [*COMPILED, "decorator, never native"])
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_same_as_cpython(path, way, tmp_path, monkeypatch):
    if way not in COMPILED:
        way = "decorator"
        monkeypatch.setenv("UNRECURSE_SHALLOW", "0")
    text = path.read_text()
    native, ours = load(text, "native", tmp_path), load(text, way, tmp_path)
    names = [name for name in vars(native) if name.startswith(("case_", "shallow_"))]
    assert names
    for name in names:
        for depth in SMALL:
            expected = repr(getattr(native, name)(depth))
            assert repr(getattr(ours, name)(depth)) == expected, (name, depth)
        if name.startswith("case_") and (way == "decorator" or name not in NEED_SEGMENTS):
            assert "RecursionError" not in repr(getattr(ours, name)(DEEP)), name
