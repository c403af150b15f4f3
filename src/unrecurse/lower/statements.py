"""Statements. Control flow always becomes IR; a simple statement without a call stays whole."""

import ast

from unrecurse.ir import nodes as ir
from unrecurse.ir.syntax import STORE, all_of, changed, expression, load, placed, store
from unrecurse.lower.builder import as_load
from unrecurse.lower.consumers import collected
from unrecurse.lower.expressions import Expressions
from unrecurse.lower.fallbacks import as_written, is_genuine, unguarded_adapters
from unrecurse.lower.iteration import is_lazy, open_iterable, write_loop
from unrecurse.lower.patterns import lower_match
from unrecurse.lower.quirks import in_its_order
from unrecurse.runtime.segments import any_depth

Loop = tuple[str, str]  # the labels for `break` and `continue`
NO_LOOP = ("", "")


class Statements(Expressions):
    def suite(self, body: list[ast.stmt], loop: Loop = NO_LOOP) -> ir.Block:
        with self.nested() as block:
            for node in body:
                self.statement(node, loop)
        return block

    @any_depth
    def statement(self, node: ast.stmt, loop: Loop) -> None:
        if not self.plan.is_exact or node not in self.spine:
            self._statement(node, loop)
            return
        tests = [is_genuine(self, adapter) for adapter in unguarded_adapters(self, node)]
        written = self.suite([as_written(self, node)], loop) if tests else []
        earlier = self.names.temporaries | self.names.targets if self.inline else set()
        with self.nested() as block:
            self._statement(node, loop)
        if self.inline:
            made = (self.names.temporaries | self.names.targets) - earlier
            block = self._ending_temporaries(block, made)
        self.emit(*([ir.If(all_of(tests), block, written, node)] if tests else block))

    def _ending_temporaries(self, block: ir.Block, made: set[str]) -> ir.Block:
        """Release the new variables in a `finally`, or a traceback would keep them alive."""
        newest_first = [n for s in ir.walk(block) for n in sorted(s.usage.touches & made)][::-1]
        own = tuple(name for name in dict.fromkeys(newest_first) if name not in self.ended)
        # A comprehension drops its result before it restores its variables.
        own = tuple(sorted(own, key=self.names.inlined.__contains__))
        self.ended.update(own)
        return [ir.Try(block, [], [], [ir.Release(own)])] if own else block

    def _statement(self, node: ast.stmt, loop: Loop) -> None:
        match node:
            case ast.Pass() | ast.Global() | ast.Nonlocal():
                pass
            case ast.Return(value):
                self.emit(ir.Return(self.value(value) if value else ast.Constant(None), node))
            case ast.Break() | ast.Continue():
                self.emit(ir.Exit(loop[isinstance(node, ast.Continue)], node))
            case ast.If(test, body, orelse):
                self.branch(test, self.suite(body, loop), self.suite(orelse, loop), node)
            case ast.While():
                self._while(node, loop)
            case ast.For() | ast.AsyncFor():
                self._for(node, loop)
            case ast.Try() | ast.TryStar():
                self._try(node, loop)
            case ast.With() | ast.AsyncWith():
                self._with(node, node.items, loop)
            case ast.Match():
                lower_match(self, node, lambda body: self.suite(body, loop))
            case ast.Assign([ast.Name() as target], value):
                self.emit(ir.Let(target, self.value(value), node))
            case _ if node in self.spine:
                self._simple(node)
            case _:
                self.emit(ir.Do(node))

    def _simple(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr(value):
                rest = self.value(value)
                if not (isinstance(rest, ast.Name) and rest.id in self.names.temporaries):
                    self.emit(ir.Do(changed(node, value=rest)))
            case ast.Assign([ast.Tuple(parts) | ast.List(parts) as whole], value) if is_lazy(
                self, value
            ):
                starred = any(isinstance(part, ast.Starred) for part in parts)
                items = collected(self, value, None if starred else len(parts) + 1)
                self._assign(whole, expression("iter(XS)", XS=items), node)
            case ast.Assign(targets, value) if any(target in self.spine for target in targets):
                value = self.evaluated(value)
                for target in targets:
                    self._assign(target, value, node)
            case ast.AugAssign():
                self._augment(node)
            case ast.Assert(test, message):
                with self.nested() as check, self.catch("holds") as holds:
                    self.unless(test, holds, False)
                    detail = [self.value(message)] if message else []
                    error = ast.Call(expression("AssertionError"), detail, [])
                    self.emit(ir.Do(placed(ast.Raise(error), node)))
                self.emit(ir.If(load("__debug__"), check, [], node))
            case ast.Delete(targets):
                for target in targets:
                    if isinstance(target, ast.Tuple | ast.List):
                        self._simple(changed(node, targets=target.elts))
                    else:
                        self.operands(target)
                        self.emit(ir.Do(changed(node, targets=[target])))
            case _:
                self.operands(node)
                self.emit(ir.Do(node))

    def _assign(self, target: ast.expr, value: ast.expr, at: ast.AST) -> None:
        if target in self.spine and isinstance(target, ast.Tuple | ast.List):
            fields = [self.names.temporary("field") for _ in target.elts]
            pairs = list(zip(target.elts, fields, strict=True))
            unpacked = [
                ast.Starred(store(field), STORE) if isinstance(part, ast.Starred) else store(field)
                for part, field in pairs
            ]
            self.do("FIELDS = V", at, FIELDS=changed(target, elts=unpacked), V=value)
            for part, field in pairs:
                self._assign(part.value if isinstance(part, ast.Starred) else part, load(field), at)
            return
        if target in self.spine:
            self.operands(target)
        self.do("TARGET = V", at, TARGET=target, V=value)

    def _augment(self, node: ast.AugAssign) -> None:
        target = node.target
        if isinstance(target, ast.Name) and target.id in self.stable:
            self.do("X", node, X=as_load(target))  # an unbound variable fails before the call
            self.emit(ir.Do(changed(node, value=self.value(node.value))))
            return
        if isinstance(target, ast.Attribute | ast.Subscript):
            self.settle_operands(target)
        old = self.named(as_load(target), "old")
        self.emit(ir.Do(changed(node, target=store(old.id), value=self.value(node.value))))
        self.do("TARGET = V", node, TARGET=target, V=old)

    def _while(self, node: ast.While, outer: Loop) -> None:
        with self.catch("done") as done:
            with self.catch("ended") as ended:
                with self.nested() as body:
                    if not (isinstance(node.test, ast.Constant) and node.test.value):
                        self.unless(node.test, ended)
                    with self.catch("next") as following:
                        self.emit(*self.suite(node.body, (done, following)))
                self.emit(ir.Loop(body, node))
            self.emit(*self.suite(node.orelse, outer))

    def _for(self, node: ast.For | ast.AsyncFor, outer: Loop) -> None:
        with self.catch("done") as done:

            def body(following: str) -> None:
                self.emit(*self.suite(node.body, (done, following)))

            items = in_its_order(node.iter, was_header=True) if node in self.spine else node.iter
            write_loop(self, node.target, open_iterable(self, items), body, node)
            self.emit(*self.suite(node.orelse, outer))

    def _try(self, node: ast.Try | ast.TryStar, loop: Loop) -> None:
        body = self.suite(node.body, loop)
        handlers: ir.Block = [
            ir.Handler(h.type, store(h.name) if h.name else None, self.suite(h.body, loop), h)
            for h in node.handlers
        ]
        orelse, final = self.suite(node.orelse, loop), self.suite(node.finalbody, loop)
        self.emit(ir.Try(body, handlers, orelse, final, node, isinstance(node, ast.TryStar)))

    def _with(self, node: ast.With | ast.AsyncWith, items: list[ast.withitem], loop: Loop) -> None:
        item, *others = items
        item.context_expr = self.value(item.context_expr)
        with self.nested() as body:
            if others:
                self._with(node, others, loop)
            else:
                self.emit(*self.suite(node.body, loop))
        self.emit(ir.With(item, body, node, isinstance(node, ast.AsyncWith)))
