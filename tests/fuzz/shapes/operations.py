"""Operations that machine code has fast paths for, on the values at which those paths end."""

BITS = (30, 31, 32, 53, 60, 61, 62, 63, 64)

RULES = {
    "edge": [f"{sign}(2**{bits} + <near>)" for bits in BITS for sign in "+-"],
    "near": ["-1", "-1", "0", "0", "1", "-2"],
    "float": [
        *("0.0", "-0.0", "1.0", "-2.5", "0.1", "1e-77", "1e-78", "1e77", "2e77", "1e300"),
        *("5e-324", "2.0**53", "2.0**60", "float('inf')", "float('nan')"),
    ],
    "modest": ["0", "1", "-1", "2", "3", "-7", "31", "33", "62", "63", "256", "257", "5000"],
    "operand": [
        *["<edge>"] * 5,
        *["<modest>"] * 3,
        *["<float>"] * 2,
        *("True", "Sub(<edge>)", "Loud(<modest>)", "10**30"),
    ],
    "operands": ["(<operand>, <operand>, <operand>, <operand>)"],
    # Arithmetic takes a number out of its box, so each operation meets both forms.
    "x": ["a", "a", "b", "b", "(a + 0)", "(b * 1)", "(a - n)", "<modest>", "<edge>", "0.5"],
    "binary": ["+", "+", "-", "-", "*", "*", "/", "//", "%", "&", "|", "^"],
    "formula": [
        *["a <binary> b", "<x> <binary> <x>", "(<x> <binary> <x>) <binary> <x>"] * 3,
        *("a <compare> b", "<x> <compare> <x>", "a if a <compare> <x> <= <x> else b"),
        *("<x> << b % 70", "<x> << <modest> % 64", "<x> >> b % 70", "<x> ** (n % 3)"),
        *("-<x>", "abs(<x>)", "~<x>", "not <x>", "int(<x>)", "float(<x>)", "str(<x>)"),
        *("<best>(<x>, <x>)", "<best>(<x>, <x>, <x>)", "divmod(<x>, <x>)", "f'{<x>}'"),
        *("<consumer>(i for i in (<x>, <x>, <x>))", "sum((i * i for i in (a, b)), <x>)"),
        *("<x> in (<x>, <x>)", "{a + 0: 1, 2: 3}.get(<x>)", "[1, 2, 3][<x>]", "'abc'[<x>:]"),
        "[i for i in range(a, a + 3)][-1]",
        "sum(i for i in range(<x>, b)[:3])",
    ],
    "update": [
        *("a <binary>= <x>", "a, b = b, <formula>", "b = <formula>", "pass", "pass"),
        "box = [a + b]\nother = box[0]\nbox[0] = <formula>\nlog(0, (box, other))",
        "box = Pair(a - b, 0)\nbox.right = box.left\nbox.left <binary>= <x>\nlog(0, box)",
        "box = {0: a * 3}\nbox[1] = box[0]\nbox[0] += <x>\nlog(0, box)",
        "try:\n    a = <formula>\nexcept (ArithmeticError, TypeError) as error:\n    log(0, error)",
    ],
    "onward": ["f(n - 1, a, b)", "f(n - 1, b, a)", "f(n - 1, <x>, <formula>)"],
    "thing": [
        *("0", "1", "-1", "2", "5000", "2**62", "1.0", "True", "None", "Sub(1)", "'a'", "'aé'"),
        *("[]", "[5000, 0.5]", "[1, 'a', None]", "[[1, 2], (3, 4)]", "LoudList([1, 2])", "(1, 2)"),
        *("[Result(1), Result(0)]", "(Result(2), [1])", "range(3)", "{1: 2, -1: 3}", "{1, 5000}"),
        *("{'a': Result(1), (1, 2): 3}", "Pair(1, [2])", "Pair(Result(3), 0)", "Items('i', 2)"),
    ],
    "things": ["lambda: [<thing>, <thing>, <thing>, <thing>]"],
    "y": ["a", "a", "b", "b", "n", "-1", "n + 5000", "(a, n)", "[b]"],
    "query": [
        *("a[<y>]", "a[<y>]", "a[n]", "b[-1]", "a[b:]", "a[:n]", "a + b", "<y> <compare> <y>"),
        *("<y> in a", "len(a)", "a.get(<y>)", "a.get(b, <y>)", "a.pop()", "a.left", "a or b"),
        *("isinstance(a, (list, int))", "[*a, <y>]", "(<y>, *b)", "{<y>: b}", "len({<y>, b})"),
        *("[(i, j) for i in a for j in b if i]", "{i: j for i, j in a.items()}"),
        *("<consumer>(i for i in a)", "next((i for i in a if i), <y>)", "list(map(repr, a))"),
        *("[i for i, _ in enumerate(b)]", "sorted(i for i in a)", "getattr(a, 'right', <y>)"),
        *("a.join(str(i) for i in b)", "tuple(i for i in zip(a, b))", "a.index(<y>)"),
        *("[(i, j) for i, j in zip(a, b)]", "[i for i in a.values()]", "[<y>] + a[1:]", "bool(a)"),
        *("dict((i, b) for i in a)", "f'{a}-{n}'", "repr(a) + str(n)", "a.left[b]", "a[0][n]"),
        *("a[0] + a[len(a) - 1]", "(n, 1) in a", "a[n, 2]", "1 if a[0] in b[0] else a[:0] + [b]"),
    ],
    "act": [
        *("log(0, <query>)", "a, b = <y>, <query>", "a[<y>] = <query>", "a[<y>] += 5000"),
        *("del a[<y>]", "a.append(<query>)", "a.add(<y>)", "a.left = <query>", "a, b = a"),
        *("a, *b = b", "a.extend(i for i in b[:2])", "a += b", "log(0, ([n], <query>, <query>))"),
        "for i in a:\n    if log(0, i) == b:\n        break\n    if n and len(a) < 4:\n"
        "        a += [n]",
        "for i, j in a.items():\n    a[<y>] = j",
        "match a:\n    case [i] | Pair(i, [2]):\n        b = i\n    case [1, *b] | {1: b}:\n"
        "        pass\n    case int(b) | str(b) if b:\n        a = n",
    ],
    "pending": [
        *("n", "n * 0.5", "n * 1e300", "n << 20", "n << 40", "-n << 52", "[n]", "str(n)", "None"),
        *("a", "a", "(n, a)", "n % 2 == 0", "<edge>", "Sub(n)"),
    ],
    "levels": ["3", "1100", "2100"],
    "last": ["'end'", "'end'", "0", "self.missing"],
    "links": ["0", "1", "3"],
    "bottom": ["return 0", "return 0", "return f(-1, a) if n == 0 else 1", "raise KeyError(n)"],
    "descent": [
        *("r = f(n - 1, <pending>)", "r = [<pending>, f(n - 1, a)][1]"),
        *("r = f(n - 1, x) + f(-1, y)", "r = f(n - 1, a) + (n == 900 and f(700, y))"),
        "for i in (x, y):\n    r = f(n - 1, i)\n    break",
        "try:\n    r = f(n - 1, y)\nexcept KeyError:\n    if n % 700:\n        raise\n    r = n",
        "r = sum([f(i, x) for i in range(n - 1, n)])",
    ],
    "method": [
        *("__add__", "__radd__", "__iadd__", "__lt__", "__eq__", "__getitem__", "__contains__"),
        "__call__",
    ],
    "answer": ["other", "NotImplemented", "self", "self.n", "[]", "1 // self.n", "Result(self.n)"],
    "use": [
        *("X + other", "other + X", "X < other", "other > X", "X == other", "X != other"),
        *("X[other]", "other in X", "X(other)", "len(X)", "not X", "str(X)", "f'{X!r}'", "X.size"),
    ],
    "length": [
        "self.n",
        "self.n",
        "-self.n",
        "2**63",
        "True",
        "0.5",
        "len(Chain(0)) + 1 if self.n else 0",
    ],
    "attempted": [
        "<act>",
        "try:\n    <act>\nexcept Exception as error:\n    log(0, error)",
        "try:\n    <act>\nexcept Exception as error:\n    log(0, error)",
        "with Manager(0, True):\n    <act>",
    ],
}

