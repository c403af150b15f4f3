"""The annotations that keep a typed function's loop clean under a type checker.

A checker forgets what a test has told it about a variable that comes back from the stack. Such a
variable is declared as `Any`, and a parameter gets a copy that is.
"""

import ast

from unrecurse.analysis.annotations import BUILTIN_TYPES
from unrecurse.analysis.scopes import definition
from unrecurse.analysis.syntax import own_nodes, parameters
from unrecurse.ir.syntax import copy, expression, is_none, statement, store
from unrecurse.ir.variables import mentions
from unrecurse.readable.annotations import declared_result
from unrecurse.readable.loop.pieces import Pieces
from unrecurse.readable.unrolling import declare


def with_types(
    code: list[ast.stmt], setup: int, pieces: Pieces, has_states: bool
) -> list[ast.stmt]:
    """New declarations follow the first `setup` statements."""
    frames = pieces.frames
    lowered, member = frames.lowered, frames.procedure.scope
    declared = {**lowered.declared, **lowered.annotated}
    if not lowered.is_typed:
        declare(code, lowered.annotated)
        return code
    narrowed = _narrowed(code, has_states)
    restored = {name for call in frames.calls for name in frames.live_after(call)}
    # Only a value that may be None or of several classes has a type to narrow.
    narrowed -= {name for name, kind in frames.annotated.items() if _is_one_class(kind)}
    loose = narrowed & restored - (frames.fixed if not has_states else set())
    opening: list[ast.stmt] = []
    for parameter in parameters(definition(member).args):
        if parameter.arg in loose and parameter.annotation:
            alias = lowered.names.fresh("current")
            rename(code, parameter.arg, alias)
            opening.append(statement("X: _ur_Any = Y", X=alias, Y=parameter.arg))
    unknown = (loose & set(lowered.variables) - set(lowered.params)) | frames.doubtful
    declared |= {name: expression("_ur_Any") for name in sorted(unknown)}
    declared[pieces.stack] = expression("list[_ur_Any]")
    if pieces.result:
        result = declared_result(member)
        is_known = result and not member.is_generator and not is_none(result)
        declared[pieces.result] = copy(result) if result and is_known else expression("_ur_Any")
    first: dict[str, bool] = {}
    for node in own_nodes(code):
        for target in getattr(node, "targets", None) or [getattr(node, "target", None)]:
            for name, _ in mentions([target] if target else []):
                first.setdefault(name.id, name is target and isinstance(node, ast.Assign))
    opening += (
        ast.AnnAssign(store(name), declared.pop(name), None, 1)
        for name in list(declared)
        if first.get(name) is False
    )
    declare(code, declared)
    return [*code[:setup], *opening, *code[setup:]]


def _is_one_class(annotation: ast.expr | None) -> bool:
    generic = annotation.value if isinstance(annotation, ast.Subscript) else annotation
    return getattr(generic, "id", "") in BUILTIN_TYPES


def rename(code: list[ast.stmt], variable: str, alias: str) -> None:
    for name, _ in list(mentions(code)):
        name.id = alias if name.id == variable else name.id


def _narrowed(code: list[ast.stmt], by_none: bool) -> set[str]:
    """The variables whose types a test may narrow. Tests for None count only `by_none`."""
    found = set()
    for node in own_nodes(code):
        match node:
            case ast.Call(ast.Name("isinstance" | "type" | "callable"), [ast.Name(name), *_]):
                found.add(name)
            case ast.If(test) | ast.While(test) | ast.IfExp(test):
                found |= _tested_for_truth(test)
            case ast.Compare(ast.Name(name), [ast.Is() | ast.IsNot()]) if by_none:
                found.add(name)
    return found


def _tested_for_truth(test: ast.expr) -> set[str]:
    operands = test.values if isinstance(test, ast.BoolOp) else [test]
    bare = (getattr(operand, "operand", operand) for operand in operands)
    return {name.id for name in bare if isinstance(name, ast.Name)}
