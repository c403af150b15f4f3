"""A function that calls itself, as IR in which each of those calls is a statement.

    return 1 + size(node.rest)    =>    value = call size(node.rest); return 1 + value

Raises Unsupported where activations could not share one set of variables, as a loop needs.
"""

import ast
import functools
from collections.abc import Iterator
from dataclasses import replace

from unrecurse.analysis.assignments import decorator_names
from unrecurse.analysis.calls import Site
from unrecurse.analysis.scopes import Module, Scope, definition, inwards
from unrecurse.analysis.signatures import defaults_of
from unrecurse.analysis.syntax import docstring_in, own_nodes, parameters
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.ir import nodes as ir
from unrecurse.ir.exits import tidy_exits
from unrecurse.ir.program import Procedure, rewrite
from unrecurse.ir.syntax import changed, copy, expression, load, negation, placed, statement, store
from unrecurse.ir.variables import acts_on_the_function
from unrecurse.legality.placement import parents_in
from unrecurse.lower.arguments import has_stars, matched
from unrecurse.lower.quirks import in_its_order
from unrecurse.lower.statements import Loop
from unrecurse.readable.annotations import declared_result, is_one_of
from unrecurse.readable.evidence import cleanups_at_yields, is_list, words_in
from unrecurse.readable.sites import How, Surroundings, Work, iterated_by
from unrecurse.readable.tags import result_hint, tag_at, tags_of
from unrecurse.readable.unrolling import Unroller

_RESUMERS = (ast.YieldFrom, ast.Await)
_UNSHAREABLE = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Match)
_HOOKS = frozenset(("__getattr__", "__getattribute__"))


def bind(member: Scope, call: ast.Call) -> dict[str, ast.expr]:
    """Each parameter's argument, in the order of evaluation."""
    given = definition(member).args
    values = None if given.vararg or given.kwarg or has_stars(call) else matched(member, call)
    if values is None:
        raise Unsupported(call, "its arguments are bound as it runs")
    names = {value: name for name, value in values.items()}
    bound = {names[value]: value for value in (*call.args, *(k.value for k in call.keywords))}
    omitted = {name: value for name, value in defaults_of(member).items() if name not in bound}
    if not all(map(is_literal, omitted.values())):
        raise Unsupported(call, "it leaves out an argument whose default is no literal")
    return bound | {name: copy(omitted[name]) for name in values if name in omitted}


def is_literal(node: ast.expr | None) -> bool:
    match node:
        case ast.Constant() | ast.UnaryOp(_, ast.Constant()) | ast.Tuple([]):
            return True
    return False


