"""Random programs as people write them, with no logging, which the compiler specialises.

Their probes then break what a specialisation assumes: floats, bools, subclasses, negative numbers.
A probe that CPython cannot finish is dropped by `compare`.
"""

import re

from fuzz.program import Program

# <name> is any of that rule's texts, chosen anew each time.
GRAMMAR = {
    "op": ["+", "+", "+", "*", "-", "^", "|", "&"],
    "small": ["0", "1", "1", "2", "3", "-1"],
    "constant": ["<small>", "<small>", "<small>", "<small>", "0.1", "True", "K"],
    "cache": ["", "", "", "@functools.cache\n", "@functools.lru_cache(maxsize=<size>)\n"],
    "size": ["None", "2", "128"],
    "def": ["@unrecurse\n<cache>def"],
    "plain": ["@unrecurse\ndef"],
    # Integers
    "stop": ["n == 0", "n <= 0", "n < 2", "n <= 1", "not n", "n < 1", "n == 1", "0 >= n", "n < 3"],
    "go": ["n", "n > 0", "n != 0", "n >= 2", "n > 1"],
    "less": ["n - 1", "n - 1", "n - 1", "n - 2", "n // 2", "n - 3", "n >> 1"],
    "term": ["n", "n", "<constant>", "(n <op> <small>)", "n % 3", "n * n", "6 // (n - 3)"],
    "aterm": ["a", "a", "<term>", "(a <op> <term>)", "(<term> <op> a)", "(a + n) % 7"],
    "f1": ["f(<less>)"],
    "rec1": [
        *("<term> <op> <f1>", "<f1> <op> <term>", "<f1> <op> <f1>", "<f1> + <f1> + <term>"),
        *("(<f1> <op> <term>) % 1009", "max(<f1>, <term>)", "1 + min(<f1>, <f1>)", "<f1>", "-<f1>"),
        *("<term> + <small> * <f1>", "<f1> if n % 2 else <term> <op> <f1>", "<f1> or <f1>"),
        *("sum(f(i) for i in range(n))", "<term> + sum([f(i) for i in range(n - 1)])"),
        *("not <f1>", "f(n - 1) + f(n - 2) + f(n - 3)", "f(n - 1) + f(n - 2)", "n * f(n - 1)"),
    ],
    "f2": ["f(<less>, <aterm>)", "f(<less>, <aterm>)", "f(<less>, a=<aterm>)", "f(<less>)"],
    "rec2": [
        *("<f2>", "<f2>", "<f2>", "<aterm> <op> <f2>", "<f2> <op> <f2>", "f(<less>, <f2>)"),
        *("<f2> if a % 2 else <f2>", "max(<f2>, <f2>)", "<f2> and <aterm>"),
    ],
    "int": [
        *("0", "1", "2", "3", "5", "8", "11", "-1", "-4", "True", "False", "4.0", "2.5"),
        *("Sub(5)", "Loud(4)", "None", "'3'", "33", "70", "257", "600", "6", "7"),
    ],
    "value": ["0", "1", "3", "-2", "0.1", "1e16", "True", "Loud(2)", "'s'", "[1]", "2**70", "-0.0"],
    # Sequences
    "seq": [
        *("[]", "[3, 1, 2]", "(5, 4, 4, 9)", "[<value>, <value>, <value>]", "LoudList([2, 1, 3])"),
        *("list(range(9))", "[1, 2, <value>, 1.0, 0]", "'abca'", "[i % 7 for i in range(270)]"),
        *("[0.1, 1e16, -1e16, 0.3]", "[2, float('nan'), 1, 3]", "[Loud(3), 1, Loud(2), 5]"),
    ],
    "compare": ["<", "<=", ">", ">=", "==", "!="],
    # Trees
    "child": ["t.left", "t.right"],
    "key": ["t.key", "t.key", "1", "<constant>"],
    "empty": ["t is None", "t is None", "not t"],
    "fold": [
        *("<key> <op> f(<child>)", "f(<child>) <op> <key>", "f(t.left) <op> <key> <op> f(t.right)"),
        *("<key> + max(f(t.left), f(t.right))", "min(f(t.left), f(t.right)) + <key>"),
        *("f(t.left) or f(t.right) or <key>", "[f(t.left), <key>, f(t.right)]", "f(<child>)"),
        "<key> + sum(f(c) for c in (t.left, t.right))",
    ],
    "tree": ["None", "grow(<seq>)", "grow(<seq>)", "grow(<seq>, Odd)", "spine(<seq>)", "5"],
    "method": [
        "return self.size <op> <total>(c.f() for c in self.children)",
        "return <total>([c.f() for c in self.children]) + self.size",
        "return 1 + max((c.f() for c in self.children), default=<constant>)",
        "t = self.size\n        for c in self.children:\n"
        "            t <op>= c.f()\n        return t",
        "self.size += 1\n        return all(c.f() for c in self.children) and self.size",
    ],
    "total": ["sum", "sum", "any"],
    "folder": ["Folder", "Folder", "Folder", "Double", "patched"],
    "folders": [
        "<folder>(<value>)",
        "<folder>(1, <folder>(2), <folder>(3, <folder>(<value>), Folder(4)), <folder>(<small>))",
        "Folder(0.1, Folder(1e16), <folder>(1, Folder(-1e16)), Folder(1.0), Folder(-1e16))",
    ],
    "json": [
        *("<value>", "{'a': [1, {'b': <value>}], 'c': <seq>}", "[[<value>, []], {}, (1, [2])]"),
        *("Mapping(a=[<value>], b=Mapping(c=1))", "[{1: 2}, LoudList([[1], {'k': 2}])]"),
    ],
    "node": [
        *("Num(<value>)", "Add(Num(1), Neg(Num(<value>)))", "Add(<leaf>, Add(<leaf>, <leaf>))"),
        "Neg(Add(Neg(<leaf>), Add(Num(2), Neg(Neg(<leaf>)))))",
    ],
    "leaf": ["Num(3)", "Num(0)", "Num(<value>)", "Plus(Num(1), Num(2))", "(Num(1), 2)", "None"],
    "graph": ["[[1, 2], [0, 3], [0], [1]]", "{0: (1,), 1: LoudList([0, 2]), 2: []}", "[[1], [5]]"],
    "parents": ["[0, 0, 1, 2, 3]", "LoudList([0, 0, 1, 2, 3])", "{4: 2.0, 2: True, 1: 1}"],
}

