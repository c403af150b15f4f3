"""The functions that stand for one decorated member of a cycle.

The *entry* runs the compiled cycle. Where it cannot be the function that the user sees, a *front*
is: either one that only passes the call on, because the entry is linked later, or the body as
written, which hands over to the entry once the stack is deep.
"""

import ast
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.decorators import DECORATOR, cache_decorator, decorators, wrappers
from unrecurse.analysis.off_limits import reserved_name
from unrecurse.analysis.scopes import (
    Module,
    Scope,
    definition,
    inwards,
    statements_of,
    surroundings,
)
from unrecurse.analysis.syntax import COMPREHENSIONS
from unrecurse.compiler.assembly import SEGMENTS, Assembly, Function
from unrecurse.compiler.cycles import cycles_with_closures, without
from unrecurse.compiler.native import count_inert, gains_nothing, has_costly_guards, native_body
from unrecurse.compiler.target import Target
from unrecurse.compiler.variants import Variants
from unrecurse.ir.syntax import (
    LOAD,
    bare_signature,
    call,
    changed,
    define,
    expression,
    load,
    placed,
    statement,
)
from unrecurse.legality.introspection import reads_own_frame
from unrecurse.lower.entries import finishing
from unrecurse.lower.plan import Plan
from unrecurse.runtime.portable import PREFIX

ENTRY = PREFIX + "entry"
CREDIT = PREFIX + "credit"
_CHECK = f"""
for {CREDIT} in {SEGMENTS}gauge.{{credit}}:
    break
else:
    if {SEGMENTS}crowded():
        return MOVED
"""

Definition = ast.FunctionDef | ast.AsyncFunctionDef


class Unit(NamedTuple):
    plan: Plan
    member: Scope
    functions: list[Function]  # the entry comes first
    front: Function
    kind: str  # "direct": the entry needs no front. "written", or "driven": the entry is steps.


def cycle_of(module: Module, cycles: list[Cycle], member: Scope) -> Cycle | None:
    """The member's cycle, without the functions that no guard could recognise."""
    cycle = next((cycle for cycle in cycles if member in cycle.members), None)
    while cycle:
        plan = Plan(module, cycle, trusting=False)
        strangers = {
            other
            for other in cycle.members
            if wrappers(module, other)
            or _cache_is_shut(plan, other)
            or (other is not member and _is_stray_closure(plan, other, member))
        }
        if not strangers:
            break
        found = cycles_with_closures(without(cycle.sites, strangers))
        cycle = next((cycle for cycle in found if member in cycle.members), None)
    return cycle


def _cache_is_shut(plan: Plan, member: Scope) -> bool:
    origins = [origin for _, origin in decorators(plan.module, member)]
    return plan.is_cached(member) and origins[-1] == DECORATOR


def lends_its_cache(module: Module, member: Scope) -> bool:
    """Whether another decorator gets the member's cache before ours does, and may keep it."""
    inner_first = decorators(module, member)[::-1]
    below = {node for node, _ in takewhile(lambda pair: pair[1] != DECORATOR, inner_first)}
    return bool(cache_decorator(module, member) and below.intersection(wrappers(module, member)))


def _is_stray_closure(plan: Plan, other: Scope, member: Scope) -> bool:
    is_decorated = DECORATOR in dict(decorators(plan.module, other)).values()
    is_elsewhere = surroundings(other)[0] not in surroundings(member)
    return is_elsewhere and not plan.is_nested(other) and not is_decorated


def may_hold_its_check(module: Module, member: Scope) -> bool:
    """Whether a function that is not compiled may be copied, with a depth check at its start."""
    return (
        not (member.is_generator or member.is_async or member.free.keys() - {"__class__"})
        and bool(member.parent and member.parent.kind != "function")  # a copy holds itself
        and all(inner.used.isdisjoint(("eval", "exec")) for inner in inwards(member))
        and all(isinstance(inner.node, COMPREHENSIONS) for inner in inwards(member)[1:])
        and not (wrappers(module, member) or cache_decorator(module, member))
        and not any(map(reserved_name, inwards(member)))
        and not reads_own_frame(module, member, ())
    )


