"""Assigns a value straight to its variable, where it went through a temporary.

    (if c (let value a) (let value b)) (let best value) (release value)
        =>    (if c (let best a) (let best b))

It runs after `lifetimes`. The target must hold no object, or the earlier store would free it early.
"""

import ast
from collections import Counter

from unrecurse.ir import nodes as ir
from unrecurse.ir.flow import Liveness, held_before
from unrecurse.ir.program import Procedure, substitute_in
from unrecurse.passes.facts.values import Kind, Values
from unrecurse.runtime.segments import any_depth


def without_moves(values: Values, procedure: Procedure, body: ir.Block) -> ir.Block:
    return _Moves(values, procedure._replace(body=body)).block(body)


def _mentioned(stmt: ir.Stmt) -> frozenset[str]:
    return stmt.usage.reads | stmt.usage.touches


def _mentions(block: ir.Block) -> Counter[str]:
    return Counter(name for stmt in ir.walk(block) for name in _mentioned(stmt))


class _Moves:
    def __init__(self, values: Values, procedure: Procedure):
        self.temporaries = values.program.names.temporaries
        self.own = values.locals_of(procedure) - procedure.shared
        named = self.own - self.temporaries  # a temporary is released as soon as it is dead
        self.mortal = {name for name in named if values.of_variable(procedure, name) > Kind.ROOTED}
        self.mentions = _mentions(procedure.body)
        self.live, self.held = Liveness(procedure.body), held_before(procedure)

    @any_depth
    def block(self, block: ir.Block) -> ir.Block:
        renames: dict[str, str] = {}
        dropped: set[int] = set()
        ended: dict[int, set[str]] = {}  # the temporaries that each release need not mention
        for index, move in enumerate(block):
            match move:
                case ir.Let(ast.Name(target), ast.Name(source)) if source in self.temporaries:
                    stop = index + 1
                    while stop < len(block) and isinstance(block[stop], ir.Release):
                        stop += 1
                    is_apart = {source, target}.isdisjoint((*renames, *renames.values()))
                    if is_apart and self._may_merge(
                        source, target, block[:index], block[index:stop]
                    ):
                        renames[source] = target
                        dropped.add(index)
                        for place in range(index + 1, stop):
                            ended.setdefault(place, set()).add(source)
        result: ir.Block = []
        for index, stmt in enumerate(block):
            if index in ended and isinstance(stmt, ir.Release):
                names = tuple(name for name in stmt.names if name not in ended[index])
                result += [ir.Release(names)] if names else []
            elif index not in dropped:
                result.append(stmt.with_blocks(self.block))
        return substitute_in(result, renames)

    def _may_merge(self, source: str, target: str, before: ir.Block, move: ir.Block) -> bool:
        """Whether all uses of `source` are in these blocks, and `target` is unused meanwhile."""
        missing = self.mentions[source] - _mentions(move)[source]
        for stmt in reversed(before):
            inside = _mentions([stmt])
            missing -= inside[source]
            if inside[target]:
                return False
            if not missing:
                return self._is_empty(target, stmt) and self._is_empty(source, stmt)
        return False

    def _is_empty(self, name: str, stmt: ir.Stmt) -> bool:
        is_held = name in self.mortal and name in self.held.get(stmt, self.own)
        return name in self.own and name not in self.live.before[stmt] and not is_held
