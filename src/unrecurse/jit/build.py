"""Makes object files, and decides what is worth compiling. Only a cold cache imports this."""

import ast
import importlib
import pkgutil
from collections.abc import Callable
from types import CodeType
from typing import Any
from weakref import WeakKeyDictionary

from unrecurse.analysis.assignments import last_word
from unrecurse.analysis.calls import Cycle, Site, find_cycles
from unrecurse.analysis.scopes import Module, Scope
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.jit import runtime
from unrecurse.jit.codegen.function import Generated, generate
from unrecurse.jit.llvm import translate, writer
from unrecurse.jit.llvm.dialect import Routine, Symbol
from unrecurse.legality.placement import sites_of

CodeOf = Callable[[Scope], CodeType | None]

_LEFT_TO_CPYTHON = "machine code would leave this recursive call to CPython"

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
        generated = generate(module, function, code)
        _require_some_frame(module, function, generated)
        _require_no_chained_parts(module, function)
        known[code.co_filename] = generated
    return known[code.co_filename]


def require_whole_cycle(module: Module, cycle: Cycle, code_of: CodeOf) -> None:
    """Raises Unsupported unless each recursive call can push a frame.

    Any other would go through CPython and start a new run, and bytecode does better than that.
    """
    members = [code_for(module, member, code_of) for member in cycle.members]
    for site in cycle.sites:
        if not any(_pushes_frame(member, site) for member in members):
            raise Unsupported(site.node, _LEFT_TO_CPYTHON)


def _require_some_frame(module: Module, function: Scope, generated: Generated) -> None:
    """As above, if all its recursive calls are ones that bytecode leaves as written too."""
    words = (last_word(node) for node in ast.walk(function.node) if isinstance(node, ast.expr))
    if function.name not in words:
        return  # which spares a helper the analysis of its whole file
    cycles = find_cycles(sites_of(module))
    own = [site for cycle in cycles for site in cycle.sites if site.caller is function]
    if own and all(s.kind in ("call", "map") and not _pushes_frame(generated, s) for s in own):
        raise Unsupported(own[0].node, _LEFT_TO_CPYTHON)


def _require_no_chained_parts(module: Module, function: Scope) -> None:
    """In an `__iter__`, `chain` would enter machine code anew for each item of each level."""
    for node in function.nodes if function.name == "__iter__" and function.is_generator else ():
        match node:
            case ast.For(iter=ast.Call(func)) | ast.YieldFrom(ast.Call(func)):
                if (module.origin(func, function) or "").startswith("itertools.chain"):
                    raise Unsupported(node, _LEFT_TO_CPYTHON)


def _pushes_frame(caller: Generated, site: Site) -> bool:
    if any(target.function.is_generator or target.function.is_async for target in site.targets):
        return site.node in caller.generator_calls
    is_direct = site.kind in ("call", "singledispatch")
    return site.node in (caller.framed_calls if is_direct else caller.framed_callbacks)