class Decoration:
    """`hop_limit` is the user's own `max_depth`, as segments have a lower default."""

    def __init__(
        self, module: Module, cycle: Cycle, member: Scope, target: Target, hop_limit: int | None
    ):
        self.module = module
        self.cycle = cycle
        self.member = member
        self.target = target
        self.hop_limit = hop_limit

    def as_machine(self, variants: Variants) -> Unit:
        plan, member, assembly = variants.plan, self.member, Assembly(variants, self.target)
        stays_written = has_costly_guards(assembly) or gains_nothing(assembly)
        if stays_written:
            assembly.target = replace(self.target, shallow=0)
        entry = self._function("compiled", [])

        def check(body: list[ast.stmt], takes_many: bool) -> list[ast.stmt]:
            onward, credit = plan.symbol("function", member), "entries" if takes_many else "calls"
            return self._checked(body, entry.node, onward, credit)

        entry.node.body = assembly.body(member) if stays_written else assembly.body(member, check)
        for node, _ in assembly.functions.values():
            if node.name == plan.machine and any(map(plan.is_closure, plan.members)):
                self._add_check(node, load(node.name), "entries")
        functions = [entry, *assembly.functions.values()]
        if stays_written:
            return Unit(
                plan, member, functions, self._written(native_body(plan, member)), "written"
            )
        return Unit(plan, member, functions, self._forwarder(), "direct")

    def as_generators(self) -> Unit:
        from unrecurse.compiler.driving import flattened, resuming
        from unrecurse.emit.generator import steps

        plan = Plan(self.module, self.cycle, trusting=False)
        node, sites = flattened(plan, self.member)
        assert not isinstance(node, ast.Lambda)
        twin = self._function("steps", steps(node, sites).body)  # type: ignore[type-var]
        front = self._written()
        if (
            self.member.is_async or self.member.is_generator
        ) and not self.target.starts_with_plain_calls:
            # To delegate would lose the value of `close()`.
            chain = self._call(expression("ENTRY.chain", ENTRY=ENTRY), front.node)
            front.node.body[-1:] = resuming(self.member, chain)
        return Unit(plan, self.member, [twin], front, "driven")

    def with_check_alone(self) -> Unit:
        """For a function on no cycle that can be compiled. A wrapper would double each call."""
        plan = Plan(self.module, self.cycle, trusting=False)
        entry = self._function("checked", statements_of(self.member) or [ast.Pass()])
        self._add_check(entry.node, plan.symbol("function", self.member), "calls")
        return Unit(plan, self.member, [entry], self._forwarder(), "direct")

    def _forwarder(self) -> Function:
        front = self._function("front", [])
        front.node.body = [ast.Return(finishing(self.member, self._call(load(ENTRY), front.node)))]
        return front

    def _written(self, body: list[ast.stmt] | None = None) -> Function:
        front = self._forwarder()
        if self.target.starts_with_plain_calls:
            front.node.body = body or statements_of(self.member)
        self._add_check(front.node, load(ENTRY), "calls")
        return front

    def _function(self, name: str, body: list[ast.stmt]) -> Function:
        node = definition(self.member)
        made = define(PREFIX + name, bare_signature(node.args), body, self.member.is_async)
        return Function(placed(made, node), self.member)

    def _add_check(self, node: Definition, onward: ast.expr, credit: str) -> None:
        node.body = self._checked(node.body, node, onward, credit)

    def _checked(
        self, body: list[ast.stmt], node: Definition, onward: ast.expr, credit: str
    ) -> list[ast.stmt]:
        """A cycle may also pass through code that we cannot see, and come back in here.

        `credit` names one of the gauge's two. A `for` spends it faster than `next` does.
        """
        limit, started = ast.Constant(self.hop_limit), self._call(onward, node)
        if self.member.is_async or self.member.is_generator:
            relay = SEGMENTS + ("await" if self.member.is_async else "relay")
            moved = finishing(self.member, call(load(relay), [started, limit]))
        else:
            moved = changed(
                started, func=load(SEGMENTS + "hop"), args=[onward, limit, *started.args]
            )
        check = statement(_CHECK.format(credit=credit), MOVED=moved)
        free = count_inert(body)
        return [*body[:free], check, *body[free:]]

    def _call(self, function: ast.expr, caller: Definition) -> ast.Call:
        """A call that passes on all the caller's parameters."""
        given = caller.args
        args: list[ast.expr] = [load(p.arg) for p in (*given.posonlyargs, *given.args)]
        args += [ast.Starred(load(given.vararg.arg), LOAD)] if given.vararg else []
        keywords = [ast.keyword(self.member.mangle(p.arg), load(p.arg)) for p in given.kwonlyargs]
        keywords += [ast.keyword(None, load(given.kwarg.arg))] if given.kwarg else []
        return ast.Call(function, args, keywords)
