"""Names the iterator of each loop that a call interrupts, so that a frame can hold it.

    for x in xs: ...    =>    iterator = iter(xs) if type(xs) in ITERABLES else islice(xs, None)
                              for x in iterator: ...

Resuming calls `iter` again, which a user's iterator could notice or lack. `islice` hides it.
"""

import ast

from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Program, rewrite
from unrecurse.ir.syntax import expression, load, placed


def name_iterators(program: Program) -> Program:
    def named(stmt: ir.Stmt) -> ir.Block | None:
        if not isinstance(stmt, ir.For) or not stmt.calls:
            return None
        source, iterator = stmt.iterable, program.names.temporary("iterator")
        first: ir.Block = []
        template = "iter(XS) if type(XS) in _ur_ITERABLES else _ur_islice(XS, None)"
        if isinstance(source, ast.List | ast.Tuple | ast.ListComp):
            template = "iter(XS)"
        elif not isinstance(source, ast.Name):
            first, source = [ir.let(iterator, source, source)], load(iterator)
        start = ir.let(
            iterator, placed(expression(template, XS=source), stmt.iterable), stmt.iterable
        )
        return [*first, start, stmt.but(iterable=load(iterator), resumable=True)]

    return program.with_bodies(lambda procedure: rewrite(procedure.body, named))
