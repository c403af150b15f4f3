"""Exceptions that pass calls which hold objects, and that are caught, replaced and chained."""

RULES = {
    "hold": [
        *("t = Token('t')", "t = Token('t')", "pass", "t, u = Token('t'), Token('u')"),
        *("u = (t := Token('t')) and Token('u')", "t = Token('t')\nlate = lambda: t"),
    ],
    "failure": [
        *("raise KeyError(n)", "raise KeyError(n)", "return UNDEFINED", "return fail(n)"),
        *("return 1 // n", "return Result(1)", "raise OSError(Result(n))"),
    ],
    "end": ["n <= 0", "n <= 0", "n <= 1", "6 // n > 6"],
    "call": [
        *("f(n - 1)", "f(n - 1, Token('argument'))", "f(n // 2, Result(n))", "f(n - 1, a)"),
        *("Result(n) + f(n - 1)", "f(n - 1) - Result(n)", "f(n - 1) + f(0)"),
        "sum(f(i, Token('argument')) for i in (n - 1, 0))",
        *("len([f(n - 1) for t in [Token('item')]])", "apply(f, n - 1)"),
        *("sum(f(n - 1) for t in [Token('item')])", "any(fail(i) for i in [Token('item')])"),
    ],
    "recovery": [
        *("raise", "raise KeyError(n)", "raise OSError(n) from None", "fail(n)", "log(1)"),
        *("if n % 2:\n    raise\nraise KeyError(n)", "return log(2, n)", "a = t = log(3, None)"),
        *("f(0)", "try:\n    fail(n)\nexcept ValueError:\n    fail(-n)"),
    ],
    "step": [
        *("<call>", "return <call>", "r = <call>", "if n % 3:\n    return <call>"),
        *("try:\n    <leaving>\nfinally:\n    <cleanup>", "with Manager(n, n % 2):\n    <leaving>"),
        "for _ in range(2):\n    with Manager(n):\n        <call>\n        <jump>",
        *["try:\n    <call>\nexcept Exception:\n    <recovery>"] * 4,
        "try:\n    <call>\nexcept KeyError as error:\n    raise KeyError(n) from error",
        *(
            "try:\n    <call>\nfinally:\n    <cleanup>",
            "with Manager(n, n % 2, n == 3):\n    <call>",
        ),
    ],
    "depth": ["1", "2", "3", "4", "5", "7"],
    "leaving": ["return <call>", "if <call>:\n    return 1"],
    "jump": ["break", "continue", "return n"],
    "cleanup": ["log(4)", "boom(5, n == 2)", "t = None", "n % 2 and fail(n)"],
}

FAILING = """
def fail(tag):
    held = Token('helper')
    raise ValueError(tag)

def apply(function, n):
    held = Token('between')
    return function(n)

<plain> f(n, a=None):
    <hold>
    if <end>:
        <failure>
    <step>
    <step>
    return n
# probe: f(<depth>)
"""

SHAPES = [FAILING] * 4
