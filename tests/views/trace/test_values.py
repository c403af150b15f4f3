import itertools
from collections import Counter, defaultdict, deque, namedtuple
from dataclasses import dataclass

import pytest
from hypothesis import given, settings, strategies

from unrecurse.views.trace.values import LONGEST, text_of

PLAIN = strategies.recursive(
    strategies.none() | strategies.integers() | strategies.floats() | strategies.text(max_size=5),
    lambda inner: (
        strategies.lists(inner)
        | strategies.lists(inner).map(tuple)
        | strategies.dictionaries(strategies.integers(), inner)
        | strategies.sets(strategies.integers())
    ),
    max_leaves=10,
)


@settings(derandomize=True, database=None, deadline=None)
@given(PLAIN)
def test_a_small_value_is_its_repr(value):
    assert text_of(value, 10**6) == repr(value)


class Link:
    def __init__(self, rest):
        self.rest = rest

    def __getattr__(self, name):
        raise AssertionError


class Slotted:
    __slots__ = ("first", "second")

    def __init__(self):
        self.first = 1


class Broken:
    def __repr__(self):
        raise ValueError


@dataclass
class Pair:
    left: object
    right: object


@dataclass
class Spelled:
    def __repr__(self):
        return "its own"


def circle():
    items = [1]
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (Link(Link(None)), "Link(rest=Link(rest=None))"),
        (Slotted(), "Slotted(first=1)"),
        (Broken(), "<Broken>"),
        (Pair(1, namedtuple("Point", "x y")(2, 3)), "Pair(1, Point(2, 3))"),
        (Spelled(), "its own"),
        (circle(), "[1, [...]]"),
        ([deque([1]), Counter("a")], "[deque([1]), Counter({'a': 1})]"),
        (defaultdict(list, a=[]), "defaultdict({'a': []})"),
        ([10**5000], "[<int of 16,610 bits>]"),
    ],
    ids=itertools.count(),
)
def test_other_values(value, text):
    assert text_of(value) == text


def test_a_large_or_deep_value_is_cut():
    chain, shared = None, []
    for _ in range(10_000):
        chain, shared = Link(chain), [shared, shared]
    for value in (chain, shared, "x" * 10**6, list(range(10**6)), [0] * 10**6):
        assert len(text_of(value)) <= LONGEST and "..." in text_of(value)
