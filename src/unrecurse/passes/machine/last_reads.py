"""Clears a temporary as it is last read, if its statement does more work after that read.

    len([first, value]) + g()    =>    len([first, (value, (first := (value := None)))[0]]) + g()

Only the interpreter's value stack then holds the values, as in the code as written, so they die
as soon as they have been used.

A statement's last operation needs this only where it frees its operands in another order than a
machine frees its temporaries, which is newest first:

    value - g()    =>    value - (0 if (value := None) else g())
"""

import ast
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, TypeGuard

from unrecurse.analysis.scopes import position
from unrecurse.analysis.syntax import COMPREHENSIONS, SCOPES, children, descendants, regions
from unrecurse.ir import nodes as ir
from unrecurse.ir.flow import Liveness
from unrecurse.ir.program import Procedure, Program, rewrite
from unrecurse.ir.syntax import builtin_named, changed, copy, expression, load, store
from unrecurse.passes.facts.values import Kind, Values
from unrecurse.runtime.segments import any_depth

_DISPLAYS = (ast.Tuple, ast.List, ast.Dict, ast.keyword)
_IN_ORDER = (ast.Call, ast.BinOp, ast.Tuple, ast.List)  # they evaluate all their children in turn
_FREES_OLDEST_FIRST = sys.version_info < (3, 14)  # among the operands of one operation


def split_stores(program: Program, values: Values, has_frame: bool = False) -> Program:
    """Separates a value from its store, which may run code, so that its operands can die first.

    x = value + 1    =>    stored = value + 1; x = stored

    `has_frame` says that the code keeps its own frame, so that no machine tidies up after an error.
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
                stored: ir.Stmt = ir.Do(changed(node, value=load(new)))
                stored = ir.Tidying.of([stored], [new]) if has_frame else stored
                return [ir.let(new, node.value, node), stored]
            case ir.Do(ast.AugAssign(ast.Name(name) as target) as node):
                new = program.names.temporary("stored")
                update = ir.Do(changed(node, target=store(new)))
                return [ir.let(new, load(name), node), update, ir.Let(target, load(new), node)]
        return None

    return program.with_bodies(lambda p: rewrite(p.body, partial(split, p)))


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

        def may_die(node: ast.expr) -> bool:
            if isinstance(node, ast.Name) and node.id in values.locals_of(procedure) | {result}:
                return is_mortal(node.id)
            return values.of(procedure, node) > Kind.ROOTED

        def last_read(stmt: ir.Stmt) -> ir.Stmt:
            mortal = set(filter(is_mortal, stmt.usage.reads))
            if not (dying := mortal and mortal - _needed_after(stmt, live)):
                return stmt
            reads = [node for node in stmt.parts if _is_read(node) and node.id in dying]
            once = {name for name, count in Counter(r.id for r in reads).items() if count == 1}
            moves, clearings = _moves(stmt, once, may_die)
            if moves or clearings:
                stmt = stmt.with_syntax(lambda root: _edited(root, moves, clearings, copies))
            return _failing_in_order(stmt, [read for read in reads if read.id not in once])

        @any_depth
        def visit(block: ir.Block) -> ir.Block:
            return [
                last_read(s).with_all_blocks(visit) if s.BLOCKS else last_read(s) for s in block
            ]

        return visit(procedure.body)

    return program.with_bodies(moved)


def _needed_after(stmt: ir.Stmt, live: Liveness) -> frozenset[str]:
    """What is read again once the statement's own syntax has been evaluated."""
    inside = (live.before[block[0]] for block in stmt.blocks() if block)
    return live.always[stmt].union(live.after[stmt] - stmt.usage.writes, *inside)


def _moves(
    stmt: ir.Stmt, dying: set[str], may_die: Callable[[ast.expr], bool]
) -> tuple[dict[ast.AST, ast.AST], dict[ast.AST, str]]:
    """The reads to replace, and the operands before which a variable is to be cleared."""
    moves: dict[ast.AST, ast.AST] = {}
    clearings: dict[ast.AST, str] = {}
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
        if goes_on or _may_drop_an_operand(node) or _has_two_orders(node, may_die):
            groups = [reads] if isinstance(node, _IN_ORDER) else [[read] for read in reads]
            moves |= {group[-1]: _emptying(group) for group in groups if group}
        if not goes_on:
            for first, later in _freed_before(node, may_die):
                if isinstance(first, ast.Name) and first.id in dying:
                    clearings |= {} if isinstance(later, ast.Slice) else {later: first.id}
    return moves, clearings


