"""The invariants that every pass keeps. The tests check them after each one."""

from unrecurse.ir import nodes as ir
from unrecurse.ir.flow import bound_before
from unrecurse.ir.program import Program


class Malformed(AssertionError):
    """A fault in the compiler."""


def verify(program: Program) -> None:
    for name, procedure in program.procedures.items():
        if stray := ir.exits(procedure.body):
            raise Malformed(f"{name} exits to {sorted(stray)}, which nothing catches")
        if ir.falls(procedure.body):
            raise Malformed(f"{name} may end without a return")
        for stmt, bound in bound_before(procedure).items():
            unbound = (stmt.usage.reads & program.names.temporaries) - bound - stmt.usage.touches
            if unbound:
                raise Malformed(f"{name} reads {sorted(unbound)} before any assignment")
            _verify_statement(program, name, stmt)


def _verify_statement(program: Program, name: str, stmt: ir.Stmt) -> None:
    if isinstance(stmt, ir.Call):
        callee = program.procedures.get(stmt.callee)
        if callee is None or len(callee.params) != len(stmt.args):
            raise Malformed(f"{name} calls {stmt.callee} with {len(stmt.args)} arguments")
        if stmt.tail and stmt.target:
            raise Malformed(f"a tail call in {name} has a target")
    if isinstance(stmt, ir.Try | ir.With | ir.For):
        inside = ir.walk([stmt])
        if any(isinstance(inner, ir.Call) and inner.tail for inner in inside):
            raise Malformed(f"a tail call in {name} leaves work undone")
