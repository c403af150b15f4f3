"""Marks the calls whose result is the caller's, which then need no frame.

    (call value f x) (return value)    =>    (tail-call f x)

A call inside `for`, `try` or `with` is never one: the iterator, handler or manager must outlast it.
The caller's variables must outlast it too, which `lifetimes` arranges.
"""

from collections.abc import Callable

from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure, Program
from unrecurse.ir.syntax import is_none
from unrecurse.runtime.segments import any_depth

Ending = Callable[[ir.Call, ir.Return], ir.Stmt | None]


def mark_tail_calls(program: Program, also_statements: bool = True) -> Program:
    """With `also_statements`, a final `f(x)` counts too, if the cycle only ever returns None."""
    silent = also_statements and always_gives_none(program)

    def marked(procedure: Procedure) -> ir.Block:
        def ending(call: ir.Call, end: ir.Return) -> ir.Stmt | None:
            if call.target is None:
                is_tail = silent and is_none(end.value)
            else:
                name = call.target.id
                is_tail = getattr(end.value, "id", None) == name and name in own
            return call.but(target=None, tail=True) if is_tail else None

        own = program.locals_of(procedure) - procedure.shared
        return replace_endings(procedure.body, ending)

    return program.with_bodies(marked)


def always_gives_none(program: Program) -> bool:
    return all(is_none(stmt.value) for stmt in program.statements() if isinstance(stmt, ir.Return))


@any_depth
def replace_endings(block: ir.Block, ending: Ending) -> ir.Block:
    """Offer each call that only a return follows. `ending` may give one statement for the pair."""
    result: ir.Block = []
    for stmt in block:
        last = result[-1] if result else None
        if (
            isinstance(stmt, ir.Return)
            and isinstance(last, ir.Call)
            and (both := ending(last, stmt))
        ):
            result[-1] = both
        elif stmt.calls and isinstance(stmt, ir.If | ir.Catch | ir.Loop):
            result.append(stmt.with_blocks(lambda inner: replace_endings(inner, ending)))
        else:
            result.append(stmt)
    return result


def stacked_calls(program: Program) -> list[tuple[ir.Call, str]]:
    """The calls that still need a frame, each with the reason."""
    found = []
    for procedure in program.procedures.values():
        reasons: dict[ir.Stmt, str] = {}
        for stmt in ir.walk(procedure.body):
            if type(stmt) in _SCOPES and stmt.calls:
                for inner in ir.walk([stmt]):
                    reasons.setdefault(inner, _SCOPES[type(stmt)])
            elif isinstance(stmt, ir.Call) and not stmt.tail:
                work = "its result is used afterwards" if stmt.target else "work remains after it"
                found.append((stmt, reasons.get(stmt, work)))
    return found


_SCOPES: dict[type[ir.Stmt], str] = {
    ir.For: "it is inside a loop over an iterator",
    ir.Try: "an exception from it may be handled here",
    ir.With: "it is inside `with`",
}
