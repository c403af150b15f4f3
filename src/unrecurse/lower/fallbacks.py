"""A builtin that has become a loop may be patched, so a guard chooses the code as written."""

import ast

from unrecurse.analysis.syntax import children, descendants, header_and_interior, path_of
from unrecurse.ir.syntax import Node, call, copy, expression, load, placed, signature
from unrecurse.ir.variables import acts_on_the_function, usage
from unrecurse.legality.placement import consumer_of
from unrecurse.lower.builder import Builder
from unrecurse.lower.iteration import is_lazy


def genuine(builder: Builder, node: ast.Call) -> ast.expr:
    module, _, name = (builder.origin(node.func) or "").partition(".")
    return expression(name if module == "builtins" else f"_ur_{name}")


def is_genuine(builder: Builder, node: ast.Call) -> ast.expr:
    return expression("F is REAL", F=copy(node.func), REAL=genuine(builder, node))


def unguarded_adapters(builder: Builder, statement: ast.stmt) -> list[ast.Call]:
    """The calls of `map`, `filter` and `enumerate` that become loops and still need a guard."""
    found, pending = [], children(statement)
    for node in pending:
        if node in builder.spine and not isinstance(node, ast.stmt):
            if isinstance(node, ast.Call) and is_lazy(builder, node):
                found.append(node)
            _, consumed = consumer_of(builder.plan.module, builder.scope, node) or ("", None)
            is_fused = consumed and is_lazy(builder, consumed)
            pending += (child for child in children(node) if not (is_fused and child is consumed))
    return found


def as_written(builder: Builder, node: Node) -> Node:
    """A copy in which no call is compiled."""
    loops = builder.drained.keys() & descendants(node)
    return copy(node, {loop: as_written(builder, builder.drained[loop]) for loop in loops})


def cannot_tell_copies(builder: Builder, receiver: ast.expr, lazy: ast.expr) -> bool:
    """Whether the generator may be given copies of its variables.

    A user's own `join` or `extend` may keep it, and would then miss later assignments.
    """
    bindings = builder.scope.bindings
    inside = header_and_interior(lazy)[1] if isinstance(lazy, ast.GeneratorExp) else [lazy]
    read = filter(builder.is_local, usage(*inside).reads & usage(lazy).reads)
    if all([*map(type, bindings.get(name, ()))] == [ast.arg] for name in read):
        return True
    targets = bindings.get(path_of(receiver) or "", ())
    lists = {
        target
        for assignment in builder.scope.nodes
        if isinstance(assignment, ast.Assign) and isinstance(assignment.value, ast.List)
        for target in assignment.targets
    }
    return bool(targets) and lists.issuperset(targets)


def by_value(builder: Builder, node: ast.expr) -> ast.expr:
    """Wraps the expression in a lambda, so that it turns none of our variables into a cell."""
    if builder.inline or acts_on_the_function(node):
        return node
    needed = sorted(filter(builder.is_local, usage(node).reads))
    return placed(call(ast.Lambda(signature(needed), node), map(load, needed)), node)
