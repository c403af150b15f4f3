"""The cycles of a file, each with what the compiler makes of it."""

import ast
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from unrecurse.analysis.calls import Cycle, call_sites, find_cycles
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.pipeline import Pipeline
from unrecurse.compiler.target import Optimise, Target
from unrecurse.compiler.variants import conditions, variants_of
from unrecurse.ir.program import Program
from unrecurse.ir.syntax import BUILTINS
from unrecurse.legality.patching import is_patched
from unrecurse.lower.plan import Plan
from unrecurse.rewrite.decorators import find_uses
from unrecurse.rewrite.document import Document
from unrecurse.rewrite.selection import closed_scopes, is_named, names_of, open_cycles
from unrecurse.runtime.portable import PREFIX


class Derivation(NamedTuple):
    plan: Plan
    raw: Program
    general: Pipeline
    special: Pipeline | None

    def guard(self) -> str:
        """When the special variant runs in place of the general one."""
        assert self.special
        tests = conditions(self.plan, self.special, self.plan.members[0])
        parts = [*map(ast.unparse, tests)]
        if self.special.assumed.bindings:
            parts.append("the names that it calls are as defined")
        text = " and ".join(parts) or "another function of the cycle is called with ints"
        return text.replace(BUILTINS + ".", "").replace(PREFIX, "")


def derive(document: Document, cycle: Cycle, options: Target) -> Derivation:
    """Raises Unsupported where the cycle needs the generator driver."""
    trusting = not is_patched(document.module, cycle.members)
    readable = replace(options, optimise=Optimise.FOR_READING)
    variants = variants_of(Plan(document.module, cycle, trusting, trusts_partners=True), readable)
    return Derivation(variants.plan, variants.raw, variants.general, variants.special)


class Subject:
    """A file, narrowed to the cycles of some functions if any are named."""

    def __init__(self, text: str, functions: Collection[str] = ()):
        self.document = Document(text)
        self.functions = set(functions)
        self._tail = {use.target for use in find_uses(self.document) if use.options.get("tail")}

    def unknown_names(self) -> set[str]:
        return self.functions.difference(*map(names_of, self.document.module.scopes))

    def compiled_cycles(self) -> list[Cycle]:
        return self._chosen(open_cycles(self.document)[0])

    def all_cycles(self) -> list[Cycle]:
        """With the calls that no style can compile."""
        module = self.document.module
        sites, closed = call_sites(module), closed_scopes(module, self.document.markers)
        return self._chosen(find_cycles(site for site in sites if site.caller not in closed))

    def derive(self, cycle: Cycle) -> Derivation | Unsupported:
        """The derivation, or why there is none."""
        owners = {scope for member in cycle.members for scope in (member, member.defining_class)}
        try:
            return derive(self.document, cycle, Target(tail=bool(self._tail & owners - {None})))
        except Unsupported:
            pass
        try:
            # As in `convert`, a broken promise of tail calls leaves an ordinary machine.
            return derive(self.document, cycle, Target())
        except Unsupported as refusal:
            return refusal

    def _chosen(self, cycles: list[Cycle]) -> list[Cycle]:
        return [c for c in cycles if any(is_named(member, self.functions) for member in c.members)]
