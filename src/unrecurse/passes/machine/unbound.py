"""Makes "unbound" a value, since a machine's variable may still hold another activation's.

    if c: x = 1        x = UNBOUND
    print(x)     =>    if c: x = 1
                       print(unbound("x") if x is UNBOUND else x)

Nothing is really deleted afterwards, so any variable can be saved in a frame.
"""

import ast

from unrecurse.analysis.unsupported import Unsupported
from unrecurse.ir import nodes as ir
from unrecurse.ir.flow import bound_before
from unrecurse.ir.program import Procedure, Program, rewrite
from unrecurse.ir.syntax import changed, copy, expression, helper, load, placed, store
from unrecurse.ir.variables import FRAMED_COMPREHENSIONS, mentions
from unrecurse.runtime.segments import any_depth

_CLOSURES = (ast.Lambda, *FRAMED_COMPREHENSIONS)


def mark_unbound(program: Program) -> Program:
    # `except E as name` really deletes the variable, which is harmless if it has no other use.
    plain = {name for procedure in program.procedures.values() for name in procedure.params}
    for stmt in program.statements():
        if not isinstance(stmt, ir.Handler):
            plain |= stmt.usage.touches
    return program.with_bodies(lambda procedure: _Unbound(program, procedure, plain).run())


class _Unbound:
    def __init__(self, program: Program, procedure: Procedure, plain: set[str]):
        self.program = program
        self.procedure = procedure
        self.variables = frozenset(procedure.variables)
        self.plain = plain
        self.doubts = {
            stmt: doubtful
            for stmt, bound in bound_before(procedure).items()
            if (doubtful := (stmt.usage.reads & self.variables) - bound)
        }
        self.marked = frozenset().union(*self.doubts.values())

    def run(self) -> ir.Block:
        body = self._checked(self.procedure.body) if self.doubts else self.procedure.body
        fresh = [name for name in self.procedure.variables if name not in self.procedure.params]
        start: ir.Block = [self._unbind(name) for name in fresh if name in self.marked]
        body = rewrite(body, self._without_deletion)
        return start + body if start or body != self.procedure.body else self.procedure.body

    def _unbind(self, name: str, at: ast.AST | None = None) -> ir.Stmt:
        return ir.let(name, helper("UNBOUND") if name in self.marked else ast.Constant(None), at)

    @any_depth
    def _checked(self, block: ir.Block) -> ir.Block:
        result: ir.Block = []
        for stmt in block:
            doubtful = self.doubts.get(stmt, frozenset())
            reads: dict[ast.AST, ast.AST] = {}
            for name, holder in mentions(stmt.syntax() if doubtful else ()):
                is_read = isinstance(name.ctx, ast.Load)
                if name.id in doubtful and isinstance(getattr(stmt, "node", None), ast.Match):
                    raise Unsupported(name, "a pattern reads a variable that may be unbound")
                if name.id in doubtful and is_read:
                    reads[name] = self._checked_read(name, isinstance(holder, _CLOSURES))
                elif name.id in doubtful and (
                    isinstance(name.ctx, ast.Del) or _augments(stmt, name)
                ):
                    result.append(ir.Do(placed(ast.Expr(self._checked_read(name)), name)))
            checked = stmt.with_syntax(lambda node: copy(node, reads)) if reads else stmt  # noqa: B023
            result.append(checked.with_all_blocks(self._checked))
        return result

    def _checked_read(self, name: ast.Name, is_free: bool = False) -> ast.expr:
        spelled = ast.Constant(self.program.names.spelling(name.id))
        complaint = "_ur_unbound_free" if is_free else "_ur_unbound"
        template = f"{complaint}(NAME) if X is _ur_UNBOUND else X"
        return placed(expression(template, X=name.id, NAME=spelled), name)

    def _without_deletion(self, stmt: ir.Stmt) -> ir.Block | None:
        match stmt:
            case ir.Do(ast.Delete(targets) as node) if stmt.usage.deletes & self.variables:
                return [step for target in targets for step in self._deleted(node, target)]
            case ir.Handler(_, ast.Name(name), body) if name in self.variables and (
                name in self.plain or name in self.marked
            ):
                caught = self.program.names.fresh("caught")
                held = ir.Try([ir.let(name, load(caught)), *body], [], [], [self._unbind(name)])
                return [stmt.but(target=store(caught), body=[held])]
        return None

    def _deleted(self, node: ast.stmt, target: ast.expr) -> ir.Block:
        if isinstance(target, ast.Tuple | ast.List):
            return [step for part in target.elts for step in self._deleted(node, part)]
        if isinstance(target, ast.Name) and target.id in self.variables:
            marked = target.id in self.marked
            return [self._unbind(target.id, node) if marked else ir.Release((target.id,))]
        return [ir.Do(changed(node, targets=[target]))]


def _augments(stmt: ir.Stmt, name: ast.Name) -> bool:
    return (
        isinstance(stmt, ir.Do)
        and isinstance(stmt.node, ast.AugAssign)
        and stmt.node.target is name
    )
