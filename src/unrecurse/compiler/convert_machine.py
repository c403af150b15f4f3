"""A cycle as converted source that runs in a machine."""

import ast
from collections.abc import Sequence
from typing import Protocol

from unrecurse.analysis.assignments import last_word
from unrecurse.analysis.scopes import Scope, definition
from unrecurse.analysis.syntax import descendants, docstring
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.assembly import Assembly, Function
from unrecurse.compiler.native import NativeFirst, has_costly_guards
from unrecurse.compiler.registration import Registration
from unrecurse.compiler.respelling import anchor, finished, with_open_cache
from unrecurse.compiler.result import Conversion, Options
from unrecurse.ir.syntax import changed
from unrecurse.legality.closures import is_by_value
from unrecurse.lower.entries import become_entry
from unrecurse.lower.plan import Plan


def as_machine(plan: Plan, options: Options) -> Conversion:
    if plan.home.kind not in ("module", "function"):
        raise Unsupported(plan.home.node, "there is no place here to define a machine")
    passed = {
        target.function for site in filter(is_by_value, plan.sites) for target in site.targets
    }
    for member in plan.members:
        is_handed_on = member.defining_class or member in passed
        if is_handed_on and not plan.is_closure(member) and _is_in_loop(plan.home, member):
            raise Unsupported(member.node, "a loop makes many of it, and a guard knows only one")
    if any("__class__" in member.free for member in plan.members):
        for owner in filter(None, (member.defining_class for member in plan.members)):
            if "NamedTuple" in map(last_word, vars(owner.node)["bases"]):
                raise Unsupported(owner.node, "a NamedTuple cannot hold a partner's `super()`")
    assembly = Assembly(plan, options, traced=False)
    has_lambda = any(member.kind == "lambda" for member in plan.members)
    if has_lambda or not has_costly_guards(assembly):
        return conversion_of(assembly.plan, assembly)
    native = NativeFirst(assembly)
    return conversion_of(assembly.plan, native, [native.credit])


def _is_in_loop(home: Scope, member: Scope) -> bool:
    loops = (node for node in home.nodes if isinstance(node, ast.For | ast.AsyncFor | ast.While))
    return any(member.node in descendants(loop) for loop in loops)


class Bodies(Protocol):
    functions: dict[str, Function]

    def body(self, member: Scope) -> list[ast.stmt]: ...
    def entering(self, member: Scope) -> ast.expr: ...


def conversion_of(plan: Plan, assembly: Bodies, variables: Sequence[ast.stmt] = ()) -> Conversion:
    """`variables` define what the bodies share, apart from functions."""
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
        elif all(site.caller is not member for site in plan.sites) and plan.remembers:
            replacements[member] = node  # a visitor's leaf, which the guards only need to know
        elif isinstance(node, ast.Lambda):
            replacements[member] = changed(node, body=assembly.entering(member))
        else:
            replacements[member] = changed(node, body=[*docstring(node), *assembly.body(member)])
    registration = Registration(plan)
    conversion = Conversion()
    for member, new in replacements.items():
        new = registration.registered(member, with_open_cache(plan, member, new))
        conversion.replacements[member.node] = finished(plan, new, member, registration)
    helpers = [finished(plan, f.node, f.member, registration) for f in assembly.functions.values()]
    first = plan.members[0]
    setup = [
        finished(plan, node, first, registration)
        for node in (*variables, *registration.definitions())
    ]
    if setup or helpers:
        conversion.preambles[anchor(plan.home, first.node)] = setup + helpers
    return conversion
