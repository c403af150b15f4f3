"""Every kind of cycle gets a check, little else does, and the code means what it meant."""

import ast
import sys
import textwrap

import pytest

from unrecurse.attach.checks.instrument import Instrumenter
from unrecurse.attach.linker import link
from unrecurse.runtime.gauge import gauge

DEEP = 3000


def load(source, checked=True):
    source = textwrap.dedent(source).encode()
    code = Instrumenter(source, "library.py").module() if checked else source
    names = {"__name__": __name__}
    exec(link(code, "library.py") if checked else compile(code, "x", "exec"), names)
    return names


CYCLES = {
    "mutual": """
        def run(n): return other(n - 1) + 1 if n else 0
        def other(n): return run(n)
    """,
    "table": """
        def run(n): return TABLE[bool(n)](n)
        TABLE = [lambda n: 0,
                 lambda n: run(n - 1) + 1]
    """,
    "a lambda in a comprehension's iterable": """
        def apply(function, value): return [function(value)]
        def run(n): return [x for x in apply(lambda m, *rest: run(m - 1) + 1 if m else 0, n)][0]
    """,
    "every parameter": """
        def run(n): return walk(n, 1, 2, c=3, n=4)
        def walk(n, /, b, *rest, c, **options):
            "Documented."
            assert (b, rest, c, options) == (1, (2,), 3, {"n": 4}) and walk.__doc__
            return walk(n - 1, b, *rest, c=c, **options) + 1 if n else 0
    """,
    "cells": """
        def run(n):
            a = b = c = d = e = count = 0
            def walk(n):
                nonlocal count
                count += 1 + a + b + c + d + e
                return (lambda: walk(n - 1))() if n > 1 else 0
            walk(n)
            return count
    """,
    "super and private names": """
        class Base:
            def visit(self, n): return self.step(n - 1) + 1 if n else 0
        class Derived(Base):
            def step(self, __n, *, __flag=True): return super().visit(__n)
        def run(n): return Derived().visit(n)
    """,
    "property": """
        class Node:
            def __init__(self, parent): self.parent = parent
            @property
            def depth(self): return 0 if self.parent is None else above(self) + 1
        def above(node): return node.parent.depth
        def run(n):
            node = Node(None)
            for _ in range(n): node = Node(node)
            return node.depth
    """,
    "operator by another name": """
        class Box:
            def __init__(self, inside): self.inside = inside
            def negate(self): return -self.inside + 1
            __neg__ = negate
        def run(n):
            box = 0
            for _ in range(n): box = Box(box)
            return -box
    """,
    "a method named like a builtin one": """
        class Scope:
            def __init__(self, outer): self.outer = outer
            def get(self, name): return self.outer.get(name) + 1
        def run(n):
            scope = {"x": 0}
            for _ in range(n): scope = Scope(scope)
            return scope.get("x")
    """,
    "constructor": """
        class Base:
            def __init__(self, n): self.height = Tower(n - 1).height + 1 if n else 0
        class Tower(Base):
            def __init__(self, n): super().__init__(n)
        def run(n): return Tower(n).height
    """,
    "constructor alone": """
        class Tower:
            def __init__(self, n): self.height = Tower(n - 1).height + 1 if n else ROOMY(200)
        ROOMY = eval("lambda n: n and ROOMY(n - 1)")
        def run(n): return Tower(n).height
    """,
    "a property that gives a function": """
        class Walker:
            @property
            def handler(self): return run
        def run(n): return Walker().handler(n - 1) + 1 if n else 0
    """,
    "dataclass": """
        import dataclasses
        @dataclasses.dataclass
        class Box:
            inside: object
        def run(n):
            one = other = None
            for _ in range(n): one, other = Box([one]), Box([other])
            return one == other and repr(one).count("Box")
    """,
    "long ring with one unknown call": "def run(n): return NEXT(n - 1) + 1 if n else 0\n"
    + "def f0(n): return run(n)\n"
    + "".join(f"def f{i + 1}(n): return f{i}(n)\n" for i in range(40))
    + "NEXT = f40",
    "generator": """
        def walk(n):
            if not n: return (yield 0)
            return (yield from walk(n - 1)) + 1
        def run(n):
            generator = walk(n)
            next(generator)
            try: generator.send(0)
            except StopIteration as stop: return stop.value
    """,
    "pipeline that grows at the top": """
        def stage(source):
            for item in source: yield item
        def run(n):
            numbers = iter(range(1, n + 1))
            for count in range(n):
                if count < 1500: numbers = stage(numbers)
                if count < 1500 or count == n - 1: last = next(numbers)
            return last - 1501 + n
    """,
    "coroutine": """
        import asyncio
        async def walk(n): return await walk(n - 1) + 1 if n else await asyncio.sleep(0, 0)
        def run(n): return asyncio.run(walk(n))
    """,
    "async generator": """
        import asyncio
        async def walk(n):
            if n:
                async for item in walk(n - 1): yield item + 1
            else: yield await asyncio.sleep(0, 0)
        async def collect(n): return [item async for item in walk(n)]
        def run(n): return asyncio.run(collect(n))[0]
    """,
    "shadowed builtins": """
        next = type = None
        def run(n): return run(n - 1) + 1 if n else 0
    """,
}


