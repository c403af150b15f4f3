"""The functions that a special method or a property hands its work to.

In `def __repr__(self): return show(self.children)`, the `repr(child)` inside `show` comes back to
this `__repr__`. Nothing in `show` itself says so.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from unrecurse.analysis.access import ITEM, Steps, accesses
from unrecurse.analysis.assignments import Variable
from unrecurse.analysis.flow import Flow, Target
from unrecurse.analysis.receivers import is_link, names_many
from unrecurse.analysis.scopes import Scope
from unrecurse.analysis.signatures import Arguments

_MOST_HELPERS = 12  # of one method
_MOST_WAYS = 6  # in which one parameter comes from `self`

CallsIn = Mapping[Scope, list[tuple[ast.Call, Target]]]


class Errand(NamedTuple):
    """A helper's work for `method`. `given` says how its parameters derive from `self`."""

    method: Scope
    given: dict[Variable, list[Steps]]


class Helpers:
    def __init__(self, flow: Flow, methods: Iterable[Scope], calls_in: CallsIn):
        self.flow = flow
        self.errands: defaultdict[Scope, list[Errand]] = defaultdict(list)
        receiver_of = {method: named for named, method in flow.assignments.receivers.items()}
        for method in methods:
            if method in calls_in and method in receiver_of:
                self._follow(Errand(method, {receiver_of[method]: [()]}), calls_in)

    def served(self, operand: ast.expr, scope: Scope, each: bool) -> Iterator[Scope]:
        """The special methods whose `self` holds the operand or, with `each`, its items."""
        for errand in self.errands.get(scope.host, ()):
            ways = self._from_self(errand, operand, scope)
            if any(is_nested((*steps, ITEM) if each else steps) for steps in ways):
                yield errand.method

    def is_given_links(self, operand: ast.expr, scope: Scope) -> bool:
        """Whether the operand is a collection such as `self.children`, under another name."""
        errands = self.errands.get(scope.host, ())
        ways = (steps for errand in errands for steps in self._from_self(errand, operand, scope))
        return any(steps and is_link(steps[-1]) for steps in ways)

    def _follow(self, errand: Errand, calls_in: CallsIn) -> None:
        reached = [errand.method]
        for caller in reached:
            for call, target in calls_in.get(caller, ()):
                is_given = self._pass(errand, call, caller, target)
                if is_given and target.function not in reached and len(reached) <= _MOST_HELPERS:
                    reached.append(target.function)
                    self.errands[target.function].append(errand)

    def _pass(self, errand: Errand, call: ast.Call, caller: Scope, target: Target) -> bool:
        """Record what a call passes, and tell whether any of it comes from `self`."""
        scope = self.flow.assignments.calls[call]
        function, bound = target
        signature, given = self.flow.signature(function), Arguments(call.args, call.keywords, scope)
        is_given = function.parent is caller  # A closure sees the caller's variables.
        for name in (*signature.positional, *signature.named, signature.rest or ""):
            passed = signature.passed_to(name, given, bound)
            if bound and (name,) == signature.positional[:1]:
                passed = [call.func.value] if isinstance(call.func, ast.Attribute) else []
            found = [way for each in passed for way in self._from_self(errand, each, scope)]
            if found and function is not errand.method:
                known = errand.given.setdefault(Variable(function, name), [])
                known[:] = list(dict.fromkeys(known + found))[:_MOST_WAYS]
                is_given = True
        return is_given

    def _from_self(self, errand: Errand, expr: ast.expr, scope: Scope) -> Iterator[Steps]:
        for parameter, steps in accesses(expr, scope, self.flow.assignments):
            for earlier in errand.given.get(parameter, ()):
                yield (*earlier, *steps)


def is_nested(steps: Steps) -> bool:
    """Whether these steps from an object may well lead to another of its kind."""
    calls = [step for step in steps if step.endswith("()")]
    if not steps or not all(is_link(call) and names_many(call) for call in calls):
        return False  # What a call returns may be anything, unless it is named like `children()`.
    return steps[-1] == ITEM or (is_link(steps[-1]) and not names_many(steps[-1]))
