"""Small methods that call the same method of other objects, which may be anything."""

RULES = {
    "method": [
        "return self.size <op> <consumer>(c.f() for c in self.children)",
        "return self.size + sum(c.f() for c in self.children)",
        "return <consumer>([c.f() for c in self.children]) + self.size",
        "return 1 + <best>((c.f() for c in self.children), default=<constant>)",
        "return sum((c.f() for c in self.children if c.size), self.size)",
        "return [self.size, [c.f() for c in self.children]]",
        "t = self.size\nfor c in self.children:\n    t <op>= c.f()\n    <meddle>\nreturn t",
        "t = 0\nfor c in self.children:\n    t = <best>(t, c.f())\nreturn t + self.size",
        "for c in self.children:\n    if c.f():\n        return c.size\nreturn self.size > 2",
        "self.size += 1\nreturn all(c.f() for c in self.children) and self.size",
        "if not self.children:\n    return self.size\n"
        "return <best>(self.children[0].f(), self.children[-1].f()) + <constant>",
        "return self.size + self.children[0].f() if self.children else <constant>",
    ],
    "meddle": [*["pass"] * 14, "if self.size == 2:\n    <meddling>"],
    "meddling": [
        *("patch()", "Node.f = seven", "self.children[-1].f = int", "self.children.pop()"),
        *("self.children[-1].__class__ = Leaf", "vars(self.children[-1])['f'] = int"),
        *("setattr(type(self), 'f', seven)", "self.children = []", "Heir.f = seven"),
    ],
    "patch": [
        *("Node.f = traced(Node.f)", "Heir.f = seven", "Node.size = property(seven, pick)"),
        *("Node.__getattribute__ = redirect", "Heir.__bases__ = (Leaf,)", "Node.f = Node.f"),
    ],
    "slots": ["pass", "pass", "pass", "__slots__ = 'size', 'children'"],
    "odd": [
        *("Double", "Leaf", "Heir", "Heir", "Rival", "Redirected", "Watched", "Computed", "Getter"),
        *("Static", "Proxy", "shadowed", "borrowed", "Stranger"),
    ],
    "other": ["<odd>"],
    "kind": ["Node", "Node", "Node", "Node", "<Odd>", "<Other>"],
    "twig": ["<kind>(<number>)", "<kind>(<number>)", "<kind>(<number>, <twig>)", "<fork>"],
    "fork": ["<kind>(<number>, <twig>, <twig>)"],
    "tree": [
        *("<twig>", "<kind>(1, <fork>, <fork>)", "Node(2, Node(1, <fork>, <twig>), <fork>)"),
        "Node(0.1, Node(1e16), <kind>(1, Node(-1e16)), Node(1.0), Node(-1e16))",
        "Node(1, Node(2, Node(3), Node(2, Node(1), Node(4))), Node(5, <twig>))",
        "functools.reduce(lambda rest, i: Node(i % 4, rest), range(<length>), <fork>)",
    ],
    "length": ["3", "5", "9", "110"],
    "given": ["a", "a + 1", "a <op> self.size", "a=a", "", "self.size"],
    "parents": [
        *("[0, 0, 1, 2, 3]", "LoudList([0, 0, 1, 2, 3])", "{4: 2.0, 2: True, 1: 1}"),
        *("[0, 0, 1, 2, -2]", "[*range(1, 200), 199]", "(0, 0, 1, 2, 3)", "[0, 0, 1, 9, 3]"),
    ],
    "end": ["Leaf(<number>)", "Leaf(<number>)", "Static()", "None"],
    "mixed": [
        *("Leaf(<number>)", "Leaf(2)", "Leaf(3)", "Static()", "Box(<mixed>)", "Box(Box(<mixed>))"),
        *("Negated(<mixed>)", "Both(<mixed>, <mixed>)"),
    ],
    "both": [
        *(
            "self.x.f() <op> self.y.f()",
            "<best>(self.x.f(), self.y.f())",
            "self.x.f() or self.y.f()",
        ),
        "(self.x if self.x.f() else self.y).f()",
    ],
    "sets": ["Sets", "Sets", "Copying"],
    "copy": ["pass", "pass", "self.parent = self.parent.copy()"],
}

