"""A visitor's tables of handlers never give what `getattr` would not."""

import textwrap

import pytest
from ways import COMPILED, load

NODES = """
class Num:
    def __init__(self, v): self.v = v
class Neg:
    def __init__(self, x): self.x = x
class Pair:
    def __init__(self, a, b): self.a, self.b = a, b
class Odd: pass
"""

PROGRAMS = {
    "a visitor's handler changes midway": """
        class Leaf: pass
        class Trap: pass
        @unrecurse
        class Visitor:
            def visit(self, node): return getattr(self, "visit_" + type(node).__name__)(node)
            def visit_Leaf(self, node): return 1
            def visit_Pair(self, node): return self.visit(node.a) + self.visit(node.b)
        def run():
            visitor = Visitor()
            def trap(node):
                vars(visitor)["visit_Leaf"] = lambda node: 1000
                return 10
            vars(visitor)["visit_Trap"] = trap
            return visitor.visit(Pair(Pair(Leaf(), Trap()), Leaf()))
    """,
    "a visitor that looks its handler up in steps": """
        class Leaf: pass
        class Other: pass
        @unrecurse
        class Visitor:
            def visit(self, node):
                name = f"visit_{type(node).__name__}"
                method = getattr(self, name, self.fallback)
                return method(node)
            def fallback(self, node): return 100
            def visit_Leaf(self, node): return 1
            def visit_Pair(self, node): return self.visit(node.a) + 2 * self.visit(node.b)
        def run():
            tree, counting = Pair(Pair(Leaf(), Other()), Pair(Leaf(), Leaf())), Visitor()
            vars(counting)["visit"] = lambda node: 1 + Visitor.visit(counting, node)
            return Visitor().visit(tree), Visitor.visit(counting, tree)
    """,
    "a visitor whose output is no list": """
        class Leaf: pass
        class Swap: pass
        class Spy(list):
            def append(self, item):
                super().append(item)
                if len(self) == 2:
                    vars(self.owner)["visit_Leaf"] = lambda node: self.insert(0, "patched")
        @unrecurse
        class Visitor:
            def __init__(self): self.out = []
            def visit(self, node): getattr(self, "visit_" + type(node).__name__)(node)
            def visit_Leaf(self, node): self.out.append("leaf")
            def visit_Pair(self, node):
                self.visit(node.a)
                self.visit(node.b)
        def run():
            visitor, spy, two = Visitor(), Spy(), Pair(Leaf(), Leaf())
            vars(spy)["owner"], first = visitor, visitor.out
            vars(visitor)["visit_Swap"] = lambda node: vars(visitor).update(out=spy)
            visitor.visit(Pair(Pair(two, Swap()), Pair(two, two)))
            return first, spy
    """,
    "a visitor that runs before its subclass is defined": """
        @unrecurse
        class V:
            def visit(self, node):
                return getattr(self, "visit_" + type(node).__name__)(node)
            def visit_Pair(self, node): return [self.visit(node.a), self.visit(node.b)]
            def visit_Num(self, node): return node.v
            @staticmethod
            def visit_Odd(node): return "odd"
        EARLY = V().visit(Pair(Num(1), Num(2))), V().visit(Pair(Odd(), Odd()))
        class W(V):
            def visit_Num(self, node): return "W"
        def run(): return EARLY
    """,
    "a visitor's default that is an argument": """
        @unrecurse
        class V:
            def visit(self, node, default):
                return getattr(self, "visit_" + type(node).__name__, default)(node)
            def visit_Pair(self, node):
                return [self.visit(node.a, self.left), self.visit(node.b, self.right)]
            def left(self, node): return ["left", self.visit(node.x, None)]
            def right(self, node): return ["right", self.visit(node.x, None)]
            def visit_Num(self, node): return node.v
        def run(): return V().visit(Pair(Neg(Num(1)), Neg(Num(2))), None)
    """,
    "a visitor's default that changes": """
        @unrecurse
        class V:
            def __init__(self): self.fallback = self.lenient
            def visit(self, node):
                return getattr(self, "visit_" + type(node).__name__, self.fallback)(node)
            def visit_Pair(self, node): return [self.visit(node.a), self.visit(node.b)]
            def visit_Neg(self, node):
                self.fallback = self.strict
                return self.visit(node.x)
            def lenient(self, node): return "lenient"
            def strict(self, node): return "strict"
        def run(): return V().visit(Pair(Odd(), Pair(Odd(), Neg(Odd()))))
    """,
    "a handler that a handler installs": """
        @unrecurse
        class V:
            def visit(self, node):
                return getattr(self, "visit_" + type(node).__name__, self.generic_visit)(node)
            def visit_Pair(self, node): return [self.visit(node.a), self.visit(node.b)]
            def visit_Neg(self, node):
                self.visit_Odd = self.special
                return self.visit(node.x)
            def generic_visit(self, node): return "generic"
            def special(self, node): return "special"
        def run(): return V().visit(Pair(Odd(), Pair(Odd(), Neg(Odd()))))
    """,
    "a handler that patches another and raises": """
        @unrecurse
        class V:
            def visit(self, node):
                return getattr(self, "visit_" + type(node).__name__)(node)
            def visit_Pair(self, node):
                try: a = self.visit(node.a)
                except KeyError: a = "failed"
                return [a, self.visit(node.b)]
            def visit_Num(self, node): return node.v
        def run():
            v = V()
            def odd(node):
                setattr(v, "visit_" + "Num", lambda n: "patched")
                raise KeyError
            setattr(v, "visit_" + "Odd", odd)
            return v.visit(Pair(Num(1), Pair(Num(1), Pair(Odd(), Num(2)))))
    """,
    "two calls of one name with other candidates": """
        @unrecurse
        class Base:
            def visit(self, node):
                return getattr(self, "visit_" + type(node).__name__)(node)
            def visit_Num(self, node): return node.v
            def visit_Pair(self, node): return [self.child(node.a), self.child(node.b)]
            def child(self, node): return self.visit(node)
        @unrecurse
        class Left(Base):
            def child(self, node): return ("left", self.visit(node))
        @unrecurse
        class Right(Base):
            def child(self, node): return ("right", self.visit(node))
            def visit_Neg(self, node): return ["neg", self.child(node.x)]
        def run():
            Both = type("Both", (Left, Right), {})
            return Both().visit(Pair(Num(1), Pair(Num(1), Neg(Num(2)))))
    """,
    "a node whose class is unhashable": """
        class Meta(type):
            def __eq__(cls, other): return cls is other
        class Sym(metaclass=Meta): pass
        @unrecurse
        class V:
            def visit(self, node):
                return getattr(self, "visit_" + type(node).__name__)(node)
            def visit_Pair(self, node): return [self.visit(node.a), self.visit(node.b)]
            def visit_Sym(self, node): return 1
        def run(): return V().visit(Pair(Sym(), Sym()))
    """,
}


@pytest.mark.parametrize("shallow", ["", "0"])
@pytest.mark.parametrize("way", COMPILED)
@pytest.mark.parametrize("name", PROGRAMS)
def test_same_as_native(name, way, shallow, tmp_path, monkeypatch):
    monkeypatch.setenv("UNRECURSE_SHALLOW", shallow)
    text = NODES + textwrap.dedent(PROGRAMS[name])
    assert load(text, way, tmp_path).run() == load(text, "plain", tmp_path).run()
