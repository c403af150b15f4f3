"""Infers what kind of value each variable may hold.

Two kinds of pass need this. Those that rearrange arithmetic may do so only on exact ints, as a
subclass could notice. Those that end lifetimes need only save and release a variable that may hold
the last reference to an object. A property or `__getitem__` may return a new object, so every
attribute and item counts as one of those.
"""

import ast
import enum
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

from unrecurse.analysis.syntax import descendants
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure, Program
from unrecurse.ir.syntax import builtin_named
from unrecurse.passes.facts.arithmetic import constant_of, offset_of
from unrecurse.passes.facts.effects import builtin_called, invariants, may_handle_a_call
from unrecurse.runtime.portable import PREFIX
from unrecurse.runtime.segments import any_depth


class Kind(enum.IntEnum):
    """Each kind promises less than the one before, so `max` gives a kind that covers two."""

    NOTHING = 0  # no assignment has been seen
    INT = 1  # exactly an int, and no subclass
    PLAIN = 2  # a number, string, bytes or None, whose death nobody can observe
    ROOTED = 3  # any object, which code outside the machine keeps alive for the whole run
    BORROWED = 4  # any object, which a caller's variable keeps alive until this call returns
    OWNED = 5  # any object, to which this may be the last reference


Assumed = Mapping[str, frozenset[str]]  # each procedure's parameters that are known to be ints

_BITWISE = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.LShift, ast.RShift)
INT_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod, *_BITWISE)
_RESULT = "return"  # a procedure's result is recorded as a variable of this name
_RESULTS = {"len": Kind.INT, "ord": Kind.INT, "int": Kind.INT}