RELATIVES = """
class Leaf(Node):
    def f(self, *args, **kwargs):
        return <constant>

class Heir(Node):
    pass

class Double(Node):
    def f(self, *args, **kwargs):
        return 2 * super().f(*args, **kwargs)

class Rival(Node):
    <plain> f(self, a=0):
        <method>

class Stranger:
    __init__, f = Node.__init__, Node.f

def seven(*args, **kwargs):
    return 7

def redirect(self, name):
    return seven if name == "f" else object.__getattribute__(self, name)

class Redirected(Node):
    __getattribute__ = redirect

class Watched(Node):
    def __getattribute__(self, name):
        return object.__getattribute__(self, log(0, name) if name in ("size", "children") else name)

class Computed(Node):
    size = property(lambda self: log("size", 2), pick)

class Getter(Node):
    f = property(lambda self: seven)

class Static(Node):
    f = staticmethod(seven)

class Proxy:
    def __init__(self, *args):
        self.node = Node(*args)
    def __getattr__(self, name):
        return getattr(self.node, name)

def shadowed(*args):
    node = Node(*args)
    node.f = seven
    return node

def borrowed(*args):
    node = Node(9)
    node.f = Node(*args).f
    return node

def patch():
    <patch>
"""
NODE = """
class Node:
    <slots>
    def __init__(self, size, *children):
        self.size, self.children = size, list(children)
"""
CHILDREN = f"""{NODE}\
    <plain> f(self):
        <meddle>
        <method>
{RELATIVES}
# probe: <tree>.f()
"""
PATCHED = CHILDREN + "# probe: <tree>.f()\n" * 4 + "# probe: patch()"
WITH_ARGUMENT = f"""{NODE}\
    <plain> f(self, a=<constant>):
        <meddle>
        if self.size == a or not self.children:
            return a
        return <consumer>(c.f(<given>) for c in self.children) <op> a
{RELATIVES}
# probe: <tree>.f()
# probe: <tree>.f(<number>)
"""
ITEMS = f"""{NODE}\
    <plain> f(self):
        yield self.size
        <meddle>
        for c in self.children:
            yield from c.f()
{RELATIVES}
# probe: list(<tree>.f())
# probe: (next(g := <tree>.f()), next(g), patch(), list(g))
"""
FAMILY = """
class Leaf:
    def __init__(self, size):
        self.size = size
    def f(self):
        return self.size

class Static:
    f = staticmethod(int)

class Box:
    def __init__(self, x):
        self.x = x
    <plain> f(self):
        return <constant> <op> self.x.f()

EARLY = attempt(lambda: Box(Box(Box(Box(Box(<end>))))).f())

class Both:
    def __init__(self, x, y):
        self.x, self.y = x, y
    <plain> f(self):
        return <both>

class Negated(Box):
    <plain> f(self):
        return -super().f()
# probe: <mixed>.f()
# probe: (Both(<mixed>, <mixed>).f(), EARLY)
"""
UNION_FIND = """
class Sets:
    def __init__(self, parent):
        self.parent = parent
    <plain> f(self, item):
        if self.parent[item] != item:
            self.parent[item] = self.f(self.parent[item])
        <copy>
        return self.parent[item]

class Copying(Sets):
    parent = property(lambda self: log(0, self.held), lambda self, v: setattr(self, "held", v))
# probe: ((s := <sets>(<parents>)).f(4), s.parent)
"""

SHAPES = [*[CHILDREN] * 4, PATCHED, PATCHED, WITH_ARGUMENT, ITEMS, FAMILY, FAMILY, UNION_FIND]
