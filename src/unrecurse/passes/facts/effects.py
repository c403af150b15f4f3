"""What a cycle may do to the world, which decides what can be assumed while it runs."""

import ast
from typing import NamedTuple

from unrecurse.analysis.syntax import path_of
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Program
from unrecurse.ir.syntax import builtin_named
from unrecurse.runtime.portable import PREFIX

# These run no more of the user's code than an operator does.
_PLAIN_BUILTINS = frozenset(
    """abs all any bin bool chr dict divmod enumerate float frozenset getattr hasattr hash id int
    isinstance len list max min ord pow range repr reversed round set sorted str sum tuple type
    zip""".split()  # noqa: SIM905
)
# The methods of containers that drop no item.
_KEEPING = frozenset(("add", "append", "copy", "extend", "get", "items", "keys", "values"))
_TYPES = frozenset(("__class__", "__bases__", "__name__", "__code__"))
_NAMESPACES = frozenset(("__dict__", "__globals__", "cell_contents"))
_RUNS_OTHER_CODE = (ast.Yield, ast.YieldFrom, ast.Await, ast.Import, ast.ImportFrom, ast.ClassDef)


class Effects(NamedTuple):
    calls_unknown: bool  # so any name may be rebound
    stores: bool  # so an object may lose its last owner
    stored: frozenset[str]  # attributes and outside variables that are assigned
    reaches_namespaces: bool  # it may rebind a name without spelling it, as by `__class__`


def effects_of(program: Program) -> Effects:
    statements = [(p, stmt) for p in program.procedures.values() for stmt in ir.walk(p.body)]
    recovers = any(_may_recover(stmt) for _, stmt in statements)
    locals_ = {name: program.locals_of(p) for name, p in program.procedures.items()}
    unknown, stores, stored = False, False, set[str]()
    mentioned = set()
    for procedure, stmt in statements:
        unknown |= isinstance(stmt, ir.With) or (isinstance(stmt, ir.For) and stmt.is_async)
        stored |= stmt.usage.touches - locals_[procedure.name]
        if isinstance(stmt, ir.Do) and not stmt.falls and not recovers:
            continue  # the run ends here
        for node in stmt.parts:
            if type(node) is ast.Name:
                continue
            if isinstance(node, ast.Call):
                if method := _container_method(program, node):
                    stores |= method not in _KEEPING
                else:
                    unknown = unknown or not _is_known(program, node)
            elif isinstance(node, ast.Attribute | ast.Subscript):
                mentioned.add(getattr(node, "attr", ""))
                if not isinstance(node.ctx, ast.Load) and not _is_generated(node):
                    stores = True
                    stored.add(getattr(node, "attr", ""))
            elif isinstance(node, ast.AugAssign):
                stores |= not isinstance(node.op, ast.Add)  # `+=` drops nothing from a list
            elif isinstance(node, _RUNS_OTHER_CODE) or getattr(node, "decorator_list", None):
                unknown = True
    reaches = not _TYPES.isdisjoint(stored) or (stores and not _NAMESPACES.isdisjoint(mentioned))
    return Effects(unknown, stores or bool(stored), frozenset(stored), reaches)


def _may_recover(stmt: ir.Stmt) -> bool:
    """Whether the run may go on after a `raise`. Only what the user wrote has a place."""
    if not isinstance(stmt, ir.Try | ir.With) or not stmt.at:
        return False
    return stmt.calls or any(isinstance(s, ir.Do) and not s.falls for s in ir.walk([stmt]))


def builtin_called(program: Program, call: ast.Call) -> str | None:
    if isinstance(call.func, ast.Name):
        name = program.names.copies.get(call.func.id, call.func.id)
        return name if name in program.builtins else None
    return builtin_named(call.func)


def _is_generated(node: ast.expr) -> bool:
    """Generated code only changes its own lists and tables."""
    return not hasattr(node, "lineno")


def _container_method(program: Program, call: ast.Call) -> str | None:
    match call.func:
        case ast.Attribute(receiver, method) if path_of(receiver) in program.containers:
            return None if call.keywords else method  # the key of `sort` is a call
    return None


def _is_known(program: Program, call: ast.Call) -> bool:
    function = call.func
    if isinstance(function, ast.Attribute):
        is_ours = _is_generated(function) and not call.keywords
        return is_ours or isinstance(function.value, ast.Constant)
    if isinstance(function, ast.Name) and function.id.startswith(PREFIX):
        return function.id != PREFIX + "implementation"
    return builtin_called(program, call) in _PLAIN_BUILTINS and not call.keywords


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
