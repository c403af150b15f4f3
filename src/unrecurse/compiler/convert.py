"""A cycle as source that stands alone."""

import ast
from collections.abc import Iterator
from typing import Protocol

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.scopes import Module, Scope
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.assembly import LEVELS_UNSEEN, Assembly, Function
from unrecurse.compiler.driving import callees_of, flattened
from unrecurse.compiler.registration import Registration
from unrecurse.compiler.result import Conversion, Options
from unrecurse.compiler.shallow_driver import ShallowDriver
from unrecurse.emit.finish import finish
from unrecurse.emit.generator import drive
from unrecurse.ir.syntax import (
    Node,
    become,
    call,
    changed,
    children,
    descendants,
    expression,
    helper,
    load,
    placed,
)
from unrecurse.lower.entries import become_entry, docstring
from unrecurse.lower.patching import is_patched
from unrecurse.lower.plan import (
    TRANSPARENT,
    Plan,
    cache_decorator,
    definition,
    surroundings,
    wrappers,
)
from unrecurse.lower.sites import Placement
from unrecurse.runtime.portable import PREFIX


def convert_cycle(module: Module, cycle: Cycle, options: Options) -> Conversion:
    """The machine where it can be exact, and the generator driver otherwise."""
    for member in cycle.members:
        for node in member.nodes:
            if (
                isinstance(node, ast.keyword)
                and node.arg == "stacklevel"
                and getattr(node.value, "value", 0) != 1
            ):
                reason = "its `stacklevel` counts frames that would no longer be there"
                raise Unsupported(node, reason, "warn from a function that is not recursive")
    conversion, trusting = None, not is_patched(module, cycle.members)
    if options.style != "generator" or options.tail or _has_looping_lambda(module, cycle):
        try:
            conversion = _as_machine(Plan(module, cycle, trusting), options)
        except Unsupported:
            if options.tail:
                raise
    if not conversion and options.goes_native:
        conversion = _as_shallow_driver(Plan(module, cycle, trusting), options)
    conversion = conversion or _as_generators(Plan(module, cycle, trusting))
    conversion.left += [
        Unsupported(node, "its calls pass through this decorator, unless that gives it back")
        for member in cycle.members
        for node in wrappers(module, member)[:1]
    ]
    conversion.left += [
        Unsupported(node, "its calls pass through this wrapper", "write it as a decorator")
        for member in cycle.members
        for node in _assigned_wrappers(module, member)
    ]
    return conversion


def _assigned_wrappers(module: Module, member: Scope) -> Iterator[ast.Call]:
    """The calls in `f = wrapper(f)`."""
    scope = member.parent
    if scope and len(scope.bindings.get(scope.mangle(member.name), ())) > 1:
        for node in scope.nodes:
            match node:
                case ast.Assign([ast.Name(name)], ast.Call(wrapper, [ast.Name(given), *_]) as call):
                    origin = module.origin(getattr(wrapper, "func", wrapper), scope)
                    if name == given == member.name and origin not in TRANSPARENT:
                        yield call


def _has_looping_lambda(module: Module, cycle: Cycle) -> bool:
    """A lambda has no room for the loop that would let a `yield` drive its comprehension."""
    return any(
        site.caller.kind == "lambda" and Placement(module, site.caller).is_in_comprehension(site)
        for site in cycle.sites
    )


def _as_machine(plan: Plan, options: Options) -> Conversion:
    if plan.home.kind not in ("module", "function"):
        raise Unsupported(plan.home.node, "there is no place here to define a machine")
    for member in plan.members:
        if member.defining_class and not plan.is_closure(member) and _is_in_loop(plan.home, member):
            raise Unsupported(member.node, "a loop makes many classes, and a guard knows only one")
    assembly = Assembly(plan, options, traced=False)
    return conversion_of(assembly.plan, assembly)


def _is_in_loop(home: Scope, member: Scope) -> bool:
    loops = (node for node in home.nodes if isinstance(node, ast.For | ast.AsyncFor | ast.While))
    return any(member.node in descendants(loop) for loop in loops)


class Bodies(Protocol):
    functions: dict[str, Function]

    def body(self, member: Scope) -> list[ast.stmt]: ...
    def entering(self, member: Scope) -> ast.expr: ...


def conversion_of(plan: Plan, assembly: Bodies) -> Conversion:
    if any(map(plan.is_closure, plan.members)):
        assembly.entering(plan.members[0])  # the closures' own bodies name the machine
    replacements: dict[Scope, ast.AST] = {}
    for member in plan.members:
        node = definition(member)
        if plan.is_nested(member):
            continue
        if plan.is_closure(member):
            decorators = list(getattr(node, "decorator_list", ()))
            replacements[member] = become_entry(
                plan, member, changed(node, decorator_list=decorators)
            )
        elif isinstance(node, ast.Lambda):
            replacements[member] = changed(node, body=assembly.entering(member))
        else:
            replacements[member] = changed(node, body=[*docstring(node), *assembly.body(member)])
    registration = Registration(plan)
    conversion = Conversion()
    for member, new in replacements.items():
        new = registration.registered(member, _with_open_cache(plan, member, new))
        conversion.replacements[member.node] = _finished(plan, new, member, registration)
    helpers = [_finished(plan, f.node, f.member, registration) for f in assembly.functions.values()]
    first = plan.members[0]
    setup = [_finished(plan, node, first, registration) for node in registration.definitions()]
    if setup or helpers:
        conversion.preambles[_anchor(plan.home, first.node)] = setup + helpers
    return conversion


