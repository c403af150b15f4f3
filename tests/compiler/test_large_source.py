"""The compiler is itself safe on the deep syntax that generated code has."""

import pytest
from ways import COMPILED, load


@pytest.mark.parametrize("way", COMPILED)
@pytest.mark.parametrize("order", [1, -1])
def test_long_sum(order, way, tmp_path):
    terms = " + ".join(["f(n - 1)", *["n"] * 700][::order])
    module = load(f"@unrecurse\ndef f(n):\n    return {terms} if n else 0", way, tmp_path)
    assert module.f(2000) == 700 * 2000 * 2001 // 2


@pytest.mark.parametrize("way", COMPILED)
def test_many_arms(way, tmp_path):
    arms = "".join(f"    elif n % 150 == {i}:\n        return {i} - f(n - 1)\n" for i in range(150))
    module = load(f"@unrecurse\ndef f(n):\n    if not n:\n        return 0\n{arms}", way, tmp_path)
    expected = 0
    for n in range(1, 2001):
        expected = n % 150 - expected
    assert module.f(2000) == expected
