"""Calls that the source does not spell out: special methods and properties."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator

from unrecurse.analysis import inherited
from unrecurse.analysis.access import SAME_ITEMS, accesses
from unrecurse.analysis.assignments import Variable, is_declared_recursive, last_word
from unrecurse.analysis.classes import enclosing_class
from unrecurse.analysis.flow import Flow, Handed, Target, Value
from unrecurse.analysis.helpers import CallsIn, Helpers, is_nested
from unrecurse.analysis.members import ClassAttribute, Member, Outside
from unrecurse.analysis.names import NamePattern
from unrecurse.analysis.operations import CALLED_WORDS, OPERATIONS_OF, operations
from unrecurse.analysis.properties import find_accessors, getter_of
from unrecurse.analysis.receivers import Receiver, is_link
from unrecurse.analysis.scopes import Scope

# What Python calls when a class lacks the method.
_FALLBACKS = {"__ne__": "__eq__", "__str__": "__repr__", "__iadd__": "__add__"}
# What a list or a tuple does to each of its items when this is done to it.
_ON_ITEMS = {
    **{name: name for name in ("__eq__", "__hash__", "__repr__", "__deepcopy__", "__lt__")},
    **{"__str__": "__repr__", "__ne__": "__eq__"},
}
# The operations that are followed from a special method through a helper in another file.
HANDED_BACK = ("repr", "deepcopy")


class SpecialMethods:
    """Reports a call only on evidence, as most `__repr__`s that call `repr` do not recurse."""

    def __init__(self, flow: Flow, calls_in: CallsIn):
        self.flow = flow
        self.defined = flow.hierarchy.definers
        self.accessors = find_accessors(flow)
        self.properties = {place.name for place in self.accessors}
        self.heirs = {
            cls: bases
            for cls in flow.hierarchy.classes
            if any(map(inherited.has_callbacks, bases := flow.hierarchy.imported_bases(cls)))
        }
        self.names_of: defaultdict[Scope, list[str]] = defaultdict(list)
        for place, accessors in self.accessors.items():
            for function, _ in accessors:
                self.names_of[function].append(place.name)
        for function in flow.module.functions:
            if function.defining_class and function.name.endswith("__"):
                self.names_of[function].append(function.name)
        self.relevant = self._relevant_nodes()
        methods = (method for method in self.names_of if method.name != "__init__")
        self.helpers = Helpers(flow, methods, calls_in)

    def calls(self, scope: Scope) -> Iterator[tuple[ast.AST, list[Value]]]:
        """Each operation of a scope that may run methods, with those methods."""
        for node in [node for node in scope.nodes if type(node) in self.relevant]:
            values: list[Value] = []
            if type(node) is ast.Attribute:
                if node.attr in self.properties:
                    values += self._property(node, scope)
            elif type(node) is not ast.Call or self._may_call_a_method(node, scope):
                members: list[Member] = []
                for operand, operation, each in operations(node, scope, self.flow.module):
                    members += self._special(operand, operation, each, scope)
                    if operation in HANDED_BACK and self._serves_other_files(operand, scope, each):
                        values.append(Handed(scope.host))
                if self.heirs and type(node) is ast.Call and type(node.func) is ast.Attribute:
                    members += self._inherited(node.func.value, node.func.attr, scope)
                values += self.flow.member_values(members) if members else ()
            if values:
                yield node, list(dict.fromkeys(values))

    def _may_call_a_method(self, call: ast.Call, scope: Scope) -> bool:
        """A quick test that rules out most calls."""
        word = last_word(call.func)
        is_inherited = self.heirs and word in inherited.METHODS
        return bool(is_inherited) or word in CALLED_WORDS or scope.host.name == "__call__"

    def _relevant_nodes(self) -> set[type]:
        """The kinds of syntax that may run one of the methods that this file defines."""
        names = {*self.defined, *(inherited.METHODS if self.heirs else ())}
        names.update([name for name, fallback in _FALLBACKS.items() if fallback in names])
        if self.flow.open_world:
            names.update(f"__{operation}__" for operation in HANDED_BACK)
        kinds: set[type] = {ast.Call, ast.FormattedValue, *[ast.Attribute] * bool(self.properties)}
        for kind, applied in OPERATIONS_OF.items():
            if any(f"__{operation}__" in names for operation in applied):
                kinds.add(kind)
        return kinds

    def getters(self, place: Variable) -> list[Scope]:
        return [function for function, use in self.accessors.get(place, ()) if use is ast.Load]

    def _serves_other_files(self, operand: ast.expr, scope: Scope, each: bool) -> bool:
        """Whether this may be the `repr(child)` of a helper that `__repr__`s elsewhere call."""
        host = scope.host
        if not self.flow.open_world or host.parent is not host.root or host.kind != "function":
            return False
        ways = accesses(operand, scope, self.flow.assignments)
        return any(each or is_nested(steps) for _, steps in ways)

    def _property(self, node: ast.Attribute, scope: Scope) -> Iterator[Value]:
        for member in self._methods(node.value, node.attr, False, scope):
            if isinstance(member, ClassAttribute):
                for function, context in self.accessors.get(member.place, ()):
                    if isinstance(node.ctx, context):
                        yield Target(function, True)
            elif isinstance(member, Outside) and isinstance(node.ctx, ast.Load):
                yield member._replace(pattern=NamePattern(getter_of(node.attr)))

    def _special(self, operand: ast.expr, operation: str, each: bool, scope: Scope) -> list[Member]:
        name = f"__{operation}__"
        members: list[Member] = []
        if self.heirs and not each:
            members += self._inherited(operand, name, scope)
        fallback = _FALLBACKS.get(name, name)
        if name not in self.defined and fallback not in self.defined:
            return members
        members += self._methods(operand, name, each, scope)
        if not members and fallback != name:
            members = self._methods(operand, fallback, each, scope)
        if not members and not each and name in _ON_ITEMS and self._holds_many(operand, scope):
            members = self._methods(operand, _ON_ITEMS[name], True, scope)
        if name == scope.host.name == "__deepcopy__" and self._is_inside_self(operand, scope):
            members += self._own(scope.host, name)
        return members

    def _holds_many(self, operand: ast.expr, scope: Scope) -> bool:
        """Whether this may be a list or a tuple of objects of the file's classes."""
        if isinstance(operand, ast.Call) and last_word(operand.func) in SAME_ITEMS and operand.args:
            operand = operand.args[0]
        receivers = self.flow.receivers
        found = receivers.describe(operand, scope)
        if (
            found.is_link
            or is_link(last_word(operand))
            or self.helpers.is_given_links(operand, scope)
        ):
            return True
        items = receivers.describe_items(operand, scope) if found.items else Receiver()
        return bool(items.instances or items.imported)

    def _is_inside_self(self, operand: ast.expr, scope: Scope) -> bool:
        assignments = self.flow.assignments
        ways = accesses(operand, scope, assignments)
        return any(steps and parameter in assignments.receivers for parameter, steps in ways)

    def _methods(self, operand: ast.expr, name: str, each: bool, scope: Scope) -> list[Member]:
        """Where `name` may be found on the operand or, with `each`, on its items."""
        receivers, host = self.flow.receivers, scope.host
        found = (receivers.describe_items if each else receivers.describe)(operand, scope)
        asker = scope
        if found.is_part and (name, host.name) == ("__ne__", "__eq__"):
            asker = next((s for s in (host.parent or host).children if s.name == name), scope)
        members: list[Member] = [*self._evidenced(found, name, asker)]
        if self.flow.open_world and name in self.names_of.get(host, ()):
            outside = self.flow.members.outside(found, NamePattern(name))
            members += (member for member in outside if member.on_instance)
        if host in self.helpers.errands and found.unknown and not found.builtin:
            for method in self.helpers.served(operand, scope, each):
                if name in self.names_of[method]:
                    members += self._own(method, name)
        return members

    def _evidenced(self, found: Receiver, name: str, scope: Scope) -> list[ClassAttribute]:
        members = [m for m in self.flow.members.evidenced(found, name, scope) if m.on_instance]
        is_own_job = name in self.names_of.get(scope.host, ())
        is_nested = found.is_part or is_declared_recursive(self.flow.module, scope.host)
        if is_own_job and is_nested and found.unknown and not found.builtin:
            members += self._own(scope.host, name)
        return members

    def _own(self, method: Scope, name: str) -> list[ClassAttribute]:
        own = enclosing_class(method)
        return self.flow.members.on_class(own, name, True) if own else []

    def _inherited(self, receiver: ast.expr, name: str, scope: Scope) -> list[ClassAttribute]:
        """The methods that one from the standard library calls, as `append` calls `insert`."""
        if name not in inherited.METHODS:
            return []
        hierarchy, own = self.flow.hierarchy, enclosing_class(scope)
        found = self.flow.receivers.describe(receiver, scope)
        after = self.flow.members.class_of_super(receiver, scope)
        classes = [after] if after else list(found.instances)
        if own and found.unknown and not found.builtin and (found.is_link or found.is_part):
            classes.append(own)
        return [
            member
            for cls in classes
            if cls in self.heirs and not hierarchy.definer(cls, name, after)
            for callback in inherited.called_back(self.heirs[cls], name, self._test_for(cls))
            for member in self.flow.members.on_class(cls, callback, True)
        ]

    def _test_for(self, cls: Scope) -> Callable[[str], bool]:
        return lambda name: bool(self.flow.hierarchy.possible_definers(cls, name))
