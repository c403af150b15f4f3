"""A cycle as converted source that runs in a machine."""

import ast
from collections.abc import Sequence
from typing import Protocol

from unrecurse.analysis.scopes import Scope, definition
from unrecurse.analysis.syntax import docstring
from unrecurse.compiler.assembly import Assembly, Function
from unrecurse.compiler.native import NativeFirst, has_costly_guards
from unrecurse.compiler.registration import Registration
from unrecurse.compiler.respelling import anchor, finished, with_open_cache
from unrecurse.compiler.result import Conversion
from unrecurse.compiler.target import Target
from unrecurse.compiler.variants import Variants
from unrecurse.ir.syntax import changed
from unrecurse.lower.entries import become_entry
from unrecurse.lower.plan import Plan


def as_machine(variants: Variants, target: Target) -> Conversion:
    plan, assembly = variants.plan, Assembly(variants, target)
    has_lambda = any(member.kind == "lambda" for member in plan.members)
    if has_lambda or not has_costly_guards(assembly):
        return conversion_of(assembly.plan, assembly)
    native = NativeFirst(assembly)
    return conversion_of(assembly.plan, native, [native.credit])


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
