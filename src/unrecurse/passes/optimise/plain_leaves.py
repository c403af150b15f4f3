"""Finds the base case that a walk over containers leaves unwritten: a plain value.

if isinstance(x, dict): ...        gives the case    type(x) in PLAIN  =>  return x
if isinstance(x, list): ...
return x
"""

import ast
import builtins
from collections.abc import Iterator

from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure
from unrecurse.ir.syntax import builtin_named, expression
from unrecurse.runtime.portable.machine import PLAIN


class PlainLeaves:
    """`genuine` names are certainly the builtins, and `relied_on` are those that were used."""

    def __init__(self, genuine: frozenset[str]):
        self.genuine = genuine
        self.relied_on: set[str] = set()

    def cases(self, procedure: Procedure, body: ir.Block) -> Iterator[tuple[ast.expr, ir.Return]]:
        for name in procedure.params:
            ends = {kind: self._end(body, name, kind) for kind in PLAIN}
            for end in dict.fromkeys(ends[kind] for kind in (int, str)):
                kinds = [kind for kind in PLAIN if ends[kind] is end]
                if end is None or end is body[0]:
                    continue
                common = [f"type(X) is {kind.__name__}" for kind in (int, str) if kind in kinds]
                test = "type(X) in _ur_PLAIN" if len(kinds) == len(PLAIN) else " or ".join(common)
                yield expression(test, X=name), end

    def _end(self, block: ir.Block, name: str, kind: type) -> ir.Return | None:
        """The return that a value of this type leads to, if nothing else happens on the way."""
        pending = block[::-1]
        while pending:
            stmt = pending.pop()
            if not isinstance(stmt, ir.If):
                return stmt if isinstance(stmt, ir.Return) else None
            truth = self._truth(stmt.test, name, kind)
            if truth is None:
                return None
            pending += (stmt.then if truth else stmt.orelse)[::-1]
        return None

    def _truth(self, test: ast.expr, name: str, kind: type) -> bool | None:
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                truth = self._truth(operand, name, kind)
                return None if truth is None else not truth
            case ast.Call(function, [ast.Name(id=value), classes], []) if value == name:
                if self._builtin(function) is isinstance and (found := self._classes(classes)):
                    return issubclass(kind, found)
        return None

    def _classes(self, node: ast.expr) -> tuple[type, ...]:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
            parts = [self._classes(node.left), self._classes(node.right)]
        elif isinstance(node, ast.Tuple):
            parts = [*map(self._classes, node.elts)]
        else:
            found = self._builtin(node)
            return (found,) if isinstance(found, type) else ()
        return tuple(kind for part in parts for kind in part) if all(parts) else ()

    def _builtin(self, node: ast.expr) -> object:
        if isinstance(node, ast.Name) and node.id in self.genuine:
            self.relied_on.add(node.id)
            return getattr(builtins, node.id)
        return getattr(builtins, builtin_named(node) or "", None)
