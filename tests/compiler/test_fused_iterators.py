"""A generator expression that has become a loop keeps its iterator as long as its frame would."""

import pytest
from ways import load

PROGRAM = """
    log = []

    class Thing:
        def __del__(self): log.append("died")

    def generated():
        held = Thing()
        yield 1

    class Box:
        def __iter__(self): return iter([1, Thing()])
        def __del__(self): log.append("the box died")

    @unrecurse
    def f(n, fails):
        if n == 0: return 1 // (not fails)
        return sum(f(n - 1, fails) for _ in {iterable})

    def run(fails):
        try:
            log.append(f(3, fails))
        except ZeroDivisionError:
            log.append("handled")
        return log
    """


@pytest.mark.parametrize("shallow", ["", "0"])
@pytest.mark.parametrize("way", ["decorator", "fast"])
@pytest.mark.parametrize("iterable", ["generated()", "[1, Thing()]", "Box()"])
def test_as_an_error_passes_and_as_none_does(iterable, way, shallow, tmp_path, monkeypatch):
    monkeypatch.setenv("UNRECURSE_SHALLOW", shallow)
    text = PROGRAM.format(iterable=iterable)
    for fails in (True, False):
        expected = load(text, "plain", tmp_path).run(fails)
        assert load(text, way, tmp_path).run(fails) == expected
