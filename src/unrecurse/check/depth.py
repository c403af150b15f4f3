"""Judges whether input can drive a cycle deep. The verdict is a guess from the source."""

import ast
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from unrecurse.analysis import access
from unrecurse.analysis.access import Access, accesses
from unrecurse.analysis.assignments import last_word
from unrecurse.analysis.calls import Cycle, Site, find_cycles
from unrecurse.analysis.flow import Flow
from unrecurse.analysis.receivers import is_link
from unrecurse.analysis.scopes import Scope, inwards
from unrecurse.analysis.signatures import Arguments, defaults_of
from unrecurse.analysis.syntax import descendants
from unrecurse.check.conditions import Conditions
from unrecurse.check.report import Depth

_READS_INPUT = re.compile(
    r"(?:^|_)(?:advance|next|consume|eat|expect|accept|read|peek|take|token|lookahead|scan|skip"
    r"|parse|load|recv|getch)",
    re.IGNORECASE,
)
_NAMES = ast.Name | ast.Attribute
_SMALL_STEPS = {access.ARITHMETIC, access.SLICE, access.LOOKED_UP}
_CONVERSIONS = ("decode()", "encode()", access.WRAPPED)


class Verdict(NamedTuple):
    depth: Depth
    reason: str  # what `node` does
    node: ast.AST
    function: Scope


def judge(cycle: Cycle, flows: Mapping[Scope, Flow]) -> Verdict | None:
    """None if the depth is unknown. `flows` has the analysis of each file, by its top scope."""
    return _Judge(cycle, flows).verdict()