class Values:
    """Gives each variable one kind that covers all its assignments, whatever their order."""

    def __init__(self, program: Program, ints: Assumed):
        self.program = program
        self.variables: defaultdict[tuple[str, str], Kind] = defaultdict(lambda: Kind.NOTHING)
        self._locals = {name: program.locals_of(p) for name, p in program.procedures.items()}
        self._fixed = {name: set(p.params) - p.shared for name, p in program.procedures.items()}
        statements = [(p, stmt) for p in program.procedures.values() for stmt in ir.walk(p.body)]
        for procedure, stmt in statements:
            self._fixed[procedure.name] -= stmt.usage.touches
        for name, procedure in program.procedures.items():
            for param in procedure.params:
                is_int = param in ints.get(name, ()) or param in program.initial
                held = Kind.ROOTED if param in self._fixed[name] else Kind.OWNED
                self.variables[name, param] = Kind.INT if is_int else held
            for variable in procedure.shared:
                self.variables[name, variable] = Kind.OWNED
        constant = invariants(program)
        # A caller that catches an error may rebind the variable that it passed. The callee's
        # traceback must still keep the value alive, so the callee cannot merely borrow it.
        self._lends = not may_handle_a_call(program)
        self._changing = {n: set(p.variables) - constant for n, p in program.procedures.items()}
        settled = False
        while not settled:
            settled = True
            for procedure, stmt in statements:
                for key, kind in self._flows(procedure, stmt):
                    if kind > self.variables[key]:
                        self.variables[key] = kind
                        settled = False

    def of_variable(self, procedure: Procedure, name: str) -> Kind:
        return self.variables[procedure.name, name]

    def int_params(self, procedure: Procedure) -> list[str]:
        return [p for p in procedure.params if self.of_variable(procedure, p) == Kind.INT]

    def declare(self, procedure: Procedure, name: str, kind: Kind, original: str) -> None:
        """Record a temporary that a pass has made in place of the variable `original`."""
        if original in self.never_literal:
            self.never_literal.add(name)
        self._locals[procedure.name] |= {name}
        self.variables[procedure.name, name] = kind

    def locals_of(self, procedure: Procedure) -> frozenset[str]:
        return self._locals[procedure.name] | self.program.names.temporaries

    def of_result(self, callee: str) -> Kind:
        return self.variables[callee, _RESULT]

    def _flows(self, procedure: Procedure, stmt: ir.Stmt) -> Iterator[tuple[tuple[str, str], Kind]]:
        stored: dict[str, Kind] = {}
        match stmt:
            case ir.Release():
                return
            case ir.Let(target, value) | ir.Do(ast.Assign([target], value)):
                stored.update(self._unpacked(procedure, target, value))
            case ir.Do(ast.AugAssign(ast.Name(name) as target, operator, value)):
                stored[name] = self.of(procedure, ast.BinOp(target, operator, value))
            case ir.For(ast.Name(name), ast.Call() as source):
                if self._genuine(source) == "range":
                    stored[name] = Kind.INT
            case ir.Return(value):
                kind = self.of(procedure, value)
                yield (procedure.name, _RESULT), Kind.OWNED if kind > Kind.ROOTED else kind
            case ir.Call(target, callee, args):
                for param, value in zip(self.program.procedures[callee].params, args, strict=True):
                    takes_over = stmt.tail and self.hands_over(procedure, stmt, value)
                    kind = (
                        self.of(procedure, value) if takes_over else self._passed(procedure, value)
                    )
                    yield (callee, param), kind
                if target:
                    stored[target.id] = self.of_result(callee)
                elif stmt.tail:
                    yield (procedure.name, _RESULT), self.of_result(callee)
        for name in stmt.usage.touches & self._locals[procedure.name]:
            yield (procedure.name, name), stored.get(name, Kind.OWNED)

    def _unpacked(
        self, procedure: Procedure, target: ast.expr, value: ast.expr
    ) -> Iterator[tuple[str, Kind]]:
        if isinstance(target, ast.Name):
            yield target.id, self.of(procedure, value)
        elif isinstance(target, ast.Tuple | ast.List) and isinstance(value, ast.Tuple):
            names = [part.id for part in target.elts if isinstance(part, ast.Name)]
            has_star = any(isinstance(part, ast.Starred) for part in value.elts)
            if not has_star and len(set(names)) == len(target.elts) == len(value.elts):
                kinds = (self.of(procedure, part) for part in value.elts)
                yield from zip(names, kinds, strict=True)

    def hands_over(self, procedure: Procedure, call: ir.Call, value: ast.expr) -> bool:
        """Whether passing this argument keeps the caller's variable alive for just long enough.

        It does if the callee never rebinds the parameter, and if neither function has a second
        changing variable, whose value might have to die before or after this one.
        """
        callee = self.program.procedures[call.callee]
        params = [p for p, given in zip(callee.params, call.args, strict=True) if given is value]
        return (
            isinstance(value, ast.Name)
            and params[0] in self._fixed[callee.name]
            and self._changing[callee.name] == {params[0]}
            and value.id in procedure.variables
            and self._changing[procedure.name] == {value.id}
        )

    def _passed(self, procedure: Procedure, value: ast.expr) -> Kind:
        kind = self.of(procedure, value)
        held = isinstance(value, ast.Name) and value.id in procedure.variables
        return min(kind, Kind.BORROWED) if held and self._lends else kind

    @any_depth
    def of(self, procedure: Procedure, node: ast.expr) -> Kind:
        if isinstance(node, ast.Name):
            if node.id in self._locals[procedure.name]:
                return self.variables[procedure.name, node.id]
            return Kind.ROOTED if node.id.startswith(PREFIX) else Kind.OWNED
        if isinstance(node, ast.Constant):
            return Kind.INT if type(node.value) is int else Kind.PLAIN
        match node:
            case ast.BinOp(left, operator, right):
                exact = Kind.INT if isinstance(operator, INT_OPERATORS) else Kind.PLAIN
                return self._computed(procedure, [left, right], exact)
            case ast.Subscript(whole):
                return self._computed(procedure, [whole], Kind.PLAIN)
            case ast.IfExp(test, body, orelse):
                arms = [body] if self.is_true(procedure, test) else [body, orelse]
                return max(self.of(procedure, arm) for arm in arms)
            case ast.Call(_, args, []):
                name = self._genuine(node)
                if name == "abs" or (name in ("min", "max") and len(args) > 1):
                    return self._computed(procedure, args, Kind.INT)
                return _RESULTS.get(name, Kind.OWNED)
            case ast.UnaryOp(ast.Not()) | ast.JoinedStr([_, _, *_]):
                return Kind.PLAIN
            case ast.UnaryOp(_, operand):
                return self._computed(procedure, [operand], Kind.INT)
            case ast.Compare(left, operators, others):
                if all(isinstance(o, ast.Is | ast.IsNot | ast.In | ast.NotIn) for o in operators):
                    return Kind.PLAIN
                return self._computed(procedure, [left, *others], Kind.PLAIN)
            case ast.BoolOp(_, operands):
                return max(self.of(procedure, operand) for operand in operands)
        return Kind.OWNED

    def _genuine(self, call: ast.Call) -> str:
        name = builtin_called(self.program, call) or ""
        return name if name in self.program.genuine or builtin_named(call.func) else ""

    def _computed(self, procedure: Procedure, operands: list[ast.expr], least: Kind) -> Kind:
        kind = max(self.of(procedure, operand) for operand in operands)
        return Kind.OWNED if kind > Kind.PLAIN else max(kind, least)

    def cannot_fail(self, procedure: Procedure) -> bool:
        """Whether it only adds, multiplies and compares ints, or divides them by literals."""
        nodes = (node for stmt in ir.walk(procedure.body) for node in stmt.parts)
        return all(self._is_total(procedure, node) for node in nodes)

    def _is_total(self, procedure: Procedure, node: ast.AST) -> bool:
        match node:
            case ast.Compare() | ast.BoolOp():
                return True
            case ast.BinOp(_, ast.FloorDiv() | ast.Mod(), divisor):
                return bool(constant_of(divisor))
            case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult()):
                return True
            case ast.Name() | ast.Constant() | ast.IfExp() | ast.UnaryOp():
                return self.of(procedure, node) == Kind.INT
        return False

    def is_steady(self, procedure: Procedure, node: ast.expr) -> bool:
        """Whether this is cheap and has no effect, like `n` or `n - 1`, and may be repeated."""
        name, _ = offset_of(node)
        if name is None or name not in self._locals[procedure.name] or name in procedure.shared:
            return isinstance(node, ast.Constant) and type(node.value) is int
        is_int = self.of_variable(procedure, name) == Kind.INT
        return isinstance(node, ast.Name) or (is_int and name in self.counters)

    def may_replace(self, procedure: Procedure, param: str, node: ast.expr) -> bool:
        """Whether an inlined callee may use the argument itself in place of the parameter."""
        is_odd = isinstance(node, ast.Constant) and param in self.never_literal
        return self.is_steady(procedure, node) and not is_odd

    @cached_property
    def never_literal(self) -> set[str]:
        """The variables that must not be replaced by a number.

        CPython warns of `0 is None`, `0[i]` and `0()`, and a set of literals may iterate in another
        order than the same set of variables.
        """
        found: list[ast.expr] = []
        for stmt in self.program.statements():
            for node in stmt.parts:
                match node:
                    case ast.Subscript(operand) | ast.Call(operand):
                        found.append(operand)
                    case ast.MatchClass(whole) | ast.MatchValue(whole) | (ast.Set() as whole):
                        found += (part for part in descendants(whole) if isinstance(part, ast.Name))
                    case ast.Compare(left, operators, others) if any(
                        isinstance(operator, ast.Is | ast.IsNot) for operator in operators
                    ):
                        found += (left, *others)
        return {node.id for node in found if isinstance(node, ast.Name)}

    @cached_property
    def counters(self) -> set[str | None]:
        """The variables for which an argument such as `n - 1` is free to copy into tests.

        They are compared with a constant or with each other, so `n - 1 < 2` folds to `n < 3`.
        """
        tests = (stmt.test for stmt in self.program.statements() if isinstance(stmt, ir.If))
        found = set()
        for node in (node for test in tests for node in descendants(ast.UnaryOp(ast.Not(), test))):
            match node:
                case ast.Compare(left, [_], [right]) if constant_of(right) is not None:
                    found.add(offset_of(left)[0])
                case ast.Compare(ast.Name(first), [_], [ast.Name(second)]) if any(
                    changing >= {first, second} for changing in self._changing.values()
                ):
                    found.update((first, second))
                case ast.UnaryOp(ast.Not(), ast.Name(name)):
                    found.add(name)
        return found

    def is_true(self, procedure: Procedure, test: ast.expr) -> bool:
        """Whether this is a generated `type(x) is int` whose `x` is known to be an int."""
        match test:
            case ast.BoolOp(ast.Or(), [first, *_]):
                return self.is_true(procedure, first)
            case ast.BoolOp(ast.And(), parts):
                return all(self.is_true(procedure, part) for part in parts)
            case ast.Compare(ast.Call(function, [value]), [ast.Is()], [kind]):
                is_test = (builtin_named(function), builtin_named(kind)) == ("type", "int")
                return is_test and self.of(procedure, value) <= Kind.INT
        return False
