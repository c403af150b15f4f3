"""Binding a call's arguments to its callee's parameters, as CPython would."""

import ast
import functools

from unrecurse.analysis.scopes import Module, Scope, definition
from unrecurse.analysis.signatures import defaults_of
from unrecurse.analysis.syntax import parameters
from unrecurse.ir.syntax import (
    STORE,
    bare_signature,
    changed,
    expression,
    load,
    pack,
    placed,
    store,
)
from unrecurse.ir.variables import acts_on_the_function
from unrecurse.lower.builder import Builder


def has_stars(call: ast.Call) -> bool:
    return any(isinstance(argument, ast.Starred) for argument in call.args) or any(
        keyword.arg is None for keyword in call.keywords
    )


def settle_arguments(builder: Builder, call: ast.Call) -> ast.Call:
    """The same call, with each argument already evaluated."""

    def settled(argument: ast.expr) -> ast.expr:
        if not isinstance(argument, ast.Starred):
            return builder.settled(argument, "argument")
        # CPython unpacks a lone star only when it makes the call.
        items = argument.value if len(call.args) == 1 else placed(pack([argument]), argument)
        return changed(argument, value=builder.settled(items, "arguments"))

    def named(keyword: ast.keyword) -> ast.keyword:
        value = keyword.value
        if keyword.arg is None and keyword is not call.keywords[-1]:
            value = placed(ast.Dict([None], [value]), value)
        return changed(keyword, value=builder.settled(value, "argument"))

    return changed(call, args=[*map(settled, call.args)], keywords=[*map(named, call.keywords)])


def accepts(member: Scope, call: ast.Call) -> bool:
    return has_stars(call) or matched(member, call) is not None


def bind(builder: Builder, member: Scope, call: ast.Call, function: ast.expr) -> list[ast.expr]:
    """One value for each parameter, to be evaluated in that order. `function` has the defaults."""
    if has_stars(call):
        return _bind_at_run_time(builder, member, call, function)
    written = [*call.args, *(keyword.value for keyword in call.keywords)]
    values = matched(member, call)
    assert values is not None
    in_order = [value for value in values.values() if value in written] == written
    if (call.keywords and not in_order) or any(map(acts_on_the_function, written)):
        values = matched(member, settle_arguments(builder, call))
        assert values is not None
    return [value or _default(builder, member, name, function) for name, value in values.items()]


def matched(member: Scope, call: ast.Call) -> dict[str, ast.expr | None] | None:
    """Each parameter's argument, or None for its default. None if CPython would refuse the call."""
    arguments = definition(member).args
    positional = [*arguments.posonlyargs, *arguments.args]
    values: dict[str, ast.expr | None] = {p.arg: None for p in parameters(arguments)}
    values.update(zip((p.arg for p in positional), call.args, strict=False))
    if arguments.vararg:
        values[arguments.vararg.arg] = pack(call.args[len(positional) :])
    elif len(call.args) > len(positional):
        return None
    by_keyword = {member.mangle(p.arg): p.arg for p in (*arguments.args, *arguments.kwonlyargs)}
    extra = ast.Dict([], [])
    for keyword in call.keywords:
        name = by_keyword.get(keyword.arg or "")
        if name is None and arguments.kwarg:
            extra.keys.append(ast.Constant(keyword.arg))
            extra.values.append(keyword.value)
        elif name is None or values[name] is not None:
            return None
        else:
            values[name] = keyword.value
    if arguments.kwarg:
        values[arguments.kwarg.arg] = extra
    defaults = defaults_of(member)
    return values if all(value or name in defaults for name, value in values.items()) else None


def _default(builder: Builder, member: Scope, name: str, function: ast.expr) -> ast.expr:
    arguments = definition(member).args
    defaults = defaults_of(member)
    plan, default = builder.plan, defaults[name]
    is_trusted = not plan.is_exact and not may_patch_defaults(plan.module)
    if is_trusted and isinstance(default, ast.Constant):
        return ast.Constant(default.value)
    if any(parameter.arg == name for parameter in arguments.kwonlyargs):
        key = ast.Constant(member.mangle(name))
        return expression("F.__kwdefaults__[KEY]", F=function, KEY=key)
    return expression("F.__defaults__[-N]", F=function, N=list(defaults).index(name) + 1)


@functools.lru_cache(maxsize=1)
def may_patch_defaults(module: Module) -> bool:
    """`__kwdefaults__` is a dict, so a read is enough to change it."""
    return not module.stored_attributes.isdisjoint(("__defaults__", "__kwdefaults__")) or any(
        type(node) is ast.Attribute and node.attr == "__kwdefaults__"
        for scope in module.scopes
        for node in scope.nodes
    )


def _bind_at_run_time(
    builder: Builder, member: Scope, call: ast.Call, function: ast.expr
) -> list[ast.expr]:
    """Call a lambda that has the callee's signature and only gives back its parameters."""

    arguments = bare_signature(definition(member).args, member.mangle)
    spelled = [parameter.arg for parameter in parameters(arguments)]
    echo = ast.Lambda(arguments, pack(map(load, spelled)))
    binder = expression("_ur_signed_as(F, ECHO)", F=function, ECHO=echo)
    values = [builder.names.temporary(name) for name in spelled]
    targets = pack(map(store, values), STORE)
    builder.do("TARGETS = CALL", call, TARGETS=targets, CALL=changed(call, func=binder))
    return [*map(load, values)]
