"""Recognises functions that pass continuations by hand, as lambdas or inner functions.

    return fact(n - 1, lambda v: k(n * v))    is read as    v = fact(n - 1); return n * v

That needs one parameter, here `k`, which is only called or passed on, and only in a `return`.
"""

import ast
from dataclasses import dataclass

from unrecurse.analysis.scopes import Scope, definition, inwards
from unrecurse.analysis.syntax import Function, parameters
from unrecurse.ir.syntax import call, helper

_ESCAPE = helper("escape").id


@dataclass(frozen=True)
class ByHand:
    name: str  # of the parameter
    arity: int  # how many values a continuation takes; any number but 1 travels as a tuple

    def finish(self, result: ast.expr) -> ast.expr:
        """Calls the continuation that the outermost caller gave."""
        given = result if self.arity == 1 else ast.Starred(result, ast.Load())
        return call(ast.Name(self.name, ast.Load()), [given])


def passed_by_hand(members: list[Scope]) -> ByHand | None:
    """The parameter that all of these functions have, and that is called with the result."""
    names = [{each.arg for each in parameters(definition(m).args)} for m in members]
    nodes = (node for member in members for scope in inwards(member) for node in scope.nodes)
    found = {
        ByHand(node.func.id, len(node.args))
        for node in nodes
        if isinstance(node, ast.Call)
        and isinstance(node.func, ast.Name)
        and node.func.id in set.intersection(*names)
        and _is_returned(node, members)
    }
    return found.pop() if len(found) == 1 else None


def _is_returned(node: ast.Call, members: list[Scope]) -> bool:
    scopes = [scope for member in members for scope in inwards(member)]
    pending = [n.value for scope in scopes for n in scope.nodes if isinstance(n, ast.Return)]
    pending += (scope.node.body for scope in scopes if isinstance(scope.node, ast.Lambda))
    for value in pending:
        pending += (value.body, value.orelse) if isinstance(value, ast.IfExp) else ()
    return node in pending


def simple_parameters(closure: Function) -> list[str] | None:
    given = closure.args
    is_simple = len(given.args) == len(parameters(given)) and not given.defaults
    return [each.arg for each in given.args] if is_simple else None


def escaping(value: ast.expr) -> ast.expr:
    """Marks a result that is returned without the continuation, and so ends the whole run."""
    return call(ast.Name(_ESCAPE, ast.Load()), [value])


def escaped(value: ast.expr) -> ast.expr | None:
    match value:
        case ast.Call(ast.Name(name), [result]) if name == _ESCAPE:
            return result
    return None
