"""What a faster variant assumes, it checks. Each program's `run` breaks one assumption."""

import warnings

import pytest
from ways import COMPILED, load

from unrecurse import convert_source

PROGRAMS = {
    "ints, floats, bools and subclasses": """
        class Odd(int):
            def __sub__(self, other): return Odd(int(self) - other)
            def __add__(self, other): return Odd(int(self) + other + 1)
        @unrecurse
        def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
        def run(): return [fib(n) for n in (*range(-3, 15), 7.5, True, Odd(6))]
    """,
    "countdowns of every length and step": """
        @unrecurse
        def f(n, log):
            if n <= 3:
                return n
            log.append(n)
            return n * 2 + f(n - 3, log)
        @unrecurse
        def even(n): return True if n == 0 else odd(n - 1)
        @unrecurse
        def odd(n): return False if n == 0 else even(n - 1)
        @unrecurse
        def fact(n): return n * fact(n - 1) if n > 1 else 1
        def run():
            log = []
            return [(f(n, log), even(n), odd(n), fact(n)) for n in range(70)], log
    """,
    "unrolled levels keep their effects": """
        @unrecurse
        def hanoi(n, a, b, c, moves):
            if n:
                hanoi(n - 1, a, c, b, moves)
                moves.append((n, a, b))
                hanoi(n - 1, c, b, a, moves)
            return moves
        def run(): return [hanoi(n, "a", "b", "c", []) for n in range(9)]
    """,
    "a method of one instance": """
        class Node:
            def __init__(self, *children): self.children = children
            @unrecurse
            def size(self): return 1 + sum(child.size() for child in self.children)
        def run():
            odd, other = Node(Node()), Node(Node(), Node())
            vars(odd)["size"] = lambda: 100
            borrowed = Node()
            vars(borrowed)["size"] = other.size
            return Node(odd, borrowed, Node()).size()
    """,
    "a subclass in a match of siblings": """
        from dataclasses import dataclass
        @dataclass
        class Num: value: int
        @dataclass
        class Neg: operand: object
        class Both(Neg, Num): value = 5
        @unrecurse
        def evaluate(node):
            match node:
                case Num(value): return value
                case Neg(operand): return -evaluate(operand)
        def run():
            broken = Num(1)
            del broken.value
            return evaluate(Neg(Both(Num(1)))), evaluate(broken), evaluate("other")
    """,
    "plain leaves and subclasses of them": """
        class Text(str): pass
        @unrecurse
        def flat(x):
            if isinstance(x, (list, tuple)):
                return [leaf for item in x for leaf in flat(item)]
            if isinstance(x, str):
                return list(x)
            return [x]
        def run(): return flat([1, "ab", (None, [Text("c"), 2.5, True, b"d"], {})])
    """,
    "an inlined argument named like a comprehension's variable": """
        @unrecurse
        def f(n, y):
            total = sum([x + y for x in range(2)]) + max(range(2), key=lambda x: x * y)
            for x in range(2 if n else 0):
                total += f(n - 1, x)
            return total
        def run(): return f(7, -5)
    """,
    "a global that is an int only later": """
        g = 1e16
        @unrecurse
        def f(n):
            global g
            r = g + 1 + 1
            g = 0
            return [r, *f(n - 1)] if n else []
        def run(): return f(2)
    """,
    "a lambda under the name key": """
        @unrecurse
        def f(n, log):
            log.append(dict(key=lambda: n))
            return n and f(n - 1, log) + 1
        def run():
            f(3, log := [])
            return [entry["key"]() for entry in log]
    """,
    "an object that changes its class": """
        class Done:
            def run(self, n): return -n
        class Busy:
            @unrecurse
            def run(self, n):
                if n == 3:
                    self.__class__ = Done
                return self.run(n - 1) + 1 if n else 0
        def run(): return Busy().run(9)
    """,
    "a list that is no list": """
        class Spy(list):
            def append(self, item):
                super().append(item)
                if item == 3:
                    vars(self.owner)["walk"] = lambda n: self.extend("patched")
        class Walker:
            def __init__(self): self.out = []
            @unrecurse
            def walk(self, n):
                self.out.append(n)
                if n:
                    self.walk(n - 1)
                    self.walk(0)
        def run():
            plain, spied = Walker(), Walker()
            vars(spied)["out"] = Spy()
            vars(spied.out)["owner"] = spied
            return plain.walk(5), spied.walk(5), plain.out, spied.out
    """,
    "a method that is looked up before its receiver changes": """
        @unrecurse
        def f(n):
            found = first = [n]
            if n:
                found.append((f(n - 1), (found := [])))
            return first, found
        def run(): return f(3)
    """,
    "a container that lets go of the last reference": """
        class Item:
            def __init__(self, log): self.log = log
            def __del__(self): self.log.append("gone")
        @unrecurse
        def f(n, items, log):
            item = items[-1]
            items.pop()
            if n:
                f(n - 1, items, log)
            log.append(n)
        def run():
            log = []
            f(3, [Item(log) for _ in range(4)], log)
            return log
    """,
    "arms of one class, and fields that are missing": """
        from dataclasses import dataclass
        @dataclass
        class Num: value: int
        @dataclass
        class Add: left: object; right: object
        @unrecurse
        def show(node):
            match node:
                case Add(Num(0), right): return show(right)
                case Num(value): return value
                case Add(left, right): return show(left), show(right)
                case _: return "?"
        def run():
            tree, broken = Add(Num(1), Add(Num(0), "text")), Num(2)
            del broken.value
            for _ in range(5):
                tree = Add(Add(broken, tree), Add(Num(0), Num(3)))
            return show(tree)
    """,
    "super() where it has no instance": """
        class Base:
            def f(self, n): return n
        class Derived(Base):
            @unrecurse
            def f(self, n):
                return self.f(n - 1) + 1 if n else sum(super().f(k) for k in range(2))
            @unrecurse
            def g(self, n):
                return sum(super().f(k) + self.g(k) for k in range(n))
        def attempt(method):
            try:
                return method(3)
            except TypeError:
                return "refused"
        def run(): return attempt(Derived().f), attempt(Derived().g)
    """,
    "a method that runs before its partner is defined": """
        class Leaf:
            def size(self): return 1
        class Box:
            def __init__(self, x): self.x = x
            @unrecurse
            def size(self): return 1 + self.x.size()
        class Odd:
            @staticmethod
            def size(): return 5
        def deep():
            x = Odd()
            for _ in range(300): x = Box(x)
            return x
        EARLY = deep().size()
        class Twice:
            @unrecurse
            def size(self): return 2 * self.x.size()
        def run(): return EARLY
    """,
    "every class as a value": """
        @unrecurse
        def names(classes):
            if not classes: return []
            half = len(classes) // 2
            pivot = classes[half]
            return names(classes[:half]) + [pivot.__name__] + names(classes[half + 1:])
        def run():
            classes = object.__subclasses__()
            return names(classes) == [c.__name__ for c in classes]
    """,
    "a match that runs before its last classes are defined": """
        @unrecurse
        def size(t):
            match t:
                case [a, b]: return size(a) + size(b)
                case int(): return 1
                case Leaf(): return 1
                case Node(): return size(t.a) + size(t.b)
        EARLY = size([[1, [2, 3]], [[3, 4], [5, [6, 7]]]])
        class Leaf: pass
        class Node: pass
        def run(): return EARLY
    """,
    "a class that its decorator replaces": """
        import abc
        def abstract(cls): return abc.ABCMeta(cls.__name__, (), {})
        class Leaf: pass
        @abstract
        class Atom: pass
        class Node:
            def __init__(self, a): self.a = a
        Atom.register(Leaf)
        @unrecurse
        def f(t):
            match t:
                case Atom(): return "atom"
                case Leaf(): return "leaf"
                case Node(): return [f(t.a)]
        def run(): return f(Node(Leaf()))
    """,
    "every class in a variable that may be unbound, and in a cache": """
        import functools
        @unrecurse
        @functools.cache
        def f(kind, n):
            if n:
                found = f(kind, n - 1)
            return found if n else kind
        def run():
            kinds = [kind for kind in object.__subclasses__() if type(kind) is type]
            same = all(f(kind, 2) is kind is f(kind, 1) for kind in kinds)
            return same, f.cache_info().hits == len(kinds)
    """,
    "cache keys that are equal": """
        import functools
        @unrecurse
        @functools.cache
        def f(i, j): return f(i - 1, j) + f(i - 1, float(j)) + f(i - 1, j=j) if i else 1
        def run(): return f(5, 1), f(5.0, True), f.cache_info(), f.cache_clear(), f.cache_info()
    """,
}