class SelfCalls(Unroller):
    """`procedure` is the result. A call's `args` are in the order of `assigned[call.at]`."""

    def __init__(self, work: Work, trusted: set[ast.AST]):
        """`trusted` holds the calls whose callee is sure to be the function itself."""
        member = work.member
        _require_shareable(member)
        makers = (site._replace(node=iterated_by(site) or site.node) for site in work.makers)
        calls = [*work.calls, *((site, How.CALL) for site in makers)]
        super().__init__(replace(work, calls=calls, iterated=[]))
        self.tags = tags_of(site for site, _ in calls)
        self.params = [each.arg for each in parameters(self.node.args)]
        self.assigned: dict[ast.AST | None, list[str]] = {}
        self.counters: set[str] = set()  # the iterators over a `range`
        self.own: list[ast.stmt] = []  # finds the method that its guards compare with
        self.typed_results: dict[str, ast.expr] = {}  # what overrides give, with its type
        self._trusts = len(trusted) == len(calls)
        assert isinstance(self.node.body, list)
        if member.is_generator or member.is_async:
            self._find_resumers([site for site, _ in calls])
        self.mark(self.calls)
        if any(isinstance(node, ast.Raise) for node in self.spine):
            raise Unsupported(member.node, "an exception in a variable would hold its own frame")
        body = self.suite(self.node.body[len(docstring_in(self.node.body)) :])
        if ir.falls(body):
            body.append(ir.Return(ast.Constant(None)))
        for stmt in ir.walk(body):
            if isinstance(stmt, ir.Try | ir.With) and stmt.calls:
                raise Unsupported(member.node, "a call stands in a `try` or a `with`")
        body = rewrite(tidy_exits(body), self._name_iterator)
        self.procedure = Procedure(member.name, member, self.params, self.variables, body)

    def _name_iterator(self, loop: ir.Stmt) -> ir.Block | None:
        """A loop that a call interrupts goes on from an iterator in a variable."""
        if not (isinstance(loop, ir.For) and loop.calls):
            return None
        if loop.is_async:
            raise Unsupported(self.node, "a call stands in `async for`")
        name = self.names.temporary(self._iterator_name(loop.target))
        if (
            isinstance(loop.iterable, ast.Call)
            and self.origin(loop.iterable.func) == "builtins.range"
        ):
            self.counters.add(name)
        start = self.resumable(in_its_order(loop.iterable, was_header=True))
        return [ir.let(name, start, loop.at), loop.but(iterable=load(name), resumable=True)]

    def _find_resumers(self, sites: list[Site]) -> None:
        """Treats the `yield from` or `await` around each call as the call itself."""
        parents = parents_in(self.node)
        if cleanups_at_yields(self.scope):
            raise Unsupported(self.node, "it suspends inside a `try` or a `with`")
        for site in sites:
            call = self.copies[site.node]
            resumer = parents[call]
            if not isinstance(resumer, _RESUMERS) or call not in self.calls:
                raise Unsupported(
                    call, "it loops over its own items, and does not just pass them on"
                )
            self.calls[resumer] = self.calls.pop(call)

    def statement(self, node: ast.stmt, loop: Loop) -> None:
        match node:
            case ast.Return(ast.IfExp(test, first, second) as choice) | ast.Assign(
                [ast.Name()], ast.IfExp(test, first, second) as choice
            ) if first in self.spine or second in self.spine:
                arms: list[ast.stmt] = [changed(node, value=arm) for arm in (first, second)]
                self.spine.update(arms)
                self.branch(test, self.suite(arms[:1], loop), self.suite(arms[1:], loop), choice)
            case ast.Return(ast.BoolOp(operator, [first, *rest]) as either) if (
                not self.spine.isdisjoint(rest)
            ):
                value = self.evaluated(first)
                decides = copy(value) if isinstance(operator, ast.Or) else negation(copy(value))
                self.emit(ir.If(decides, [ir.Return(value, node)]))
                others = changed(either, values=rest) if len(rest) > 1 else rest[0]
                self.spine.update((others, last := changed(node, value=others)))
                self.statement(last, loop)
            case ast.AnnAssign(ast.Name(name) as target, annotation, value):
                # The loop may hold this statement twice, or assign the variable before it.
                self.annotated.setdefault(name, annotation)
                if value:
                    self.emit(ir.Let(target, self.value(value), node))
            case _:
                super().statement(node, loop)

    def _hold_source(self, clause: ast.comprehension) -> None:
        """Frames save the iterator already. From 3.15 they need a new iterable as well."""
        if self._is_lost(clause.iter):
            clause.iter = self._kept(clause.iter)

    def _type_to_restore(self, returned: ast.expr) -> None:
        """The loop's own variable for results has the declared type."""

    def _value(self, node: ast.expr) -> ast.expr:
        how = self.calls.get(node)
        if how is None:
            return super()._value(node)
        result = self.names.temporary(result_hint(tag_at(self.tags, node), self.names.taken))
        call = node.value if isinstance(node, _RESUMERS) else node
        is_read = how is How.PROPERTY or call in self.objects
        if is_read and isinstance(node, ast.Attribute | ast.YieldFrom):
            owner = node.value = self._in_variable(self.value(node.value), "owner")
            template = "getattr(type(X), NAME, None) is OWN"
            is_own = expression(
                template,
                X=owner,
                NAME=ast.Constant(getattr(node, "attr", "__iter__")),
                OWN=self._own,
            )
            self._guarded(is_own, result, {self.params[0]: owner}, node)
        elif how is not How.CALL or not isinstance(call, ast.Call):
            raise Unsupported(node, "a builtin or an operator makes the call")
        elif self._trusts:
            self.operands(call)
            self._enter(result, bind(self.scope, call), node)
        else:
            waits = not self.spine.isdisjoint((*call.args, *call.keywords))
            name = self.names.temporary("method") if waits else self._method
            self.emit(ir.let(name, self.value(call.func), call.func))
            self.declared[name] = expression("_ur_Any")
            method = call.func = load(name)
            self.operands(call)
            if decorator_names(self.scope) == ["staticmethod"]:
                test, receiver = "M is OWN", []
            else:
                test = "getattr(M, '__func__', None) is OWN"
                receiver = [expression("M.__self__", M=method)]
            bound = bind(self.scope, changed(call, args=[*receiver, *call.args]))
            kind = None if self.scope.is_generator else declared_result(self.scope)
            self.typed_results |= (
                {result: copy(kind)}
                if kind and not is_one_of(kind, frozenset(("None", "Any")))
                else {}
            )
            self._guarded(expression(test, M=method, OWN=self._own), result, bound, node)
        return placed(load(result), node)

    @functools.cached_property
    def _method(self) -> str:
        """One variable serves all the calls that are made as soon as they are looked up."""
        return self.names.temporary("method")

    def _in_variable(self, value: ast.expr, hint: str) -> ast.expr:
        return value if isinstance(value, ast.Name) else self.named(value, hint)

    @functools.cached_property
    def _own(self) -> str:
        """A variable for the method, which is False if other code has wrapped or replaced it."""
        is_property = How.PROPERTY in self.calls.values()
        allowed = [["property"]] if is_property else [[], ["staticmethod"], ["classmethod"]]
        owner = _named_class(self.module, self.scope)
        is_hooked = is_property and not _HOOKS.isdisjoint(words_in(self.module))
        if not owner or is_hooked or decorator_names(self.scope) not in allowed:
            raise Unsupported(self.node, "the loop could not tell that a callee is the function")
        name = self.names.fresh("own" if "own" not in self.names.taken else "me")
        self.declared[name] = expression("_ur_Any")
        found = expression(f"OWNER.{self.scope.name}", OWNER=owner.name)
        if decorator_names(self.scope) == ["classmethod"]:
            found = expression("getattr(X, '__func__', None)", X=found)
        self.own = [statement("OWN = X", OWN=name, X=found)]
        function = self.names.fresh("get") if is_property else name
        if is_property:
            getter = "F = OWN.fget if type(OWN) is property else None"
            self.own.append(statement(getter, F=function, OWN=name))
        is_other = "type(F) is not _ur_FunctionType or F.__code__ is not _ur_sys._getframe().f_code"
        self.own.append(statement(f"if {is_other}: OWN = False", F=function, OWN=name))
        return name

    def _guarded(
        self, test: ast.expr, result: str, bound: dict[str, ast.expr], at: ast.expr
    ) -> None:
        with self.nested() as own:
            self._enter(result, bound, at)
        self.emit(ir.If(test, own, [ir.let(result, copy(at), at)]))

    def _enter(self, result: str, bound: dict[str, ast.expr], at: ast.AST) -> None:
        if any(map(acts_on_the_function, bound.values())):
            raise Unsupported(at, "an argument assigns a variable or suspends")
        self.assigned[at] = list(bound)
        self.emit(ir.Call(store(result), self.scope.name, list(bound.values()), at))


