"""A cycle as converted source that runs in a machine."""

import ast
from collections.abc import Sequence
from itertools import takewhile
from typing import Protocol

from unrecurse.analysis.scopes import Scope, definition
from unrecurse.analysis.syntax import docstring
from unrecurse.compiler.assembly import Assembly, Function
from unrecurse.compiler.credit import Credit
from unrecurse.compiler.front import quickened, quiet_cases
from unrecurse.compiler.registration import Registration
from unrecurse.compiler.respelling import anchor, finished, with_open_cache
from unrecurse.compiler.result import Conversion
from unrecurse.compiler.target import Target
from unrecurse.compiler.variants import Variants
from unrecurse.emit.blocks import emit_block
from unrecurse.ir import nodes as ir
from unrecurse.ir.syntax import changed
from unrecurse.lower.entries import become_entry
from unrecurse.lower.plan import Plan
from unrecurse.passes.machine.tail_calls import mark_tail_calls, stacked_calls

_COSTLY_GUARDS = ("_ur_MethodType", "_ur_signed_as", "_ur_implementation")


def as_machine(variants: Variants, target: Target) -> Conversion:
    plan, assembly = variants.plan, Assembly(variants, target)
    if not _starts_as_written(assembly):
        return conversion_of(plan, assembly)
    credit = Credit.of_plan(plan, target)
    return conversion_of(plan, _AsWrittenFirst(assembly, credit), credit.definition())


def _starts_as_written(assembly: Assembly) -> bool:
    """Whether the first levels are plain calls, which beat a machine except for tail calls."""
    plan, usual = assembly.plan, assembly.usual
    if not assembly.target.starts_with_plain_calls or assembly.raw.suspends:
        return False
    if plan.has_closures or any(member.kind == "lambda" for member in plan.members):
        return False
    if len(plan.members) > 1 or stacked_calls(mark_tail_calls(usual.flat)) or usual.owned:
        return True
    statements = usual.folded.statements()
    return any(not stmt.usage.reads.isdisjoint(_COSTLY_GUARDS) for stmt in statements)


class _AsWrittenFirst:
    def __init__(self, assembly: Assembly, credit: Credit):
        self.functions, self.entering = assembly.functions, assembly.entering
        self._assembly, self._credit = assembly, credit

    def body(self, member: Scope) -> list[ast.stmt]:
        assembly, plan = self._assembly, self._assembly.plan
        written, heads = quickened(plan, member), assembly.general.heads(member)
        cases = zip(quiet_cases(plan.module, member, heads), written[:-1], strict=False)
        unpaid = len([*takewhile(lambda pair: _is_same_case(*pair), cases)])
        # The machine expects its caller to have tried all the base cases.
        tried = emit_block(heads[unpaid:], assembly.general.pipeline.source.names)
        machine = [*tried, ast.Return(self.entering(member))]
        body = self._credit.before_machine(member, written, unpaid, machine)
        has_room = not (assembly.raw.declarations or assembly.usual.only_enters(member))
        if assembly.usual.assumed.is_arithmetic and has_room:
            return [*assembly.on_ints(member), *body]
        return body


def _is_same_case(case: ir.If, written: ast.stmt) -> bool:
    match written:
        case ast.If(test, [*_, ast.Return() | ast.Raise()], []):
            return ast.dump(test) == ast.dump(case.test)
    return False


class Bodies(Protocol):
    functions: dict[str, Function]

    def body(self, member: Scope) -> list[ast.stmt]: ...
    def entering(self, member: Scope) -> ast.expr: ...


def conversion_of(plan: Plan, assembly: Bodies, variables: Sequence[ast.stmt] = ()) -> Conversion:
    """`variables` define what the bodies share, apart from functions."""
    if plan.has_closures:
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
