"""Code that looks at its own frame, and so would see the machine's."""

import ast
from collections.abc import Collection, Iterator

from unrecurse.analysis.assignments import last_word
from unrecurse.analysis.scopes import Module, Scope, statements_of
from unrecurse.analysis.syntax import own_nodes
from unrecurse.analysis.unsupported import Unsupported

# Each reads its caller's frame unless it is given this many arguments.
_BUILTINS = {"locals": 1, "vars": 1, "dir": 1, "eval": 2, "exec": 2}
_FRAME_GETTERS = ("_getframe", "currentframe")
_TRACEBACK_READERS = ("tb_next", "tb_frame", "tb_lineno", "extract_tb", "walk_tb")
_EVALUATORS = ("pandas", "numexpr", "polars", "dask", "xarray")


def reads_own_frame(
    module: Module, function: Scope, resolved: Collection[ast.AST]
) -> Unsupported | None:
    """`resolved` are the calls of functions in this file."""
    for node in own_nodes(statements_of(function)):
        if isinstance(node, ast.Call) and node not in resolved:
            name = getattr(node.func, "id", None) or getattr(node.func, "attr", "")
            if _is_frame_reader(module, function, node, name):
                reason = f"it calls {name}(), which would show the loop's variables"
                remedy = "pass the values by name, or decorate it with @unrecurse"
                return Unsupported(node, reason, remedy)
        elif (word := last_word(node)) in _TRACEBACK_READERS:
            reason = f"it uses `{word}`, and its tracebacks would have other entries"
            return Unsupported(node, reason, "decorate it with @unrecurse")
    return None


def _is_frame_reader(module: Module, function: Scope, call: ast.Call, name: str) -> bool:
    origin = module.origin(call.func, function)
    if isinstance(call.func, ast.Name) and function.resolve(name) is None:
        origin = f"builtins.{name}"  # even where a star import may hide it
    home, _, real = (origin or "").rpartition(".")
    if home == "builtins" and real in _BUILTINS:
        given = [a for a in call.args if not isinstance(a, ast.Starred)]
        if real in ("eval", "exec"):
            given[1:] = [a for a in given[1:] if not _shows_none(function, a)]
        return len(given) < _BUILTINS[real]
    if name in _FRAME_GETTERS or real in _FRAME_GETTERS or origin == "inspect.stack":
        return True
    is_query = isinstance(call.func, ast.Attribute) and name in ("query", "eval")
    return (is_query or origin == "numexpr.evaluate") and _may_name_a_variable(module, function)


def _shows_none(function: Scope, value: ast.expr | None) -> bool:
    """Whether this is None, or a variable that has None as a default or is assigned it."""
    match value:
        case ast.Constant(None):
            return True
        case ast.IfExp(_, first, second):
            return _shows_none(function, first) or _shows_none(function, second)
        case ast.Name(name) if owner := function.resolve(name):
            return any(isinstance(v, ast.Constant) and v.value is None for v in _given(owner, name))
    return False


def _given(owner: Scope, name: str) -> Iterator[ast.expr | None]:
    bindings = owner.bindings.get(name, ())
    if isinstance(args := getattr(owner.node, "args", None), ast.arguments):
        positional = zip([*args.posonlyargs, *args.args][::-1], args.defaults[::-1], strict=False)
        defaults = [*positional, *zip(args.kwonlyargs, args.kw_defaults, strict=True)]
        yield from (default for parameter, default in defaults if parameter.arg == name)
    for node in owner.nodes:
        if isinstance(node, ast.Assign) and any(target in bindings for target in node.targets):
            yield node.value


def _may_name_a_variable(module: Module, function: Scope) -> bool:
    """pandas reads `@name` in a query, and any name in `eval`, from the caller's frame."""
    if any(origin.partition(".")[0] in _EVALUATORS for origin in module.imports.values()):
        return True
    texts = (node.value for node in ast.walk(module.tree) if isinstance(node, ast.Constant))
    return any(
        f"@{name}" in text for text in texts if type(text) is str for name in function.bindings
    )
