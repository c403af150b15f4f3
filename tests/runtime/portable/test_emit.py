import ast
import sys

import pytest
from runtime.portable.driving import helpers, load_driven, same_as_plain

from unrecurse.emit.generator import Callees, drive, steps


def parse(text, kind):
    function = ast.parse(text).body[0]
    calls = [node for node in ast.walk(function) if isinstance(node, ast.Call)]
    return function, {call: frozenset([kind]) for call in calls if ast.unparse(call.func) == "f"}


def test_the_body_reads_as_written_and_the_input_is_untouched():
    function, sites = parse("def f(n):\n    return n and n * f(n - 1)", "function")
    before = ast.dump(function, include_attributes=True)
    driven = drive(function, sites, ast.Name("LIMIT", ast.Load()))
    assert ast.unparse(driven.node).strip().splitlines() == [
        "@_ur_driver(LIMIT)",
        "def f(n):",
        "    return n and n * (yield _ur_call_through(f)(n - 1))()",
    ]
    assert driven.left == []
    assert ast.dump(function, include_attributes=True) == before


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("def f(n):\n yield list(f(n))", "generator"),
        ("def f(n):\n return [f(i) for i in n]", "function"),
        ("def f(n):\n class C: x = f(n)", "function"),
        ("def f(n):\n def g(x: f(n)): pass", "function"),
        ("async def f(n):\n yield f(n)", "function"),
        ("@types.coroutine\ndef f(n):\n yield from f(n)", "generator"),
    ],
)
def test_sites_that_stay_as_written(text, kind):
    function, sites = parse(text, kind)
    driven = drive(function, sites, ast.Constant(9))
    assert driven.left == list(sites)
    assert ast.dump(driven.node) == ast.dump(function)


@pytest.mark.parametrize(
    ("text", "kind", "finish"),
    [
        ("def f(n): return n and 1 + f(n - 1)", "function", int),
        ("def f(n): return n", "function", int),
        ("def f(n):\n if n: yield 1; yield from f(n - 1)", "generator", sum),
    ],
)
def test_steps_alone(text, kind, finish):
    scope = helpers()
    exec(compile(ast.Module([steps(*parse(text, kind))], []), "program.py", "exec"), scope)
    scope["f"] = scope["_ur_driven"](scope["f"], 10**6)
    assert finish(scope["f"](5000)) == 5000


def test_deep_source():
    function, sites = parse("def f(n): return " + " + ".join(["f(n)"] * 900), "function")
    assert drive(function, sites, ast.Constant(9)).left == []


def test_loops_nested_to_pythons_limit():
    loops = "".join(f"{' ' * level}for _ in gen():\n" for level in range(1, 19))
    text = f"def gen(): yield abs(1)\ndef f():\n{loops}{' ' * 19}return 1\ndef main(): return f()"
    assert same_as_plain(text) == 1


@pytest.mark.skipif(sys.version_info < (3, 14), reason="template strings need 3.14")
def test_template_string_keeps_its_text():
    f = load_driven("def f(n): return n and t'a{f(n - 1) and 1!r:>{n}}'")["f"]
    field = f(5000).interpolations[0]
    assert (field.value, field.expression) == (1, "f(n - 1) and 1")
    assert (field.conversion, field.format_spec) == ("r", ">5000")


@pytest.mark.parametrize(
    ("signature", "arguments", "callees", "resolver"),
    [
        ("n, a=1", "n, 2", Callees("f"), "twin_of"),
        ("n, a=1", "n", Callees("f", may_be_wrapped=False), "call"),
        ("n, a=1", "n, *a", Callees("f"), "call_through"),
        ("n, *, a=1", "n", Callees("f"), "call_through"),
        ("n", "n", Callees(None, may_be_wrapped=False), "call"),
    ],
)
def test_the_cheapest_resolver_that_is_exact(signature, arguments, callees, resolver):
    function, sites = parse(f"def f({signature}): return f({arguments})", "function")
    driven = drive(function, sites, ast.Constant(9), callees)
    assert f"_ur_{resolver}(f)({arguments})" in ast.unparse(driven.node)
