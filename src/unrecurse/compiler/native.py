"""Leaves the first levels to the calls as written, where a guard would cost more than a call.

CPython calls a method without making a bound method, but a guard has to make one and take it apart,
which takes three times as long. With no budget to pass along, the decorator goes by its look at the
stack, and converted source by a list of credits that all threads share.
"""

import ast
from itertools import takewhile

from unrecurse.analysis.cycles import components, cyclic_components
from unrecurse.analysis.scopes import Scope
from unrecurse.compiler.assembly import Assembly
from unrecurse.compiler.front import as_written
from unrecurse.emit.blocks import emit_block
from unrecurse.ir.syntax import changed, statement

_COSTLY = ("_ur_MethodType", "_ur_signed_as", "_ur_implementation")

Graph = dict[Scope, list[Scope]]


def _may_stay_native(assembly: Assembly) -> bool:
    plan, raw = assembly.plan, assembly.raw
    is_special = raw.suspends or assembly.has_closures or any(map(plan.is_cached, plan.members))
    return assembly.target.starts_with_plain_calls and not is_special


def has_costly_guards(assembly: Assembly) -> bool:
    return _may_stay_native(assembly) and any(
        not stmt.usage.reads.isdisjoint(_COSTLY) for stmt in assembly.usual.folded.statements()
    )


def count_inert(body: list[ast.stmt]) -> int:
    """How many statements at the start are base cases that run no code, as `if x is None` is."""

    def is_inert(stmt: ast.stmt) -> bool:
        match stmt:
            case ast.If(
                ast.Compare(ast.Name(), [ast.Is()], [ast.Constant()]), [ast.Return(value)], []
            ):
                return value is None or isinstance(value, ast.Name | ast.Constant)
        return False

    return len([*takewhile(is_inert, body[:-1])])


class NativeFirst:
    """Bodies for converted source. One that finds no credit left enters the machine.

    try: credit.pop()
    except IndexError: pass
    else:
        try: <the body>
        finally: credit.append(None)
    return <the machine>(x)
    """

    def __init__(self, assembly: Assembly):
        self.plan = plan = assembly.plan
        self.functions = assembly.functions
        self.entering = assembly.entering
        self._general = assembly.general.pipeline
        graph: Graph = {member: [] for member in plan.members}
        for site in plan.sites:
            graph[site.caller] += (target.function for target in site.targets)
        self._free = _without_cycles(graph)  # the members that need not pay
        self._name = plan.generated(plan.members[0], "credit")
        levels = max(assembly.budget // (1 + _longest_path(self._free)), 1)
        self.credit = statement("CREDIT = [None] * LEVELS", CREDIT=self._name, LEVELS=levels)

    def body(self, member: Scope) -> list[ast.stmt]:
        written = as_written(self.plan, member)
        if member in self._free:
            return written
        if not isinstance(written[-1], ast.Return | ast.Raise):
            written = [*written, ast.Return(None)]
        free = count_inert(written)
        paid = ast.Try(
            written[free:], [], [], [statement("CREDIT.append(None)", CREDIT=self._name)]
        )
        paying = statement("try: CREDIT.pop()\nexcept IndexError: pass", CREDIT=self._name)
        # The machine expects its caller to have tried these base cases.
        head = self._general.heads.get(self.plan.name(member), [])
        tried = emit_block(head, self._general.source.names)
        machine = ast.Return(self.entering(member))
        return [*written[:free], changed(paying, orelse=[paid]), *tried, machine]


def _without_cycles(graph: Graph) -> Graph:
    """What is left once the busiest member of each cycle has been taken out, again and again."""
    while cycles := cyclic_components(graph):
        busiest = {_busiest(graph, cycle) for cycle in cycles}
        graph = {member: callees for member, callees in graph.items() if member not in busiest}
    return graph


def _busiest(graph: Graph, cycle: list[Scope]) -> Scope:
    def traffic(member: Scope) -> tuple[bool, int]:
        callers = sum(member in graph[other] for other in cycle)
        return member in graph[member], callers * len(set(graph[member]))

    return max(cycle, key=traffic)


def _longest_path(graph: Graph) -> int:
    lengths: dict[Scope, int] = {}
    for (member,) in components(graph):
        lengths[member] = 1 + max((lengths.get(callee, 0) for callee in graph[member]), default=0)
    return max(lengths.values(), default=0)
