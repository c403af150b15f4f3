"""Reads a variable in place of its copy, for as long as it keeps its value.

(let subject xs) (if [len(subject) == 2] ...)    =>    (if [len(xs) == 2] ...)
"""

import ast
from collections.abc import Collection

from unrecurse.ir import nodes as ir
from unrecurse.ir.flow import Liveness, bound_before
from unrecurse.ir.program import Procedure, Program
from unrecurse.runtime.segments import any_depth


def drop_copies(program: Program, procedure: Procedure, droppable: Collection[str]) -> ir.Block:
    return _Copies(program, procedure, droppable).block(procedure.body, {})


class _Copies:
    def __init__(self, program: Program, procedure: Procedure, droppable: Collection[str]):
        self.droppable = droppable
        self.steady = program.locals_of(procedure) - procedure.shared
        self.bound = bound_before(procedure)
        self.live = Liveness(procedure.body)

    @any_depth
    def block(self, block: ir.Block, aliases: dict[str, ast.expr | str]) -> ir.Block:
        result: ir.Block = []
        for index, written in enumerate(block):
            bound = self.bound.get(written, frozenset()) & self.steady
            aliases = {c: name for c, name in aliases.items() if c in self.live.before[written]}
            stmt = written.substituted(aliases)
            match stmt:
                case ir.Do(ast.Expr(ast.Name(name))) if name in bound:
                    continue
                case ir.Let(ast.Name(copy), ast.Name(name)) if (
                    copy in self.droppable
                    and name in bound
                    and self._outlasts(name, copy, block[index:])
                ):
                    aliases[copy] = name
                    continue
            result.append(stmt.with_all_blocks(lambda inner: self.block(inner, aliases)))  # noqa: B023
        return result

    def _outlasts(self, name: str, copy: str, block: ir.Block) -> bool:
        """Whether the copy made at the start of this block is last read before either changes."""
        live = self.live
        if copy in live.always[block[0]]:
            return False
        for stmt in block[1:]:
            if copy not in live.before[stmt]:
                return True
            inside = list(ir.walk([stmt]))
            is_last_use = copy not in live.after[stmt] and isinstance(stmt, ir.Let | ir.Call)
            touched = stmt.touched
            if copy in touched or (name in touched and not is_last_use):
                return False
            if any(
                isinstance(s, ir.Exit) and s.label in stmt.exits and copy in live.before[s]
                for s in inside
            ):
                return False
        return copy not in live.after[block[-1]]
