"""Comprehensions that may read a variable too early, which a loop would report differently.

A scope of its own raises NameError for that, and the function itself UnboundLocalError.
"""

import ast
import functools

from unrecurse.analysis.scopes import Module, Scope, definition
from unrecurse.analysis.syntax import parameters
from unrecurse.ir.flow import bound_before
from unrecurse.ir.program import Procedure
from unrecurse.ir.variables import FRAMED_COMPREHENSIONS
from unrecurse.legality.placement import ancestry
from unrecurse.readable.lowering import Lowering
from unrecurse.readable.sites import Surroundings, Work


def may_read_too_early(around: Surroundings, call: ast.AST) -> bool:
    """Whether a comprehension around this call reads a variable that may have no value yet."""
    module, member = around.module, around.function
    given = {member.mangle(each.arg) for each in parameters(definition(member).args)}
    for _, parent in ancestry(call, around.parents):
        if isinstance(parent, FRAMED_COMPREHENSIONS) and member.kind == "function":
            read = {name for name, owner in module.scope_of[parent].free.items() if owner is member}
            walruses = (n.target.id for n in ast.walk(parent) if isinstance(n, ast.NamedExpr))
            if read := read.difference(given, walruses):
                assigned = _assigned_at(module, member).get(parent, frozenset(read))
                if not read.issubset(map(member.mangle, assigned)):
                    return True
    return False


@functools.lru_cache(maxsize=1)
def _assigned_at(module: Module, member: Scope) -> dict[ast.AST, frozenset[str]]:
    """For each of the user's nodes, the variables that are sure to have a value."""
    lowering = Lowering(Work(module, member))
    assert isinstance(lowering.node.body, list)
    body = lowering.suite(lowering.node.body)
    bound = bound_before(Procedure(member.name, member, [], lowering.variables, body))
    written = {copy: node for node, copy in lowering.copies.items()}
    parts = ((part, known) for stmt, known in bound.items() for part in stmt.parts)
    return {written[part]: known for part, known in parts if part in written}
