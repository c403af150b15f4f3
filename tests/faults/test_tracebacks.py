import traceback

import pytest
from faults.shapes import COMPILED, text_of

each_compiled = pytest.mark.parametrize("shape", COMPILED)


def places(module, depth):
    module.bottom = lambda: {}["missing"]
    with pytest.raises(KeyError) as caught:
        module.run(depth)
    entries = traceback.extract_tb(caught.value.__traceback__)
    traceback.format_exception(caught.value)
    return [(entry.name, entry.line) for entry in entries if entry.filename == str(module.path)]


@pytest.mark.parametrize("shape", [shape for shape in COMPILED if shape != "tail"])
@pytest.mark.parametrize("shallow", ["", "0"])
def test_a_short_traceback_is_that_of_plain_python(shape, shallow, load, monkeypatch):
    monkeypatch.setenv("UNRECURSE_SHALLOW", shallow)
    expected = places(load("plain", text=text_of(shape).replace("@unrecurse", "")), 7)
    found = places(load(shape), 7)
    # A front, which only passes the call on, stands on the line of its `def`.
    assert [place for place in found if not place[1].startswith(("def ", "@"))] == expected


@each_compiled
def test_a_deep_traceback_is_bounded_and_ends_at_the_failing_line(shape, load):
    found = places(load(shape), 100_000)
    assert len(found) < 2500
    assert found[-1][0] == "walk" and "bottom()" in found[-1][1]
    if shape != "tail":
        assert all("(n - 1" in line for _, line in found[-20:-1])
