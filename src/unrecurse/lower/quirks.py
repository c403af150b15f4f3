"""Works around syntax that CPython compiles differently once lowering has moved it."""

import ast
import sys

from unrecurse.analysis.scopes import Scope
from unrecurse.analysis.syntax import Comprehension, descendants, header_and_interior, own_nodes
from unrecurse.ir.program import Names
from unrecurse.ir.syntax import expression, placed
from unrecurse.ir.variables import mentions, own_names

# Whether a comprehension's first iterable is compiled as the header of a loop is.
FIRST_CLAUSE_IS_HEADER = sys.version_info < (3, 15)
# Whether a generator expression's variable is its first iterator. From 3.15 it is the iterable.
HOLDS_ITERATOR = sys.version_info < (3, 15)
# Whether closing a generator with no handler frees its variables before its loops' iterators.
CLOSES_LOOPS_LAST = sys.version_info[:2] == (3, 13)
# Whether a tuple hashes its items only the first time that it is hashed.
TUPLES_KEEP_HASHES = sys.version_info >= (3, 14)


def in_its_order(iterable: ast.expr, was_header: bool) -> ast.expr:
    """An iterable that keeps its order when it moves into or out of the header of a loop.

    There CPython turns a set of constants into a frozenset, which may iterate in another order.
    """
    parts = descendants(iterable)
    if not isinstance(iterable, ast.Set) or any(isinstance(part, ast.Name) for part in parts):
        return iterable
    template = "(item for _ in (0,) for item in XS)" if was_header else "iter(XS)"
    return placed(expression(template, XS=iterable), iterable)


def rename_targets_like_free_variables(
    members: list[Scope], body: list[ast.stmt], names: Names
) -> None:
    """From 3.12 CPython may confuse a comprehension's target with a free variable of its name.

    The user's code had the two in different functions, which are about to be merged.
    """
    pairs = [pair for member in members for pair in member.free.items()]
    # A member that captures a target reads it from its closure by name.
    captured = {name for name, owner in pairs if isinstance(owner.node, Comprehension)}
    free = {name for name, _ in pairs} - captured
    for node in own_nodes(body) if free else ():
        if isinstance(node, Comprehension) and (clashes := own_names(node) & free):
            renames = {name: names.renamed(name) for name in sorted(clashes)}
            for name, _ in list(mentions(header_and_interior(node)[1])):
                name.id = renames.get(name.id, name.id)
