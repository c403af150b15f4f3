"""Lets converted source run its first levels as written, which is the fastest way while shallow.

A call takes a credit from a list that its cycle shares, and gives it back as it ends:

    try: credit.pop()
    except IndexError: pass
    else:
        try: <the body as written>
        finally: credit.append(credit)
    <the call again, in the machine or a driver>

Both steps are atomic, so threads need no lock.
"""

import ast
from itertools import takewhile

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.cycles import components, without_cycles
from unrecurse.analysis.scopes import Scope, definition, inwards
from unrecurse.analysis.syntax import docstring
from unrecurse.compiler.assembly import LEVELS_UNSEEN
from unrecurse.compiler.target import Target
from unrecurse.ir.syntax import LOAD, bare_signature, changed, define, expression, load, statement
from unrecurse.lower.plan import Plan

Graph = dict[Scope, list[Scope]]

_MOST_FRAMES = 384  # if every credit pays for the longest chain of calls, which is rare


class Credit:
    """The credits of one cycle. Only enough members take one that every ring of calls has one."""

    def __init__(self, cycle: Cycle, target: Target, name: str):
        graph: Graph = {member: [] for member in cycle.members}
        for site in cycle.sites:
            graph[site.caller] += (callee.function for callee in site.targets)
        # A function that returns a generator has ended before that runs, and so cannot pay for it.
        suspending = _between_generators(graph)
        paying = suspending.keys() - without_cycles(suspending).keys()
        free = without_cycles({member: graph[member] for member in graph if member not in paying})
        self.payers = {member for member in cycle.members if member not in free}
        self.name = name
        self._is_forced = target.shallow is not None
        # Each file has a list of its own.
        shares = (1 + _longest_path(free)) * len({member.root for member in self.payers})
        self._count = target.shallow or min(max(_MOST_FRAMES // shares, 1), LEVELS_UNSEEN)

    @classmethod
    def of_plan(cls, plan: Plan, target: Target) -> "Credit":
        """For the exact compiler, whose names have its prefix."""
        name = plan.generated(plan.members[0], "credit")
        return cls(Cycle(plan.members, plan.sites), target, name)

    def definition(self) -> list[ast.stmt]:
        """Each credit is the list itself, so taking one also tells where to give it back."""
        return [
            statement("CREDIT = []", CREDIT=self.name),
            statement("CREDIT += [CREDIT] * COUNT", CREDIT=self.name, COUNT=self._count),
        ]

    def before_machine(
        self, member: Scope, written: list[ast.stmt], cases: int, machine: list[ast.stmt]
    ) -> list[ast.stmt]:
        """The first `cases` statements are base cases that cannot recurse, and need no credit."""
        if member not in self.payers:
            return written
        unpaid, paid = self._split(written[cases:], lender=self.name)
        take = statement("try: CREDIT.pop()\nexcept IndexError: pass", CREDIT=self.name)
        return [*written[:cases], *unpaid, changed(take, orelse=[paid]), *machine]

    def before_driver(
        self,
        member: Scope,
        written: list[ast.stmt],
        steps: ast.stmt,
        driver: list[ast.stmt],
        helpers: str,
    ) -> list[ast.stmt]:
        """`helpers` is the prefix by which the file will know those of `runtime.readable.embedded`.

        A driver is much slower than a plain call, so one that finds no credit looks at the stack,
        and still runs as written while there is room.
        """
        if member not in self.payers:
            return [never_run(steps, helpers), *written]
        lender = _unused_in(member, "_lender")
        spare = "None" if self._is_forced else f"{helpers}spare_lender()"
        take = f"try: LENDER = CREDIT.pop()\nexcept IndexError: LENDER = {spare}"
        unpaid, paid = self._split(written, lender)
        return [
            *unpaid,
            statement(take, LENDER=lender, CREDIT=self.name),
            ast.If(expression("LENDER is not None", LENDER=lender), [paid], []),
            steps,
            *driver,
        ]

    def _split(self, written: list[ast.stmt], lender: str) -> tuple[list[ast.stmt], ast.stmt]:
        """The base cases that need no credit, and the rest of the body, which gives one back."""
        if not isinstance(written[-1], ast.Return | ast.Raise):
            written = [*written, ast.Return(None)]
        unpaid = [*takewhile(_is_inert, written[:-1])]
        give_back = statement("LENDER.append(CREDIT)", LENDER=lender, CREDIT=self.name)
        return unpaid, ast.Try(written[len(unpaid) :], [], [], [give_back])


def _unused_in(member: Scope, name: str) -> str:
    while any(name in scope.used or name in scope.bindings for scope in inwards(member)):
        name += "_"
    return name


def nested_steps(name: str, steps: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.stmt:
    """The steps as a `def` for the inside of their function, which has the rest of the header."""
    body, is_async = steps.body[len(docstring(steps)) :], isinstance(steps, ast.AsyncFunctionDef)
    return define(name, bare_signature(steps.args), body, is_async)


def never_run(steps: ast.stmt, helpers: str) -> ast.stmt:
    """The steps must stand where Python's compiler cannot tell that no call reaches them."""
    return ast.If(expression(f"{helpers}own_steps is None"), [steps], [])


def passing_on(member: Scope, function: ast.expr) -> ast.Call:
    """A call of `function` with all the member's parameters."""
    given = definition(member).args
    args: list[ast.expr] = [load(p.arg) for p in (*given.posonlyargs, *given.args)]
    args += [ast.Starred(load(given.vararg.arg), LOAD)] if given.vararg else []
    keywords = [ast.keyword(member.mangle(p.arg), load(p.arg)) for p in given.kwonlyargs]
    keywords += [ast.keyword(None, load(given.kwarg.arg))] if given.kwarg else []
    return ast.Call(function, args, keywords)


def _is_inert(stmt: ast.stmt) -> bool:
    """Whether it is a base case that runs no code, as `if x is None: return 0` is."""
    match stmt:
        case ast.If(ast.Compare(ast.Name(), [ast.Is()], [ast.Constant()]), [ast.Return(value)], []):
            return value is None or isinstance(value, ast.Name | ast.Constant)
    return False


def _between_generators(graph: Graph) -> Graph:
    """The generators and coroutines, each with those that it reaches through plain functions."""
    found: Graph = {member: [] for member in graph if member.is_generator or member.is_async}
    for member, callees in found.items():
        reached = list(dict.fromkeys(graph[member]))
        for callee in reached:
            if callee in found:
                callees.append(callee)
            else:
                reached += [other for other in dict.fromkeys(graph[callee]) if other not in reached]
    return found


def _longest_path(graph: Graph) -> int:
    lengths: dict[Scope, int] = {}
    for (member,) in components(graph):
        lengths[member] = 1 + max((lengths.get(callee, 0) for callee in graph[member]), default=0)
    return max(lengths.values(), default=0)
