"""Makes object files, and decides what is worth compiling. Only a cold cache imports this."""

import ast
import importlib
import pkgutil
from collections.abc import Callable
from types import CodeType
from typing import Any
from weakref import WeakKeyDictionary

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.scopes import Module, Scope
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.jit import runtime
from unrecurse.jit.codegen.function import Generated, generate
from unrecurse.jit.llvm import translate, writer
from unrecurse.jit.llvm.dialect import Routine, Symbol

CodeOf = Callable[[Scope], CodeType | None]

# Each member of a cycle asks about all the others.
_generated: WeakKeyDictionary[ast.AST, dict[str, Generated]] = WeakKeyDictionary()


def runtime_module() -> writer.Module:
    module = writer.Module()
    for found in pkgutil.iter_modules(runtime.__path__, f"{runtime.__name__}."):
        for value in vars(importlib.import_module(found.name)).values():
            if isinstance(value, Symbol) and value.words:
                module.reserve(value.name, value.words)
            elif _is_defined_in(found.name, value):
                translate.define(module, value)
    return module


def _is_defined_in(name: str, value: object) -> bool:
    if not isinstance(value, Routine):
        return False
    return value.source.__module__ == name and value.kind not in ("inline", "on_demand")


def object_of(module: writer.Module) -> dict[str, Any]:
    """What `jit.loader` needs, in a form that `marshal` can store."""
    from unrecurse.jit.llvm.toolchain import object_file  # `explain` works without llvmlite

    names = module.declarations.keys() - module.definitions.keys()
    imports = sorted(name for name in names if not name.startswith("llvm."))
    return {"code": object_file(module), "imports": imports, "exports": [*module.definitions]}


def code_for(module: Module, function: Scope, code_of: CodeOf) -> Generated:
    """Raises Unsupported."""
    code = code_of(function)
    if code is None:
        raise Unsupported(function.node, "its code cannot be told from another's on the same line")
    known = _generated.setdefault(function.node, {})
    if code.co_filename not in known:
        known[code.co_filename] = generate(module, function, code)
    return known[code.co_filename]


def require_whole_cycle(module: Module, cycle: Cycle, code_of: CodeOf) -> None:
    """Raises Unsupported unless each recursive call can push a frame.

    Any other would go through CPython and start a new run, and bytecode does better than that.
    """
    members = [code_for(module, member, code_of) for member in cycle.members]
    for site in cycle.sites:
        is_lazy = any(t.function.is_generator or t.function.is_async for t in site.targets)
        if not any(site.node in _framed(member, site.kind, is_lazy) for member in members):
            raise Unsupported(site.node, "machine code would leave this recursive call to CPython")


def _framed(member: Generated, kind: str, is_lazy: bool) -> set[ast.AST]:
    if kind in ("call", "singledispatch"):
        return member.generator_calls if is_lazy else member.framed_calls
    return set() if is_lazy else member.framed_callbacks
