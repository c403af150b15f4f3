"""Interpreters of syntax trees: `match`, `isinstance` and visitors."""

RULES = {
    "dataclass": ["@dataclasses.dataclass", "@dataclasses.dataclass", "<slotted>"],
    "slotted": ["@dataclasses.dataclass(slots=True)"],
    "odd": [
        *("Plus(<twig>, <twig>)", "Swapped(<twig>, <twig>)", "Both(<twig>, <twig>)", "Impostor()"),
        *("Computed(<twig>)", "namesake(<number>)", "hollow()", "(Num(1), 2)", "None"),
    ],
    "twig": [
        *("Num(3)", "Num(0)", "Num(2)", "Num(<number>)", "Num(<number>)", "Neg(<twig>)"),
        "Add(<twig>, <twig>)",
    ],
    "leaf": ["<twig>", "<twig>", "<twig>", "<Odd>"],
    "node": [
        *("<leaf>", "Add(Num(1), Neg(<leaf>))", "Add(<leaf>, Add(<leaf>, <leaf>))"),
        *("Neg(Add(Neg(<leaf>), Add(Num(2), Neg(Neg(<leaf>)))))", "Add(<node>, <node>)"),
        "functools.reduce(Add, [Neg(Num(i)) for i in range(60)], <leaf>)",
    ],
    "pattern": [
        *("Add(Num(0), x) | Add(x, Num(0))", "Neg(Neg(x))", "(x, _)", "Plus(left=x)"),
        *("Add(x, y) if x == y", "Neg(operand=Num(int()) as x)", "Add(x, None)"),
    ],
    "otherwise": ["pass", "return <constant>", "raise TypeError(type(node).__name__)"],
    "meddle": [*["pass"] * 5, "if x == 2:\n    <change>", "if x == 2:\n    alter()"],
    "change": [
        *("Add.__match_args__ = ('right', 'left')", "Neg.operand = property(lambda self: Num(9))"),
        *("global Neg\nNeg = Add", "Plus.__bases__ = (Neg,)"),
    ],
    "lookup": [
        "return getattr(self, 'visit_' + type(node).__name__<fallback>)(node)",
        "return getattr(self, f'visit_{type(node).__name__}'<fallback>)(node)",
        "name = 'visit_' + node.__class__.__name__\nmethod = getattr(self, name<fallback>)\n"
        "return method(node)",
        "method = getattr(self, 'visit_%s' % type(node).__name__, None)\n"
        "return -1 if method is None else method(node)",
    ],
    "fallback": ["", "", ", callable", ", self.generic"],
    "hook": [*["pass"] * 5, "self.count += 1", "if node.value == 2:\n    <swap>"],
    "swap": [
        *("self.visit_Neg = callable", "Visitor.visit_Neg = Visitor.generic", "swap(self)"),
        *("self.__class__ = Other", "Neg.__name__ = 'Plus'", "self.visit = callable"),
        *("setattr(self, 'visit_' + 'Add', callable)", "del Visitor.visit_Neg"),
    ],
    "dispatch": [
        "<lookup>",
        "getattr(self, 'visit_' + type(node).__name__, self.fallback)(node)",
        "return getattr(self, 'visit_' + type(node).__name__, self.generic)(node)",
    ],
    "act": [
        *["pass"] * 4,
        *("self.out.append(self.depth)", "self.depth += 1", "self.fallback = self.strict"),
        *("self.visit_NoneType = self.strict", "self.out = self.out[-3:]", "self.out += 'ab'"),
    ],
    "descend": [
        *("self.visit(node.operand)", "self.visit(node.operand)", "self.visit_Num(Num(7))"),
        "try:\n    self.visit(node.operand)\nexcept KeyError:\n    self.out.append('!')",
        "self.depth += 1\ntry:\n    return self.visit(node.operand)\nfinally:\n    self.depth -= 1",
    ],
    "printer": ["Visitor([])", "Visitor([])", "<Unusual>"],
    "unusual": ["Other([])", "spied()", "trapped()"],
    "base": ["object", "__import__('abc').ABC"],
    "case": [
        *("case int():\n    return t", "case bool():\n    return 9", "case 0 | None:\n    x = 1"),
        *("case ('neg', a):\n    return -f(a)", "case ('add', a, b):\n    x = f(a) + f(b)"),
        *("case {'k': a}:\n    x = f(a)", "case Atom():\n    return 20", "case Leaf():\n    pass"),
        *("case float(x) | int(x):\n    pass", "case [a, *b] if len(b) > 1:\n    x = f(a) + f(b)"),
        *("case str():\n    return len(t)", "case list((a, _)) if f(a):\n    return 4"),
    ],
    "afterwards": ["return x", "return x", "return x + 1", "return x and f(0) + x"],
    "data": [
        *("<number>", "<number>", "<number>", "None", "Leaf()", "Atom()", "Late(<data>)"),
        *("[<data>, <data>]", "('neg', <data>)", "('add', <data>, <data>)", "{'k': <data>}"),
        "LoudList([<data>, 1])",
    ],
    "visitor": ["Visitor()", "Visitor()", "<Stranger>"],
    "stranger": ["Other()", "Wrapping()", "Dynamic()", "Static()", "shadowed()", "borrowed()"],
}

