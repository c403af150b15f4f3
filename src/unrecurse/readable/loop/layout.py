"""Puts the pieces of a function into one `while` loop, in the simplest shape that fits them."""

import ast

from unrecurse.ir import nodes as ir
from unrecurse.ir.program import rewrite
from unrecurse.ir.syntax import expression, is_none, load, statement, store
from unrecurse.readable.loop.pieces import CALL, RETURN, Pieces, too_deep
from unrecurse.runtime.portable.limits import CONVERTED_LEVELS

_SHORT = 3  # statements, which may be written twice


def nested(pieces: Pieces) -> ir.Block | None:
    """With nothing but `break` and `continue` between the pieces, if they have such a shape."""
    if pieces.loops:
        return _around_the_loop(pieces) if _is_one_loop(pieces) else None
    if not pieces.needs_stack:
        default = expression("max(N, _ur_sys.getrecursionlimit())", N=CONVERTED_LEVELS)
        turns = expression("range(LIMIT)", LIMIT=pieces.max_depth or default)
        counter = "_" if "_" not in pieces.names.taken else pieces.names.fresh("_depth")
        return [ir.For(store(counter), turns, [ir.Catch(CALL, pieces.start)]), _overflow(pieces)]
    # A call that follows a return takes the place of a frame, so only this loop goes deeper.
    *body, last = _checked(pieces, pieces.start)
    descend = ir.Loop([ir.Catch(CALL, [*body, last])])
    if pieces.only_tail_calls:
        if isinstance(last, ir.Return) and is_none(last.value) and _count(body, CALL) > 1:
            # With a `break` at its end, the emitter can write each call as `continue`.
            return [ir.Catch(RETURN, [ir.Loop([ir.Catch(CALL, [*body, ir.Exit(RETURN)])])]), last]
        return [descend]
    unwind = ir.Loop([_finish(pieces), ir.Catch(RETURN, pieces.resume)])
    if CALL not in ir.exits(pieces.resume):
        return [ir.Catch(RETURN, [descend]), unwind]
    return [ir.Loop([ir.Catch(RETURN, [descend]), ir.Catch(CALL, [unwind])])]


def _overflow(pieces: Pieces) -> ir.Stmt:
    return ir.Do(
        statement("raise RecursionError(TEXT)", TEXT=ast.Constant(too_deep(pieces.max_depth)))
    )


def _check(pieces: Pieces) -> ir.Stmt:
    # `max` of the two limits would be shorter, but slows a small loop by half.
    default = "len(STACK) >= N and len(STACK) >= _ur_sys.getrecursionlimit()"
    test = "len(STACK) >= N" if pieces.max_depth else default
    is_deep = expression(test, STACK=pieces.stack, N=pieces.max_depth or CONVERTED_LEVELS)
    return ir.If(is_deep, [_overflow(pieces)])


def _checked(pieces: Pieces, block: ir.Block) -> ir.Block:
    """One depth check: beside the only call, or else before the whole block."""
    if _count(block, CALL) > 1:
        return [_check(pieces), *block]
    return _jumping(block, {CALL: [_check(pieces), ir.Exit(CALL)]})


def _finish(pieces: Pieces) -> ir.Stmt:
    result = load(pieces.result) if pieces.result else ast.Constant(None)
    return ir.If(expression("not STACK", STACK=pieces.stack), [ir.Return(result)])


def _count(block: ir.Block, label: str) -> int:
    return sum(isinstance(stmt, ir.Exit) and stmt.label == label for stmt in ir.walk(block))


def _jumping(block: ir.Block, meanings: dict[str, ir.Block]) -> ir.Block:
    return rewrite(block, lambda s: meanings.get(s.label) if isinstance(s, ir.Exit) else None)


def _is_one_loop(pieces: Pieces) -> bool:
    """Whether a call soon reaches the only `for`, and a return goes straight back into it."""
    (name, loop), *others = pieces.loops.items()
    is_short = len(list(ir.walk(pieces.start))) <= _SHORT + 1
    leads_there = ir.exits(pieces.start) == ir.exits(pieces.resume) == {name}
    return not others and is_short and leads_there and _count(loop, CALL) == 1


def _around_the_loop(pieces: Pieces) -> ir.Block:
    ((name, loop),) = pieces.loops.items()
    enter = _jumping(loop, {CALL: [_check(pieces), *pieces.start]})
    body = [ir.Catch(RETURN, enter), _finish(pieces), *pieces.resume]
    return [ir.Catch(name, pieces.start), ir.Loop([ir.Catch(name, body)])]


def with_states(pieces: Pieces) -> ir.Block:
    """A variable says which piece runs next."""
    step, again = pieces.names.fresh("step"), pieces.names.label("again")
    states = {CALL: [_check(pieces), *pieces.start], **pieces.loops}
    labels = {CALL: "call", RETURN: "return"} | {name: name.strip("@.") for name in pieces.loops}
    chain = [_finish(pieces), *pieces.resume]
    chain = _stepping(chain, RETURN, step, labels, again)
    for name, block in reversed(states.items()):
        test = expression("STEP == NAME", STEP=step, NAME=ast.Constant(labels[name]))
        keeps_else = ast.If(test, [], [ast.Pass()])
        chain = [ir.If(test, _stepping(block, name, step, labels, again), chain, keeps_else)]
    return [ir.let(step, ast.Constant("call")), ir.Loop([ir.Catch(again, chain)])]


def _stepping(block: ir.Block, own: str, step: str, labels: dict[str, str], again: str) -> ir.Block:
    meanings: dict[str, ir.Block] = {
        name: [*[ir.let(step, ast.Constant(label))] * (name != own), ir.Exit(again)]
        for name, label in labels.items()
    }
    return _jumping(block, meanings)
