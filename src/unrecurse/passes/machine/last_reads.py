"""Clears a temporary as it is last read, if its statement does more work after that read.

    len([first, value]) + g()    =>    len([first, (value, (first := (value := None)))[0]]) + g()

Only the interpreter's value stack then holds the values, as in the code as written, so they die
as soon as they have been used.
"""

import ast
import sys
from functools import partial
from typing import TypeGuard

from unrecurse.analysis.syntax import COMPREHENSIONS, SCOPES, children, regions
from unrecurse.ir import nodes as ir
from unrecurse.ir.flow import Liveness
from unrecurse.ir.program import Procedure, Program, rewrite
from unrecurse.ir.syntax import builtin_named, changed, copy, expression, load, store
from unrecurse.passes.facts.values import Kind, Values
from unrecurse.runtime.segments import any_depth

_DISPLAYS = (ast.Tuple, ast.List, ast.Dict, ast.keyword)
_IN_ORDER = (ast.Call, ast.BinOp, ast.Tuple, ast.List)  # they evaluate all their children in turn


def split_stores(program: Program, values: Values) -> Program:
    """Separates a value from its store, which may run code, so that its operands can die first.

    x = value + 1    =>    stored = value + 1; x = stored
    """
    temporaries = program.names.temporaries

    def split(procedure: Procedure, stmt: ir.Stmt) -> ir.Block | None:
        def is_mortal(name: str) -> bool:
            return values.of_variable(procedure, name) > Kind.ROOTED

        if stmt.BLOCKS or not any(map(is_mortal, stmt.usage.reads & temporaries)):
            return None
        match stmt:
            case ir.Let(_, ast.Name()) | ir.Do(ast.Assign(_, ast.Name() | ast.Tuple())):
                return None
            case ir.Let(ast.Name(name)) | ir.Do(ast.AugAssign(ast.Name(name))) if (
                name in temporaries or (name in procedure.variables and not is_mortal(name))
            ):
                return None
            case ir.Let(target, value, at):
                new = program.names.temporary("stored")
                return [ir.let(new, value, at), ir.Let(target, load(new), at)]
            case ir.Do(ast.Assign() as node):
                new = program.names.temporary("stored")
                return [ir.let(new, node.value, node), ir.Do(changed(node, value=load(new)))]
            case ir.Do(ast.AugAssign(ast.Name(name) as target) as node):
                new = program.names.temporary("stored")
                update = ir.Do(changed(node, target=store(new)))
                return [ir.let(new, load(name), node), update, ir.Let(target, load(new), node)]
        return None

    program = program.with_bodies(lambda p: rewrite(p.body, partial(split, p)))
    return program if sys.version_info >= (3, 14) else _name_right_operands(program, values)


def _name_right_operands(program: Program, values: Values) -> Program:
    """Before 3.14 the left operand dies first, so a new right one must wait in a temporary too.

    return value + g()    =>    operand = g(); return value + operand
    """

    def named(procedure: Procedure, stmt: ir.Stmt) -> ir.Block | None:
        match stmt:
            case ir.Return(ast.BinOp(ast.Name(left), _, right) as root) | ir.Let(
                _, ast.BinOp(ast.Name(left), _, right) as root
            ) if left in program.names.temporaries and not isinstance(right, ast.Name):
                kinds = values.of_variable(procedure, left), values.of(procedure, right)
                if min(kinds) > Kind.ROOTED:
                    operand = program.names.temporary("operand")
                    rest = stmt.but(value=changed(root, right=load(operand)))
                    return [ir.let(operand, right, stmt.at), rest]
        return None

    return program.with_bodies(lambda p: rewrite(p.body, partial(named, p)))


def move_last_reads(
    program: Program, values: Values, result: str = "", copies: dict[ast.AST, ast.AST] | None = None
) -> Program:
    """`result` is the variable that the calls' results share. `copies` gets each copied node."""
    has_mortal_result = any(values.of_result(name) > Kind.ROOTED for name in program.procedures)
    temporaries = program.names.temporaries - program.names.held

    def moved(procedure: Procedure) -> ir.Block:
        live = Liveness(procedure.body)

        def is_mortal(name: str) -> bool:
            if name in temporaries:
                return values.of_variable(procedure, name) > Kind.ROOTED
            return name == result and has_mortal_result

        def last_read(stmt: ir.Stmt) -> ir.Stmt:
            mortal = set(filter(is_mortal, stmt.usage.reads))
            moves = _moves(stmt, mortal - _needed_after(stmt, live)) if mortal else {}
            return stmt.with_syntax(lambda root: copy(root, moves, copies)) if moves else stmt

        @any_depth
        def visit(block: ir.Block) -> ir.Block:
            return [last_read(stmt).with_all_blocks(visit) for stmt in block]

        return visit(procedure.body)

    return program.with_bodies(moved)


def _needed_after(stmt: ir.Stmt, live: Liveness) -> frozenset[str]:
    """What is read again once the statement's own syntax has been evaluated."""
    inside = (live.before[block[0]] for block in stmt.blocks() if block)
    return live.always[stmt].union(live.after[stmt] - stmt.usage.writes, *inside)


def _moves(stmt: ir.Stmt, dying: set[str]) -> dict[ast.AST, ast.AST]:
    names = [node.id for node in stmt.parts if _is_read(node)]
    dying = {name for name in dying if names.count(name) == 1}
    moves: dict[ast.AST, ast.AST] = {}
    # Each node, and whether more happens in the statement once that node has its value.
    pending = [(root, root in getattr(stmt, "args", ())[:-1]) for root in stmt.syntax()]
    for node, goes_on in pending:
        if isinstance(node, SCOPES):
            pending += [(child, True) for child in regions(node).outside]
        if isinstance(node, (*SCOPES, *COMPREHENSIONS, ast.Match)):
            continue
        is_operation = not isinstance(node, (ast.stmt, *_DISPLAYS))
        pending += [(child, goes_on or is_operation) for child in children(node)]
        reads = [c for c in children(node) if _is_read(c) and c.id in dying]
        if goes_on or _may_drop_an_argument(node):
            groups = [reads] if isinstance(node, _IN_ORDER) else [[read] for read in reads]
            moves |= {group[-1]: _emptying(group) for group in groups if group}
    return moves


def _is_read(node: ast.AST) -> TypeGuard[ast.Name]:
    return isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)


def _may_drop_an_argument(node: ast.AST) -> bool:
    """A function that is written in Python may rebind its parameter."""
    if not isinstance(node, ast.Call) or not hasattr(node, "lineno"):
        return False
    is_literals_method = isinstance(getattr(node.func, "value", None), ast.Constant)
    return not is_literals_method and not builtin_named(node.func)


def _emptying(reads: list[ast.Name]) -> ast.expr:
    emptied: ast.expr = ast.Constant(None)
    for read in reversed(reads):
        emptied = ast.NamedExpr(store(read.id), emptied)
    return expression("(LAST, EMPTIED)[0]", LAST=changed(reads[-1]), EMPTIED=emptied)
