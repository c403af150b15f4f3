"""The printer, on syntax that has no text to keep."""

import ast
import random
import shutil
import subprocess

import pytest

from unrecurse.rewrite.document import Document
from unrecurse.rewrite.printer.lines import render
from unrecurse.rewrite.printer.originals import Originals
from unrecurse.rewrite.printer.statements import Printer


def printed(statements):
    return render(Printer(Originals(Document("pass\n"), [], []), "    ", {}).block(statements, ""))


def reprinted(text):
    return printed(ast.parse(text).body)


@pytest.mark.parametrize(
    "text",
    [
        "a - (b - c) - d",
        "(a ** b) ** -c",
        "(-a) ** b",
        "not (a and b) or (c or d)",
        "(a if b else c) if (d if e else f) else lambda: g",
        "(a < b) < c not in d",
        "(1).real",
        "x = (a,)",
        "a, b = b, a",
        "x[a:b, ::c]",
        "x[(*a, b)]",
        "f(x for x in y if (z := x))",
        "f(*(a or b), k=(c, d), **e)",
        "{**a, b: [*c]}",
        "lambda a, /, b=1, *c, d, e=2, **f: (yield)",
        "x = yield (a, b)",
        "(await a).b",
        "with ((a, b)), c as (d, e):\n    pass",
        "if a:\n    b\nelif c := d:\n    e\nelse:\n    f",
        "try:\n    a\nexcept* B as c:\n    d\nelse:\n    e\nfinally:\n    f",
        "match a:\n    case [b, *c] if d:\n        e",
        "@a\nasync def f(b: int = 1, *, c) -> d:\n    async for e in g:\n        raise h from i",
        "class A(B, metaclass=C):\n    (x): int = 1",
    ],
)
def test_prints_what_was_read(text):
    assert reprinted(text) == text


FORMATTED = [
    r"""f"{a['k']!r:>{width}} {{}}\n" """,
    r'''f"""{a["it's"]} "q" """ ''',
    r"""f'{f"{a}"} \' \"' """,
    "f'''{\"\"\"\n\"\"\".join(a)}'''",
    r"""f"{ {1: 2}[1]} {(lambda: 1)()} {(b := 2)} {a=}" """,
    r"""f"\u20ac {a}\\" """,
]


@pytest.mark.parametrize("text", FORMATTED)
def test_formatted_strings_keep_their_meaning(text):
    assert ast.dump(ast.parse(reprinted(text))) == ast.dump(ast.parse(text))
    assert reprinted(text).isascii()


@pytest.mark.skipif(not shutil.which("pypy3"), reason="needs a parser from before 3.12")
def test_formatted_strings_need_no_new_parser():
    text = "\n".join(map(reprinted, FORMATTED))
    command = ["pypy3", "-c", "import ast, sys; ast.parse(sys.stdin.read())"]
    assert subprocess.run(command, input=text, text=True).returncode == 0


@pytest.mark.parametrize("value", [-2, -2.5, 1e999, 10**6, (1, ("a",)), ..., b"\n"])
def test_computed_constants(value):
    node = ast.Attribute(ast.Constant(value), "__class__")
    assert eval(printed([ast.Expr(ast.Constant(value))])) == value
    assert eval(printed([ast.Expr(node)])) is type(value)


def random_expression(rng, depth):
    if not depth:
        return rng.choice(["a_rather_long_name", "1", "'text'"])
    form = rng.choice(
        [
            *(f"# {op} #" for op in ("+", "-", "*", "**", "<<", "&", "|", "and", "or", "<", "in")),
            *("-#", "not #", "# if # else #", "lambda: #", "#.a", "#[#:#]", "#[#, #]", "#, #"),
            *("#(#, k=#)", "[#, *#]", "{#: #}", "[# for x in # if #]", "x := #", "yield #"),
        ]
    )
    head, *rest = form.split("#")
    return head + "".join(f"({random_expression(rng, depth - 1)}){tail}" for tail in rest)


def test_random_expressions_round_trip():
    rng = random.Random(1)
    for _ in range(400):
        text = f"x = ({random_expression(rng, rng.randint(1, 4))})"
        assert ast.dump(ast.parse(reprinted(text))) == ast.dump(ast.parse(text)), text


def test_deep_syntax():
    assert eval(reprinted(" + ".join(["1"] * 2000))) == 2000
    arms = "if x == 0:\n    y = 0" + "".join(f"\nelif x == {n}:\n    y = {n}" for n in range(1000))
    assert reprinted(arms) == arms
