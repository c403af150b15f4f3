"""The last touches to a loop, which a person would make and a linter would ask for."""

import ast
from collections import Counter
from itertools import pairwise

from unrecurse.analysis.syntax import descendants, own_nodes
from unrecurse.ir.syntax import become, changed, negation, store
from unrecurse.ir.variables import mentions

_PAIRS = ((ast.Eq, ast.NotEq), (ast.Lt, ast.GtE), (ast.Gt, ast.LtE))
_OPPOSITES: dict[type, type[ast.cmpop]] = {a: b for pair in _PAIRS for a, b in (pair, pair[::-1])}


def polished(code: list[ast.stmt], temporaries: set[str], result: str | None) -> list[ast.stmt]:
    code = _with_loop_tests(_without_idle_temporaries(code, temporaries))
    if isinstance(code[-1], ast.Return) and code[-1].value is None:
        code.pop()
    elifs = {
        node.orelse[0]
        for node in own_nodes(code)
        if isinstance(node, ast.If) and len(node.orelse) == 1
    }
    for node in list(own_nodes(code)):
        match node:
            case ast.If(test, [ast.Assign([ast.Name(a)], x)], [ast.Assign([ast.Name(b)], y)]) if (
                a == b == result and node not in elifs and _is_short(node)
            ):
                become(node, ast.Assign([store(a)], ast.IfExp(test, x, y)))
            case ast.While(ast.UnaryOp(ast.Not(), ast.Compare(x, [operator], [y]) as test)):
                if type(operator) in _OPPOSITES and _is_integer(x) and _is_integer(y):
                    node.test = changed(test, ops=[_OPPOSITES[type(operator)]()])
                elif isinstance(operator, ast.Eq | ast.NotEq):  # `!=` would call another method
                    stop = ast.If(test, [*node.orelse, ast.Break()], [])
                    node.test, node.body, node.orelse = ast.Constant(True), [stop, *node.body], []
    return code


def _is_short(node: ast.AST) -> bool:
    """Whether it may fit on a line as a conditional expression, which a linter would ask for."""
    return sum(1 for _ in descendants(node)) < 48


def _is_integer(node: ast.expr) -> bool:
    """An annotation is no proof: a NaN or a subclass need not answer `>` as `not <=`."""
    match node:
        case ast.Constant(int()) | ast.Call(ast.Name("len")):
            return True
    return False


def _without_idle_temporaries(code: list[ast.stmt], temporaries: set[str]) -> list[ast.stmt]:
    """A call that turns out not to be recursive needs no variable for its value."""
    root = ast.Module(code, [])
    reads = Counter(name.id for name, _ in mentions(code) if isinstance(name.ctx, ast.Load))
    moves: list[tuple[list[ast.stmt], ast.Assign, ast.Name]] = []
    for holder in list(own_nodes([root])):
        for _, block in ast.iter_fields(holder):
            for node, following in pairwise([*block, None]) if isinstance(block, list) else ():
                match node:
                    case ast.Assign([ast.Name(name)], value) if name in temporaries:
                        if not reads[name]:
                            become(node, ast.Expr(value))
                        elif use := _first_read(following, name):
                            moves.append((block, node, use))
    reads.subtract(use.id for _, _, use in moves)
    for block, node, use in [move for move in moves if not reads[move[2].id]]:
        become(use, node.value)
        block.remove(node)
    return root.body


def _first_read(node: ast.stmt | None, variable: str) -> ast.Name | None:
    """The read of the variable, if that is the first thing that the statement evaluates."""
    match node:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(), "append" | "add"), [first], [])):
            pass
        case ast.Assign([ast.Name()], first) | ast.Return(ast.expr() as first) | ast.If(first):
            pass
        case _:
            return None
    while isinstance(first, ast.BinOp | ast.UnaryOp):
        if isinstance(first, ast.UnaryOp):
            first = first.operand
        else:
            first = first.right if isinstance(first.left, ast.Constant) else first.left
    return first if isinstance(first, ast.Name) and first.id == variable else None


def _with_loop_tests(code: list[ast.stmt]) -> list[ast.stmt]:
    """`while True: if done: a; break; b` is `while not done: b`, and then `a`."""
    written: list[ast.stmt] = []
    for node in code:
        if not (isinstance(node, ast.While) and getattr(node.test, "value", None) is True):
            written.append(node)
            continue
        match _with_loop_tests(node.body):
            case [ast.If(test, [*last, ast.Break()], orelse), *rest] if _stays(
                *last, *orelse, *rest
            ):
                written += ast.While(negation(test), [*orelse, *rest] or [ast.Pass()], []), *last
            case [ast.If(test, [*again, ast.Continue()], []), *last, ast.Break()] if (
                again and _stays(*again, *last)
            ):
                written += ast.While(test, again, []), *last
            case body:
                written.append(changed(node, body=body))
    return written


def _stays(*code: ast.stmt) -> bool:
    return not any(isinstance(node, ast.Break | ast.Continue) for node in own_nodes(code))
