"""Source that the first release converted keeps working when a later run adds to it."""

from pathlib import Path

import pytest

from unrecurse import convert_source

RELEASED = (Path(__file__).parent / "released" / "converted.txt").read_text()
DEEP = 5000
ADDED = """

def length(link):
    return 0 if link is None else 1 + length(link[1])


class Stairs:
    @functools.cache
    def ways(self, n):
        return 1 if n < 2 else (self.ways(n - 1) + self.ways(n - 2)) % 1009


def counts(n):
    try:
        if n == 0:
            yield 0
        for count in counts(n - 1) if n else ():
            yield count + 1
    finally:
        pass
"""


@pytest.mark.parametrize("style", ["loop", "fast", "generator"])
def test_it_is_left_as_it_is(style):
    assert convert_source(RELEASED, style) == RELEASED


@pytest.mark.parametrize("style", ["loop", "fast", "generator"])
def test_old_and_new_conversions_work_side_by_side(style):
    text = convert_source(RELEASED + ADDED, style)
    assert RELEASED.partition("# unrecurse: end helpers")[2].strip() in text
    assert convert_source(text, style) == text
    exec(text, names := {})
    link, folder = None, names["Folder"]()
    for _ in range(DEEP):
        link, folder = (2, link), names["Folder"](folder)
    assert (names["total"](link), folder.size()) == (2 * DEEP, DEEP + 1)
    assert names["length"](link) == DEEP
    assert list(names["depths"](DEEP)) == list(names["counts"](DEEP)) == [DEEP]
    assert names["ways"](DEEP) == names["Stairs"]().ways(DEEP)


PAIR = (
    "def {0}(n):\n    return n and {0}_too(n)\n\n\ndef {0}_too(n):\n    return 1 + {0}(n - 1)\n\n\n"
)


def test_a_driver_with_a_chained_depth_check_is_extended():
    chained = "250_000 < len(stack) > "
    old = convert_source(PAIR.format("old")).replace(
        "len(stack) > 250_000 and len(stack) > ", chained
    )
    text = convert_source(old + PAIR.format("new"))
    assert (text.count(chained), text.count("250_000")) == (1, 1)
    exec(text, names := {})
    assert names["old"](DEEP) == names["new"](DEEP) == DEEP
