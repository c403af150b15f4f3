"""A cycle as source that stands alone, and what that leaves as written."""

import ast
from collections.abc import Iterator

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.decorators import TRANSPARENT, wrappers
from unrecurse.analysis.scopes import Module, Scope
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.convert_driver import as_generators
from unrecurse.compiler.convert_machine import as_machine
from unrecurse.compiler.result import Conversion
from unrecurse.compiler.strategy import AsWritten, InMachine, choose_strategy
from unrecurse.compiler.target import Target
from unrecurse.legality.introspection import reads_own_frame
from unrecurse.lower.plan import Plan


def convert_cycle(module: Module, cycle: Cycle, target: Target) -> Conversion:
    """Raises Unsupported for a cycle that stays as written."""
    strategy = choose_strategy(module, cycle, target)
    if isinstance(strategy, AsWritten):
        raise strategy.why
    conversion = None
    if isinstance(strategy, InMachine):
        plan = strategy.variants.plan
        conversion = as_machine(strategy.variants, target)
    else:
        plan = strategy.plan
    if conversion and conversion.preambles and not target.tail and _shows_its_variables(plan):
        conversion = None
    conversion = conversion or as_generators(Plan(module, cycle, plan.trust), target)
    conversion.left += [
        Unsupported(node, "this decorator may wrap it in code that is not converted")
        for member in cycle.members
        for node in wrappers(module, member)[:1]
    ]
    conversion.left += [
        Unsupported(node, "its calls pass through this wrapper", "write it as a decorator")
        for member in cycle.members
        for node in assigned_wrappers(module, member)
    ]
    return conversion


def _shows_its_variables(plan: Plan) -> bool:
    """Whether helpers defined beside the cycle would show in `locals()` or the like."""
    return plan.home.kind == "function" and bool(reads_own_frame(plan.module, plan.home, ()))


def assigned_wrappers(module: Module, member: Scope) -> Iterator[ast.Call]:
    """The calls in `f = wrapper(f)`."""
    scope = member.parent
    if scope and len(scope.bindings.get(scope.mangle(member.name), ())) > 1:
        for node in scope.nodes:
            match node:
                case ast.Assign([ast.Name(name)], ast.Call(wrapper, [ast.Name(given), *_]) as call):
                    origin = module.origin(getattr(wrapper, "func", wrapper), scope)
                    if name == given == member.name and origin not in TRANSPARENT:
                        yield call
