"""The compiler is itself safe on the deep syntax that generated code has."""

import pytest
from ways import COMPILED, load

from unrecurse import convert_source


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


@pytest.mark.parametrize("loops", [6, 19])
def test_inlining_stops_short_of_the_limit_on_nested_blocks(loops):
    headers = "".join(" " * level + f"for v{level} in (1,):\n" for level in range(1, loops + 1))
    call = " " * (loops + 1) + "n = f(n - 1) + 1"
    text = f"def f(n):\n if n == 0: return 0\n{headers}{call}\n return n\n"
    converted = convert_source(text, "fast")
    exec(converted, namespace := {})
    assert namespace["f"](3000) == 3000
    assert "_ur_f__fast_shallow" in converted and "_ur_driver" not in converted
