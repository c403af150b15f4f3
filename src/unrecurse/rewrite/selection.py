"""Which cycles of a text to convert, and which of them can be edited at once."""

from collections.abc import Callable, Iterator

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.scopes import Scope
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.cycles import compilable_cycles
from unrecurse.rewrite.document import Document
from unrecurse.runtime.portable import PREFIX


def open_cycles(document: Document) -> tuple[list[Cycle], list[Unsupported]]:
    """The cycles that are neither converted nor ignored, and refusals for those no loop fits."""
    ignored = _within(document, lambda scope: document.markers.is_ignored(scope.node))
    return compilable_cycles(document.module, ignored | generated_scopes(document))


def generated_scopes(document: Document) -> set[Scope]:
    def is_ours(scope: Scope) -> bool:
        is_marked = scope.kind in ("function", "lambda") and document.markers.is_converted(
            scope.node
        )
        return is_marked or scope.name.startswith(PREFIX)

    return _within(document, is_ours)


def _within(document: Document, test: Callable[[Scope], bool]) -> set[Scope]:
    """The scopes that pass the test, and all that is nested in them."""
    found: set[Scope] = set()
    for scope in document.module.scopes[1:]:
        if scope.parent in found or test(scope):
            found.add(scope)
    return found


def names_of(scope: Scope) -> set[str]:
    """What `--function` may call a scope."""
    if scope.kind not in ("function", "class"):
        return set()
    return {scope.name, scope.qualname, scope.qualname.replace(".<locals>", "")}


def outwards(scope: Scope) -> Iterator[Scope]:
    """The scope and those around it, short of the module."""
    while scope.parent:
        yield scope
        scope = scope.parent


def independent(document: Document, cycles: list[Cycle]) -> list[Cycle]:
    """Cycles that hold no other and share no line; at least one."""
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
