"""Recognises the functions of other files that are safe to compile as helpers.

A library may count the frames between itself and its caller, as `logging` and `warnings` do, and
compiled functions have none. A *leaf* names nothing that could: it only calls builtins, methods
that built-in types have, and other leaves.
"""

from __future__ import annotations

from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType

from unrecurse.jit.layout import MINOR

_METHODS = frozenset(
    name for kind in (str, bytes, list, dict, set, int, float) for name in vars(kind)
)
_PLAIN_MODULES = "builtins", "math", "posix", "_operator", "_heapq", "_bisect"
_DEEPEST = 4
_VISITING = "NodeVisitor.visit", "NodeVisitor.generic_visit", "NodeTransformer.generic_visit"


def visits_syntax(function: FunctionType) -> bool:
    """Whether it is a method through which the visitors of `ast` recurse. None counts frames."""
    is_from_ast = function.__globals__.get("__name__") == "ast"
    return is_from_ast and function.__code__.co_qualname in _VISITING


def is_leaf(function: FunctionType, depth: int = _DEEPEST) -> bool:
    code = function.__code__
    return bool(depth) and not code.co_freevars and _names_no_more(code, function, depth)


def _names_no_more(code: CodeType, function: FunctionType, depth: int) -> bool:
    import dis  # which is slow to import, and seldom needed

    used: list[object] = []
    previous = ""
    for step in dis.get_instructions(code):
        is_attribute = step.opname in ("LOAD_ATTR", "LOAD_METHOD")
        is_method = is_attribute and (step.arg or 0) & 1 if MINOR >= 12 else "METHOD" in step.opname
        kind = step.opname
        if kind == "LOAD_GLOBAL":
            used.append(function.__globals__.get(step.argval))
        elif is_attribute and previous == "LOAD_GLOBAL" and type(used[-1]) is ModuleType:
            used[-1], kind = vars(used[-1]).get(step.argval, used[-1]), "LOAD_GLOBAL"
        elif kind == "IMPORT_NAME" or (is_method and step.argval not in _METHODS):
            return False
        elif kind == "PUSH_NULL" and (MINOR < 13 or previous != "LOAD_GLOBAL"):
            return False  # it calls a variable, or what an expression gives
        previous = kind
    inner = (part for part in code.co_consts if isinstance(part, CodeType))
    return all(_is_plain(value, depth) for value in used) and all(
        _names_no_more(part, function, depth) for part in inner
    )


def _is_plain(value: object, depth: int) -> bool:
    if type(value) is FunctionType:
        return is_leaf(value, depth - 1)
    if type(value) is BuiltinFunctionType:
        return value.__module__ in _PLAIN_MODULES
    return not (callable(value) or issubclass(type(value), ModuleType))