@pytest.mark.parametrize("name", CYCLES)
def test_cycles_of_every_kind(name):
    assert load(CYCLES[name])["run"](DEEP) == DEEP


@pytest.mark.parametrize("name", CYCLES)
def test_the_module_gains_no_names(name):
    assert load(CYCLES[name]).keys() == load(CYCLES[name], checked=False).keys()


def test_functions_that_cannot_recur_are_left_alone():
    names = load("""
        def leaf(text): return len(text.strip().split())
        def above(text): return leaf(text) + 1
        class Point:
            def __init__(self, x): self._x = x
            @property
            def x(self): return self._x
        def make(): return Point(1)
    """)
    point = names["Point"]
    for function in (names["leaf"], names["above"], names["make"], point.__init__, point.x.fget):
        assert gauge not in function.__code__.co_consts


def test_a_tracer_sees_the_same_lines_and_locals():
    source = """
        def run(n):
            "Documented."
            global seen
            total = n
            return run(n - 1) if n else total
    """

    def trace(run):
        events = []

        def tracer(frame, event, _):
            if frame.f_code.co_name == "run":
                events.append((event, frame.f_lineno, dict(frame.f_locals)))
                return tracer

        previous = sys.gettrace()
        sys.settrace(tracer)
        run(100)
        sys.settrace(previous)
        return events

    assert trace(load(source)["run"]) == trace(load(source, checked=False)["run"])


@pytest.mark.parametrize("ending", ["close", "drop"])
def test_a_suspended_chain_ends_innermost_first(ending):
    names = load("""
        log = []
        def walk(n):
            try: yield from walk(n - 1) if n else [0]
            finally: log.append(n)
    """)
    generator = names["walk"](DEEP)
    next(generator)
    if ending == "close":
        generator.close()
    del generator
    assert names["log"] == list(range(DEEP + 1))


def test_a_shared_source_outlives_a_stage():
    stage = load("def stage(source):\n for item in source: yield item")["stage"]
    source = (letter for letter in "abc")
    assert (next(source), next(stage(source)), next(source)) == ("a", "b", "c")


@pytest.mark.parametrize(
    "deep_source",
    ["x = " + " + ".join(["len('')"] * 2000), "if 0: pass\n" + "elif len(''): pass\n" * 1000],
    ids=["sum", "elif"],
)
def test_deep_source_elsewhere_in_the_module(deep_source):
    source = f"def run(n): return run(n - 1) + 1 if n else 0\n{deep_source}"
    assert load(source)["run"](DEEP) == DEEP


def test_other_syntax_trees_are_not_touched():
    load(CYCLES["mutual"])
    assert not vars(ast.parse("x", mode="eval").body.ctx)


PREORDER = """
    import sys
    links = {}
    def walk(n, handle_at=None):
        sent = yield n, sys.exception()
        if not n: return [sent]
        links[n] = walk(n - 1, handle_at)
        try:
            if n == handle_at:
                try: raise KeyError(n)
                except KeyError: return (yield from links[n])
            result = yield from links[n]
        except OSError as error:
            if n % 700: raise
            result = [(yield n, repr(error.__context__))]
        if n % 500 == 0: result.append((yield -n, None))
        return result
"""


@pytest.mark.parametrize("handle_at", [None, 900])
@pytest.mark.parametrize("interference", [None, "throw", "step the middle", "close the middle"])
def test_skipping_links_that_only_delegate_changes_nothing(handle_at, interference):
    def story(names):
        log = []
        generator = names["walk"](1800, handle_at)
        log.append(next(generator))
        try:
            for step in range(5000):
                if step == 1700 and interference == "throw":
                    log.append(generator.throw(OSError()))
                elif step == 1700 and interference == "step the middle":
                    log.extend(names["links"][1100])
                elif step == 1700 and interference:
                    names["links"][1100].close()
                log.append(generator.send(step))
        except (StopIteration, AttributeError) as end:
            log.append(end)
        return list(map(repr, log))

    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(5000)
    try:
        expected = story(load(PREORDER, checked=False))
    finally:
        sys.setrecursionlimit(limit)
    assert story(load(PREORDER)) == expected


def test_a_chain_that_yields_on_every_level_is_stopped(monkeypatch):
    monkeypatch.setattr("unrecurse.runtime.segment_limit.DEFAULT_LEVELS", 5000)
    walk = load("def walk(n):\n yield n\n yield from walk(n + 1)")["walk"]
    seen = []
    with pytest.raises(RecursionError, match="max_depth=5000"):
        seen.extend(walk(0))
    assert seen[:5000] == list(range(5000))
