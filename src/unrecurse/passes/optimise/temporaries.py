"""Moves a temporary's value to its one use, where nothing else runs in between.

(let value [n * value2]) (return value)    =>    (return [n * value2])
"""

import ast
from collections import Counter

from unrecurse.analysis.syntax import COMPREHENSIONS, children
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure, Program, rewrite
from unrecurse.ir.syntax import placed
from unrecurse.ir.variables import acts_on_the_function, mentions
from unrecurse.passes.facts.arithmetic import constant_of
from unrecurse.runtime.segments import any_depth

_LONGEST_CHAIN = 30  # the most values that move into one statement, to limit its nesting


def forward_temporaries(
    program: Program, procedure: Procedure, body: ir.Block, conditionals: bool = False
) -> ir.Block:
    """With `conditionals`, an `if` that only chooses a value becomes an expression too."""
    body = _Forwarding(program, procedure, body, conditionals).block(body)
    if not conditionals:
        return body
    assigned = {*procedure.params}.union(
        *(s.usage.touches for s in ir.walk(body) if not isinstance(s, ir.Release))
    )
    return rewrite(
        body,
        lambda s: (
            [s.but(names=tuple(n for n in s.names if n in assigned))]
            if isinstance(s, ir.Release)
            else None
        ),
    )


class _Forwarding:
    def __init__(self, program: Program, procedure: Procedure, body: ir.Block, conditionals: bool):
        statements = list(ir.walk(body))
        self.temporaries = program.names.temporaries - program.names.held
        self.steady = self.temporaries | (
            set(procedure.params) - procedure.shared - ir.touched(body)
        )
        self.reads = Counter(name for stmt in statements for name in stmt.usage.reads)
        self.conditionals = conditionals

    @any_depth
    def block(self, block: ir.Block) -> ir.Block:
        result: ir.Block = []
        chain = 0
        for stmt in block:
            stmt = self._as_expression(stmt.with_blocks(self.block))
            if isinstance(stmt, ir.Release) and not stmt.names:
                continue
            target = stmt.target.id if isinstance(stmt, ir.Let | ir.Call) and stmt.target else ""
            if target in self.temporaries and not self.reads[target]:
                if isinstance(stmt, ir.Call):
                    stmt = stmt.but(target=None)
                elif isinstance(stmt, ir.Let):
                    if (
                        stmt.lookup
                        or isinstance(stmt.value, ast.Constant)
                        or constant_of(stmt.value)
                    ):
                        continue
                    stmt = ir.Do(placed(ast.Expr(stmt.value), stmt.at or stmt.value))
            chain, before = chain + 1, len(result)
            while result and chain < _LONGEST_CHAIN and (merged := self._merged(result[-1], stmt)):
                result.pop()
                stmt = merged
            chain *= len(result) < before
            result.append(stmt)
        return result

    def _as_expression(self, stmt: ir.Stmt) -> ir.Stmt:
        match stmt if self.conditionals else None:
            case ir.If(test, [ir.Let(first, yes)], [ir.Let(second, no)]) if first.id == second.id:
                return ir.Let(first, ast.IfExp(test, yes, no), stmt.at)
        return stmt

    def _merged(self, first: ir.Stmt, second: ir.Stmt) -> ir.Stmt | None:
        if isinstance(first, ir.Do) and isinstance(second, ir.Let):
            return self._unpacked_in_place(first, second)
        if not isinstance(first, ir.Let | ir.Call) or not first.target:
            return None
        name = first.target.id
        if name not in self.temporaries or name not in second.usage.reads:
            return None
        if self.reads[name] > 1 and not isinstance(second, ir.Return):
            return None
        if isinstance(first, ir.Call):
            if isinstance(second, ir.Let) and isinstance(second.value, ast.Name):
                return first.but(target=second.target)
            return None
        if _may_make_a_format(first.value, second):
            return None
        if isinstance(first.value, COMPREHENSIONS) and first.usage.reads & self.temporaries:
            return None  # its iterable must die before the rest of the statement runs
        if isinstance(second, ir.Let | ir.Return):
            root = second.value
        elif isinstance(second, ir.If) and not _is_tested_by_jumps(first.value):
            root = second.test
        elif isinstance(second, ir.Call) and second.args and not acts_on_the_function(first.value):
            root = second.args[0]
        else:
            return None
        uses = sum(node.id == name for node, _ in mentions(second.syntax()))
        if uses > 1 or not self._is_read_first(name, root) or getattr(second, "assumes", None):
            return None
        return second.substituted({name: first.value})

    def _unpacked_in_place(self, first: ir.Do, second: ir.Let) -> ir.Stmt | None:
        """A pattern's field may go straight into its name, once nothing is left to test."""
        match first.node, second.value:
            case ast.Assign([ast.Tuple()]), ast.Name(name) if isinstance(second.at, ast.pattern):
                if (
                    name in self.temporaries
                    and name in first.usage.writes
                    and self.reads[name] == 1
                ):
                    return first.substituted({name: second.target.id})
        return None

    def _is_read_first(self, name: str, root: ast.expr) -> bool:
        """Whether only constants and variables that cannot change are evaluated before this one."""
        pending: list[ast.AST | None] = [root]
        while node := pending.pop():
            if isinstance(node, ast.Name):
                if node.id == name or node.id not in self.steady:
                    return node.id == name
            elif isinstance(
                node, ast.BinOp | ast.Attribute | ast.Subscript | ast.Call | ast.Compare
            ):
                pending += [None, *children(node)[:2][::-1]]  # None stands for the operation
            elif not isinstance(node, ast.Constant):
                return False
            if not pending:
                return False
        return False


def _may_make_a_format(value: ast.expr, user: ir.Stmt) -> bool:
    """CPython compiles a literal, `%` and a tuple as an f-string, which converts items sooner."""
    is_part = isinstance(value, ast.Tuple) or isinstance(getattr(value, "value", None), str)
    return is_part and any(isinstance(getattr(node, "op", None), ast.Mod) for node in user.parts)


def _is_tested_by_jumps(value: ast.expr) -> bool:
    """Moved into a condition, these would call `__bool__` fewer times than they do now."""
    return isinstance(value, ast.BoolOp | ast.Compare | ast.IfExp)
