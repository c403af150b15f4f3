"""What must not be compiled gives right results in every way, and goes deep under the decorator."""

import textwrap
import warnings

import pytest
from ways import COMPILED, IMPORT, load

from unrecurse import convert_source

DEEP = 3000
AWAITED = """
import types

async def leaf():
    return 1

def case(n):
    async def main():
        return await f(n)
    try:
        main().send(None)
    except StopIteration as stop:
        return stop.value
"""
PAIR = """
{above}
@unrecurse
{below}
def f(n):
    try:
        raise KeyError
    except KeyError:
        return (yield from g(n - 1) if n else leaf()) + 1

{above}
{below}
def g(n):
    yield from leaf()
    return (yield from f(n))
{after}
"""
MARK = "@types.coroutine"
COROUTINES = {
    "above": {"above": MARK, "below": "", "after": ""},
    "below": {"above": "", "below": MARK, "after": ""},
    "by a call": {"above": "", "below": "", "after": "f = types.coroutine(f); types.coroutine(g)"},
}
RESERVED = {
    "global": "_ur_MAX_DEPTH = 2\n@unrecurse\ndef case(n): return n and case(n-1) + _ur_MAX_DEPTH",
    "parameter": "@unrecurse\ndef case(n, _ur_MISSING=2): return n and case(n - 1) + _ur_MISSING",
    "local": "@unrecurse\ndef case(n):\n _ur_builtins = 2\n return n and case(n-1) + _ur_builtins",
    "lambda": "@unrecurse\ndef case(n): return n and case(n - 1) + (lambda _ur_x: _ur_x)(2)",
    "function": "@unrecurse\ndef _ur_entry(n): return n and _ur_entry(n - 1) + 2\ncase = _ur_entry",
}


def converted(text):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        return convert_source(text), " ".join(str(warning.message) for warning in seen)


@pytest.mark.parametrize("way", COMPILED)
@pytest.mark.parametrize("order", COROUTINES)
def test_a_generator_that_is_made_a_coroutine(order, way, tmp_path):
    text = AWAITED + PAIR.format(**COROUTINES[order])
    depth = DEEP if way == "decorator" else 5
    assert load(text, way, tmp_path).case(depth) == depth + 2
    assert "`f` is not converted: types.coroutine" in converted(IMPORT + text)[1]


@pytest.mark.parametrize("way", COMPILED)
@pytest.mark.parametrize("place", RESERVED)
def test_a_name_with_our_prefix(place, way, tmp_path):
    depth = DEEP if way == "decorator" else 5
    assert load(RESERVED[place], way, tmp_path).case(depth) == 2 * depth


@pytest.mark.parametrize("place", RESERVED)
def test_convert_names_the_reserved_name_and_changes_nothing(place):
    text = RESERVED[place].replace("@unrecurse\n", "") + "\ndef other(n): return n and other(n-1)\n"
    result, remarks = converted(text)
    assert result == text
    assert "`other` is not converted: the name `_ur_" in remarks


def test_a_reserved_name_that_is_added_to_a_converted_file():
    first, remarks = converted("def f(n): return n and f(n - 1) + 1\n")
    assert (converted(first), remarks) == ((first, ""), "")
    text = first + RESERVED["local"].replace("@unrecurse\n", "")
    result, remarks = converted(text)
    assert result == text and "`case` is not converted: the name `_ur_builtins`" in remarks


def test_a_converted_lambda_is_not_taken_for_the_users():
    first, _ = converted(IMPORT + "f = unrecurse(tail=True)(lambda n: f(n - 1) if n else 0)\n")
    assert "_ur_" in first and converted(first) == (first, "")


def test_tail_calls_cannot_be_promised_beside_a_reserved_name(tmp_path):
    text = "@unrecurse(tail=True)\ndef f(_ur_n): return f(_ur_n - 1) if _ur_n else 0"
    with pytest.raises(ValueError, match="`_ur_n` starts with"):
        load(text, "decorator", tmp_path)


CONTINUATIONS = {
    "lambda": "return f(n - 1, lambda v: k(v + math.floor(1)))",
    "on one line": "return f(n - 1, (lambda a: k(a + 1)) if n % 2 else (lambda b, c=1: k(b + c)))",
    "nested": "return f(n - 1, lambda a: f(0, lambda b: k(a + b + 1)))",
    "def": "def then(v):\n    return k(v + 1)\nreturn f(n - 1, then)",
}
MAKERS = {
    "driven": "@unrecurse\ndef f(n, k):\n if not n: return k(0)\n try: 1 / 0\n except Exception:\n",
    "wrapped": "@(lambda g: g)\n@unrecurse\ndef f(n, k):\n if not n: return k(0)\n else:\n",
    "reads its frame": "@unrecurse\ndef f(n, k):\n if not locals()['n']: return k(0)\n else:\n",
}


@pytest.mark.parametrize("maker", MAKERS)
@pytest.mark.parametrize("continuation", CONTINUATIONS)
def test_continuations_of_a_function_that_has_no_machine(maker, continuation, tmp_path):
    text = "import math\n" + MAKERS[maker] + textwrap.indent(CONTINUATIONS[continuation], "  ")
    assert load(text, "decorator", tmp_path).f(DEEP, lambda v: v) == DEEP
