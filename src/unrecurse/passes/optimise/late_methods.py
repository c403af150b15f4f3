"""Looks up a method of a local list, set or dict after its arguments, so that no frame saves it.

    (let value [found.append]) (call value2 f x) (do [value(value2)])
        =>    (call value2 f x) (do [found.append(value2)])

The variable must only ever be assigned a literal, so that the look-up runs no code and cannot fail.
"""

import ast
from collections import Counter, defaultdict

from unrecurse.ir import nodes as ir
from unrecurse.ir.flow import bound_before
from unrecurse.ir.program import Procedure, Program, rewrite, substitute_in

_DISPLAYS: dict[type, type] = {
    **dict.fromkeys((ast.List, ast.ListComp), list),
    **dict.fromkeys((ast.Set, ast.SetComp), set),
    **dict.fromkeys((ast.Dict, ast.DictComp), dict),
}


def look_up_methods_late(program: Program) -> Program:
    return program.with_bodies(lambda procedure: _looked_up_late(program, procedure))


def _looked_up_late(program: Program, procedure: Procedure) -> ir.Block:
    statements = list(ir.walk(procedure.body))
    kinds = _container_kinds(procedure, statements)
    if not kinds:
        return procedure.body
    assigned = Counter(name for stmt in statements for name in stmt.usage.touches)
    late: dict[ir.Stmt, tuple[str, ast.expr]] = {}
    for stmt, bound in bound_before(procedure).items():
        match stmt:
            case ir.Let(ast.Name(name), ast.Attribute(ast.Name(owner), method) as value) if (
                name in program.names.temporaries
                and assigned[name] == 1
                and owner in kinds
                and owner in bound
                and all(hasattr(kind, method) for kind in kinds[owner])
            ):
                late[stmt] = name, value
    body = rewrite(procedure.body, lambda stmt: [] if stmt in late else None)
    return substitute_in(body, dict(late.values()))


def _container_kinds(procedure: Procedure, statements: list[ir.Stmt]) -> dict[str, set[type]]:
    """The types that each variable may have, for those that only hold containers."""
    kinds: defaultdict[str, set[type]] = defaultdict(set)
    others = {*procedure.params, *procedure.shared}
    for stmt in statements:
        if isinstance(stmt, ir.Let) and type(stmt.value) in _DISPLAYS:
            kinds[stmt.target.id].add(_DISPLAYS[type(stmt.value)])
        else:
            others |= stmt.usage.touches
    return {name: kinds[name] for name in procedure.variables if kinds[name] and name not in others}
