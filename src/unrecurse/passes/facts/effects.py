"""What a cycle may do to the world, which decides what can be assumed while it runs.

An attribute, an item, an operator or a loop may run any code, unless its operands are known to be
of builtin types. So may a finaliser, when an object is released.
"""

import ast
from collections.abc import Container

from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Program
from unrecurse.ir.syntax import builtin_named
from unrecurse.runtime.portable import PREFIX

_ARITHMETIC_BUILTINS = frozenset(("abs", "all", "any", "int", "max", "min", "range", "sum"))
_ARITHMETIC = (
    *(ast.Name, ast.Constant, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp),
    *(ast.Tuple, ast.List, ast.Call, ast.Assign, ast.AugAssign, ast.Expr),
)


def arithmetic_builtins(program: Program, members: Container[str]) -> frozenset[str] | None:
    """The builtins that the cycle calls, if all that it does is arithmetic. Otherwise None.

    Given ints, and with those builtins unpatched, such a cycle meets no object that could run
    other code. `members` are the names by which generated code reaches functions and caches.
    """
    called = set[str]()
    for procedure in program.procedures.values():
        own = program.locals_of(procedure)
        for stmt in ir.walk(procedure.body):
            if isinstance(stmt, ir.With) or (isinstance(stmt, ir.Try) and stmt.at):
                return None
            if isinstance(stmt, ir.Do) and not stmt.falls:
                continue  # with no `try`, a `raise` ends the run
            if not stmt.usage.touches <= own or not all(map(_is_arithmetic, stmt.parts)):
                return None
            called |= stmt.usage.reads - own
    called = {name for name in called if not name.startswith(PREFIX) or name in members}
    return frozenset(called) if called <= program.builtins & _ARITHMETIC_BUILTINS else None


def _is_arithmetic(node: ast.AST) -> bool:
    is_generated = isinstance(node, ast.Attribute) and not hasattr(node, "lineno")
    return is_generated or isinstance(node, _ARITHMETIC)


def may_handle_a_call(program: Program) -> bool:
    """Whether a recursive call stands inside one of the user's `try` or `with` statements."""
    return any(s.calls and s.at and isinstance(s, ir.Try | ir.With) for s in program.statements())


def builtin_called(program: Program, call: ast.Call) -> str | None:
    if isinstance(call.func, ast.Name):
        name = program.names.copies.get(call.func.id, call.func.id)
        return name if name in program.builtins else None
    return builtin_named(call.func)


def invariants(program: Program) -> frozenset[str]:
    """The parameters that have one value throughout a run."""
    found = frozenset.intersection(*(frozenset(p.params) for p in program.procedures.values()))
    for stmt in program.statements():
        if not isinstance(stmt, ir.Release):
            found -= stmt.usage.touches
        if isinstance(stmt, ir.Call):
            pairs = zip(program.procedures[stmt.callee].params, stmt.args, strict=True)
            found -= {name for name, value in pairs if getattr(value, "id", None) != name}
    return found.difference(*(p.shared for p in program.procedures.values()))
