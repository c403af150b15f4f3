"""A body as *steps*: as written, with a `yield` that hands each recursive call to a driver.

    value = self.atom()              =>    value = yield _call(self.atom)()
    for leaf in leaves(child):       =>    loop = _loop(leaves(child))
                                           while (yield from loop.advance()):
                                               leaf = loop.item

The callee is found as the source finds it, so patches, overrides and other modules take part.
"""

import ast
from dataclasses import dataclass

from unrecurse.analysis.syntax import Function, own_nodes
from unrecurse.emit.blocks import emit_block
from unrecurse.ir import nodes as ir
from unrecurse.ir.exits import tidy_exits
from unrecurse.ir.program import rewrite
from unrecurse.ir.syntax import (
    become,
    changed,
    expression,
    helper,
    load,
    negation,
    placed,
    statement,
)
from unrecurse.legality.placement import parents_in
from unrecurse.lower.statements import NO_LOOP
from unrecurse.readable.sites import How, Work, is_in_handler
from unrecurse.readable.unrolling import Unroller, declare
from unrecurse.runtime.segments import any_depth


@dataclass(frozen=True)
class Protocol:
    """How the steps of a cycle talk to their driver."""

    has_generators: bool = False
    own_steps: str | None = None  # the name of the steps, if the function only calls itself
    is_cached: bool = False
    is_embedded: bool = False  # a plain call of a generator function gives the body as written


def with_yields(
    work: Work, protocol: Protocol, inner: dict[ast.AST, ast.AST] | None = None
) -> Function:
    """A copy of the definition, whose body is steps. `inner` replaces functions nested in it."""
    unroller = Unroller(work, inner)
    node = unroller.node
    for site in work.makers if protocol.is_embedded else ():
        assert isinstance(site.node, ast.Call)
        callee = unroller.copies[site.node.func]
        assert isinstance(callee, ast.expr)
        become(callee, expression("_ur_call_generator(F)", F=changed(callee)))
    if isinstance(node.body, list):
        unroller.mark()
        node.body = _unrolled(unroller, node.body)
        declare(node.body, unroller.declared if unroller.is_typed else {})
    _Yields(unroller, protocol).write()
    return node


@any_depth
def _unrolled(unroller: Unroller, body: list[ast.stmt]) -> list[ast.stmt]:
    """Only the statements that hold a comprehension change."""
    code: list[ast.stmt] = []
    for node in body:
        if node not in unroller.spine:
            code.append(node)
            continue
        with unroller.nested() as before:
            if isinstance(node, ast.If | ast.While):
                node.test = unroller.value(node.test)
            elif isinstance(node, ast.For):
                node.iter = unroller.value(node.iter)
            elif isinstance(node, ast.Match):
                node.subject = unroller.value(node.subject)
            elif isinstance(node, ast.With):
                node.items[0].context_expr = unroller.value(node.items[0].context_expr)
            elif not hasattr(node, "body"):
                unroller.statement(node, NO_LOOP)
        kept = rewrite(before, lambda stmt: [] if isinstance(stmt, ir.Release) else None)
        written = emit_block(tidy_exits(kept), unroller.names)
        if not hasattr(node, "body") and not isinstance(node, ast.Match):
            code += written
            continue
        for holder in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
            for name in ("body", "orelse", "finalbody"):
                if block := getattr(holder, name, None):
                    setattr(holder, name, _unrolled(unroller, block))
        if isinstance(node, ast.While) and written:
            node.body[:0] = *written, ast.If(negation(node.test), [ast.Break()], [])
            node.test, written = ast.Constant(True), []
        code += *written, node
    return code


class _Yields:
    def __init__(self, unroller: Unroller, protocol: Protocol):
        self.unroller = unroller
        self.protocol = protocol
        self.node = unroller.node

    def write(self) -> None:
        unroller, parents = self.unroller, parents_in(self.node)
        body = self.node.body if isinstance(self.node.body, list) else [self.node.body]
        for node in reversed(list(own_nodes(body))):
            if how := unroller.calls.get(node):
                self._call(node, how, is_in_handler(node, parents))
            elif isinstance(node, ast.YieldFrom) and node.value in unroller.iterated:
                node.value = self._request_for(node.value, "_ur_nested(X)", "_ur_delegate([X])")
            elif isinstance(node, ast.For) and node.iter in unroller.iterated:
                self._loop(node, parents[node])

    def _call(self, node: ast.AST, how: How, in_handler: bool) -> None:
        request = self._request(changed(node), how)
        if self.protocol.has_generators:
            reply: ast.expr = ast.YieldFrom(request)
        elif in_handler:
            reply = ast.Call(ast.Yield(expression("_ur_handling(X)", X=request)), [], [])
        else:
            reply = ast.Yield(request)
        if isinstance(node, ast.FormattedValue):
            node.value, node.conversion = reply, -1
        else:
            become(node, reply)

    def _request(self, node: ast.AST, how: How) -> ast.expr:
        match node:
            case ast.Attribute(owner, name):
                spelled = ast.Constant(self.unroller.scope.mangle(name))
                return expression("_ur_attribute(X, NAME)", X=owner, NAME=spelled)
            case ast.Compare(left, _, [right]):
                return expression("_ur_equal(A, B)", A=left, B=right)
            case ast.FormattedValue(value, -1):
                return expression("_ur_field(X)", X=value)
            case ast.FormattedValue(value, conversion):
                builtin = "repr" if conversion == ord("r") else "str"
                return expression(f"_ur_special({builtin}, X)", X=value)
        assert isinstance(node, ast.Call)
        if how is How.BUILTIN or self.protocol.is_cached:
            name = "special" if how is How.BUILTIN else "cached"
            return changed(node, func=helper(name), args=[node.func, *node.args])
        if self.protocol.own_steps:
            return changed(node, func=load(self.protocol.own_steps))
        finder = "call_nested" if self.protocol.has_generators else how.name.lower()
        return changed(node, func=ast.Call(helper(finder), [node.func], []))

    def _request_for(self, items: ast.expr, template: str, for_own_steps: str) -> ast.expr:
        if name := self.protocol.own_steps:
            return expression(for_own_steps, X=changed(items, func=load(name)))
        if items in self.unroller.objects:
            items = expression("_ur_iterator(X)", X=items)
        return expression(template, X=items)

    def _loop(self, node: ast.For, parent: ast.AST) -> None:
        name = self.unroller.names.fresh("loop")
        request = self._request_for(node.iter, "_ur_loop(X)", "_ur_Nested([X])")
        start = statement("LOOP = X", LOOP=name, X=request)
        take = statement("TARGET = LOOP.item", TARGET=node.target, LOOP=name)
        more = ast.YieldFrom(expression("LOOP.advance()", LOOP=name))
        loop = ast.While(more, [take, *node.body], node.orelse)
        for _, block in ast.iter_fields(parent):
            if isinstance(block, list) and node in block:
                index = block.index(node)
                block[index : index + 1] = placed(start, node), loop
