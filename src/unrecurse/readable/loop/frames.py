"""What each recursive call must put on the stack: one tuple of the user's own variables.

A frame holds what is read after the call. It also holds whatever else the activation would have
kept alive, unless that is plainly a number or a string.
"""

import ast

from unrecurse.analysis.assignments import last_word
from unrecurse.analysis.scopes import definition
from unrecurse.analysis.syntax import parameters
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.ir import nodes as ir
from unrecurse.ir.flow import Liveness, bound_before, held_before
from unrecurse.ir.program import Procedure
from unrecurse.readable.annotations import PLAIN, declared_result, is_one_of
from unrecurse.readable.loop.self_calls import SelfCalls, late_readers

_GIVE_PLAIN_VALUES = frozenset(("len", "int", "float", "str", "bool", "ord", "chr", "repr"))


class Frames:
    def __init__(self, lowered: SelfCalls, procedure: Procedure):
        self.lowered = lowered
        self.procedure = procedure
        self.calls = [stmt for stmt in ir.walk(procedure.body) if isinstance(stmt, ir.Call)]
        arguments = parameters(definition(procedure.scope).args)
        self.annotated = {each.arg: each.annotation for each in arguments} | lowered.annotated
        self.fixed = self._fixed_parameters()
        self.live = Liveness(procedure.body)
        bound, held = bound_before(procedure), held_before(procedure)
        self.calls = [call for call in self.calls if call in bound]
        self._require_own_values(bound)
        temporaries, plain = lowered.names.temporaries, self._plain_variables()
        order = [*dict.fromkeys([*procedure.params, *procedure.variables, *sorted(temporaries)])]
        self.saved: dict[ir.Call, list[str]] = {}
        self.doubtful: set[str] = set()  # saved where they may not have been assigned yet
        for call in self.calls:
            passed = {arg.id for arg in call.args if isinstance(arg, ast.Name)}
            kept = held[call] - plain - temporaries - (passed & lowered.comprehended)
            needed = (self.live_after(call) | kept) - self.fixed
            self.saved[call] = [name for name in order if name in needed]
            self.doubtful |= set(self.saved[call]) - bound[call]

    def live_after(self, call: ir.Call) -> frozenset[str]:
        return self.live.after[call] - call.usage.writes

    def arguments(self, call: ir.Call) -> dict[str, ast.expr]:
        """The parameters that the call changes."""
        pairs = zip(self.lowered.assigned[call.at], call.args, strict=True)
        return {name: arg for name, arg in pairs if getattr(arg, "id", None) != name}

    def _fixed_parameters(self) -> set[str]:
        changed = {name for call in self.calls for name in self.arguments(call)}
        return set(self.procedure.params) - changed - ir.touched(self.procedure.body)

    def _require_own_values(self, bound: dict[ir.Stmt, frozenset[str]]) -> None:
        """No read may find the value that another activation left in a variable."""
        member, own = self.procedure.scope, set(self.procedure.variables)
        for stmt, known in bound.items():
            if stmt.usage.reads & own - known:
                raise Unsupported(member.node, "a variable may be read before it is assigned")
        for scope in late_readers(self.lowered.module, member):
            if any(
                owner is member and name not in self.fixed for name, owner in scope.free.items()
            ):
                raise Unsupported(scope.node, "a closure captures a variable that the loop reuses")

    def _plain_variables(self) -> set[str]:
        """Those that hold only numbers and strings, whose lifetimes nobody can see."""
        annotated = self.annotated
        declared = {name for name, kind in annotated.items() if is_one_of(kind, PLAIN)}
        plain = {*self.procedure.variables, *self.lowered.names.temporaries} - set(annotated)
        while lost := {
            name
            for stmt in ir.walk(self.procedure.body)
            for name in stmt.usage.touches & plain
            if not self._assigns_plain(stmt, plain | declared)
        }:
            plain -= lost
        return plain | declared

    def _assigns_plain(self, stmt: ir.Stmt, plain: set[str]) -> bool:
        match stmt:
            case ir.Release():
                return True
            case ir.Call():
                return is_one_of(declared_result(self.procedure.scope), PLAIN)
            case ir.Let(_, value) | ir.Do(ast.AugAssign(_, _, value)):
                return _is_plain(value, plain)
            case ir.For(_, ast.Name(iterator)):
                return iterator in self.lowered.counters
        return False


def _is_plain(value: ast.expr, plain: set[str]) -> bool:
    pending = [value]
    while pending:
        match pending.pop():
            case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
                pending += left, right
            case ast.UnaryOp(_, operand):
                pending.append(operand)
            case ast.Name(name) if name in plain:
                pass
            case ast.Call(ast.Name() as function) if last_word(function) in _GIVE_PLAIN_VALUES:
                pass
            case other if not isinstance(other, ast.Constant | ast.JoinedStr):
                return False
    return True
