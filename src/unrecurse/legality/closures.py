"""Functions that are used as values: passed around, or dropped on purpose."""

import ast

from unrecurse.analysis.calls import Site
from unrecurse.analysis.scopes import Scope, position
from unrecurse.analysis.syntax import path_of


def is_by_value(site: Site) -> bool:
    """Whether the callee is a function that was passed around, not one that is named."""
    return site.kind == "call" and not site.certain and not any(t.bound for t in site.targets)


def is_let_go(member: Scope) -> bool:
    """Whether the function around it deletes its name or sets it to None.

    Programs do that to break a nested function's reference to itself. A machine would keep one.
    """
    home = member.parent
    if not home or home.kind != "function" or len(home.bindings.get(member.name, ())) < 2:
        return False
    for node in home.nodes:
        match node:
            case ast.Delete(targets) | ast.Assign(targets, ast.Constant(None)):
                if position(node) > position(member.node) and member.name in map(path_of, targets):
                    return True
    return False
