"""Names that a file may rebind without assigning them, as `globals()["walk"] = spy` does."""

import ast
import functools
from collections.abc import Iterator

from unrecurse.analysis.assignments import last_word
from unrecurse.analysis.scopes import Module, Scope
from unrecurse.analysis.syntax import descendants

# The variables and attributes that lead to a module's namespace.
_VARIABLES = ("globals", "__name__", "builtins", "__builtins__")
_ATTRIBUTES = ("__globals__", "modules")
_SETTERS = ("setattr", "setitem", "update", "patch", "object", "dict")


def is_patched(module: Module, members: list[Scope]) -> bool:
    """Whether the file may change a global that these functions use."""
    patched = patched_names(module)
    return bool(patched) and any(
        getattr(node, "id", None) in patched
        for member in members
        for node in descendants(member.node)
    )


@functools.lru_cache(maxsize=1)
def patched_names(module: Module) -> frozenset[str]:
    return frozenset(
        name for scope in module.scopes for node in scope.nodes for name in _patched_by(node)
    )


def replaced_imports(module: Module) -> Iterator[str]:
    """The dotted names in other files that it assigns, or names to a setter."""
    yield from module.patched_imports
    for scope in module.scopes:
        for node in scope.nodes:
            if isinstance(node, ast.Call) and last_word(node.func) in _SETTERS:
                match node.args:
                    case [ast.Constant(str(dotted)), *_]:
                        yield dotted
                    case [owner, ast.Constant(str(name)), *_]:
                        yield f"{module.origin(owner, scope)}.{name}"


def _patched_by(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Subscript(owner, ast.Constant(str(name)), ast.Store() | ast.Del()) | ast.Attribute(
            owner, name, ast.Store() | ast.Del()
        ) if _mentions_namespace(owner):
            yield name
        case ast.Call(function) if last_word(function) in _SETTERS and _mentions_namespace(node):
            for part in descendants(node):
                if isinstance(part, ast.keyword) and part.arg:
                    yield part.arg
                elif isinstance(part, ast.Constant) and isinstance(part.value, str):
                    yield part.value.rpartition(".")[2]


def _mentions_namespace(root: ast.AST) -> bool:
    return any(
        getattr(node, "id", None) in _VARIABLES or getattr(node, "attr", None) in _ATTRIBUTES
        for node in descendants(root)
    )
