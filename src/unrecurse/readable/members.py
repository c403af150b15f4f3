"""Why a function cannot become steps, whatever its calls are like."""

import ast
from collections.abc import Iterator

from unrecurse.analysis.assignments import decorator_names, last_word
from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.decorators import cache_decorator, wrappers
from unrecurse.analysis.scopes import Module, Scope, inwards
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.convert import assigned_wrappers
from unrecurse.compiler.strategy import why_source_must_stay
from unrecurse.legality.introspection import reads_own_frame
from unrecurse.legality.suspension import may_swallow_close
from unrecurse.readable.evidence import (
    cleanups_at_yields,
    is_opened_up,
    runs_on_closing,
)
from unrecurse.readable.stopping import shows_stop

BY_HAND = "rewrite the function by hand with a list for a stack"

_KEEP_THEIR_CLASS = frozenset(("dataclass", "final", "total_ordering"))
_HARMLESS = frozenset(("property", "getter", "setter", "deleter", "abstractproperty", "overload"))
_PASS_THEIR_FUNCTION_ON = _HARMLESS | {"wraps", "update_wrapper", "classmethod", "staticmethod"}


def why_not(
    module: Module, member: Scope, cycle: Cycle, has_generators: bool
) -> Unsupported | None:
    if refusal := reads_own_frame(module, member, {site.node for site in cycle.sites}):
        return refusal
    if refusal := why_source_must_stay(member):
        return refusal
    if is_opened_up(module, member):
        return Unsupported(member.node, "the file reads or sets its code or its defaults", BY_HAND)
    owner = member.defining_class
    if owner and "__class__" in member.free and set(decorator_names(owner)) - _KEEP_THEIR_CLASS:
        reason = "it calls `super()`, and its class has a decorator that may rebuild the class"
        return Unsupported(member.node, reason, "call the base class by name")
    if member.is_async and (len(cycle.members) > 1 or member.is_generator):
        return Unsupported(
            member.node, "it is a coroutine, and the short driver cannot run those", BY_HAND
        )
    if member.is_generator:
        may_fail = _may_fail_to_close(cycle)
        for guard in cleanups_at_yields(member):
            if not isinstance(guard, ast.With) and may_swallow_close(member, guard, may_fail):
                reason = "it may swallow the GeneratorExit that closes it"
                return Unsupported(guard, reason, BY_HAND)
    elif has_generators and shows_stop(module, member):
        reason = "it may raise StopIteration, in a cycle with a generator"
        return Unsupported(member.node, reason, "give `next` a default")
    if (cache := cache_decorator(module, member)) and (
        len(cycle.members) > 1 or member.defining_class or member.is_generator
    ):
        return Unsupported(
            cache,
            "its calls go through a cache, which the driver cannot look into here",
            "keep the results in a dict",
        )
    for wrapper in assigned_wrappers(module, member):
        return Unsupported(
            wrapper, "its calls pass through this wrapper", "write it as a decorator"
        )
    for decorator in wrappers(module, member):
        if not _is_see_through(module, member, decorator, cycle):
            reason = f"its calls pass through `@{last_word(getattr(decorator, 'func', decorator))}`"
            remedy = "move the body to a function without the decorator, and let that one recurse"
            return Unsupported(decorator, reason, remedy)
    return None


def _is_see_through(module: Module, member: Scope, decorator: ast.expr, cycle: Cycle) -> bool:
    """Whether a decorator returns its function unchanged, or wraps it in a member of the cycle."""
    name = last_word(getattr(decorator, "func", decorator))
    if name in _HARMLESS or is_driver_decorator(decorator):
        return True
    makers = [maker for maker in module.functions if maker.name == name]
    scopes = [scope for maker in makers for scope in inwards(maker)]
    wrapping = [s for s in scopes[1:] if s.kind in ("function", "lambda") and _calls_a_parameter(s)]
    hides_nothing = all(_hides_nothing(maker, cycle) for maker in makers)
    return bool(makers) and hides_nothing and all(scope in cycle.members for scope in wrapping)


def _hides_nothing(maker: Scope, cycle: Cycle) -> bool:
    """Whether a decorator returns only what it was given, a member, or another such decorator."""

    def is_open(value: ast.AST | None) -> bool:
        match value:
            case None | ast.Constant():
                return True
            case ast.IfExp(_, first, second):
                return is_open(first) and is_open(second)
            case ast.Name(name, ast.Load()):
                owner = maker.resolve(name)
                bindings = owner.bindings.get(name, ()) if owner else ()
                return bool(bindings) and all(map(is_open, bindings))
            case ast.Call(function, [_, inner]) if last_word(function) == "cast":
                return is_open(inner)
            case ast.Call(function, [inner, *_]):
                word = last_word(getattr(function, "func", function))
                if word == "partial":  # a decorator that waits for its function
                    return last_word(inner) == maker.name
                is_own = any(last_word(function) == scope.name for scope in maker.children)
                passes_on = word in _PASS_THEIR_FUNCTION_ON or (is_own and is_open(function))
                return passes_on and is_open(inner)
        own = next((scope for scope in maker.children if scope.node is value), None)
        if own is None:
            return isinstance(value, ast.arg) or value is maker.node
        words = set(decorator_names(own))
        is_bare = words <= {"wraps"} or (is_driven(own.node) and len(words - {"wraps"}) == 1)
        return is_bare and (own in cycle.members or _hides_nothing(own, cycle))

    if isinstance(maker.node, ast.Lambda):
        return is_open(maker.node.body)
    return all(is_open(node.value) for node in maker.nodes if isinstance(node, ast.Return))


def _calls_a_parameter(closure: Scope) -> bool:
    """Whether it calls something that a function around it was given."""
    calls = (node.func for node in closure.nodes if isinstance(node, ast.Call))
    owners = ((name.id, closure.free.get(name.id)) for name in calls if isinstance(name, ast.Name))
    return any(o and isinstance(o.bindings[name][0], ast.arg) for name, o in owners)


def is_driven(function: ast.AST) -> bool:
    return any(map(is_driver_decorator, getattr(function, "decorator_list", ())))


def is_driver_decorator(decorator: ast.expr) -> bool:
    names = ("recursive", "recursive_generator", "recursive_nested")
    return (
        isinstance(decorator, ast.Name)
        and decorator.id[0] == "_"
        and decorator.id.strip("_") in names
    )


def cleanups(cycle: Cycle) -> Iterator[ast.AST]:
    return (guard for m in cycle.members if m.is_generator for guard in cleanups_at_yields(m))


def only_yields(cycle: Cycle) -> bool:
    """Whether `send` and `throw` act alike on `yield from` and on a loop that yields again."""
    for member in cycle.members:
        ignored = {node.value for node in member.nodes if isinstance(node, ast.Expr)}
        if any(isinstance(node, ast.Yield) and node not in ignored for node in member.nodes):
            return False
    return not any(cleanups(cycle)) and not _may_fail_to_close(cycle)


def _may_fail_to_close(cycle: Cycle) -> bool:
    """Whether closing runs a clean-up, of the cycle's or of a generator that it delegates to."""
    calls = {site.node for site in cycle.sites}
    nodes = (node for member in cycle.members for node in member.nodes)
    delegates = any(isinstance(node, ast.YieldFrom) and node.value not in calls for node in nodes)
    return delegates or any(map(runs_on_closing, cleanups(cycle)))