NODES = """
<Dataclass>
class Num:
    value: object

<Dataclass>
class Neg:
    operand: object

<Dataclass>
class Add:
    left: object
    right: object

class Plus(Add):
    pass

class Swapped(Add):
    __match_args__ = "right", "left"

class Both(Add, type("Base", (), {"value": 4, "operand": Num(5)})):
    __class__ = Num

class Impostor:
    __class__, value = Num, 8

class Computed(Neg):
    operand = property(lambda self: log("operand", Num(6)), pick)

def namesake(value):
    return type("Num", (), {"value": value})()

def hollow():
    return Neg.__new__(Neg)

def alter():
    <change>
"""
MATCH = f"""{NODES}
<plain> f(node):
    match node:
        case <pattern>:
            return f(x)
        case Num(x):
            <meddle>
            return x
        case Add(x, y):
            return f(x) <op> f(y)
        case Neg(x):
            return -f(x)
    <otherwise>
# probe: f(<node>)
"""
PLAIN_MATCH = f"""{NODES}
<plain> f(node):
    match node:
        case Num(x):
            <meddle>
            return x
        case Neg(operand=x):
            return <constant> <op> f(x)
        case Add(x, y):
            return <best>(f(x), f(y)) <op> f(y)
        case _:
            <otherwise>
# probe: f(<node>)
"""
ISINSTANCE = f"""{NODES}
<plain> f(node):
    if isinstance(node, Num):
        x = node.value
        <meddle>
        return x
    if isinstance(node, Add):
        return f(node.left) <op> f(node.right)
    if type(node) is Neg:
        return -f(node.operand)
    <otherwise>
# probe: f(<node>)
"""
VISITOR = f"""{NODES}
@unrecurse
class Visitor:
    count = 0
    def visit(self, node):
        <lookup>
    def generic(self, node):
        return self.visit(node.left) if hasattr(node, "left") else 50
    def visit_Num(self, node):
        <hook>
        return node.value + self.count
    def visit_Neg(self, node):
        return -self.visit(node.operand)
    def visit_Add(self, node):
        return self.visit(node.left) <op> self.visit(node.right)

class Other(Visitor):
    def visit_Neg(self, node):
        return 100 + super().visit_Neg(node)

class Wrapping(Visitor):
    def visit(self, node):
        return log(0, super().visit(node))

class Dynamic(Visitor):
    def __getattr__(self, name):
        return self.generic

class Static(Visitor):
    visit_Num = staticmethod(lambda node: 1)
    visit_Neg = classmethod(lambda cls, node: 2)

def shadowed():
    visitor = Visitor()
    visitor.visit_Neg = callable
    return visitor

def borrowed():
    visitor, other = Visitor(), Visitor()
    other.count, visitor.visit_Add = 10, other.visit_Add
    return visitor

def swap(visitor):
    visitor.visit_Add = visitor.generic
# probe: <visitor>.visit(<node>)
"""
PRINTER = f"""{NODES}
def show(visitor, node):
    return visitor.visit(node), visitor.out

@unrecurse
class Visitor:
    def __init__(self, out):
        self.out, self.fallback, self.depth = out, self.generic, 0
    def visit(self, node):
        <Dispatch>
    def generic(self, node):
        self.out.append("?")
    def strict(self, node):
        raise KeyError(len(self.out))
    def visit_Num(self, node):
        <act>
        self.out.append(node.value)
    def visit_Neg(self, node):
        <act>
        <descend>
    def visit_Add(self, node):
        self.visit(node.left)
        <act>
        self.visit(node.right)

EARLY = attempt(lambda: show(Visitor([]), Add(Neg(Num(1)), Add(None, Num(2)))))

class Other(Visitor):
    def visit_Num(self, node):
        self.out.append("other")

class Spy(list):
    def append(self, item):
        super().append(item)
        if len(self) == 2:
            self.owner.visit_Num = self.owner.generic

def spied():
    visitor = Visitor(Spy())
    visitor.out.owner = visitor
    return visitor

def trapped():
    visitor = Visitor([])
    def trap(node):
        vars(visitor)["visit_" + "Add"] = visitor.generic
        boom(0, <small>, KeyError)
    vars(visitor)["visit_" + "Neg"] = trap
    return visitor
# probe: show(<printer>, <node>)
# probe: (show(<printer>, Add(<node>, Add(None, <node>))), EARLY)
"""
VALUES = """
class Atom(metaclass=type(<Base>)):
    pass

class Leaf:
    pass

<plain> f(t):
    match t:
        <case>
        <case>
        <case>
        case [a, b]:
            x = f(a) <op> f(b)
        case Late():
            return f(t.inner)
        case _:
            x = <constant>
    <afterwards>

EARLY = attempt(lambda: f([[1, [2, 3]], [[3, 4], [5, [6, 7]]]]))

class Late:
    def __init__(self, inner):
        self.inner = inner
# probe: f(<data>)
# probe: (f([<data>, [<data>, <data>]]), EARLY)
# probe: (attempt(lambda: Atom.register(Leaf)), f([Leaf(), <data>]))
"""

SHAPES = [MATCH, PLAIN_MATCH, ISINSTANCE, *[VISITOR, PRINTER, VALUES] * 2, VISITOR]