def _named_class(module: Module, method: Scope) -> Scope | None:
    """The class of a method, if its name is sure to lead to this very method."""
    owner = method.defining_class
    home = method.root  # A class inside a function is made anew by each call.
    if not owner or method.resolve(owner.name) is not home:
        return None
    is_plain = set(decorator_names(owner)) <= {"dataclass", "final"}
    is_once = owner.bindings.get(method.mangle(method.name)) == [method.node]
    return owner if is_plain and is_once and home.bindings[owner.name] == [owner.node] else None


def _require_shareable(member: Scope) -> None:
    if member.kind == "lambda" or (member.is_async and member.is_generator):
        raise Unsupported(member.node, "a lambda or an async generator cannot become a loop")
    for node in member.nodes:
        deleted = node.targets if isinstance(node, ast.Delete) else []
        if isinstance(node, _UNSHAREABLE) or type(node).__name__ in ("TypeAlias", "TemplateStr"):
            raise Unsupported(node, "a `match` or a nested definition reads better in place")
        if any(isinstance(n, ast.Return) for n in own_nodes(getattr(node, "finalbody", ()))):
            raise Unsupported(node, "a `finally` may abandon one result for another")
        if not all(isinstance(target, ast.Subscript | ast.Attribute) for target in deleted):
            raise Unsupported(node, "it deletes a variable")
    prefix = member.private_prefix
    if prefix and any(name.startswith(f"{prefix}__") for name in member.bindings):
        raise Unsupported(member.node, "a variable is private to its class")


def late_readers(module: Module, member: Scope) -> Iterator[Scope]:
    """The lambdas and generator expressions that may read a variable after it has been reused."""
    around = Surroundings(module, member)
    parents = around.parents
    for scope in inwards(member)[1:]:
        parent = parents[scope.node]
        if scope.kind == "lambda":
            match parent, parents.get(parent):
                case ast.keyword("key"), ast.Call(ast.Name("sorted" | "min" | "max")):
                    continue
                case ast.keyword("key"), ast.Call(ast.Attribute(items, "sort")) if is_list(
                    member, items
                ):
                    continue
            yield scope
        elif scope.is_generator and not around.consumer(scope.node):
            yield scope
