"""A `sum` that has become a loop rounds, overflows and fails as the builtin does."""

import itertools
from fractions import Fraction

import pytest
from ways import load


class Int(int):
    pass


class Float(float):
    def __radd__(self, other):
        return -float(self) + other


VALUES = [
    1,
    True,
    Int(3),
    2**62,
    -(2**62),
    10**400,
    0.1,
    1e100,
    -1e100,
    Float(2),
    Fraction(1, 3),
    1e100j,
    None,
]
TOTAL = """
    @unrecurse
    def total(item):
        return sum(total(part) for part in item) if type(item) is tuple else item
    """


def outcome(total, items):
    try:
        result = total(items)
    except (TypeError, OverflowError) as error:
        return repr(error)
    return type(result), result


@pytest.mark.parametrize("shallow", ["", "0"])
@pytest.mark.parametrize("way", ["decorator", "fast"])
def test_any_mixture_of_numbers(way, shallow, tmp_path, monkeypatch):
    monkeypatch.setenv("UNRECURSE_SHALLOW", shallow)
    plain, ours = load(TOTAL, "plain", tmp_path).total, load(TOTAL, way, tmp_path).total
    for items in itertools.product(VALUES, repeat=4):
        assert outcome(ours, items) == outcome(plain, items), items