def _as_shallow_driver(plan: Plan, options: Options) -> Conversion | None:
    path = ShallowDriver(plan, options.shallow or LEVELS_UNSEEN)
    if not path.is_possible():
        return None
    conversion, helpers = Conversion(), []
    for member in plan.members:
        if not isinstance(deep := path.deep(member), ast.stmt):
            return None
        helpers += [_finished(plan, node, member, None) for node in (deep, path.shallow(member))]
        conversion.replacements[member.node] = _finished(plan, path.outermost(member), member, None)
    conversion.preambles[_anchor(plan.home, plan.members[0].node)] = helpers
    return conversion


def _as_generators(plan: Plan) -> Conversion:
    conversion = Conversion()
    done: dict[Scope, ast.AST] = {}
    for member in sorted(plan.members, key=lambda member: -len(surroundings(member))):
        node, sites, copies = flattened(plan, member)
        for inner in [m for m in done if m.node in copies]:
            become(copies[inner.node], _with_header(done.pop(inner), inner, copies[inner.node]))
        driven = drive(node, sites, helper("MAX_DEPTH"), callees_of(plan, member))
        new = driven.node
        if not isinstance(node, ast.Lambda):
            written = vars(member.node)["decorator_list"]
            vars(new)["decorator_list"][: len(written)] = written
        done[member] = _with_open_cache(plan, member, new)
        conversion.left += [Unsupported(site, "no `yield` can drive it") for site in driven.left]
    for member, new in done.items():
        conversion.replacements[member.node] = _finished(plan, new, member, None)
    return conversion


def _with_header(new: ast.AST, member: Scope, lowered: ast.AST) -> ast.AST:
    """A nested member's defaults and decorators belong to the function around it."""
    header = vars(lowered)
    if isinstance(new, ast.Call):  # a driven lambda
        return changed(new, args=[changed(new.args[0], args=header["args"])])
    if isinstance(new, ast.Lambda):
        return changed(new, args=header["args"])
    own = dict(zip(vars(member.node)["decorator_list"], header["decorator_list"], strict=False))
    decorators = [own.get(node, node) for node in vars(new)["decorator_list"]]
    return changed(new, args=header["args"], decorator_list=decorators)


def _with_open_cache(plan: Plan, member: Scope, node: ast.AST) -> ast.AST:
    cache = cache_decorator(plan.module, member)
    if cache is None:
        return node
    decorators = list(vars(node)["decorator_list"])
    decorators.insert(decorators.index(cache), placed(helper("open_cache"), cache))
    return changed(node, decorator_list=decorators)


def _anchor(home: Scope, node: ast.AST) -> ast.stmt:
    """The statement of the home scope that holds this node."""
    body: list[ast.stmt] = vars(home.node)["body"]
    line = vars(node)["lineno"]
    near = (stmt for stmt in body if (stmt.end_lineno or 0) >= line)
    return next(stmt for stmt in near if node in descendants(stmt))


def _finished(plan: Plan, node: Node, member: Scope, registration: Registration | None) -> Node:
    in_place = not getattr(node, "name", PREFIX).startswith(PREFIX)

    def builtin(name: str) -> ast.expr | None:
        return None if plan.hides_builtin(name) else load(name)

    def variable(name: str) -> ast.expr | None:
        if name == PREFIX + "LEVELS":
            return call(builtin("range") or expression("range"), [helper("MAX_DEPTH")])
        return registration.variable(name, member if in_place else None) if registration else None

    header = {field: vars(node)[field] for field in _HEADER if field in vars(node)}
    result = finish(node, member.node, builtin, variable)
    if not isinstance(node, ast.Lambda):
        written = vars(member.node).get("decorator_list", ())
        pairs = zip(
            vars(node).get("decorator_list", ()),
            vars(result).get("decorator_list", ()),
            strict=True,
        )
        vars(result).update(
            header, decorator_list=[old if old in written else new for old, new in pairs]
        )
    if in_place:
        _unmangle(result, member)
    return result


_HEADER = ("args", "returns", "type_params")


def _unmangle(root: ast.AST, member: Scope) -> None:
    """Code that stays in its class can spell private names as the user did."""
    prefix = member.mangle("__x").removesuffix("__x")
    pending = list(vars(root)["body"]) if prefix else []
    while pending:
        node = pending.pop()
        for field in ("id", "attr"):
            name = vars(node).get(field, "")
            if name.startswith(prefix + "__") and member.mangle(name[len(prefix) :]) == name:
                vars(node)[field] = name[len(prefix) :]
        if not isinstance(node, ast.ClassDef):
            pending += children(node)
