"""The order in which an activation's values die when an exception ends it.

Temporaries die as the exception passes, newest first, as CPython pops them from its value stack.
Variables stay until the traceback dies.
"""

from dataclasses import dataclass

from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure, Program
from unrecurse.passes.facts.values import Kind, Values


@dataclass(frozen=True)
class Mortality:
    """Both are in the order of release, and only have what may hold an object of its own."""

    temporaries: tuple[str, ...]
    variables: tuple[str, ...]


def newest_first(procedure: Procedure) -> list[str]:
    """The variables, latest assigned first. CPython would pop temporaries in this order."""
    names = (name for stmt in ir.walk(procedure.body) for name in sorted(stmt.usage.touches))
    return list(dict.fromkeys(names))[::-1]


def mortality_of(program: Program, procedure: Procedure, values: Values) -> Mortality:
    names = program.names
    caught = ir.caught(ir.walk(procedure.body))

    def is_mortal(name: str) -> bool:
        return values.of_variable(procedure, name) > Kind.ROOTED and name not in caught

    assigned = list(filter(is_mortal, newest_first(procedure)))
    # In CPython these belong to an inner frame: a comprehension's, or that of an inlined callee.
    inner = [
        n for n in assigned if n in names.held or (n in names.targets and n not in names.inlined)
    ]
    own = [name for name in procedure.variables if is_mortal(name) and name not in names.targets]
    temporaries = [
        name for name in assigned if name in names.temporaries and name not in names.held
    ]
    inlined = [name for name in assigned if name in names.inlined]
    return Mortality((*temporaries, *inlined), (*inner, *own))