PATCHED = {
    "a builtin that is fused": """
        @unrecurse
        def f(n): return max(sum(f(m) for m in range(n)), f(0) if n else 1)
        def run():
            before = f(4)
            globals().update(sum=lambda items: len(list(items)), max=min)
            return before, f(4)
    """,
    "two siblings in a match that become one class": """
        from dataclasses import dataclass
        @dataclass
        class A: x: object
        @dataclass
        class B: x: object
        @unrecurse
        def f(node):
            match node:
                case A(0): return "zero"
                case B(x): return [f(x)]
        def run():
            globals().update(B=A)
            return f(A(A(A(A(0)))))
    """,
    "a builtin that tells leaves, midway": """
        @unrecurse
        def f(x, hook):
            if isinstance(x, dict):
                return f(x["inner"], hook)
            if isinstance(x, list):
                hook(x)
                return [f(item, hook) for item in x]
            return x
        def run():
            def hook(x):
                if x == [0]:
                    x[0] = "ab"
                    globals().update(isinstance=lambda x, kind: kind is list and x == "ab")
            return f([[0]], hook)
    """,
    "defaults": """
        @unrecurse
        def f(n, step=1, *, end=0): return f(n - 1) + step if n else end
        def run():
            before = f(3)
            f.__defaults__, f.__kwdefaults__["end"] = (10,), 100
            return before, f(3)
    """,
    "the function's own name, midway": """
        @unrecurse
        def f(n, hook):
            hook(n)
            return f(n - 1, hook) + 1 if n else 0
        def run():
            return f(9, lambda n: n == 4 and globals().update(f=lambda n, hook: 100))
    """,
}


