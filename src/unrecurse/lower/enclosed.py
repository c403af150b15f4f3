"""Keeps the error for reading an unbound variable inside a generator expression.

CPython raises NameError there, and not UnboundLocalError. Once the expression has become a loop, a
read that may fail is put in a lambda, which gives the same error.
"""

import ast
from collections.abc import Collection

from unrecurse.ir import nodes as ir
from unrecurse.ir.flow import bound_before
from unrecurse.ir.program import Procedure, rewrite
from unrecurse.ir.syntax import copy, expression, placed


def enclose_doubtful_reads(procedure: Procedure, enclosed: Collection[ast.Name]) -> Procedure:
    """`enclosed` are the reads that stood in a scope which lowering has taken away."""
    if not enclosed:
        return procedure
    reads: dict[ast.AST, ast.AST] = {
        node: placed(expression("(lambda: X)()", X=node), node)
        for stmt, bound in bound_before(procedure).items()
        for node in stmt.parts
        if isinstance(node, ast.Name) and node in enclosed
        if node.id in procedure.variables and node.id not in bound | stmt.usage.touches
    }

    def enclose(stmt: ir.Stmt) -> ir.Block:
        return [stmt.with_syntax(lambda root: copy(root, reads))]

    return procedure._replace(body=rewrite(procedure.body, enclose)) if reads else procedure
