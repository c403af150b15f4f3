"""Makes the arms of a `match` share the tests that they begin with, for the `simple` stage.

    case (0, y): A              is it a sequence of 2? take it apart once, and then
    case (x, 0): B        =>        is the first 0? A
                                    is the second 0? B

The language allows this. Compiled code still tests as often as CPython does, since a `__len__`
could count the difference.
"""

import ast

from unrecurse.analysis.scopes import Scope
from unrecurse.analysis.syntax import descendants
from unrecurse.ir import nodes as ir
from unrecurse.ir.exits import redirect
from unrecurse.ir.printer import show_form
from unrecurse.ir.program import Procedure, Program, rewrite, substitute_in
from unrecurse.ir.syntax import changed, load
from unrecurse.runtime.segments import any_depth
from unrecurse.views.spans import Span, span_of

_LENGTH = "size"


def share_tests(raw: Program) -> Program:
    return raw.with_bodies(lambda procedure: _Sharing(raw, procedure).body())


class _Sharing:
    def __init__(self, program: Program, procedure: Procedure):
        self._names = program.names
        self._procedure = procedure
        cases = [node for node in procedure.scope.nodes if isinstance(node, ast.match_case)]
        self._patterns = [span_of(case.pattern) for case in cases]
        self._acting_guards = _acting_guards(procedure.scope)

    def body(self) -> ir.Block:
        def shared(stmt: ir.Stmt) -> ir.Block | None:
            if isinstance(stmt, ir.Catch):
                arms = [self._split(arm) for arm in stmt.body if self._is_arm(arm)]
                if len(arms) == len(stmt.body):
                    return [stmt.but(body=self._shared(arms))]
            return None

        return rewrite(self._procedure.body, shared)

    def _is_arm(self, stmt: ir.Stmt) -> bool:
        return isinstance(stmt, ir.Catch) and stmt.label.startswith("next")

    def _is_in_pattern(self, stmt: ir.Stmt) -> bool:
        places = [span_of(node) for node in (stmt.at, *stmt.syntax())]
        return any(pattern.holds(place) for pattern in self._patterns for place in places)

    def _split(self, arm: ir.Stmt) -> ir.Catch:
        """The test for a sequence of 2, as steps that arms of other lengths can share."""
        assert isinstance(arm, ir.Catch)
        steps: ir.Block = []
        for step in arm.body:
            match step:
                case ir.If(ast.BoolOp(ast.And(), tests), [], [ir.Exit()]) if self._is_in_pattern(
                    step
                ):
                    steps += (part for test in tests for part in self._testing(step, test))
                case _:
                    steps.append(step)
        return arm.but(body=steps)

    def _testing(self, step: ir.If, test: ast.expr) -> ir.Block:
        """A length goes into a variable, which all of the arms can then share."""
        at = step.at or step.test
        match test:
            case ast.Compare(ast.Call() as measure, _, [ast.Constant()]):
                length = self._names.temporary(_LENGTH)
                compared = step.but(test=changed(test, left=load(length)), at=at)
                return [ir.let(length, measure, at), compared]
        return [step.but(test=test, at=at)]

    @any_depth
    def _shared(self, arms: list[ir.Catch]) -> ir.Block:
        code: ir.Block = []
        while arms:
            group, arms = self._alike(arms)
            first = group[0]
            if len(group) == 1:
                code.append(first)
                continue
            label, head = self._names.label("next"), first.body[0]
            rests = []
            for arm in group:
                renamed = dict(zip(_fields(arm.body[0]), _fields(head), strict=True))
                rests.append(arm.but(body=substitute_in(arm.body[1:], renamed)))
            opening = redirect([head], first.label, [ir.Exit(label)])
            code.append(ir.Catch(label, [*opening, *self._shared(rests)]))
        return code

    def _alike(self, arms: list[ir.Catch]) -> tuple[list[ir.Catch], list[ir.Catch]]:
        """The first arm with those that begin as it does and may move up to it, and the others."""
        first, *later = arms
        group, others, key = [first], list[ir.Catch](), self._first_step(first)
        for index, arm in enumerate(later):
            if not key or self._may_change_the_subject(group[-1]):
                return group, others + later[index:]
            if self._first_step(arm) == key:
                group.append(arm)
            elif _rule_each_other_out(first, arm):
                others.append(arm)
            else:
                return group, others + later[index:]
        return group, others

    def _first_step(self, arm: ir.Catch) -> str:
        """The same text for steps that differ only in names. Empty unless it may be shared."""
        step = arm.body[0] if arm.body else None
        if not step or not self._is_in_pattern(step) or not step.exits <= {arm.label}:
            return ""
        is_asking = isinstance(step, ir.Do) and isinstance(step.node, ast.Match)
        if is_asking or not self._names.temporaries.issuperset(step.touched):
            return ""
        if isinstance(step, ir.Let) and isinstance(step.value, ast.Constant):
            return ""  # it is assigned again
        numbered = {name: f"_{number}" for number, name in enumerate(_fields(step))}
        return show_form("", redirect(substitute_in([step], numbered), arm.label, [ir.Exit("")]))

    def _may_change_the_subject(self, arm: ir.Catch) -> bool:
        places = [span_of(node) for stmt in ir.walk(arm.body) for node in stmt.syntax()]
        return any(guard.holds(place) for guard in self._acting_guards for place in places)


def _acting_guards(scope: Scope) -> list[Span]:
    guards = (node.guard for node in scope.nodes if isinstance(node, ast.match_case))
    acts = (ast.Call, ast.Await, ast.Yield, ast.YieldFrom)
    return [span_of(g) for g in guards if g and any(isinstance(n, acts) for n in descendants(g))]


def _fields(step: ir.Stmt) -> list[str]:
    names = (node for stmt in ir.walk([step]) for node in stmt.parts if isinstance(node, ast.Name))
    return list(dict.fromkeys(name.id for name in names if isinstance(name.ctx, ast.Store)))


def _rule_each_other_out(first: ir.Catch, second: ir.Catch) -> bool:
    """Whether they ask for different lengths of one sequence."""
    asked = []
    for arm in (first, second):
        match arm.body:
            case [ir.If(ast.Compare(ast.Name(length), [ast.Eq()], [ast.Constant(size)])), *_]:
                asked += [(length, size)] * length.startswith(_LENGTH)
    return len(asked) == 2 and asked[0][0] == asked[1][0] and asked[0][1] != asked[1][1]