NUMBERS = """
<def> f(n, a, b):
    if n <= 0:
        return <formula>
    <update>
    return <onward>, <formula>
# probe: on_pairs(f, <small>, lambda: <operands>)
"""
CONTAINERS = """
<plain> f(n, a, b):
    <attempted>
    if n <= 0:
        return <query>
    return f(n - 1, <y>, <y>), a, b
# probe: on_pairs(f, <small>, <things>)
"""

# Deep enough that machine code packs its older frames.
DEEP = """
<plain> f(n, a):
    if n <= 0:
        <bottom>
    x, y = <pending>, <pending>
    <descent>
    return (r * 31 + sum(repr((a, x, y))[:40].encode())) % 1000003
# probe: f(<levels>, <modest>)
"""
SPECIAL_METHODS = """
@unrecurse
class Chain:
    def __init__(self, n):
        self.n = n
    def <method>(self, other):
        X = Chain(log(0, self.n) - 1)
        return <answer> if self.n <= 0 else <use>
    def __len__(self):
        return <length>
    def __repr__(self):
        return repr(Chain(self.n - 1)) + '.' if self.n > 0 else <last>
    @property
    def size(self):
        return Chain(self.n - 1).size + 1 if self.n > 0 else <last>

class Heir(Chain):
    def <method>(self, other):
        return <answer>

<plain> f(n, X, other):
    return <use>, n > 0 and f(n - 1, other, X)
# probe: on_pairs(f, <small>, lambda: [Chain(<links>), Heir(1), <small>])
"""

SHAPES = [NUMBERS, NUMBERS, NUMBERS, CONTAINERS, CONTAINERS, DEEP, SPECIAL_METHODS]
