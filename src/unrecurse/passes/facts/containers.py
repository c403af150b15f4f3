"""Finds the variables that hold a list, a set or a dict, whose methods are no unknown code.

    (let value [found.append]) (call value2 f x) (do [value(value2)])
        =>    (call value2 f x) (do [found.append(value2)])

A local that only ever gets a display is proved. For anything else the type is a guess from the
methods that are called, which a guard on entry must check.
"""

import ast
import functools
from collections import Counter, defaultdict
from typing import NamedTuple, TypeGuard

from unrecurse.analysis.assignments import Assignments, Field, Variable, last_word
from unrecurse.analysis.scopes import Module
from unrecurse.analysis.syntax import path_of
from unrecurse.ir import nodes as ir
from unrecurse.ir.flow import bound_before
from unrecurse.ir.program import Procedure, Program, rewrite, substitute_in
from unrecurse.ir.syntax import expression
from unrecurse.ir.variables import usage

_DISPLAYS: dict[type, type] = {
    **dict.fromkeys((ast.List, ast.ListComp), list),
    **dict.fromkeys((ast.Set, ast.SetComp), set),
    **dict.fromkeys((ast.Dict, ast.DictComp), dict),
}


class Guess(NamedTuple):
    receiver: ast.expr
    kind: type

    @property
    def test(self) -> ast.expr:
        value = self.receiver
        if isinstance(value, ast.Attribute):  # a property could give another container each time
            value = expression("_ur_plain_field(X, N)", X=value.value, N=ast.Constant(value.attr))
        return expression(f"type(X) is {self.kind.__name__}", X=value)


def with_local_containers(program: Program) -> Program:
    made: defaultdict[str, set[type | None]] = defaultdict(set)
    for procedure in program.procedures.values():
        for name in (*procedure.params, *procedure.shared):
            made[name].add(None)
    for stmt in program.statements():
        for name in () if isinstance(stmt, ir.Release) else stmt.usage.touches:
            is_target = isinstance(stmt, ir.Let) and name == stmt.target.id
            made[name].add(_DISPLAYS.get(type(vars(stmt)["value"])) if is_target else None)
    own = {name for procedure in program.procedures.values() for name in procedure.variables}
    proved = {
        path
        for path, (_, methods) in _receivers(program).items()
        if path in own and made[path] and all(_has(kind, methods) for kind in made[path])
    }
    return with_containers(program, proved)


def guess_containers(program: Program, module: Module) -> dict[str, Guess]:
    """By their paths, the other receivers that may well be containers."""
    guesses = {}
    for path, (receiver, methods) in _receivers(program).items():
        kind = next((kind for kind in (list, set, dict) if _has(kind, methods)), None)
        if kind and path not in program.containers and _is_likely(module, receiver, methods):
            guesses[path] = Guess(receiver, kind)
    return guesses


def _is_likely(module: Module, receiver: ast.expr, methods: set[str]) -> bool:
    """By what the file assigns to that name. Only a parameter gets the benefit of the doubt."""
    word = last_word(receiver)
    if any(function.name == word for function in module.functions):
        return False
    kind = Variable if isinstance(receiver, ast.Name) else Field
    if values := _stored_values(module).get((kind, word)):
        return all(
            type(getattr(value, "left", value)) in _DISPLAYS
            or getattr(getattr(value, "func", None), "id", None) in ("list", "set", "dict")
            for value in values
        )
    is_foreign = any(
        isinstance(node, ast.alias) for node in module.scopes[0].bindings.get(word, ())
    ) or any(f.name in methods for f in module.functions)
    return isinstance(receiver, ast.Name) and not is_foreign


@functools.lru_cache(maxsize=1)
def _stored_values(module: Module) -> dict[tuple[type, str], list[ast.expr]]:
    """What is assigned to the variables, or to the fields, of each name."""
    found: dict[tuple[type, str], list[ast.expr]] = {}
    for place, sources in Assignments(module).values.items():
        found.setdefault((type(place), place.name), []).extend(s.expr for s in sources if s.whole)
    return found


def with_containers(program: Program, paths: set[str]) -> Program:
    if not paths:
        return program
    program = program._replace(containers=program.containers | paths)
    return program.with_bodies(lambda procedure: _looked_up_late(program, procedure))


def _has(kind: type | None, methods: set[str]) -> bool:
    return bool(kind) and all(hasattr(kind, m) and m[0] != "_" for m in methods)


def _receivers(program: Program) -> dict[str, tuple[ast.expr, set[str]]]:
    """By their paths, the names and attributes of names whose methods the user calls."""
    found: dict[str, tuple[ast.expr, set[str]]] = {}
    statements = [s for s in program.statements() if s.falls or not isinstance(s, ir.Do)]
    nodes = [node for stmt in statements for node in stmt.parts]
    callees = [node.func for node in nodes if isinstance(node, ast.Call)]
    called = {callee.id for callee in callees if isinstance(callee, ast.Name)}
    callees += (s.value for s in statements if _is_early(s, program) and s.usage.writes <= called)
    hidden = {node.arg for node in nodes if isinstance(node, ast.arg)}
    for clause in (node for node in nodes if isinstance(node, ast.comprehension)):
        hidden |= usage(clause.target).touches
    if any(
        isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) for node in nodes
    ):
        return {}
    for callee in callees:
        if isinstance(callee, ast.Attribute) and hasattr(callee, "lineno"):
            path = path_of(callee.value)
            if path and path.partition(".")[0] not in hidden:
                found.setdefault(path, (callee.value, set()))[1].add(callee.attr)
    return found


def _is_early(stmt: ir.Stmt, program: Program) -> TypeGuard[ir.Let]:
    """Whether this looks up an attribute that a later part of its statement uses."""
    is_temporary = isinstance(stmt, ir.Let) and stmt.target.id in program.names.temporaries
    return is_temporary and isinstance(vars(stmt)["value"], ast.Attribute)


def _looked_up_late(program: Program, procedure: Procedure) -> ir.Block:
    statements = list(ir.walk(procedure.body))
    assigned = Counter(name for stmt in statements for name in stmt.usage.touches)
    called = {
        getattr(node.func, "id", "")
        for s in statements
        for node in s.parts
        if type(node) is ast.Call
    }
    own = frozenset(procedure.variables)
    late = {
        stmt: stmt.value
        for stmt, bound in bound_before(procedure).items()
        if _is_early(stmt, program)
        and path_of(vars(stmt.value)["value"]) in program.containers
        and stmt.target.id in called
        and assigned[stmt.target.id] == 1
        and stmt.usage.reads & own <= bound
    }
    body = rewrite(procedure.body, lambda stmt: [] if stmt in late else None)
    return substitute_in(body, {stmt.target.id: method for stmt, method in late.items()})
