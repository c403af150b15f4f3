"""Functions of numbers."""

RULES = {
    "f2": ["f(<less>, <aterm>)", "f(<less>, <aterm>)", "f(<less>, a=<aterm>)", "f(<less>)"],
    "rec2": [
        *("<f2>", "<f2>", "<f2>", "<aterm> <op> <f2>", "<f2> <op> <f2>", "f(<less>, <f2>)"),
        *("<f2> if a % 2 else <f2>", "<best>(<f2>, <f2>)", "<f2> and <aterm>"),
    ],
    "pending": ["n + <f1>", "<f1> + <small>", "n * <f1>", "<f1> + n * n + <f1>", "2 * <f1> * n"],
    "unit": ["0", "1", "1", "2"],
    "after": ["<f1>", "pass", "return <f1>", "return n"],
    "step": [
        *("r <op>= f(i)", "r += f(i) * <term>", "r = <best>(r, f(i) + i)", "r = f(i) <op> r"),
        *("if f(i) <compare> r:\n    <jump>", "if i % 2:\n    <jump>\nr += <f1>", "i = f(i)"),
        *("for j in range(i):\n    r += f(j)", "t = f(i)\nif t <compare> r:\n    r = t"),
    ],
    "jump": ["break", "continue", "return i", "return r"],
    "result": ["r", "r", "r + <term>", "r + i", "r + <f1>"],
    "effect": ["log(0, n)", "ONE + n", "a", "6 // (n - 3)", "(a := a + 1)", "<f2>", "a > 1"],
    "settled": ["n < 0", "n == 3", "n > 0", "n == n", "n <compare> <small>", "n is None", "0"],
    "test": [
        *("<effect> and <settled>", "<settled> and <effect>", "<effect> or <settled>"),
        *("not (<settled> or <effect>)", "<settled> if <effect> else <settled>", "<settled>"),
        *("<effect> < 0 < n", "<effect> * 0"),
    ],
    "doubtful": ["<aterm>", "<aterm>", "<aterm>", "<effect> and 0", "UNDEFINED", "u", "Result(n)"],
    "aside": [
        *("if <test>:\n    return <aterm>", "if <test>:\n    pass", "if <test>:\n    u = <aterm>"),
        *("<test>", "<f2>", "u = <f2>", "a = <aterm> if <test> else <aterm>", "assert <test>"),
        *("u = Result(n)", "u = f(<less>, Result(n))", "while <test>:\n    break"),
        "try:\n    return <f2> // <effect>\nexcept (ArithmeticError, NameError):\n    a += 1",
    ],
    "side": ["n", "n", "k", "k", "n - <small>", "k + <small>", "<small>"],
    "relation": [
        *["<side> <compare> <side>"] * 5,
        *("<relation> or <relation>", "not (<relation> and <relation>)", "<side> in (1, <small>)"),
    ],
    "pair": ["f(n - 1, k - 1)", "f(n - 1, k)", "f(n, k - 1)", "f(n - 2, k + 1)", "f(k - 1, n)"],
    "inner": ["f(m, n - 1)", "f(m, n - 1)", "f(m, <less>)", "f(m - 1, n)", "f(m, n - 1) % 3"],
}

ONE_ARGUMENT = """
<def> f(n):
    if <stop>:
        return <term>
    return <rec1>
# probe: f(<int>)
"""
# These become tail calls, which carry the pending operand along.
ACCUMULATED = """
<plain> f(n):
    if <stop>:
        return <unit>
    return <pending>
# probe: f(<int>)
"""
CONDITIONAL = """
<def> f(n):
    return (<rec1>) if <go> else <term>
# probe: f(<int>)
"""
RESULT_DROPPED = """
<def> f(n):
    if <stop>:
        return <term>
    <rec1>
    <f1>
# probe: f(<int>)
"""
BRANCHES = """
<def> f(n):
    if <stop>:
        return <term>
    elif n % <small> == 1:
        return <rec1>
    r = <rec1>
    return r <op> <term>
# probe: f(<int>)
"""
TWO_BASE_CASES = """
<def> f(n):
    if n <compare> <small>:
        return <term>
    if <stop>:
        return <constant>
    return <rec1>
# probe: f(<int>)
# probe: f(<few>)
"""
TWO_ARGUMENTS = """
<def> f(n, a=<constant>):
    if <stop>:
        return <aterm>
    return <rec2>
# probe: f(<int>)
# probe: f(<int>, <value>)
# probe: f(<int>, a=<small>)
"""
ROTATION = """
<def> f(n, a=0, b=1):
    if <go>:
        return f(<less>, b, <aterm> <op> b)
    return <aterm>
# probe: f(<int>)
# probe: f(<int>, <value>, <value>)
"""
MUTUAL = """
<def> f(n):
    return <term> if <stop> else g(<less>)
<def> g(n):
    return <term> if <stop> else <rec1>
# probe: f(<int>)
# probe: g(<int>)
"""
ACKERMANN = """
<def> f(m, n):
    if m == 0:
        return n + <small>
    if <stop>:
        return f(m - 1, <small>)
    return f(m - 1, <inner>)
# probe: f(<small>, <small>)
# probe: f(2, <int>)
# probe: f(1, <int>)
# probe: f(<few>, 2)
"""
EUCLID = """
<def> f(a, n):
    return a if <stop> else f(n, a % n)
# probe: f(<int>, <int>)
"""
# What one test has shown of two ints settles others.
TWO_COUNTERS = """
<def> f(n, k):
    if <relation> or n + k <= 0:
        return <side>
    if <relation>:
        return <pair> <op> (<side> if <relation> else 2)
    return <pair> <op> <pair>
# probe: f(<few>, <few>)
# probe: f(7, <few>)
"""
OUTPUT = """
out = []

<plain> f(n):
    if <go>:
        <f1>
        out.append(<term>)
        <after>
# probe: (f(<int>), out[-40:])
"""
LOOP = """
<def> f(n):
    if <stop>:
        return <term>
    r = <constant>
    for i in <range>:
        <step>
        <step>
    return <result>
# probe: f(<few>)
"""
# Folding settles tests and drops values, but may not drop what they do.
EFFECTS = """
<plain> f(n, a=<constant>):
    if <stop>:
        return <doubtful>
    <aside>
    <aside>
    return <rec2>
# probe: f(<few>)
# probe: f(<few>, <number>)
# probe: f(9, 1)
"""

SHAPES = [
    *[ONE_ARGUMENT, TWO_ARGUMENTS] * 3,
    *[LOOP] * 2,
    *[ACCUMULATED] * 4,
    *[EFFECTS, TWO_COUNTERS] * 3,
    *(CONDITIONAL, RESULT_DROPPED, BRANCHES, TWO_BASE_CASES, ROTATION, MUTUAL, ACKERMANN),
    *(EUCLID, OUTPUT),
]