class _Judge:
    def __init__(self, cycle: Cycle, flows: Mapping[Scope, Flow]):
        self.cycle = cycle
        self.flows = flows
        self.conditions = {member: Conditions(member) for member in cycle.members}
        self.sites_in: dict[Scope, list[Site]] = {member: [] for member in cycle.members}
        self.inner_scopes = {
            node: scope for m in cycle.members for scope in inwards(m)[1:] for node in scope.nodes
        }
        for site in cycle.sites:
            self.sites_in[site.caller].append(site)

    def verdict(self) -> Verdict | None:
        stops = [(site, self._why_it_stops(site)) for site in self.cycle.sites]
        deep = find_cycles(site for site, reason in stops if not reason)
        if not deep:
            return next(Verdict(Depth.SHALLOW, why, s.node, s.caller) for s, why in stops if why)
        sites = [site for cycle in deep for site in cycle.sites]
        sites.sort(key=lambda site: site.kind == "implicit")  # A written call is easier to follow.
        if site := next(filter(self._descends, sites), None):
            return Verdict(Depth.INPUT, "goes one level into its input", site.node, site.caller)
        for member in (member for cycle in deep for member in cycle.members):
            if node := self._reads_input(member):
                return Verdict(Depth.INPUT, "reads input, which may nest", node, member)
        if site := next(filter(self._counts, sites), None):
            return Verdict(Depth.INPUT, "takes one step for each level", site.node, site.caller)
        return None

    def _scope(self, site: Site) -> Scope:
        """The comprehension around a call, or else its function."""
        return self.inner_scopes.get(site.node, site.caller)

    def _accesses(self, site: Site, expr: ast.expr) -> list[Access]:
        return list(accesses(expr, self._scope(site), self.flows[site.caller.root].assignments))

    def _passed(self, site: Site) -> Iterator[Access]:
        """For each argument, the steps that lead to it from a parameter: `.left`, `[1:]`, `- 1`."""
        call, assignments = site.node, self.flows[site.caller.root].assignments
        if not isinstance(call, ast.Call):
            return
        stays = False
        if isinstance(call.func, ast.Attribute):
            stays = assignments.class_of_receiver(call.func.value, self._scope(site)) is not None
            yield from self._accesses(site, call.func.value)
        for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
            # `f(*args)` passes on what it was given.
            written = argument.value if isinstance(argument, ast.Starred) else argument
            for way in self._accesses(site, written):
                # `self.visit(self.default)` passes the same thing at every level.
                if not (stays and way.parameter in assignments.receivers):
                    yield way

    def _descends(self, site: Site) -> bool:
        node = site.node
        if site.kind == "implicit" and not site.certain:
            written = descendants(node.iter if isinstance(node, ast.For) else node)
            operands = [each for each in written if isinstance(each, _NAMES)]
            # An item that is only formatted into a string is most often a string itself.
            if not isinstance(node, ast.FormattedValue | ast.BinOp):
                ways = (way for operand in operands for way in self._accesses(site, operand))
                if any(access.ITEM in steps for _, steps in ways):
                    return True
            return any(self._is_nested(site, operand) for operand in operands)
        if not isinstance(node, ast.Call) or site.kind == "map":
            return True
        if self._may_be_a_wrapper(site, node):
            return False
        return any(map(_takes_a_part, self._passed(site)))

    def _is_nested(self, site: Site, expr: ast.expr) -> bool:
        """Whether it is part of a parameter, and named like `child` or of a class in this file."""
        ways = [steps for _, steps in self._accesses(site, expr) if steps]
        found = self.flows[site.caller.root].receivers.describe(expr, self._scope(site))
        is_typed = bool(found.instances or found.items)
        return any(is_typed or any(map(is_link, steps)) for steps in ways)

    def _may_be_a_wrapper(self, site: Site, call: ast.Call) -> bool:
        """Whether a method may only pass its job on, as `send` does to `self._socket.send`."""
        if site.certain or not isinstance(call.func, ast.Attribute):
            return False
        receiver = call.func.value
        ways = [steps for _, steps in self._accesses(site, receiver) if steps]
        if not ways or any(access.ITEM in steps for steps in ways):
            return False
        return len(self.sites_in[site.caller]) == 1 and not self._is_nested(site, receiver)

    def _counts(self, site: Site) -> bool:
        return any(not _SMALL_STEPS.isdisjoint(steps) for _, steps in self._passed(site))

    def _reads_input(self, member: Scope) -> ast.Call | None:
        """A parser passes nothing down, and moves through its tokens instead."""
        calls = (node for node in member.nodes if isinstance(node, ast.Call))
        return next((call for call in calls if _READS_INPUT.search(last_word(call.func))), None)

    def _why_it_stops(self, site: Site) -> str | None:
        if not isinstance(site.node, ast.Call):
            return None
        callees = {target.function for target in site.targets}
        if len(callees) == 1 and self._turns_it_off(site):
            return "passes a value that turns the recursion off"
        ways = list(self._passed(site))
        if callees != {site.caller} or any(map(_takes_a_part, ways)):
            return None
        if any(access.DIVIDED in steps for _, steps in ways):
            return "divides its problem, so the depth is logarithmic"
        if self._counts(site):
            return None
        return "handles a special case, and starts again" if self._starts_again(site) else None

    def _arguments(self, site: Site) -> dict[str, ast.expr]:
        """What a call passes for each parameter of its first target."""
        assert isinstance(site.node, ast.Call)
        function, bound = site.targets[0]
        signature = self.flows[function.root].signature(function)
        given = Arguments(site.node.args, site.node.keywords, self._scope(site))
        names = dict.fromkeys((*signature.positional, *signature.named))
        passed = ((name, signature.passed_to(name, given, bound)) for name in names)
        return {name: found[0] for name, found in passed if found}

    def _turns_it_off(self, site: Site) -> bool:
        """Whether it passes a constant, like `recurse=False`, that rules out every further call."""
        callee = site.targets[0].function
        assert isinstance(site.node, ast.Call)
        is_open = Arguments(site.node.args, site.node.keywords, site.caller).shape().open
        arguments = ({} if is_open else defaults_of(callee)) | self._arguments(site)
        constants = {
            name: passed.value
            for name, passed in arguments.items()
            if isinstance(passed, ast.Constant) and len(callee.bindings.get(name, ())) == 1
        }
        rules_out = self.conditions[callee].rules_out
        return bool(constants) and all(rules_out(s.node, constants) for s in self.sites_in[callee])

    def _starts_again(self, site: Site) -> bool:
        """Whether it only retries with better arguments, as in `if a < b: return f(b, a)`."""
        conditions, arguments = self.conditions[site.caller], self._arguments(site)
        tested = conditions.tested_names(site.node)
        changed = [
            passed
            for name, passed in arguments.items()
            if name in tested and getattr(passed, "id", None) != name
        ]
        if changed:
            return all(self._is_a_plain_form(site, passed) for passed in changed)
        return conditions.changes_what_it_tested(site.node)

    def _is_a_plain_form(self, site: Site, passed: ast.expr) -> bool:
        if isinstance(passed, ast.Call) and isinstance(passed.func, ast.Name):
            flow = self.flows[site.caller.root]
            origin = flow.module.origin(passed.func, self._scope(site)) or ""
            return origin.startswith("builtins.") or passed.func.id[0].isupper()
        ways = self._accesses(site, passed)
        return all(step in _CONVERSIONS for _, steps in ways for step in steps)


def _takes_a_part(way: Access) -> bool:
    return any(step == access.ITEM or step.isidentifier() or is_link(step) for step in way.steps)
