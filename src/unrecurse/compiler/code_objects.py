"""Compiles a unit's functions. All that is not local to them, or global, is a free variable.

They are defined by a *maker*, which is called for each decoration: the interpreter specialises
calls only of functions that a `def` has made. Builtins and our helpers are constants, which cost
less than cells and cannot be patched: strings stand for them until the code is linked.
"""

import __future__

import ast
import functools
import importlib
from types import CodeType

from unrecurse.analysis.decorators import decorators
from unrecurse.analysis.scopes import Scope
from unrecurse.analysis.syntax import descendants
from unrecurse.compiler.assembly import SEGMENTS, Function
from unrecurse.compiler.decorate import CREDIT, ENTRY, Unit
from unrecurse.emit.finish import finish
from unrecurse.ir.syntax import load
from unrecurse.runtime.portable import HELPER, PREFIX

_HELPER_MODULES = (
    "budget",
    "portable.limits",
    "portable.machine",
    "tracebacks",
    "portable.caches",
    "portable.unwinding",
    "portable.consumers",
    "portable.driver_templates",
    "portable.driver",
    "portable.driver_loop",
    "portable.driver_handlers",
    "portable.driver_calls",
    "portable.driver_chains",
    "portable.driver_generators",
)


def compile_maker(unit: Unit, functions: list[Function], max_depth: int, filename: str) -> CodeType:
    """The code of a function that defines these, and gives the first."""
    plan, member = unit.plan, unit.member
    free = {ENTRY, *plan.symbols, *member.free}
    if unit.kind != "driven" and functions[0] is not unit.front:
        free.update(name for m in plan.members for name in m.free if name not in plan.captured(m))
    outline = f"def _ur_cells():\n {' = '.join(sorted(free))} = None\n def _ur_maker(): pass"
    owner = member.private_prefix
    if owner:  # so that private names are mangled as before
        outline = f"class {owner}:\n " + outline.replace("\n", "\n ")
    wrapper = finish(ast.parse(outline).body[0], member.node)
    maker = [node for node in descendants(wrapper) if isinstance(node, ast.FunctionDef)][-1]
    maker.body = [_spelled(unit, function, max_depth) for function in functions]
    maker.body.append(finish(ast.Return(load(functions[0].node.name)), member.node))
    postpones = "__future__.annotations" in plan.module.imports.values()
    flags = __future__.annotations.compiler_flag * postpones
    code: CodeType = compile(ast.Module([wrapper], []), filename, "exec", flags, dont_inherit=True)
    for _ in range(2 + bool(owner)):
        code = next(inner for inner in code.co_consts if isinstance(inner, CodeType))
    members = {function.node.name: function.member for function in functions}
    constants = (
        _named_as(c, members[c.co_name]) if isinstance(c, CodeType) else c for c in code.co_consts
    )
    return code.replace(co_consts=tuple(constants))


def _spelled(unit: Unit, function: Function, max_depth: int) -> ast.stmt:
    module = unit.plan.module

    own = {CREDIT, ENTRY, *unit.plan.symbols, *(other.node.name for other in unit.functions)}

    def builtin(name: str) -> ast.expr:
        return _placeholder(f"builtins:{name}")

    def variable(name: str) -> ast.expr | None:
        if not name.startswith(PREFIX) or name in own:
            return None
        if name == PREFIX + "MAX_DEPTH":
            return ast.Constant(max_depth)
        source = _helper_source(name)
        return _placeholder(source) if source else None

    node = finish(function.node, function.member.node, builtin, variable)
    node.lineno = min([node.lineno, *(d.lineno for d, _ in decorators(module, function.member))])
    return node


def _placeholder(source: str) -> ast.expr:
    """CPython folds the choice away, but only after it would have warned about calling a string."""
    return ast.IfExp(ast.Constant(True), ast.Constant(HELPER + source), ast.Constant(None))


def _named_as(code: CodeType, member: Scope) -> CodeType:
    """Give the code, and what it defines, the names that the user's would have."""
    old = code.co_qualname

    def renamed(value: object) -> object:
        if type(value) is str and value.startswith(old):
            return member.qualname + value.removeprefix(old)
        if not isinstance(value, CodeType):
            return value
        constants = tuple(map(renamed, value.co_consts))
        return value.replace(co_consts=constants, co_qualname=str(renamed(value.co_qualname)))

    result = renamed(code)
    assert isinstance(result, CodeType)
    return result.replace(co_name=member.name)


@functools.cache
def _helper_source(name: str) -> str | None:
    """The module and attribute that a generated name stands for, if it is a helper."""
    if name.startswith(SEGMENTS):
        return f"segments:{PREFIX}{name.removeprefix(SEGMENTS)}"
    attribute = name.removeprefix(PREFIX)
    for module in (f"unrecurse.runtime.{module}" for module in _HELPER_MODULES):
        if attribute in vars(importlib.import_module(module)):
            return f"{module}:{attribute}"
    return None
