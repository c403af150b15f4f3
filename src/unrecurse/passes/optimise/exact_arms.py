"""Splits a procedure that starts by choosing on an exact type, so that a call can choose first.

    (let kind [type(node)])                          for Num:  (return [node.value])
    (if [kind is Num or ...] (return [node.value]))  =>
    (if [kind is Add or ...] ...)                    for Add:  ...

Lowering makes the promise that this rests on. A *selector* is looked up with no effect. The
values that its tests start with all exist and differ, and for those the rest of a test is false.
"""

import ast
from collections.abc import Callable
from typing import NamedTuple

from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure, Program, rewrite, substitute_in
from unrecurse.ir.syntax import expression
from unrecurse.passes.facts.values import Kind
from unrecurse.passes.optimise.inline import Inliner, parameter_values, size_of
from unrecurse.passes.optimise.simplify import tidy_exits

_MOST_ARMS = 32


class Arm(NamedTuple):
    value: ast.expr
    body: ir.Block  # all that the procedure does for that value


class Arms(NamedTuple):
    selector: str
    lookup: ir.Stmt
    arms: list[Arm]

    @property
    def size(self) -> int:
        return sum(3 + size_of(arm.body) for arm in self.arms)

    @property
    def only_forward(self) -> bool:
        """Whether each arm passes the work on to another procedure, as in a visitor."""
        return all([*map(type, arm.body)] == [ir.Call, ir.Return] for arm in self.arms)

    def leaves(self) -> "Arms | None":
        found = [arm for arm in self.arms if not ir.has_call(arm.body)]
        return self._replace(arms=found) if found else None

    def chosen(self, code: Callable[[ir.Block], ir.Block], otherwise: ir.Block) -> ir.Block:
        for value, body in reversed(self.arms):
            test = expression("SELECTOR is VALUE", SELECTOR=self.selector, VALUE=value)
            otherwise = [ir.If(test, code(body), otherwise)]
        return [self.lookup, *otherwise]


def arms_of(program: Program, procedure: Procedure) -> Arms | None:
    lookup, *rest = procedure.body
    is_alone = isinstance(lookup, ir.Let | ir.Try) and len(lookup.touched) == 1
    if not is_alone or not lookup.touched <= program.names.selectors:
        return None
    (selector,) = lookup.touched
    tested = filter(None, (_tested_value(stmt, selector) for stmt in ir.walk(rest)))
    values = {ast.dump(v): v for v in tested if not isinstance(v, ast.Constant)}
    if len(values) > _MOST_ARMS:
        return None
    lasting = program.names.lasting
    arms = Arms(
        selector, lookup, [Arm(v, _given(rest, selector, v, lasting)) for v in values.values()]
    )
    return arms if 0 < arms.size < 2 * size_of(rest) else None


def _tested_value(stmt: ir.Stmt, selector: str) -> ast.expr | None:
    test = stmt.test if isinstance(stmt, ir.If) else None
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.Or):
        test = test.values[0]
    match test:
        case ast.Compare(ast.Name(name), [ast.Is()], [value]) if name == selector:
            return value
    return None


def _given(block: ir.Block, selector: str, value: ast.expr, lasting: set[str]) -> ir.Block:
    spelled = ast.dump(value)

    def decided(stmt: ir.Stmt) -> ir.Block | None:
        if isinstance(stmt, ir.If) and (other := _tested_value(stmt, selector)):
            return stmt.then if ast.dump(other) == spelled else stmt.orelse
        return None

    block = tidy_exits(rewrite(block, decided))
    read = frozenset().union(*(stmt.usage.reads for stmt in ir.walk(block)))
    return [
        stmt
        for stmt in (ir.let(selector, value), *block)
        if not isinstance(stmt, ir.Let) or stmt.target.id in read or stmt.target.id not in lasting
    ]


def choose_at_call(inliner: Inliner, call: ir.Call, arms: Arms, rare: bool) -> ir.Block:
    """Inline these arms. Any other value makes the call after all, which may be `rare`."""
    values, host = inliner.values, inliner.host
    code, given = parameter_values(values, host, call)
    made = (step.target.id for step in code)
    mortal = [name for name in made if values.of_variable(host, name) > Kind.ROOTED]
    call = call.but(args=list(given.values()), releases=(*call.releases, *mortal))
    selector = inliner.program.names.temporary("kind")
    values.declare(host, selector, Kind.ROOTED, "")
    (lookup,) = substitute_in([arms.lookup], {**given, arms.selector: selector})
    choice = arms._replace(selector=selector, lookup=lookup).chosen(
        lambda body: inliner.copied(call, body), [call.but(rare=rare)]
    )
    return [*code, *choice]
