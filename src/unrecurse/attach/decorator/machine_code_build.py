"""Compiles a live function to machine code from its file's text. Only a cold cache imports this."""

import functools
from types import FunctionType
from typing import Any

from unrecurse.analysis.decorators import wrappers
from unrecurse.analysis.quiet import without_warnings
from unrecurse.analysis.scopes import Scope, position
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.attach import code_cache
from unrecurse.attach.decorator.source_file import SourceFile, locate
from unrecurse.attach.places import place_of
from unrecurse.jit.build import code_for, object_of, require_whole_cycle
from unrecurse.jit.codegen.function import Generated
from unrecurse.jit.generated import initialiser_source


def for_decorator(file: SourceFile, function: Scope) -> Generated:
    """What `jit=True` makes of a function. Raises Unsupported, with the reason, if it declines."""
    generated = code_for(file.module, function, file.code_of)
    for wrapper in wrappers(file.module, function):
        # One that this file defines is compiled as a helper.
        origin = file.module.origin(getattr(wrapper, "func", wrapper), function.parent or function)
        if origin not in (None, "builtins.property"):
            raise Unsupported(wrapper, "its calls pass through a decorator from another file")
    for inner in file.recursive_closures(function):
        for_decorator(file, inner)  # other code may get it, so it is made as a forwarder
    for cycle in file.cycles[0]:
        if function in cycle.members:
            require_whole_cycle(file.module, cycle, file.code_of)
    return generated


def llvm_of(text: str, members: list[Scope]) -> str:
    """For `explain`: the code for some functions of this text, or Unsupported as above.

    It needs no llvmlite, and does not run the text.
    """
    file, listings = _parsed(text), []
    for member in members:
        own = next(
            f for f in file.functions[place_of(member)] if position(f.node) == position(member.node)
        )
        listings.append(f"; {member.qualname}\n{for_decorator(file, own).module.text()}")
    return "\n".join(listings)


@functools.lru_cache(maxsize=1)
def _parsed(text: str) -> SourceFile:
    with without_warnings():
        return SourceFile(text, "<explain>", 0, (), is_piecewise=False)


def build(function: FunctionType, text: bytes | str, is_decorated: bool) -> dict[str, Any] | None:
    """What `machine_code` loads, in a form that `marshal` can store, or None."""
    with without_warnings():  # the user has seen them, when the file was imported
        code = function.__code__
        found = locate(text, code, function.__globals__)
        if found is None and not is_decorated and text == initialiser_source(code):
            guess = SourceFile(text, code.co_filename, 0, (), is_piecewise=False)
            found = guess, guess.module.functions[-1]
        if found is None:
            return None
        file, scope = found
        try:
            if is_decorated:
                generated = for_decorator(file, scope)
            else:
                generated = code_for(file.module, scope, lambda _: code)
        except Unsupported:
            return None
    cycles = file.cycles[0] if is_decorated else []
    closures = file.recursive_closures(scope) if is_decorated else []
    return {
        "built": _object_for(generated),
        "objects": generated.data.objects,
        "constants": generated.data.constants,
        "recursive": _places(file, [member for cycle in cycles for member in cycle.members]),
        "closures": _places(file, closures),
    }


def _places(file: SourceFile, functions: list[Scope]) -> frozenset[tuple[str, int]]:
    codes = map(file.code_of, functions)
    return frozenset((code.co_qualname, code.co_firstlineno) for code in codes if code)


def _object_for(generated: Generated) -> object:
    """LLVM need not run again after an edit elsewhere in the file."""
    from unrecurse.jit.loader import processor  # `explain` works without llvmlite

    key = "object file", processor(), generated.module.text()
    built = code_cache.load(key)
    if built is None:
        built = object_of(generated.module)
        code_cache.store(key, built)
    return built
