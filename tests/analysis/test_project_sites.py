import ast
from pathlib import Path
from textwrap import dedent

from unrecurse.analysis.calls import find_cycles
from unrecurse.analysis.project.sites import recursion_in
from unrecurse.analysis.scopes import Module


def sites_of(**files):
    files = {"__init__": "", **files}
    return recursion_in(
        {Path("nowhere/pkg", f"{n}.py"): Module(ast.parse(dedent(t))) for n, t in files.items()}
    ).sites


def cycles_of(**files):
    cycles = find_cycles(sites_of(**files))
    return [sorted(member.qualname for member in cycle.members) for cycle in cycles]


def test_every_call_on_a_cycle_is_a_site_with_its_binding():
    sites = sites_of(
        a="from pkg.b import B\ndef f(x): B().go(); B.go(x); B().go(); B(x); print(x)",
        b="from . import a\nclass B:\n def __init__(s, x=0): a.f(x)\n def go(s): a.f(s)",
    )
    found = [
        (ast.unparse(site.node), site.kind, [(t.function.name, t.bound) for t in site.targets])
        for site in sites
        if site.caller.name == "f" and ast.unparse(site.node) != "B()"
    ]
    assert found == [
        ("B().go()", "call", [("go", True)]),
        ("B.go(x)", "call", [("go", False)]),
        ("B().go()", "call", [("go", True)]),
        ("B(x)", "implicit", [("__init__", True)]),
    ]


def test_a_method_that_gives_its_job_to_its_parts_reaches_other_files():
    assert cycles_of(
        a="class Row:\n def sql(s): return [cell.sql() for cell in s.cells]",
        b="class Minus:\n def sql(s): return '-' + s.term.sql()",
    ) == [["Minus.sql", "Row.sql"]]


def test_a_name_that_one_class_defines_is_evidence():
    assert cycles_of(
        a="from .b import items\nRULES = {1: items}\nclass V:\n def descend(s, x): RULES[x](s, x)",
        b="def items(validator, x): validator.descend(x[0])",
    ) == [["V.descend", "items"]]


def test_a_name_that_unrelated_classes_share_is_not():
    assert not cycles_of(
        a="from .b import flush\nclass Page:\n def save(s): flush(s.file)",
        b="def flush(target): target.save()\nclass Image:\n def save(s): pass",
    )


def test_a_decorators_closure_joins_a_cycle_and_makes_none():
    sites = sites_of(
        a="""
        def memoize(function):
            def remember(*args): return function(*args)
            return remember
        def traced(label):
            def decorate(function): return lambda n: function(n)
            return decorate
        @traced("fib")
        @memoize
        def fib(n): return fib(n - 1)
        @memoize
        def first(): second()
        @memoize
        def second(): pass
        """
    )
    assert [(s.caller.name, [t.function.name for t in s.targets]) for s in sites] == [
        ("remember", ["fib"]),
        ("<lambda>", ["remember"]),
        ("fib", ["<lambda>", "fib"]),
    ]
