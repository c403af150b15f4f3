"""Calls that the source does not spell out: special methods, properties and callbacks."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from unrecurse.analysis.assignments import decorator_names, last_word
from unrecurse.analysis.flow import PROPERTIES, Flow, Target
from unrecurse.analysis.members import ClassAttribute
from unrecurse.analysis.receivers import Receiver
from unrecurse.analysis.scopes import Scope
from unrecurse.analysis.syntax import COMPREHENSIONS

_OPERATORS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Mod: "mod"},
    **{ast.FloorDiv: "floordiv", ast.Pow: "pow", ast.MatMult: "matmul", ast.BitOr: "or"},
    **{ast.BitAnd: "and", ast.BitXor: "xor", ast.LShift: "lshift", ast.RShift: "rshift"},
    **{ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert", ast.Not: "bool"},
    **{ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"},
}
_BUILTINS = {
    **{name: name for name in ("repr", "str", "len", "hash", "iter", "next", "bool", "abs")},
    **{name: name for name in ("format", "int", "float", "bytes", "reversed", "deepcopy", "copy")},
    **dict.fromkeys(("list", "tuple", "set", "sorted", "sum", "any", "all"), "iter"),
}
# The position of the function that these call.
_CALLBACKS = {
    **dict.fromkeys(("filter", "reduce", "starmap", "takewhile", "dropwhile", "filterfalse"), 0),
    **dict.fromkeys(("accumulate", "groupby"), 1),
}
_TAKE_KEYS = ("sort", "sorted", "min", "max", "groupby", "nsmallest", "nlargest")
_SUBSTITUTIONS = ("sub", "subn")
TAKE_CALLBACKS = frozenset((*_CALLBACKS, *_TAKE_KEYS, *_SUBSTITUTIONS))

_SUBSCRIPTS = {ast.Load: "getitem", ast.Store: "setitem", ast.Del: "delitem"}
_ACCESSORS = {ast.Store: {"setter"}, ast.Del: {"deleter"}}
_GETTERS = PROPERTIES - {"setter", "deleter"}
_FALLBACKS = {"__ne__": "__eq__", "__str__": "__repr__"}


def callbacks(call: ast.Call, scope: Scope, flow: Flow) -> list[ast.expr]:
    """The arguments that a library function calls before its result is used up."""
    word = last_word(call.func)
    found = []
    if word in _TAKE_KEYS:
        found += [keyword.value for keyword in call.keywords if keyword.arg == "key"]
    if word in _SUBSTITUTIONS and isinstance(call.func, ast.Attribute):
        found += call.args[:2]
    elif word in _CALLBACKS and flow.module.origin(call.func, scope):
        found += call.args[_CALLBACKS[word] :][:1]
    return found


class SpecialMethods:
    """Finds an edge only on evidence: most `__repr__`s that call `repr` are not recursive."""

    def __init__(self, flow: Flow):
        self.flow = flow
        self.defined = flow.hierarchy.definers
        self.properties = {
            function.name
            for function in flow.module.functions
            if function.defining_class and not PROPERTIES.isdisjoint(decorator_names(function))
        }

    def calls(self, scope: Scope) -> Iterator[tuple[ast.AST, list[Target]]]:
        for node in scope.nodes:
            targets: list[Target] = []
            if type(node) is ast.Attribute:
                if node.attr in self.properties:
                    targets += self._property(node, scope)
            elif type(node) in _OPERATIONS:
                for operand, operation, each in self._operations(node, scope):
                    targets += self._special(operand, f"__{operation}__", each, scope)
            if targets:
                yield node, list(dict.fromkeys(targets))

    def _property(self, node: ast.Attribute, scope: Scope) -> Iterator[Target]:
        found = self.flow.receivers.describe(node.value, scope)
        accessors = _ACCESSORS.get(type(node.ctx), _GETTERS)
        for (cls, name), on_instance in self.flow.members.evidenced(found, node.attr, scope):
            for binding in cls.bindings[name]:
                function = self.flow.module.scope_of.get(binding)
                if function and on_instance and not accessors.isdisjoint(decorator_names(function)):
                    yield Target(function, True)

    def _special(self, operand: ast.expr, name: str, each: bool, scope: Scope) -> Iterator[Target]:
        fallback = _FALLBACKS.get(name, name)
        if name not in self.defined and fallback not in self.defined:
            return
        receivers = self.flow.receivers
        found = (receivers.describe_items if each else receivers.describe)(operand, scope)
        members = self._methods(found, name, scope) or self._methods(found, fallback, scope)
        if not members and not each and name in ("__eq__", "__repr__") and found.is_link:
            # Lists and tuples compare and print their items.
            members = self._methods(receivers.describe_items(operand, scope), name, scope)
        for value in self.flow.member_values(members):
            if isinstance(value, Target):
                yield value

    def _methods(self, found: Receiver, name: str, scope: Scope) -> list[ClassAttribute]:
        host = scope.host
        if found.is_part and (name, host.name) == ("__ne__", "__eq__"):
            scope = next((s for s in (host.parent or host).children if s.name == name), scope)
        return [m for m in self.flow.members.evidenced(found, name, scope) if m.on_instance]

    def _operations(self, node: ast.AST, scope: Scope) -> Iterator[tuple[ast.expr, str, bool]]:
        """Each operand, the special method applied, and whether it is applied to its items."""
        if isinstance(node, ast.Call):
            yield from self._call(node, scope)
        elif isinstance(node, ast.Compare):
            lefts = [node.left, *node.comparators]
            for left, operator, right in zip(lefts, node.ops, node.comparators, strict=False):
                if isinstance(operator, ast.In | ast.NotIn):
                    yield right, "contains", False
                elif type(operator) in _OPERATORS and not isinstance(right, ast.Constant):
                    yield from _each_of(left, _OPERATORS[type(operator)])
        elif isinstance(node, ast.Subscript):
            yield node.value, _SUBSCRIPTS[type(node.ctx)], False
        elif isinstance(node, ast.BinOp):
            if isinstance(node.op, ast.Mod) and isinstance(node.left, ast.Constant):
                if last_word(node.right) != "self":  # That would be a tuple of fields.
                    for mark, conversion in ("%r", "repr"), ("%s", "str"):
                        if isinstance(node.left.value, str) and mark in node.left.value:
                            yield from _each_of(node.right, conversion)
            else:
                yield node.left, _OPERATORS[type(node.op)], False
        elif isinstance(node, ast.UnaryOp):
            yield node.operand, _OPERATORS[type(node.op)], False
        elif isinstance(node, ast.FormattedValue):
            yield node.value, "repr" if node.conversion == ord("r") else "str", False
        elif isinstance(node, ast.YieldFrom | ast.Starred):
            either = node.value
            for items in (
                (either.body, either.orelse) if isinstance(either, ast.IfExp) else [either]
            ):
                yield items, "iter", False
        elif isinstance(node, ast.For):
            yield node.iter, "iter", False
        else:
            yield vars(node)["generators"][0].iter, "iter", False

    def _call(self, call: ast.Call, scope: Scope) -> Iterator[tuple[ast.expr, str, bool]]:
        word = last_word(call.func)
        if word in _BUILTINS and call.args and self.flow.module.origin(call.func, scope):
            yield from _each_of(call.args[0], _BUILTINS[word])
        elif word == "map" and len(call.args) == 2 and last_word(call.args[0]) in _BUILTINS:
            yield call.args[1], _BUILTINS[last_word(call.args[0])], True
        elif isinstance(call.func, ast.Attribute) and isinstance(call.func.value, ast.Constant):
            form = call.func.value.value
            if word == "format" and isinstance(form, str) and "{0." not in form:
                conversion = "repr" if "!r" in form else "str"
                yield from ((argument, conversion, False) for argument in call.args)
        elif scope.host.name == "__call__" or word == "self":
            yield call.func, "call", False


def _each_of(operand: ast.expr, operation: str) -> Iterator[tuple[ast.expr, str, bool]]:
    """A tuple hands comparing, hashing and printing on to its items."""
    spreads = isinstance(operand, ast.Tuple) and operation not in ("iter", "len")
    for item in vars(operand)["elts"] if spreads else [operand]:
        yield item, operation, False


_OPERATIONS = frozenset(
    (ast.Call, ast.Compare, ast.Subscript, ast.BinOp, ast.UnaryOp, ast.FormattedValue, ast.For)
) | {ast.YieldFrom, ast.Starred, *COMPREHENSIONS}
