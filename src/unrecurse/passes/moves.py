"""Makes a value where it is wanted, in place of making it in a temporary and moving it there.

    (if c (let value a) (let value b)) (let best value) (release value)
        =>    (if c (let best a) (let best b))

Releases must be explicit. The target must be empty meanwhile, as a store ends its old value's life.
"""

import ast
from collections import Counter
from dataclasses import replace

from unrecurse.ir import nodes as ir
from unrecurse.ir.flow import Liveness, held_before
from unrecurse.ir.program import Procedure, substitute_in
from unrecurse.passes.values import Values
from unrecurse.runtime.segments import any_depth


def without_moves(values: Values, procedure: Procedure, body: ir.Block) -> ir.Block:
    return _Moves(values, replace(procedure, body=body)).block(body)


def _mentioned(stmt: ir.Stmt) -> frozenset[str]:
    return stmt.usage.reads | stmt.usage.touches


def _mentions(block: ir.Block) -> Counter[str]:
    return Counter(name for stmt in ir.walk(block) for name in _mentioned(stmt))


class _Moves:
    def __init__(self, values: Values, procedure: Procedure):
        self.temporaries = values.program.names.temporaries
        self.own = values.locals_of(procedure) - procedure.shared
        self.procedure = procedure
        self.mentions = _mentions(procedure.body)
        self.live, self.held = Liveness(procedure.body), held_before(procedure)

    @any_depth
    def block(self, block: ir.Block) -> ir.Block:
        """Last first and outermost first, so that the data flow is asked about unchanged nodes."""
        renames: dict[int, dict[str, str]] = {}
        end = len(block)
        for index in reversed(range(len(block))):
            if index < end and (span := self._span(block, index, end)):
                move = block[index]
                assert isinstance(move, ir.Let)
                renames |= {place: {vars(move.value)["id"]: move.target.id} for place in span}
                end = span.start
        result: ir.Block = []
        moved = False
        for index, stmt in enumerate(block):
            stmt, rename = stmt.with_blocks(self.block), renames.get(index, {})
            if moved and isinstance(stmt, ir.Release):
                result.append(ir.Release(tuple(n for n in stmt.names if n not in rename)))
                continue
            moved = isinstance(stmt, ir.Let) and getattr(stmt.value, "id", "") in rename
            moved = moved and stmt.usage.writes == {*rename.values()}
            result += [] if moved else substitute_in([stmt], rename)
        return result

    def _span(self, block: ir.Block, index: int, end: int) -> range | None:
        """The statements that hold a temporary's whole life, if this one moves it."""
        match block[index]:
            case ir.Let(ast.Name(target), ast.Name(source)) if source in self.temporaries:
                pass
            case _:
                return None
        stop = index + 1
        while stop < end and isinstance(block[stop], ir.Release):
            stop += 1
        missing = self.mentions[source] - _mentions(block[index:stop])[source]
        for start in reversed(range(index)):
            inside = _mentions([block[start]])
            missing -= inside[source]
            if inside[target]:
                return None
            if not missing:
                is_safe = self._is_empty(target, block[start]) and self._is_empty(
                    source, block[start]
                )
                return range(start, stop) if is_safe else None
        return None

    def _is_empty(self, name: str, stmt: ir.Stmt) -> bool:
        is_held = name not in self.temporaries and name in self.held.get(stmt, self.own)
        return name in self.own and name not in self.live.before[stmt] and not is_held
