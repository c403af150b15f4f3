"""Which cycles of a text to convert, and which of them can be edited at once."""

from collections.abc import Callable, Iterable, Iterator, Set

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.off_limits import Left, for_name, made_coroutines, on_cycles, reserved_name
from unrecurse.analysis.scopes import Module, Scope, outwards
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.cycles import compilable_cycles
from unrecurse.rewrite.document import Document
from unrecurse.rewrite.markers import Markers


def open_cycles(
    document: Document, may_forward: bool = False
) -> tuple[list[Cycle], list[Unsupported]]:
    """The cycles that are neither converted nor ignored, and refusals for those no loop fits."""
    module, markers = document.module, document.markers
    closed, left = closed_scopes(module, markers), off_limits(module, markers)
    cycles, refusals = compilable_cycles(module, closed.union(left), may_forward)
    return cycles, refusals + on_cycles(module, left, closed)


def closed_scopes(module: Module, markers: Markers) -> set[Scope]:
    """What is converted already, or ignored."""
    return _within(module, lambda s: markers.is_ignored(s.node) or markers.is_generated(s))


def off_limits(module: Module, markers: Markers) -> Left:
    """Converted code shares the file's globals, so one reserved name leaves every function."""
    names = map(reserved_name, _users_scopes(module, markers))
    if name := min(filter(None, names), default=None):
        return {function: for_name(function, name) for function in module.functions}
    return made_coroutines(module)


def _users_scopes(module: Module, markers: Markers) -> Iterable[Scope]:
    """The scopes that hold no generated code, so that any `_ur_` name is the user's."""
    if not markers.has_conversions:
        return module.scopes
    touched = {
        outer for scope in _within(module, markers.is_generated) for outer in outwards(scope)
    }
    return _within(module, lambda scope: scope.kind == "function" and scope not in touched)


def _within(module: Module, test: Callable[[Scope], bool]) -> set[Scope]:
    """The scopes that pass the test, and all that is nested in them."""
    found: set[Scope] = set()
    for scope in module.scopes[1:]:
        if scope.parent in found or test(scope):
            found.add(scope)
    return found


def is_named(scope: Scope, names: Set[str]) -> bool:
    """Whether `--function` covers a scope. With no names it covers all."""
    return not names or any(names & names_of(outer) for outer in outwards(scope))


def names_of(scope: Scope) -> set[str]:
    """What `--function` may call a scope."""
    if scope.kind not in ("function", "class"):
        return set()
    return {scope.name, scope.qualname, scope.qualname.replace(".<locals>", "")}


def independent(document: Document, cycles: list[Cycle]) -> list[Cycle]:
    """The cycles that can be edited at once: none holds another, or shares a line."""
    cycle_of = {member: index for index, cycle in enumerate(cycles) for member in cycle.members}
    holders = {
        cycle_of[outer]
        for member, index in cycle_of.items()
        for outer in outwards(member)
        if cycle_of.get(outer, index) != index
    }
    taken: set[int] = set()
    batch = []
    for index, cycle in enumerate(cycles):
        if index not in holders and taken.isdisjoint(lines := set(_lines(document, cycle))):
            taken |= lines
            batch.append(cycle)
    return batch or cycles[:1]


def _lines(document: Document, cycle: Cycle) -> Iterator[int]:
    for member in cycle.members:
        first, last = document.outer_start(member.node), document.end(member.node) - 1
        start = document.logical_line(document.line_at(first)).start
        yield from range(start, document.logical_line(document.line_at(last)).stop)
