import argparse
import ast
import dataclasses
import functools
import inspect
import sys
import types
from textwrap import dedent

import pytest

from unrecurse.analysis.scopes import Module


def analyse(source):
    module = Module(ast.parse(dedent(source)))
    return module, {scope.name: scope for scope in module.scopes}


def compiled_functions(source):
    pending = [compile(source, "<test>", "exec")]
    while pending:
        code = pending.pop()
        pending += (each for each in code.co_consts if isinstance(each, types.CodeType))
        is_written = code.co_name == "<lambda>" or code.co_name.isidentifier()
        if code.co_flags & inspect.CO_OPTIMIZED and is_written and code.co_name != "__annotate__":
            yield code.co_qualname, frozenset(code.co_freevars)


AWKWARD = """
def outer(a, __b):
    global lifted
    def lifted(): return a
    class Inner:
        a = 1
        def method(self):
            return a, super(), [lambda: __class__ for _ in a], (lambda: c for c in a)
        def __hidden(self, __x):
            return lambda: __x
    def middle():
        global a
        return lambda: a
    return [lambda: w for _ in a if (w := 1)]
"""


@pytest.mark.parametrize(
    "source",
    [AWKWARD, *map(inspect.getsource, (argparse, dataclasses, functools))],
    ids=["awkward", "argparse", "dataclasses", "functools"],
)
def test_qualified_names_and_free_variables_are_cpythons(source):
    ours = {(f.qualname, frozenset(f.free)) for f in Module(ast.parse(source)).functions}
    assert set(compiled_functions(source)) <= ours


def test_bindings_are_in_order_with_parameters_first():
    _, scopes = analyse("""
        def f(a, /, b, *c, d, **e):
            import os.path, x as y
            try: g = [h := i for i in c]
            except E as j: del g
            match a:
                case {1: [k, *l], **m}: pass
            (unbound): int
            declared: int
    """)
    assert list(scopes["f"].bindings)[:7] == ["a", "b", "c", "d", "e", "os", "y"]
    assert set(list(scopes["f"].bindings)[7:]) == {*"ghjklm", "declared"}
    assert len(scopes["f"].bindings["g"]) == 2
    assert list(scopes["<listcomp>"].bindings) == ["i"]


def test_stores_from_inner_scopes_belong_to_the_owner():
    module, scopes = analyse("""
        def f():
            n = 0
            def g():
                nonlocal n
                def h():
                    nonlocal n
                    global total
                    n = total = 1
    """)
    assert len(scopes["f"].bindings["n"]) == 2
    assert not scopes["h"].bindings
    assert scopes["g"].free == {"n": scopes["f"]}
    assert scopes["h"].resolve("total") is module.root


def test_a_method_does_not_see_its_class_but_a_default_does():
    _, scopes = analyse("""
        class C:
            size = 1
            def m(self, __n=(lambda: 0)): return size
    """)
    assert scopes["m"].resolve("size") is None
    assert scopes["m"].resolve("__n") is scopes["m"]
    assert list(scopes["m"].bindings) == ["self", "_C__n"]
    assert scopes["<lambda>"].parent is scopes["C"]


def test_a_yield_belongs_to_the_scope_that_evaluates_it():
    _, scopes = analyse("""
        def f():
            def g(x=(yield)): pass
        async def h(): pass
    """)
    assert [scopes[name].is_generator for name in "fgh"] == [True, False, False]
    assert [scopes[name].is_async for name in "fgh"] == [False, False, True]


@pytest.mark.skipif(sys.version_info < (3, 12), reason="type parameters need 3.12")
def test_type_parameters_have_a_scope_of_their_own():
    module, scopes = analyse("""
        def f[T](x: T): return T
        type Pair[U] = tuple[U, U]
    """)
    assert scopes["f"].qualname == "f"
    assert scopes["f"].free["T"].kind == "type_parameters"
    assert list(module.root.bindings) == ["f", "Pair"]


@pytest.mark.parametrize(
    ("before", "expression", "origin"),
    [
        ("", "sum", "builtins.sum"),
        ("", "nonsense", None),
        ("def sum(): pass", "sum", None),
        ("def f():\n global sum\n sum = 1", "sum", None),
        ("from math import *", "sum", None),
        ("import builtins; builtins.sum = 1", "sum", None),
        ("import functools as ft", "ft.cache", "functools.cache"),
        ("import functools; other.cache = 1", "functools.cache", "functools.cache"),
        ("import functools; functools.cache = 1", "functools.cache", None),
        ("from functools import cache; cache = 1", "cache", None),
        ("import os.path, os", "os.path.join", "os.path.join"),
        ("from ..a import b", "b", "..a.b"),
    ],
)
def test_origin(before, expression, origin):
    module, _ = analyse(f"{before}\n{expression}")
    assert module.origin(module.tree.body[-1].value, module.root) == origin


def test_stored_attributes_and_identifiers():
    module, _ = analyse("a.b = c.d; del a.e; setattr(a, 'f', 1)")
    assert module.stored_attributes == {"b", "e", "f"}
    assert module.identifiers == {"a", "c", "setattr"}
