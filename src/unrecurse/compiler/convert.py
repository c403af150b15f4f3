"""A cycle as source that stands alone: chooses the way, and says what it leaves."""

import ast
from collections.abc import Iterator

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.decorators import TRANSPARENT, wrappers
from unrecurse.analysis.scopes import Module, Scope, outwards
from unrecurse.analysis.syntax import descendants
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.convert_driver import as_generators, as_shallow_driver
from unrecurse.compiler.convert_machine import as_machine
from unrecurse.compiler.result import Conversion, Options
from unrecurse.legality.closures import is_let_go
from unrecurse.legality.introspection import reads_own_frame
from unrecurse.legality.patching import is_patched
from unrecurse.legality.placement import Placement
from unrecurse.lower.plan import Plan


def convert_cycle(module: Module, cycle: Cycle, options: Options) -> Conversion:
    """The machine where it can be exact, and the generator driver otherwise."""
    for member in cycle.members:
        if member.kind == "lambda" and _is_in_a_string(member):
            raise Unsupported(
                member.node, "the string around it may show its text", "make it a def"
            )
        for node in member.nodes:
            if (
                isinstance(node, ast.keyword)
                and node.arg == "stacklevel"
                and getattr(node.value, "value", 0) != 1
            ):
                reason = "its `stacklevel` counts frames that would no longer be there"
                raise Unsupported(node, reason, "warn from a function that is not recursive")
    conversion, trusting = None, not is_patched(module, cycle.members)
    if any(map(is_let_go, cycle.members)):
        options = options.but(style="generator")
    if options.style != "generator" or options.tail or _has_looping_lambda(module, cycle):
        try:
            conversion = as_machine(Plan(module, cycle, trusting), options)
        except Unsupported:
            if options.tail:
                raise
    if not conversion and options.goes_native:
        conversion = as_shallow_driver(Plan(module, cycle, trusting), options)
    plan = Plan(module, cycle, trusting)
    if conversion and conversion.preambles and not options.tail and _shows_its_variables(plan):
        conversion = None
    conversion = conversion or as_generators(plan)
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


def _shows_its_variables(plan: Plan) -> bool:
    """Whether helpers that were defined beside the cycle would turn up, as in `**locals()`."""
    return plan.home.kind == "function" and bool(reads_own_frame(plan.module, plan.home, ()))


def _is_in_a_string(member: Scope) -> bool:
    nodes = (node for scope in (*outwards(member), member.root) for node in scope.nodes)
    fields = (node for node in nodes if type(node).__name__ in ("FormattedValue", "Interpolation"))
    return any(member.node in descendants(field) for field in fields)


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