@pytest.mark.parametrize("shallow", ["", "0", "1"])
@pytest.mark.parametrize("way", COMPILED)
@pytest.mark.parametrize("name", PROGRAMS)
def test_same_as_native(name, way, shallow, tmp_path, monkeypatch):
    monkeypatch.setenv("UNRECURSE_SHALLOW", shallow)
    expected = load(PROGRAMS[name], "plain", tmp_path).run()
    assert repr(load(PROGRAMS[name], way, tmp_path).run()) == repr(expected)


@pytest.mark.parametrize("shallow", ["", "0"])
@pytest.mark.parametrize("name", PATCHED)
def test_the_decorator_sees_what_the_file_does_not_show(name, shallow, tmp_path, monkeypatch):
    monkeypatch.setenv("UNRECURSE_SHALLOW", shallow)
    expected = load(PATCHED[name], "plain", tmp_path).run()
    assert load(PATCHED[name], "decorator", tmp_path).run() == expected


@pytest.mark.parametrize("style", ["loop", "fast"])
def test_no_literal_stands_where_python_would_warn(style):
    text = "def f(x):\n if x is None: return 0\n if not x: return x[0] if x == () else 1\n"
    converted = convert_source(text + " return f(x - 1) + f(0) + f(None)\n", style)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        exec(converted, namespace := {})
    assert namespace["f"](5) == 6
