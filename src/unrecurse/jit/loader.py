"""Loads object files into this process. What it loads, and what that refers to, stays for good."""

from __future__ import annotations

import ctypes
import functools
import importlib
import itertools
import sys
from typing import Any

import llvmlite.binding as llvm  # type: ignore[import-untyped]

from unrecurse.jit.genuine import builtin

_WRITTEN_IN_C = "builtins", "itertools", "math"
_serials = itertools.count()


def kept(value: object) -> int:
    """The address of an object that will never be freed."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
    return id(value)


@functools.cache
def processor() -> str:
    """All that an object file depends on, beyond the interpreter and our own version."""
    features = llvm.get_host_cpu_features().flatten()
    return f"{llvm.llvm_version_info} {llvm.get_host_cpu_name()} {features}"


class Loader:
    def __init__(self) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        self._engine = llvm.create_lljit_compiler(use_jit_link=True)
        self.addresses: dict[str, int] = {}  # of the symbols that have been imported or shared
        kept(self._engine)  # a finaliser may call machine code while the interpreter shuts down

    def load(self, built: dict[str, Any]) -> dict[str, int]:
        """The addresses of the symbols that it defines."""
        builder = llvm.JITLibraryBuilder().add_object_img(built["code"])
        for name in built["imports"]:
            if name not in self.addresses:
                self.addresses[name] = _address_of(name)
            builder.import_symbol(name, self.addresses[name])
        for name in built["exports"]:
            builder.export_symbol(name)
        library = builder.link(self._engine, f"unrecurse{next(_serials)}")
        kept(library)
        return {name: library[name] for name in built["exports"]}


def _address_of(symbol: str) -> int:
    kind, _, name = symbol.partition(":")
    if kind == "c":
        return ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, name))
    if kind == "text":
        return kept(sys.intern(name))
    module, _, path = name.partition(":")
    first, *rest = path.split(".")
    is_patchable = module in _WRITTEN_IN_C
    value = builtin(module, first) if is_patchable else vars(importlib.import_module(module))[first]
    for attribute in rest:
        value = getattr(value, attribute)
    return kept(value)
