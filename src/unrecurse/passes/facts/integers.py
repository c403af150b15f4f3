"""Guesses which parameters are ints, for a faster variant that a guard selects.

A wrong guess costs only the guard. A variable is guessed to be an int if it appears in arithmetic
with an int literal, with `//` or `%`, or with another such variable.
"""

import ast
from collections.abc import Iterator

from unrecurse.analysis.syntax import children
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Program
from unrecurse.passes.facts.effects import invariants
from unrecurse.passes.facts.values import INT_OPERATORS, Assumed, Kind, Values

Variable = tuple[str, str]
_EVIDENCE: Variable = ("", "")  # joins the group of any variable that meets such a literal


def guess_integers(program: Program) -> Assumed:
    groups = list(_groups(program))
    likely = {_EVIDENCE}
    while joined := [group for group in groups if group & likely and not group <= likely]:
        likely.update(*joined)
    fixed = invariants(program)
    guess = _consistent(program, {v for v in likely if v != _EVIDENCE})
    # A parameter that never changes is worth a guard only if another needs it to stay an int.
    for name in sorted(fixed & {name for _, name in guess}):
        others = {variable for variable in guess if variable[1] != name}
        if _consistent(program, others) == others:
            guess = others
    return _by_procedure(program, guess)


def all_integers(program: Program) -> Assumed | None:
    """Every parameter, if they all stay ints once they start as ints."""
    params = {(name, param) for name, p in program.procedures.items() for param in p.params}
    return _by_procedure(program, params) if _consistent(program, params) == params else None


def _by_procedure(program: Program, guess: set[Variable]) -> Assumed:
    return {
        name: frozenset(param for param in procedure.params if (name, param) in guess)
        for name, procedure in program.procedures.items()
    }


def _consistent(program: Program, guess: set[Variable]) -> set[Variable]:
    """The parameters that stay ints, given that they all start as ints."""
    guess = {(name, param) for name, param in guess if param in program.procedures[name].params}
    if not guess:
        return guess
    values = Values(program, _by_procedure(program, guess))
    return {variable for variable in guess if values.variables[variable] == Kind.INT}


def _groups(program: Program) -> Iterator[set[Variable]]:
    """The variables that each assignment or argument ties together by arithmetic."""
    for name, procedure in program.procedures.items():
        for stmt in ir.walk(procedure.body):
            match stmt:
                case ir.Call(_, callee, args):
                    for param, value in zip(program.procedures[callee].params, args, strict=True):
                        yield _operands(name, value) | {(callee, param)}
                case ir.Let(ast.Name(target), value) | ir.Do(
                    ast.AugAssign(ast.Name(target), _, value)
                ):
                    yield _operands(name, value) | {(name, target)}


def _operands(procedure: str, value: ast.expr) -> set[Variable]:
    found = set()
    pending: list[ast.AST] = [value]
    for node in pending:
        pending += (node.body, node.orelse) if isinstance(node, ast.IfExp) else children(node)
        match node:
            case ast.Name(name):
                found.add((procedure, name))
            case ast.Constant(constant) if type(constant) is int:
                found.add(_EVIDENCE)
            case ast.BinOp(op=ast.FloorDiv() | ast.Mod()):
                found.add(_EVIDENCE)
            case ast.BinOp(op=operator) if isinstance(operator, INT_OPERATORS):
                pass
            case ast.UnaryOp(op=ast.USub()) | ast.IfExp():
                pass
            case _:
                return set()
    return found
