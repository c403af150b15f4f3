"""A recursive call, with the guard that checks who the callee really is.

child.total()    =>    method = child.total
                       if <method is a bound `total`>: result = call total(method.__self__)
                       else: result = method()
"""

import ast
from functools import partial

from unrecurse.analysis.calls import Site, Target
from unrecurse.analysis.decorators import decorators
from unrecurse.analysis.scopes import Scope, definition
from unrecurse.analysis.syntax import parameters
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.ir import nodes as ir
from unrecurse.ir.syntax import all_of, changed, copy, expression, load, placed, store
from unrecurse.lower.arguments import accepts, bind, has_stars, settle_arguments
from unrecurse.lower.builder import Builder
from unrecurse.lower.caches import through_cache
from unrecurse.lower.plan import Role


def lower_call(builder: Builder, call: ast.Call, around: ast.expr) -> ast.expr:
    """`around` is the call, or the `await` or `yield from` that resumes it."""
    return _Site(builder, builder.sites[call], call, around).lower()


class _Site:
    def __init__(self, builder: Builder, site: Site, call: ast.Call, around: ast.expr):
        self.builder = builder
        self.plan = builder.plan
        self.site = site
        self.call = call
        self.around = around
        self.result = builder.names.temporary("value")
        self.written = call.func
        self.receiver = self._own_receiver()

    def lower(self) -> ast.expr:
        builder, call = self.builder, self.call
        targets = [t for t in self.site.targets if accepts(t.function, self._with_receiver(t))]
        if self.plan.trusts(self.site) and targets:
            builder.operands(call, self.written)
            self._enter(targets[0], self.written)
            return placed(load(self.result), call)
        waits = any(part in builder.spine for part in (*call.args, *call.keywords))
        callee = builder.value(call.func)
        if waits or not isinstance(callee, ast.Name):
            callee = builder.named(callee, "callee", lookup=True)
        builder.operands(call, callee)
        if targets:
            builder.remarks.append(ir.Remark(call, "guarded", "the callee is checked as it runs"))
        self._dispatch(targets, callee)
        return placed(load(self.result), call)

    def _own_receiver(self) -> ast.Name | None:
        """The caller's first parameter, where the callee is evidently a method of it."""
        match self.written if self.builder.scope.defining_class else None:
            case ast.Attribute(_, name) if self._is_field(name):
                return None
            case (
                ast.Attribute(ast.Name() as receiver)
                | ast.Attribute(ast.Call(ast.Name("super"), [_, ast.Name() as receiver]))
                | ast.Call(ast.Name("getattr"), [ast.Name() as receiver, *_])
            ):
                first = parameters(definition(self.builder.scope).args)[:1]
                if first and first[0].arg == receiver.id and receiver.id in self.builder.stable:
                    kinds = {self._is_class_method(t.function) for t in self.site.targets}
                    if kinds == {self._is_class_method(self.builder.scope)}:
                        return receiver
        return None

    def _is_field(self, name: str) -> bool:
        """Whether it is data, such as `self.forward`, which may hold another object's method."""
        methods = (target.function.mangle(target.function.name) for target in self.site.targets)
        return name in self.plan.module.stored_attributes and name not in methods

    def _is_class_method(self, member: Scope) -> bool:
        return "builtins.classmethod" in dict(decorators(self.plan.module, member)).values()

    def _with_receiver(self, target: Target) -> ast.Call:
        if not target.bound:
            return self.call
        receiver = self.receiver or expression("M.__self__", M=self.call.func)
        return changed(self.call, args=[receiver, *self.call.args])

    def _dispatch(self, targets: list[Target], callee: ast.expr) -> None:
        builder = self.builder
        plain = callee
        has_subject = self.call.args and not isinstance(self.call.args[0], ast.Starred)
        if self.site.kind == "singledispatch" and self.call.args and not has_subject:
            raise Unsupported(self.call, "a `*` hides the argument that it dispatches on")
        if self.site.kind == "singledispatch" and has_subject:
            self.call = settle_arguments(builder, self.call)
            chosen = expression("_ur_implementation(F, X)", F=callee, X=self.call.args[0])
            plain = builder.named(chosen, "function")
        method = expression("M.__func__", M=callee)
        is_method = self._is_method(callee)
        if sum(target.bound for target in targets) > 1:
            method = builder.named(
                ast.IfExp(all_of(is_method), method, ast.Constant(None)), "method"
            )
            is_method = []
        arms = []
        for target in targets:
            function = method if target.bound else plain
            tests = [*(is_method if target.bound else ()), self._is(function, target.function)]
            arms.append((all_of(tests), target, function))
        self._choose(arms, self._assumption(targets[0]) if len(targets) == 1 else None)

    def _choose(
        self,
        arms: list[tuple[ast.expr, Target, ast.expr]],
        assumes: ast.expr | None,
    ) -> None:
        """Each arm has a test, the member that it recognises, and that member's function."""
        builder, blocks = self.builder, []
        for _, target, function in arms:
            member = target.function
            is_one = not (self.plan.is_closure(member) or self.plan.is_cached(member))
            if is_one and isinstance(function, ast.Name) and not builder.is_local(function.id):
                # An argument may rebind the name before the defaults are read.
                function = self.plan.symbol("function", member)
            with builder.nested() as arm:
                self._enter(target, function)
            blocks.append(arm)
        with builder.nested() as otherwise:
            self._ordinary()
        for (test, _, _), arm in zip(arms[::-1], blocks[::-1], strict=True):
            otherwise = [ir.If(test, arm, otherwise, self.call, assumes)]
        builder.emit(*otherwise)

    def _is_method(self, callee: ast.expr) -> list[ast.expr]:
        tests = [expression("type(M) is _ur_MethodType", M=callee)]
        if self.receiver:
            tests.append(expression("M.__self__ is SELF", M=callee, SELF=self.receiver))
        return tests

    def _is(self, function: ast.expr, member: Scope) -> ast.expr:
        if self.plan.is_closure(member):
            return expression(
                "type(F) is _ur_FunctionType and F.__code__ is KIND.code",
                F=function,
                KIND=self.plan.symbol("closures", member),
            )
        role: Role = "cached" if self.plan.is_cached(member) else "function"
        return expression("F is MEMBER", F=function, MEMBER=self.plan.symbol(role, member))

    def _assumption(self, target: Target) -> ast.expr | None:
        """The guard in a form that can be tested on entry, if the callee is a plain name."""
        is_named = self.site.kind == "call" and isinstance(self.written, ast.Name)
        if not is_named or target.bound or self.plan.is_closure(target.function):
            return None
        return self._is(copy(self.written), target.function)

    def _ordinary(self) -> None:
        call, around = copy(self.call), self.around
        made = call if isinstance(around, ast.Call) else changed(around, value=call)
        self.builder.emit(ir.let(self.result, made, call))

    def _enter(self, target: Target, function: ast.expr) -> None:
        member, call = target.function, self._with_receiver(target)
        if not self.plan.is_cached(member):
            self._invoke(member, call, function)
        elif (
            has_stars(call) or self.plan.is_closure(member) or not isinstance(self.around, ast.Call)
        ):
            raise Unsupported(call, "its cache cannot be written into the machine")
        else:
            call = settle_arguments(self.builder, call)
            function = expression("CACHE.function", CACHE=self.plan.symbol("cache", member))
            compute = partial(self._invoke, member, call, function)
            through_cache(self.builder, member, call, self.result, compute)

    def _invoke(self, member: Scope, call: ast.Call, function: ast.expr) -> None:
        args = bind(self.builder, member, call, function)
        if self.plan.captured(member):
            args.append(function)
        self.builder.emit(ir.Call(store(self.result), self.plan.name(member), args, call))
