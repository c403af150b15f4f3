"""Each case against plain CPython, and then far past the recursion limit, the way that it names."""

import functools
import sys

import pytest
from conformance.collection import all_cases
from ways import IMPORT, execute, load

from unrecurse import convert_source
from unrecurse.attach.decorator.ways import recorded

SMALL = (0, 1, 2, 7, 50, 120)
DEEP = 3000

CASES = list(all_cases())
# Each style, with how many levels run as plain calls. The cases of one program stay together.
CONVERSIONS = [
    (case, style, shallow)
    for style, shallow in (("loop", ""), ("generator", ""), ("fast", ""), ("fast", "0"))
    for case in CASES
    if style == "fast" or not case.needs_exactness
]

each_case = pytest.mark.parametrize("case", CASES, ids=str)


def outcomes(module, case, depths=SMALL):
    function = getattr(module, case.name)
    if case.name == "run":
        return [repr(module.attempt(function))]
    return [repr(function(depth)) for depth in depths]


def expected(case, folder):
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(20_000)
    try:
        return outcomes(load(case.text, "plain", folder), case)
    finally:
        sys.setrecursionlimit(limit)


def require_depth(module, case):
    if case.name.startswith("case"):
        assert "RecursionError" not in outcomes(module, case, [DEEP])[0]


@functools.lru_cache(maxsize=4)
def converted(text, style, _shallow):
    return convert_source(text if IMPORT in text else IMPORT + text, style)


@each_case
def test_decorated(case, tmp_path):
    module = load(case.text, "decorator", tmp_path)
    assert outcomes(module, case) == expected(case, tmp_path)
    require_depth(module, case)


@pytest.mark.parametrize("case", [case for case in CASES if "segments" in case.ways], ids=str)
def test_in_greenlets(case, tmp_path, small_c_stack):
    require_depth(load(case.text, "decorator", tmp_path), case)


@each_case
def test_compiled_from_the_first_call(case, tmp_path, monkeypatch):
    monkeypatch.setenv("UNRECURSE_SHALLOW", "0")
    with recorded() as decorating:
        module = load(case.text, "decorator", tmp_path)
    with recorded() as running:
        assert outcomes(module, case) == expected(case, tmp_path)
        require_depth(module, case)
    used = case.names_used()
    running |= {(name, way) for name, way in decorating if name.partition(".")[0] in used}
    assert {way for _, way in running} == case.ways, running


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("case", "style", "shallow"), CONVERSIONS, ids=str)
def test_converted(case, style, shallow, tmp_path, monkeypatch):
    monkeypatch.setenv("UNRECURSE_SHALLOW", shallow)
    module = execute(converted(case.text, style, shallow), tmp_path)
    assert outcomes(module, case) == expected(case, tmp_path)
    if not case.needs_decorator:
        require_depth(module, case)
