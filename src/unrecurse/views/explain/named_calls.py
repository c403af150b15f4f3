"""Lowers one function so that each recursive call is a statement of its own, with no guard."""

import ast

from unrecurse.analysis.decorators import CACHES, DECORATOR, decorators
from unrecurse.analysis.scopes import Scope, definition, inwards, statements_of
from unrecurse.analysis.syntax import Function, descendants, parameters
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Names, Procedure, rewrite
from unrecurse.ir.syntax import STORE, changed, load, pack, placed, store
from unrecurse.ir.variables import acts_on_the_function
from unrecurse.lower.plan import Plan
from unrecurse.lower.statements import NO_LOOP, Loop
from unrecurse.readable.evidence import words_in
from unrecurse.readable.loop.self_calls import bind, late_readers
from unrecurse.readable.sites import How, Surroundings, Work
from unrecurse.readable.unrolling import Unroller
from unrecurse.views.explain.arms import as_branches, bound_by
from unrecurse.views.explain.by_hand import ByHand, escaping, simple_parameters

UNKNOWN_CALLEE = "it calls a function that is chosen as it runs"


def calls_by_name(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == name


class NamedCalls(Unroller):
    def __init__(
        self, plan: Plan, member: Scope, names: Names, by_hand: ByHand | None, assumed: list[str]
    ):
        sites = [site for site in plan.sites if site.caller in inwards(member)]
        hows = [(site, How.MAP if site.kind == "map" else How.CALL) for site in sites]
        around = Surroundings(plan.module, member)
        reyields = [*filter(None, (around.reyield_of(site.node) for site in sites))]
        if reyields:
            assumed.append("A loop that only yields each item again is read as `yield from`.")
        super().__init__(Work(plan.module, member, hows, reyields=reyields))
        names.taken |= self.names.taken
        self.names = names
        self._members = {each.name: each for each in plan.members}
        self._by_hand = by_hand
        self._assumed = assumed
        self._used: set[ast.AST] = set()
        self._closures: dict[str, ast.FunctionDef] = {}

    def procedure(self) -> Procedure:
        member, by_hand = self.scope, self._by_hand
        self._require_plain()
        if member.is_generator:
            self._find_delegations()
        self.mark(self.calls)
        assert isinstance(self.node.body, list)
        body = self._whole(self.node.body[-len(statements_of(member)) :])
        params = [each.arg for each in parameters(self.node.args)]
        for stmt in ir.walk(body):
            if isinstance(stmt, ir.Try | ir.With) and stmt.calls:
                raise Unsupported(member.node, "a recursive call stands in a `try` or a `with`")
            if isinstance(stmt, ir.For) and stmt.calls and "__next__" in words_in(self.module):
                raise Unsupported(member.node, "it loops in a file that defines its own `__next__`")
            if not isinstance(stmt, ir.Call) and not self.calls.keys().isdisjoint(stmt.parts):
                raise Unsupported(member.node, "a recursive call stands in an inner function")
            if by_hand and {by_hand.name, *self._closures} & (stmt.usage.reads | stmt.touched):
                raise Unsupported(member.node, "it keeps a continuation for later")
        if by_hand:
            params.remove(by_hand.name)
            self.variables.remove(by_hand.name)
        body = rewrite(body, lambda stmt: [] if isinstance(stmt, ir.Release) else None)
        return Procedure(member.name, member, params, self.variables, body)

    def _require_plain(self) -> None:
        member, module = self.scope, self.module
        if member.is_async:
            raise Unsupported(member.node, "it is a coroutine")
        if any(origin not in (DECORATOR, *CACHES) for _, origin in decorators(module, member)):
            raise Unsupported(member.node, "its calls pass through a decorator")
        is_private = member.private_prefix and any("__" in name for name in member.used)
        if is_private or "super" in member.used:
            raise Unsupported(member.node, "it uses `super` or a private name of its class")
        if any(owner.kind == "type_parameters" for owner in member.free.values()):
            raise Unsupported(member.node, "it uses its type parameters as it runs")
        definitions = [
            scope for scope in inwards(member)[1:] if scope.kind in ("function", "class")
        ]
        for scope in () if self._by_hand else (*definitions, *late_readers(module, member)):
            if member in scope.free.values():
                raise Unsupported(scope.node, "an inner function shares its variables")

    def _find_delegations(self) -> None:
        """A generator is really called by the `yield from` around the call that makes it."""
        made = {n.value: n for n in descendants(self.node) if isinstance(n, ast.YieldFrom)}
        if self._by_hand or not made.keys() >= self.calls.keys() or How.MAP in self.calls.values():
            raise Unsupported(self.scope.node, "it takes a generator's items one at a time")
        self.calls = {made[call]: How.CALL for call in made if call in self.calls}

    def _whole(self, statements: list[ast.stmt]) -> ir.Block:
        return self.suite([*statements, ast.Return(None)])

    def statement(self, node: ast.stmt, loop: Loop) -> None:
        match node:
            case ast.Match():
                self._match(node, loop)
            case ast.Return(ast.IfExp(test, first, second) as choice) if (
                self._by_hand or choice in self.spine
            ):
                arms = [self.suite([changed(node, value=arm)]) for arm in (first, second)]
                self.branch(test, arms[0], arms[1], choice)
            case ast.Return(value) if self._by_hand:
                self._pass_on(value or ast.Constant(None), self._by_hand)
            case ast.FunctionDef(decorator_list=[]) if self._by_hand:
                self._closures[node.name] = node
            case ast.AnnAssign(ast.Name() as target, _, value):
                self.emit(*([ir.Let(target, self.value(value), node)] if value else []))
            case _:
                super().statement(node, loop)

    def _hold_source(self, clause: ast.comprehension) -> None:
        """A textbook does not care when an iterator dies."""

    def _can_wait(self, name: str, call: ast.Call, lazy: ast.GeneratorExp) -> bool:
        """Otherwise `sum` would need extra code that adds exactly as the builtin does."""
        if name == "sum" and not super()._can_wait(name, call, lazy):
            self._assumed.append("`sum` is taken to add numbers, so it can wait for all of them.")
            return True
        return super()._can_wait(name, call, lazy)

    def _match(self, node: ast.Match, loop: Loop) -> None:
        if any(case.guard in self.spine for case in node.cases):
            raise Unsupported(node, "a recursive call stands in the guard of a `case`")
        subject = self.value(node.subject)
        bound = {name for case in node.cases for name in bound_by(case)}
        if not isinstance(subject, ast.Name) or subject.id in bound:
            subject = self.named(subject, "subject")
        self.emit(*as_branches(node, subject, [self.suite(case.body, loop) for case in node.cases]))

    def _value(self, node: ast.expr) -> ast.expr:
        if node not in self.calls:
            return super()._value(node)
        if self._by_hand:
            raise Unsupported(node, "it both passes continuations and waits for results")
        call = node.value if isinstance(node, ast.YieldFrom) else node
        assert isinstance(call, ast.Call)
        result = self.names.temporary("value")
        self._call(call, store(result))
        return placed(load(result), node)

    def _call(self, node: ast.Call, target: ast.Name, left_out: str = "") -> None:
        is_method = isinstance(node.func, ast.Attribute)
        receiver = [node.func.value] if isinstance(node.func, ast.Attribute) else []
        callee = self._members[getattr(node.func, "attr" if is_method else "id")]
        given = bind(callee, changed(node, args=[*receiver, *node.args]))
        given.pop(left_out, None)
        if any(map(acts_on_the_function, given.values())):
            raise Unsupported(node, "an argument assigns a variable")
        params = [each.arg for each in parameters(definition(callee).args) if each.arg in given]
        values = ast.Tuple(list(given.values()), ast.Load())
        if [*given] == params:
            self.operands(values)
        else:  # by keyword, in another order
            values.elts = [self.evaluated(value) for value in values.elts]
        given = dict(zip(given, values.elts, strict=True))
        self.emit(ir.Call(target, callee.name, [given[name] for name in params], node))

    def _pass_on(self, value: ast.expr, by_hand: ByHand) -> None:
        """A `return` in a function that was given a continuation."""
        if isinstance(value, ast.Call) and calls_by_name(value, by_hand.name):
            if value.keywords or ast.Starred in map(type, value.args):
                raise Unsupported(value, "its continuations take different arguments")
            given = value.args[0] if by_hand.arity == 1 else pack(value.args)
            self.emit(ir.Return(self.value(given), value))
        elif isinstance(value, ast.Call) and value in self.calls:
            callee = self._members.get(getattr(value.func, "id", ""))
            if not callee:
                raise Unsupported(value, UNKNOWN_CALLEE)
            self._continue(value, bind(callee, value)[by_hand.name], by_hand)
        else:
            self.emit(ir.Return(escaping(self.value(value)), value))

    def _continue(self, node: ast.Call, given: ast.expr, by_hand: ByHand) -> None:
        name = getattr(given, "id", "")
        result = self.names.temporary("value")
        if name == by_hand.name:
            self._call(node, store(result), by_hand.name)
            self.emit(ir.Return(load(result), node))
            return
        closure = self._closures.get(name, given)
        params = simple_parameters(closure) if isinstance(closure, Function) else None
        if params is None or len(params) != by_hand.arity or not self._is_first_use(closure):
            raise Unsupported(given, "a continuation is not a plain lambda or `def`, used once")
        assert isinstance(closure, Function)
        self.variables += (v for v in self._scope_of(closure).bindings if v not in self.variables)
        self._call(node, store(params[0] if by_hand.arity == 1 else result), by_hand.name)
        if by_hand.arity > 1:
            self.do("VALUES = RESULT", node, VALUES=pack(map(store, params), STORE), RESULT=result)
        if isinstance(closure.body, list):
            self.emit(*self._whole(closure.body))
        else:
            self.statement(ast.Return(closure.body), NO_LOOP)

    def _scope_of(self, closure: ast.AST) -> Scope:
        return next(scope for scope in inwards(self.scope) if self.copies[scope.node] is closure)

    def _is_first_use(self, closure: ast.AST) -> bool:
        """Lowering changes the syntax that it reads, and `nonlocal` would outlive a frame."""
        is_first = closure not in self._used
        self._used.add(closure)
        return is_first and not any(isinstance(n, ast.Nonlocal) for n in descendants(closure))
