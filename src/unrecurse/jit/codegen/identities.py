"""Which numbers need an object at once, because the function shows their identity.

    total = n + 1000
    return total is limit  # False, even if they are equal

Other numbers get one only when they are stored. Until then `is` compares them by value.
"""

import ast
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from unrecurse.analysis.scopes import Scope, definition, inwards
from unrecurse.analysis.syntax import parameters


def needing_objects(function: Scope) -> set[ast.AST]:
    """The expressions from which a number may reach `is`, `id` or two parameters of one call."""
    nodes = [node for scope in inwards(function) for node in scope.nodes]
    sources: dict[str, list[ast.AST]] = defaultdict(list)
    for node in nodes:
        for name, source in _flows(function, node):
            sources[name].append(source)
    found: set[ast.AST] = {part for node in nodes for part in _shown(function, node)}
    pending = [*found, *(operand for node in nodes for operand in _compared(node))]
    while pending:
        match node := pending.pop():
            case ast.Name(name):
                pending += sources.pop(name, ())
            case ast.Call() if _is_own(function, node):
                pending += sources.pop(function.name, ())
            case ast.IfExp(_, body, orelse):
                pending += body, orelse
            case ast.BoolOp(_, parts):
                pending += parts
            case ast.NamedExpr(target):
                pending.append(target)
            case ast.BinOp() | ast.UnaryOp() | ast.AugAssign() | ast.Constant() | ast.Call():
                found.add(node)
    return found


def _is_own(function: Scope, call: ast.Call) -> bool:
    return function.name in (getattr(call.func, "id", None), getattr(call.func, "attr", None))


def _flows(function: Scope, node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """Names, and what they are given. The function's own name stands for its result."""
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
            yield from (
                (t.id, v) for t, v in zip(targets, values, strict=False) if isinstance(t, ast.Name)
            )
        case ast.Assign(targets, value):
            yield from ((target.id, value) for target in targets if isinstance(target, ast.Name))
        case ast.AnnAssign(ast.Name(name), _, ast.expr() as value) | ast.NamedExpr(
            ast.Name(name), value
        ):
            yield name, value
        case ast.AugAssign(ast.Name(name)):
            yield name, node
        case ast.Return(ast.expr() as value):
            yield function.name, value
        case ast.Call(callee, arguments, keywords) if _is_own(function, node):
            names = [parameter.arg for parameter in parameters(definition(function).args)]
            yield from zip(names[isinstance(callee, ast.Attribute) :], arguments, strict=False)
            yield from ((word.arg, word.value) for word in keywords if word.arg)


def _compared(node: ast.AST) -> Iterator[ast.expr]:
    if isinstance(node, ast.Compare):
        for operator, pair in zip(node.ops, pairwise([node.left, *node.comparators]), strict=True):
            if isinstance(operator, ast.Is | ast.IsNot) and not any(map(_is_singleton, pair)):
                yield from pair


def _is_singleton(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) not in (int, float)


def _shown(function: Scope, node: ast.AST) -> list[ast.expr]:
    """The variables whose identity another function could tell."""
    if not isinstance(node, ast.Call) or _is_own(function, node):
        return []
    if getattr(node.func, "id", None) == "id":
        return [part for part in node.args if isinstance(part, ast.Name)]
    arguments = [*node.args, *(word.value for word in node.keywords)]
    counts = Counter(part.id for part in arguments if isinstance(part, ast.Name))
    return [part for part in arguments if isinstance(part, ast.Name) and counts[part.id] > 1]
