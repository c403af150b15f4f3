"""A function that calls itself, as one loop with one tuple for each pending call."""

import ast

from unrecurse.analysis.scopes import definition, position
from unrecurse.analysis.syntax import docstring, own_nodes, parameters
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.emit.blocks import emit_block
from unrecurse.ir.syntax import changed, copy, expression, statement, store
from unrecurse.ir.variables import mentions
from unrecurse.passes.optimise.simplify import tidy_exits
from unrecurse.readable.annotations import declared_result
from unrecurse.readable.frames import Frames
from unrecurse.readable.layout import has_states, lay_out
from unrecurse.readable.pieces import Pieces, is_none
from unrecurse.readable.polish import polished
from unrecurse.readable.self_calls import SelfCalls
from unrecurse.readable.sites import Work
from unrecurse.readable.unrolling import declare

# Past these, the body reads better where it stands, behind a driver.
_MOST_REPEATED = 6  # of the user's statements
_MOST_SAVED = 8  # variables in one frame
_MOST_STATES = 24  # statements of a function that needs a variable to say what runs next


def as_one_loop(work: Work, trusted: set[ast.AST], limit: ast.expr) -> ast.AST:
    """The new definition. Raises Unsupported where no loop would be both right and readable."""
    lowered = SelfCalls(work, trusted)
    frames = Frames(lowered, lowered.procedure)
    pieces = Pieces(
        frames,
        limit.value if isinstance(limit, ast.Constant) and isinstance(limit.value, int) else None,
    )
    block = tidy_exits(lay_out(pieces))
    setup = [statement("LIMIT = X", LIMIT=pieces.limit, X=limit)]
    if pieces.needs_stack:
        setup.append(statement("STACK = []", STACK=pieces.stack))
    setup += (statement("X = None", X=name) for name in sorted(frames.doubtful))
    known = len(lowered.names.taken)
    code = [copy(node) for node in (*setup, *emit_block(block, lowered.names))]
    # The emitter takes a new name only for a flag that says which way a `break` goes.
    _require_readable(pieces, code, has_flag=len(lowered.names.taken) > known)
    code = polished(code, lowered.names.temporaries, frames.integers)
    yields = (node for node in own_nodes(code) if isinstance(node, ast.Yield | ast.YieldFrom))
    if work.member.is_generator and not any(yields):
        raise Unsupported(work.member.node, "its loop would be no generator")
    if lowered.is_typed or lowered.annotated:
        code = _typed(code, len(setup), pieces)
    member = work.member
    scopes = (
        ast.Global(sorted(member.declared_global)),
        ast.Nonlocal(sorted(member.declared_nonlocal)),
    )
    opening = [*docstring(member.node), *(node for node in scopes if node.names)]
    return changed(definition(member), body=[*opening, *code])


def _require_readable(pieces: Pieces, code: list[ast.stmt], has_flag: bool) -> None:
    procedure = pieces.frames.procedure
    written = {position(node) for node in procedure.scope.nodes if isinstance(node, ast.stmt)}
    kept = [position(node) for node in own_nodes(code) if isinstance(node, ast.stmt)]
    kept = [place for place in kept if place in written]
    if (
        has_flag
        or len(kept) - len(set(kept)) > _MOST_REPEATED
        or max(map(len, pieces.frames.saved.values())) > _MOST_SAVED
        or (has_states(pieces) and (len(pieces.loops) > 1 or len(written) > _MOST_STATES))
    ):
        raise Unsupported(procedure.scope.node, "its loop would be hard to read")


def _typed(code: list[ast.stmt], setup: int, pieces: Pieces) -> list[ast.stmt]:
    """A type checker forgets what it has learnt of a variable that comes back from the stack."""
    frames = pieces.frames
    lowered, member = frames.lowered, frames.procedure.scope
    declared = {**lowered.declared, **lowered.annotated}
    if not lowered.is_typed:
        declare(code, lowered.annotated)
        return code
    narrowed = _narrowed(code, has_states(pieces))
    restored = {name for call in frames.calls for name in frames.live_after(call)}
    loose = narrowed & restored - (frames.fixed if not has_states(pieces) else set())
    opening: list[ast.stmt] = []
    for parameter in parameters(definition(member).args):
        if parameter.arg in loose and parameter.annotation:
            alias = lowered.names.fresh("current")
            for name, _ in list(mentions(code)):
                name.id = alias if name.id == parameter.arg else name.id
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


def _narrowed(code: list[ast.stmt], by_none: bool) -> set[str]:
    """The variables whose types a test may narrow. Without states, `None` is no trouble."""
    found = set()
    for node in own_nodes(code):
        match node:
            case ast.Call(ast.Name("isinstance" | "type" | "callable"), [ast.Name(name), *_]):
                found.add(name)
            case ast.Compare(ast.Name(name), [ast.Is() | ast.IsNot()]) | ast.If(
                ast.Name(name) | ast.UnaryOp(ast.Not(), ast.Name(name))
            ) if by_none:
                found.add(name)
    return found