TREES = """
class Tree:
    def __init__(self, key, left=None, right=None):
        self.key, self.left, self.right = key, left, right
class Odd(Tree):
    def __getattribute__(self, name):
        log(name)
        return object.__getattribute__(self, name)
def grow(keys, kind=Tree):
    nodes = [(kind if i % 2 else Tree)(key) for i, key in enumerate(keys)]
    for i, node in enumerate(nodes[1:]):
        setattr(nodes[i // 2], "right" if i % 2 else "left", node)
    return nodes[0] if nodes else None
def spine(keys):
    return functools.reduce(lambda rest, key: Tree(key, None, rest), keys, None)
"""
NODES = """
@dataclasses.dataclass
class Num:
    value: object
@dataclasses.dataclass
class Neg:
    operand: object
@dataclasses.dataclass
class Add:
    left: object
    right: object
class Plus(Add):
    pass
"""

# The text of a program, and the forms of its probes.
SHAPES = [
    *[("<def> f(n):\n    if <stop>:\n        return <term>\n    return <rec1>", "f(<int>)")] * 3,
    ("<def> f(n):\n    return (<rec1>) if <go> else <term>", "f(<int>)"),
    ("<def> f(n):\n    if <stop>:\n        return <term>\n    <rec1>\n    <f1>", "f(<int>)"),
    (
        "<def> f(n):\n    if <stop>:\n        return <term>\n    elif n % <small> == 1:\n"
        "        return <rec1>\n    r = <rec1>\n    return r <op> <term>",
        "f(<int>)",
    ),
    *[
        (
            "<def> f(n, a=<constant>):\n    if <stop>:\n        return <aterm>\n    return <rec2>",
            "f(<int>)|f(<int>, <value>)|f(<int>, a=<small>)",
        )
    ]
    * 3,
    (
        "<def> f(n, a=0, b=1):\n    if <go>:\n        return f(<less>, b, <aterm> <op> b)\n"
        "    return <aterm>",
        "f(<int>)|f(<int>, <value>, <value>)",
    ),
    (
        "<def> f(n):\n    return <term> if <stop> else g(<less>)\n"
        "<def> g(n):\n    return <term> if <stop> else <rec1>",
        "f(<int>)|g(<int>)",
    ),
    (
        "<def> f(m, n):\n    if m == 0:\n        return n + <small>\n    if <stop>:\n"
        "        return f(m - 1, <small>)\n    return f(m - 1, f(m, n - 1))",
        "f(<small>, <small>)|f(2, <int>)|f(1, <int>)|f(2.0, 2)|f(True, 3)",
    ),
    (
        "<def> f(a, n):\n    return a if <stop> else f(n, a % n)",
        "f(<int>, <int>)",
    ),
    (
        "<plain> f(n, k=lambda v: v):\n    if <stop>:\n        return k(<term>)\n"
        "    return f(<less>, lambda a: <continue>)",
        "f(<int>)|f(<int>, str)",
    ),
    (
        "out = []\n<plain> f(n):\n    if <go>:\n        <f1>\n        out.append(<term>)\n"
        "        <after>",
        "(f(<int>), out[-40:])",
    ),
    (
        "<plain> f(xs, i=0):\n    if i <end> len(xs):\n        return <constant>\n"
        "    return <along>",
        "f(<seq>)|f(<seq>, <small>)|f(<seq>, True)",
    ),
    (
        "<plain> f(xs):\n    if not xs:\n        return []\n    pivot, *rest = xs\n"
        "    return f([x for x in rest if x < pivot]) + [pivot] + "
        "f([x for x in rest if x <compare> pivot])",
        "f(<seq>)",
    ),
    (
        "<plain> f(xs):\n    match xs:\n        case []:\n            return <constant>\n"
        "        case [x] if x:\n            return x\n        case [x, *rest]:\n"
        "            return x <op> f(rest)",
        "f(<seq>)",
    ),
    (
        "def solve(cost, n):\n    @unrecurse\n    @functools.cache\n    def f(n):\n"
        "        if n < 2:\n            return cost[n]\n"
        "        return cost[n] <op> <best>(f(n - 1), f(<less>))\n"
        "    return f(n), f(len(cost) - 1), tuple(f.cache_info())",
        "solve(<seq>, <small>)|solve(<seq>, 2.0)|solve(<seq>, True)",
    ),
    (
        "def solve(a, b, start):\n    @unrecurse\n    @functools.cache\n    def f(i, j):\n"
        "        if i == len(a) or j == len(b):\n            return <constant>\n"
        "        if a[i] == b[j]:\n            return 1 + f(i + 1, j + 1)\n"
        "        return <best>(f(i + 1, j), f(i, j + 1))\n"
        "    return f(start, 0), f(1, 1), tuple(f.cache_info())",
        "solve(<seq>, 'abca', <small>)|solve(<seq>, [1, 2, 3], False)",
    ),
    *[
        (
            TREES + "<plain> f(t):\n    if <empty>:\n        return <constant>\n    return <fold>",
            "f(<tree>)",
        )
    ]
    * 3,
    (
        TREES + "<plain> f(t, key):\n    if <empty>:\n        return False\n"
        "    if key == t.key:\n        return True\n"
        "    return f(t.left if key <compare> t.key else t.right, key)",
        "f(<tree>, <value>)",
    ),
    (
        TREES + "<plain> f(t):\n    if t is not None:\n        <visit>\n        <visit>\n"
        "        <visit>\n        yield <key>" + "\n        <visit>",
        "list(f(<tree>))[:300]|play(f(<tree>), 'nsk')|play(f(<tree>), 'nc')",
    ),
    (
        "class Folder:\n    def __init__(self, size, *children):\n"
        "        self.size, self.children = size, list(children)\n"
        "    @unrecurse\n    def f(self):\n        <method>\n"
        "class Double(Folder):\n    def f(self):\n        return 2 * super().f()\n"
        "def patched(*args):\n    folder = Folder(*args)\n    folder.f = lambda: 7\n"
        "    return folder",
        "<folders>.f()",
    ),
    (
        "class Mapping(dict):\n    pass\n<plain> f(v):\n    if isinstance(v, dict):\n"
        "        return {k.upper(): f(item) for k, item in v.items()}\n"
        "    if isinstance(v, <sequence>):\n        return <items>\n    return v",
        "f(<json>)",
    ),
    (
        "@unrecurse\n@functools.singledispatch\ndef f(v):\n    return v\n"
        "@f.register(list)\n<plain> _(v):\n    return <items>\n"
        "@f.register(dict)\n<plain> _(v):\n    return f(list(v.values()))\n"
        "class Mapping(dict):\n    pass",
        "f(<json>)|f.register(int, str) and f(<json>)",
    ),
    (
        NODES
        + "<plain> f(node):\n    match node:\n        case <pattern>:\n            return f(x)\n"
        "        case Num(x):\n            return x\n        case Add(x, y):\n"
        "            return f(x) <op> f(y)\n        case Neg(x):\n            return -f(x)",
        "f(<node>)",
    ),
    (
        NODES + "@unrecurse\nclass Visitor:\n    def visit(self, node):\n"
        "        return getattr(self, 'visit_' + type(node).__name__<fallback>)(node)\n"
        "    def visit_Num(self, node):\n        <hook>\n        return node.value\n"
        "    def visit_Neg(self, node):\n        return -self.visit(node.operand)\n"
        "    def visit_Add(self, node):\n"
        "        return self.visit(node.left) <op> self.visit(node.right)\n"
        "class Other(Visitor):\n    def visit_Neg(self, node):\n"
        "        return 100 + super().visit_Neg(node)",
        "Visitor().visit(<node>)|Other().visit(<node>)",
    ),
    (
        "def sizes(graph):\n    size = [<constant>] * len(graph)\n    @unrecurse\n"
        "    def f(node, parent):\n        for child in graph[node]:\n"
        "            if child != parent:\n                f(child, node)\n"
        "                size[node] <op>= size[child]\n    f(0, -1)\n    return size",
        "sizes(<graph>)",
    ),
    (
        "class Sets:\n    def __init__(self, parent):\n        self.parent = parent\n"
        "    @unrecurse\n    def f(self, item):\n        if self.parent[item] != item:\n"
        "            self.parent[item] = self.f(self.parent[item])\n        <copy>\n"
        "        return self.parent[item]",
        "((s := Sets(<parents>)).f(4), s.parent)",
    ),
]
# Lifetimes in a cycle that calls nothing. The operators of the keys tell the time.
SHAPES += [
    (
        "held = [None, None]\n<plain> f(n, p, q=None):\n    <own>\n    if n <= 0 or p is None:\n"
        "        return <tick>\n    <own>\n    <own>\n    <onward>",
        "f(<depth>, Link(<depth>))|f(<depth>, Link(5), Link(2))",
    )
] * 5
GRAMMAR |= {
    "depth": ["1", "2", "4", "6"],
    "tick": ["ONE + n", "ONE * 2", "0"],
    "link": ["p", "q", "p and p.next", "p and p.next", "p and p + 1", "held[0]", "None"],
    "own": [
        *("t = <link>", "t = <link>", "q = <link>", "p = p and p.next or p", "held[0] = <link>"),
        *("if p: p.next = None", "pass", "pass", "<tick>", "t = [<link>]", "p, q = q or p, p"),
    ],
    "next": ["f(n - 1, <link>)", "f(n - 1, <link>, <link>)", "f(n - 1, p.next, q)"],
    "onward": [
        *("return <next>", "return <next>", "return <next> + <tick>", "return p.key + <next>"),
        *("<next>\n    return <tick>", "r = <next>\n    <tick>\n    return <next>"),
        "for t in [<link>, <link>]:\n        <next>\n        <tick>\n    return 1",
    ],
    "continue": ["k(<aterm>)", "k(a <op> n)", "f(<less>, lambda b: k(a <op> b))", "1 + k(a)"],
    "after": ["<f1>", "pass", "return <f1>", "return n"],
    "end": ["==", ">="],
    "along": [
        *("xs[i] <op> f(xs, i + 1)", "f(xs, i + 1) <op> xs[i]", "<best>(xs[i], f(xs, i + 1))"),
        *("xs[0] <op> f(xs[1:])", "f(xs, i + 2) + xs[i] if xs[i] else f(xs, i + 1)"),
    ],
    "best": ["max", "min"],
    "visit": [
        *("yield from f(<child>)", "yield t.key", "pass"),
        "for y in f(<child>):\n            yield y",
    ],
    "sequence": ["list", "(list, tuple)"],
    "items": ["[f(item) for item in v]", "list(map(f, v))", "tuple(f(i) for i in v if i)"],
    "pattern": [
        *("Add(Num(0), x) | Add(x, Num(0))", "Neg(Neg(x))", "(x, _)", "Plus(left=x)"),
        *("Add(x, y) if x == y", "Neg(operand=Num(int()) as x)"),
    ],
    "fallback": ["", ", repr"],
    "hook": ["pass", "pass", "self.visit_Neg = lambda node: 9"],
    "copy": ["pass", "pass", "self.parent = self.parent.copy()"],
}
# Each makes a name mean something else between two probes.
REBINDINGS = [
    "def change():\n    global K\n    K = <value>",
    "def change():\n    global f\n    f = traced(f)",
    "def change():\n    global sum, max, len\n    sum = max = pick\n    len = lambda v: 2",
    "def change():\n    f.__defaults__ = (2,) * len(getattr(f, '__defaults__', None) or ())",
]


def expand(text, rng):
    pattern = re.compile(r"<(\w+)>")
    while pattern.search(text):
        text = pattern.sub(lambda found: rng.choice(GRAMMAR[found[1]]), text)
    return text


def quiet_program(rng):
    body, forms = rng.choice(SHAPES)
    probes = [rng.choice(forms.split("|")) for _ in range(8)]
    body = expand(body, rng)
    if re.search(r"\bK\b", body):
        body = f"K = {rng.choice(('2', '2', '0.5', 'Loud(1)'))}\n{body}"
    if "ONE" in body:
        body = f"ONE = Loud(1)\n{body}"
    if re.search(r"^def f\b", body, re.MULTILINE):
        if rng.random() < 0.15:
            body += "\n" + expand(rng.choice(REBINDINGS), rng)
            probes.insert(4, "change()")
        elif "functools.lru_cache" in body or "functools.cache" in body:
            probes.insert(rng.randrange(3, 9), "tuple(f.cache_info())")
    return Program(body.strip(), tuple(expand(probe, rng) for probe in probes))
