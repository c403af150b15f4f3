"""A function that calls itself, as one loop with one tuple for each pending call."""

import ast
import re

from unrecurse.analysis.scopes import Scope, definition, position
from unrecurse.analysis.syntax import descendants, docstring, own_nodes
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.emit.blocks import emit_block
from unrecurse.ir import nodes as ir
from unrecurse.ir.exits import tidy_exits
from unrecurse.ir.program import Names
from unrecurse.ir.syntax import changed, copy, statement
from unrecurse.readable.loop import layout
from unrecurse.readable.loop.declarations import rename, with_types
from unrecurse.readable.loop.frames import Frames
from unrecurse.readable.loop.pieces import Pieces
from unrecurse.readable.loop.polish import polished
from unrecurse.readable.loop.self_calls import SelfCalls
from unrecurse.readable.lowering import is_usable
from unrecurse.readable.sites import Work

# Past any of these limits, the body reads better in place, behind a driver.
_MOST_REPEATED = 6  # of the user's statements
_BLOCKS = (ir.For, ir.Loop, ir.Try, ir.Handler, ir.With)
_MOST_NESTED = 8  # of those blocks; Python allows about 20, the new loops included
_MOST_ADDED = 34  # statements
_MOST_SAVED = 8  # variables in one frame
_MOST_STATES = 24  # statements of a function that needs a variable to say what runs next


def as_one_loop(work: Work, trusted: set[ast.AST], max_depth: int | None) -> ast.AST:
    """The new definition. Raises Unsupported where no loop would be both right and readable."""
    loops, refusals = [], []
    for shares_returns in (False,) if trusted else (False, True):
        try:
            loops.append(_loop(work, trusted, max_depth, shares_returns))
        except Unsupported as refusal:
            refusals.append(refusal)
    if not loops:
        raise refusals[0]
    return min(loops, key=lambda loop: sum(isinstance(n, ast.stmt) for n in descendants(loop)))


def _loop(
    work: Work, trusted: set[ast.AST], max_depth: int | None, shares_returns: bool
) -> ast.AST:
    member, lowered = work.member, SelfCalls(work, trusted)
    frames = Frames(lowered, lowered.procedure)
    pieces = Pieces(frames, max_depth, shares_returns)
    loop = _emitted(layout.nested(pieces), lowered.names)
    has_states = loop is None
    most_loops = 2 if member.is_generator else 1  # The driver for generators is long and slow.
    if has_states and len(pieces.loops) <= most_loops and len(_statements(member)) <= _MOST_STATES:
        loop = _emitted(layout.with_states(pieces), lowered.names)
    is_nested = ir.nesting(lowered.procedure.body, _BLOCKS) > _MOST_NESTED
    is_wide = max(map(len, frames.saved.values())) > _MOST_SAVED
    if loop is None or is_wide or is_nested or _repeats(loop, member) > _MOST_REPEATED:
        raise Unsupported(member.node, "its loop would be hard to read")
    if (
        sum(isinstance(n, ast.stmt) for n in own_nodes(loop))
        > len(_statements(member)) + _MOST_ADDED
    ):
        raise Unsupported(member.node, "its loop would be longer than a driver")
    yields = (node for node in own_nodes(loop) if isinstance(node, ast.Yield | ast.YieldFrom))
    if member.is_generator and not any(yields):
        raise Unsupported(member.node, "its loop would be no generator")
    setup = list(lowered.own)
    if pieces.needs_stack:
        setup.append(statement("STACK = []", STACK=pieces.stack))
    setup += (statement("X = None", X=name) for name in sorted(frames.doubtful))
    # A type checker objects to returning the `Any` that an override gives, unless it is declared.
    declared = lowered.typed_results if pieces.only_tail_calls else {}
    lowered.declared |= declared
    loop = polished(loop, lowered.names.temporaries - declared.keys(), pieces.result)
    if member.defining_class and "self" in set(lowered.params) - frames.fixed:
        setup.append(_other_self(member, loop, lowered.names))
    code = with_types([*setup, *loop], len(setup), pieces, has_states)
    scopes = (
        ast.Global(sorted(member.declared_global)),
        ast.Nonlocal(sorted(member.declared_nonlocal)),
    )
    opening = [*docstring(member.node), *(node for node in scopes if node.names)]
    return changed(definition(member), body=[*opening, *code])


def _emitted(block: ir.Block | None, names: Names) -> list[ast.stmt] | None:
    """The block as Python, or None if a jump would need a flag or a loop that runs once."""
    if block is None:
        return None
    block, scratch = tidy_exits(block), names.copy()
    code = [copy(node) for node in emit_block(block, scratch)]
    loops = sum(isinstance(stmt, ir.Loop) for stmt in ir.walk(block))
    has_extra_loop = sum(isinstance(node, ast.While) for node in own_nodes(code)) > loops
    return None if has_extra_loop or scratch.taken != names.taken else code


def _other_self(method: Scope, code: list[ast.stmt], names: Names) -> ast.stmt:
    """Assigning to `self` would surprise a reader, so the loop walks with another variable."""
    if "__class__" in method.free:
        raise Unsupported(method.node, "its `super()` needs `self`")
    assert method.defining_class
    word = re.split(r"(?=[A-Z][a-z])", method.defining_class.name)[-1].strip("_").lower()
    is_free = word not in names.taken and is_usable(word)
    alias = names.fresh(word if is_free else "current")
    rename(code, "self", alias)
    return statement("X = self", X=alias)


def _statements(member: Scope) -> set[tuple[int, int]]:
    return {position(node) for node in member.nodes if isinstance(node, ast.stmt)}


def _repeats(code: list[ast.stmt], member: Scope) -> int:
    written = _statements(member)
    places = (position(node) for node in own_nodes(code) if isinstance(node, ast.stmt))
    kept = [place for place in places if place in written]
    return len(kept) - len(set(kept))
