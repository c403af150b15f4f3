"""The cycles of a file, each with what the compiler makes of it."""

import ast
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

from unrecurse.analysis.calls import Cycle, call_sites, find_cycles
from unrecurse.analysis.scopes import Module, outwards
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.strategy import InMachine, Strategy, choose_strategy
from unrecurse.compiler.target import Optimise, Target
from unrecurse.compiler.variants import Variants, conditions, variants_of
from unrecurse.ir.syntax import BUILTINS
from unrecurse.lower.plan import Plan, Trust
from unrecurse.rewrite.decorators import find_uses
from unrecurse.rewrite.document import Document
from unrecurse.rewrite.selection import closed_scopes, is_named, names_of, open_cycles
from unrecurse.runtime.portable import PREFIX
from unrecurse.views.explain.plain import Plain, lower_plainly
from unrecurse.views.explain.tags import tags_in

FOR_READING = Target(optimise=Optimise.FOR_READING)


class Derivation:
    """One cycle in three forms.

    `strategy` is what `convert --style fast` makes of it. `machine` is the same without the guards
    against a patched function, and so is easier to read. `plain` is how a textbook would lower it.
    """

    def __init__(self, module: Module, cycle: Cycle, tail: bool):
        self.module = module
        self.cycle = cycle
        self.tags = tags_in(cycle)
        self.target = replace(FOR_READING, tail=tail)
        self.strategy = self._strategy()

    def _strategy(self) -> Strategy:
        try:
            return choose_strategy(self.module, self.cycle, replace(self.target, style="fast"))
        except Unsupported:
            # `tail=True` does not hold. Like `convert`, go on without it.
            self.target = FOR_READING
            return self._strategy()

    @cached_property
    def machine(self) -> Variants | Unsupported:
        if not isinstance(self.strategy, InMachine):
            assert self.strategy.why
            return self.strategy.why
        trust = Trust.PARTNERS.within(self.module, self.cycle.members)
        plan = Plan(self.module, self.cycle, trust)
        try:
            return variants_of(plan, replace(self.target, has_limit=False))
        except Unsupported as refusal:
            return refusal

    @cached_property
    def plain(self) -> Plain | Unsupported:
        try:
            return lower_plainly(self.module, self.cycle)
        except Unsupported as refusal:
            return refusal


def guard_of(variants: Variants) -> str:
    """When the special variant runs in place of the general one."""
    assert variants.special
    tests = conditions(variants.plan, variants.special, variants.plan.members[0])
    parts = [*map(ast.unparse, tests)]
    if variants.special.assumed.bindings:
        parts.append("no name that it calls has been replaced")
    text = " and ".join(parts) or "another function of the cycle is called with ints"
    return text.replace(BUILTINS + ".", "").replace(PREFIX + "MAX_DEPTH", "the depth limit")


class Subject:
    """A file, narrowed to the cycles of some functions if any are named."""

    def __init__(self, text: str, functions: Collection[str] = ()):
        self.document = Document(text)
        self.functions = set(functions)
        self._tail = {use.target for use in find_uses(self.document) if use.options.get("tail")}
        self._derived: dict[tuple[object, ...], Derivation] = {}

    def asks_for_jit(self, cycle: Cycle) -> bool:
        marked = {use.target for use in find_uses(self.document) if use.options.get("jit")}
        return any(not marked.isdisjoint(outwards(member)) for member in cycle.members)

    def unknown_names(self) -> set[str]:
        return self.functions.difference(*map(names_of, self.document.module.scopes))

    @cached_property
    def compiled_cycles(self) -> list[Cycle]:
        return self._chosen(open_cycles(self.document)[0])

    @cached_property
    def all_cycles(self) -> list[Cycle]:
        """Including those through calls that cannot be compiled."""
        module = self.document.module
        sites, closed = call_sites(module), closed_scopes(module, self.document.markers)
        return self._chosen(find_cycles(site for site in sites if site.caller not in closed))

    def derive(self, cycle: Cycle) -> Derivation:
        key = tuple(cycle.members)
        if key not in self._derived:
            owners = {scope for member in key for scope in (member, member.defining_class)}
            tail = bool(self._tail & owners - {None})
            self._derived[key] = Derivation(self.document.module, cycle, tail)
        return self._derived[key]

    def _chosen(self, cycles: list[Cycle]) -> list[Cycle]:
        return [c for c in cycles if any(is_named(member, self.functions) for member in c.members)]