def _freed_before(
    node: ast.AST, may_die: Callable[[ast.expr], bool]
) -> list[tuple[ast.expr, ast.expr]]:
    """Pairs of operands. The first dies before the second does, or before it is evaluated."""
    match node:
        case ast.BoolOp(_, [test, later, *_]):
            branches = [later]
        case ast.IfExp(test, body, orelse):
            branches = [body, orelse]
        case _:
            parts = filter(may_die, _operands(node) if _FREES_OLDEST_FIRST else ())
            return [(first, _start_of(second)) for first, second in pairwise(parts)]
    return [(test, _start_of(b)) for b in branches if not isinstance(b, ast.Name | ast.Constant)]


def _has_two_orders(node: ast.AST, may_die: Callable[[ast.expr], bool]) -> bool:
    """3.14 alone frees an operator's left operand first if it succeeds, and last if it fails."""
    is_operator = isinstance(node, ast.BinOp | ast.Subscript) and sys.version_info[:2] == (3, 14)
    return is_operator and len([*filter(may_die, _operands(node))]) == 2


def _start_of(node: ast.expr) -> ast.expr:
    """What is evaluated first, where the whole would not mean the same in another expression."""
    while isinstance(node, ast.Slice | ast.Tuple | ast.Starred | ast.BoolOp):
        parts = [child for child in children(node) if isinstance(child, ast.expr)]
        if not parts:
            break
        node = parts[0]
    return node


def _operands(node: ast.AST) -> list[ast.expr]:
    """Those that one instruction takes, in the order of their evaluation."""
    match node:
        case (
            ast.BinOp(first, _, second)
            | ast.Compare(first, [_], [second])
            | ast.Subscript(first, second, ast.Load() | ast.Del())
            | ast.AugAssign(ast.Name() as first, _, second)
            | ast.Assign([ast.Attribute(second)], first)
        ):
            return [first, second]
        case ast.Assign([ast.Subscript(whole, index)], value):
            return [value, whole, index]
    return []


def _edited(
    root: ast.AST,
    moves: dict[ast.AST, ast.AST],
    clearings: dict[ast.AST, str],
    copies: dict[ast.AST, ast.AST] | None,
) -> ast.AST:
    inside = set(descendants(root))
    for operand, name in clearings.items():
        if operand in inside:
            value: Any = copy(operand, moves, copies)
            moves = moves | {operand: expression("0 if (X := None) else V", X=name, V=value)}
    return copy(root, moves, copies)


def _failing_in_order(stmt: ir.Stmt, reads: list[ast.Name]) -> ir.Stmt:
    """`max(a, b)` reads its operands twice once it is a comparison, so a handler frees them."""
    in_turn = sorted(reads, key=position, reverse=not _FREES_OLDEST_FIRST)
    names = tuple(dict.fromkeys(read.id for read in in_turn))
    if not isinstance(stmt, ir.Let | ir.Return) or len({*names} - stmt.usage.writes) < 2:
        return stmt
    return ir.Tidying.of([stmt], names)


def _is_read(node: ast.AST) -> TypeGuard[ast.Name]:
    return isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)


def _may_drop_an_operand(node: ast.AST) -> bool:
    """Whether it may let go of one before it ends, as a function does that rebinds a parameter."""
    match node:
        case ast.Set() | ast.Compare(ops=[_, _, *_]) | ast.Raise(cause=ast.expr()):
            return True
        case ast.Dict(keys):
            return not all(isinstance(key, ast.Constant) for key in keys)
    if not isinstance(node, ast.Call) or not hasattr(node, "lineno"):
        return False
    is_literals_method = isinstance(getattr(node.func, "value", None), ast.Constant)
    return not is_literals_method and not builtin_named(node.func)


def _emptying(reads: list[ast.Name]) -> ast.expr:
    emptied: ast.expr = ast.Constant(None)
    for read in reversed(reads):
        emptied = ast.NamedExpr(store(read.id), emptied)
    return expression("(LAST, EMPTIED)[0]", LAST=changed(reads[-1]), EMPTIED=emptied)
