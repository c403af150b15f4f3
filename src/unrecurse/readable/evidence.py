"""Signs of the rare cases that need longer code, which readable output otherwise leaves out."""

import ast
import functools

from unrecurse.analysis.assignments import last_word
from unrecurse.analysis.decorators import cache_decorator
from unrecurse.analysis.scopes import Module, Scope, inwards, outwards
from unrecurse.analysis.syntax import own_nodes
from unrecurse.runtime.portable import PREFIX

_FINALISERS = frozenset(("__del__", "weakref", "NamedTemporaryFile", "TemporaryDirectory"))
_PARTS = frozenset(("__code__", "__defaults__", "__kwdefaults__"))
BUILTIN_METHODS = frozenset(name for kind in (str, bytes, list, dict, set) for name in dir(kind))
SUSPENSIONS = (ast.Yield, ast.YieldFrom, ast.Await)


@functools.lru_cache(maxsize=16)
def _users_scopes(module: Module) -> list[Scope]:
    """The file's scopes, less those of the helpers that the exact compiler has added."""
    return [s for s in module.scopes if not any(o.name.startswith(PREFIX) for o in outwards(s))]


@functools.lru_cache(maxsize=16)
def words_in(module: Module) -> frozenset[str]:
    """Every variable, attribute and imported module that the file names."""
    scopes = _users_scopes(module)
    words = {name for scope in scopes for name in (*scope.used, *scope.bindings)}
    for node in (node for scope in scopes for node in scope.nodes):
        match node:
            case ast.Attribute(_, word) | ast.ImportFrom(str(word)):
                words.add(word)
    return frozenset(words)


def is_opened_up(module: Module, member: Scope) -> bool:
    """Whether the file uses this function's `__code__` or `__defaults__`."""
    return not _PARTS.isdisjoint(words_in(module)) and any(
        node.attr in _PARTS and member.name in map(last_word, ast.walk(node.value))
        for scope in _users_scopes(module)
        for node in scope.nodes
        if isinstance(node, ast.Attribute)
    )


def reads_parameters(module: Module) -> bool:
    """Whether it may ask for a function's parameters in a way that a decorator hides."""
    return not words_in(module).isdisjoint(("getfullargspec", "co_argcount", "co_varnames"))


def needs_real_frames(module: Module, member: Scope) -> bool:
    """Whether it could tell a short form from the original. Its cache is asked twice on a miss."""
    hashes = (scope for scope in module.functions if scope.name == "__hash__")
    is_cached = member.root is module.root and cache_decorator(module, member)
    counts_hashes = is_cached and any(_may_have_effects(module, scope) for scope in hashes)
    return bool(counts_hashes) or _makes_finalisers(module, member)


def _may_have_effects(module: Module, function: Scope) -> bool:
    for node in function.nodes:
        match node:
            case ast.Expr(ast.Call()) | ast.AugAssign(ast.Attribute() | ast.Subscript()):
                return True
            case ast.Global() | ast.Nonlocal():
                return True
            case ast.Call(ast.Name() as callee):
                if not (module.origin(callee, function) or "").startswith("builtins."):
                    return True
    return False


def _makes_finalisers(module: Module, member: Scope) -> bool:
    """Whether it names a class of the file that has a `__del__`."""
    classes = {s.name for s in module.scopes if s.kind == "class" and "__del__" in s.bindings}
    return any(classes & scope.used for scope in inwards(member))


def minds_lifetimes(module: Module, member: Scope) -> bool:
    """Whether it may matter that an object dies later than it would have."""
    managed = {node.context_expr for node in member.nodes if isinstance(node, ast.withitem)}
    calls = (node for node in member.nodes if isinstance(node, ast.Call) and node not in managed)
    opens = any(last_word(call.func) == "open" for call in calls)
    return opens or not _FINALISERS.isdisjoint(words_in(module))


def may_replace_errors(member: Scope) -> bool:
    """Whether it may answer an error by raising another, as `raise ... from error` does."""
    for guard in member.nodes:
        clauses = [*getattr(guard, "handlers", ()), *getattr(guard, "finalbody", ())]
        if isinstance(guard, ast.With) or any(map(_may_raise, own_nodes(clauses))):
            return True
    return False


def _may_raise(node: ast.AST) -> bool:
    match node:
        case ast.Expr(ast.Call(function)):
            return last_word(function) not in BUILTIN_METHODS
    return isinstance(node, ast.Raise) and node.exc is not None


def is_own_list(member: Scope, receiver: ast.expr) -> bool:
    """Whether this is a variable that the function only ever gives a new list."""
    targets = member.bindings.get(getattr(receiver, "id", ""), ())
    lists: set[ast.AST] = set()
    for node in member.nodes:
        match node:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, value) if _makes_list(
                value
            ):
                lists.add(target)
    return bool(targets) and lists.issuperset(targets)


def _makes_list(value: ast.expr | None) -> bool:
    match value:
        case ast.List() | ast.ListComp() | ast.Call(ast.Name("list" | "sorted")):
            return True
    return False


def is_list(member: Scope, receiver: ast.expr) -> bool:
    """Whether its `extend` and `sort` are a list's. Any other may keep its argument for later."""
    match member.bindings.get(getattr(receiver, "id", "")):
        case [ast.arg(annotation=ast.expr() as annotation)]:
            return last_word(getattr(annotation, "value", annotation)) in ("list", "List")
    return is_own_list(member, receiver)


def cleanups_at_yields(member: Scope) -> list[ast.AST]:
    """The `try` and `with` statements that a suspended generator or coroutine may be inside."""
    guards = (node for node in member.nodes if isinstance(node, _GUARDS))
    return [
        guard
        for guard in guards
        if any(isinstance(node, SUSPENSIONS) for node in own_nodes([guard]))
    ]


def runs_on_closing(guard: ast.AST) -> bool:
    return not isinstance(guard, ast.Try | ast.TryStar) or bool(guard.finalbody)


_GUARDS = (ast.Try, ast.TryStar, ast.With, ast.AsyncWith, ast.AsyncFor)
