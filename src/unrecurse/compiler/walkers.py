"""Generators that recurse in a way that is not compiled, as `__iter__` does on a tree.

A check at the start is enough for a generator that is started by the one that reads it. But a
pipeline may grow at the top, over stages that are under way, and then each step needs a check. That
is several times slower. So a *walker* gets the check at its start, and a guard on what it reads.
"""

import ast

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.scopes import Scope, statements_of
from unrecurse.analysis.syntax import Comprehension, descendants
from unrecurse.compiler.front import parsed_at
from unrecurse.ir.syntax import copy
from unrecurse.runtime.depth_check import placeholder

_LOOPS = "unrecurse.runtime.generator_loops"
_STEPPERS = frozenset(("next", "anext", "send", "asend", "__next__", "__anext__"))
_STORED = (ast.Name, ast.Attribute, ast.Subscript)


def is_walker(member: Scope, cycles: list[Cycle]) -> bool:
    """Whether the generator only reads generators that it has started, or that a guard can see."""
    calls = {site.node for cycle in cycles for site in cycle.sites if site.caller is member}
    if not (member.is_generator and calls):
        return False
    for node in _nodes(member):
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                return False
            case ast.Name(name) | ast.Attribute(attr=name) if name in _STEPPERS:
                return False
            case ast.AsyncFor(iter=source) | ast.comprehension(iter=source, is_async=1):
                if not (type(source) is ast.Call and source in calls):
                    return False
            case ast.For(iter=source) | ast.comprehension(iter=source) | ast.YieldFrom(source):
                parts = [source] if isinstance(node, ast.YieldFrom) else _adapted(source)
                if not all(isinstance(part, _STORED) or _is_new(part, calls) for part in parts):
                    return False
    return True


def _nodes(member: Scope) -> list[ast.AST]:
    """With those of its comprehensions and lambdas."""
    return [node for statement in statements_of(member) for node in descendants(statement)]


def _adapted(source: ast.expr) -> list[ast.expr]:
    """What a loop over this really reads."""
    match source:
        case ast.Call(ast.Name("enumerate"), [first, *_]):
            return [first]
        case ast.Call(ast.Name("zip"), parts):
            return parts
    return [source]


def _is_new(source: ast.expr, calls: set[ast.AST]) -> bool:
    match source:
        case ast.Tuple() | ast.List() | ast.Call(ast.Name("range" | "reversed" | "sorted")):
            return True
        case ast.Call(ast.Attribute(attr="items" | "keys" | "values")):
            return True
    is_recursive = isinstance(source, ast.Call) and not calls.isdisjoint(descendants(source))
    return is_recursive or isinstance(source, Comprehension)


def with_guarded_sources(member: Scope) -> list[ast.stmt]:
    """The body of a walker."""
    guards: dict[ast.AST, ast.AST] = {}
    for node in _nodes(member):
        if isinstance(node, ast.For | ast.comprehension):
            stored = (part for part in _adapted(node.iter) if isinstance(part, _STORED))
            guards |= {part: _guarded(part, "source") for part in stored}
        elif isinstance(node, ast.YieldFrom) and isinstance(node.value, _STORED):
            guards[node.value] = _guarded(node.value, "delegate")
    return copy(ast.Module(statements_of(member), []), guards).body


def _guarded(source: ast.expr, helper: str) -> ast.expr:
    text = f"{placeholder(f'{_LOOPS}:{helper}')}(SOURCE)"
    if isinstance(source, ast.Name):  # which can be read twice, to save a call
        kind, stages = placeholder("builtins:type"), placeholder(f"{_LOOPS}:STAGES")
        text += f" if {kind}(SOURCE) in {stages} else SOURCE"
    (statement,) = parsed_at(text, source)
    assert isinstance(statement, ast.Expr)
    holes = (node for node in descendants(statement) if getattr(node, "id", "") == "SOURCE")
    return copy(statement.value, {hole: copy(source) for hole in holes})
