"""Compiles generated functions into *makers*: code that defines them, and gives them when called.

The interpreter specialises calls only of functions that a `def` has made, so the decorator calls a
maker each time. A maker's free variables are those of its functions. Builtins and our helpers are
constants, for which placeholders stand until `attach.linker` has done its work.
"""

import __future__

import ast
import dis
import functools
import importlib
from collections.abc import Iterable
from types import CodeType

from unrecurse.analysis.decorators import decorators
from unrecurse.analysis.scopes import Module, Scope, definition
from unrecurse.analysis.syntax import descendants, path_of
from unrecurse.compiler.assembly import Function
from unrecurse.compiler.target import Target
from unrecurse.emit.finish import finish
from unrecurse.ir.syntax import changed, copy, load
from unrecurse.runtime import depth_check
from unrecurse.runtime.portable import HELPER, PREFIX

Definition = ast.FunctionDef | ast.AsyncFunctionDef

_TAKE_LINES = ("_ur_show_inlined", "_ur_show_pending")
_HELPER_MODULES = (
    "budget",
    "portable.limits",
    "portable.machine",
    "tracebacks",
    "portable.caches",
    "portable.tracebacks",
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


class Maker:
    def __init__(self, module: Module, filename: str, target: Target):
        self.module = module
        self.filename = filename
        self.target = target
        self.constants: set[str] = set()  # generated names that the door supplies

    def of_member(
        self, function: Function, written: CodeType, keeps_flags: bool = False, parameters: str = ""
    ) -> CodeType:
        """For one function that has the very cells of the member as `written`."""
        owner, name = function.member.private_prefix, load(function.node.name)
        maker = self._compiled([function], name, written.co_freevars, owner, parameters)
        if not keeps_flags:
            return maker
        constants = (
            _with_cheaper_checks(each).replace(co_flags=written.co_flags)
            if isinstance(each, CodeType)
            else each
            for each in maker.co_consts
        )
        return maker.replace(co_consts=tuple(constants))

    def of_front(self, function: Function, written: CodeType) -> CodeType:
        """A maker that takes the member's `__defaults__` and `__kwdefaults__`.

        From 3.13 the interpreter never specialises calls of a function that gets them later.
        """
        member, given = function.member, definition(function.member).args
        keywords = zip(given.kwonlyargs, given.kw_defaults, strict=True)
        signature = changed(
            function.node.args,
            defaults=[_item("_ur_by_position", at) for at in range(-len(given.defaults), 0)],
            kw_defaults=[d and _item("_ur_by_keyword", member.mangle(p.arg)) for p, d in keywords],
        )
        function = Function(changed(function.node, args=signature), member)
        return self.of_member(function, written, True, "_ur_by_position, _ur_by_keyword")

    def of_cycle(self, functions: Iterable[Function], result: ast.expr, free: set[str]) -> CodeType:
        """For functions that stand outside any class, and may use these free variables."""
        return self._compiled(list(functions), result, free, "")

    def _compiled(
        self,
        functions: list[Function],
        result: ast.expr,
        free: Iterable[str],
        owner: str,
        parameters: str = "",
    ) -> CodeType:
        cells = " = ".join([*sorted(free), "None"])
        outline = f"def _ur_cells():\n {cells}\n def _ur_maker({parameters}): pass"
        if owner:  # so that private names are mangled as before
            outline = f"class {owner}:\n " + outline.replace("\n", "\n ")
        origin = functions[0].member.node if functions else self.module.functions[0].node
        wrapper = finish(ast.parse(outline).body[0], origin)
        maker = [node for node in descendants(wrapper) if isinstance(node, ast.FunctionDef)][-1]
        maker.body = [*map(self._spelled, functions), finish(ast.Return(result), origin)]
        postpones = "__future__.annotations" in self.module.imports.values()
        flags = __future__.annotations.compiler_flag * postpones
        tree = ast.Module([wrapper], [])
        code: CodeType = compile(tree, self.filename, "exec", flags, dont_inherit=True)
        for _ in range(2 + bool(owner)):
            code = depth_check.inner_code(code)
        members = {function.node.name: function.member for function in functions}
        constants = (
            _named_as(each, members[each.co_name]) if isinstance(each, CodeType) else each
            for each in code.co_consts
        )
        return code.replace(co_consts=tuple(constants))

    def _spelled(self, function: Function) -> ast.stmt:
        member = function.member
        node = finish(_with_shifts(function.node), member.node, _builtin, self._variable)
        node.lineno = min([node.lineno, *(d.lineno for d, _ in decorators(self.module, member))])
        return node

    def _variable(self, name: str) -> ast.expr | None:
        if name in self.constants:
            return _placeholder(f"own:{name}")
        if name == PREFIX + "MAX_DEPTH":
            return ast.Constant(self.target.levels)
        source = _helper_source(name) if name.startswith(PREFIX) else None
        return _placeholder(source) if source else None


def _with_shifts(node: Definition) -> Definition:
    """Tell the helpers that are given line numbers how far the source has moved since."""
    shift = [ast.keyword("shift", _placeholder("own:shift"))]
    calls: dict[ast.AST, ast.AST] = {
        call: changed(call, keywords=shift)
        for call in descendants(node)
        if isinstance(call, ast.Call) and path_of(call.func) in _TAKE_LINES
    }
    return copy(node, calls) if calls else node


def _with_cheaper_checks(code: CodeType) -> CodeType:
    """Drop the `iter()` that the depth check's `for` applies to what is an iterator already.

    On 3.12 and 3.13 that is a third of the check's cost. From 3.15 the instruction does more.
    """
    if dis.stack_effect(dis.opmap["GET_ITER"]):
        return code
    instructions = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    content = bytearray(code.co_code)
    for gauge, calls, third in zip(instructions, instructions[1:], instructions[2:], strict=False):
        is_check = gauge.argval == f"{HELPER}check:gauge" and calls.argval == "calls"
        if is_check and third.opname == "GET_ITER":
            content[third.offset] = dis.opmap["NOP"]
    return code.replace(co_code=bytes(content))


def _item(name: str, key: int | str) -> ast.expr:
    return ast.Subscript(load(name), ast.Constant(key), ast.Load())


def _builtin(name: str) -> ast.expr:
    return _placeholder(f"builtins:{name}")


def _placeholder(source: str) -> ast.expr:
    """As `depth_check.placeholder`, but as a tree."""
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
    attribute = name.removeprefix(PREFIX)
    for module in (f"unrecurse.runtime.{module}" for module in _HELPER_MODULES):
        if attribute in vars(importlib.import_module(module)):
            return f"{module}:{attribute}"
    return f"check:{attribute}" if attribute in depth_check.HELPERS else None
