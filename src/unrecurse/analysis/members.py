"""Where `receiver.name` may find its value."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from unrecurse.analysis.assignments import (
    Assignments,
    Field,
    Variable,
    is_declared_recursive,
    last_word,
)
from unrecurse.analysis.classes import Hierarchy, enclosing_class
from unrecurse.analysis.names import ANY_NAME, NamePattern
from unrecurse.analysis.receivers import Receiver, Receivers, is_common
from unrecurse.analysis.scopes import Scope

# Past this many methods of one name in a file, a call on an unknown object is tied only to the
# caller's own class. Every call times every method would take quadratic time.
MAX_NAMESAKES = 200


class ClassAttribute(NamedTuple):
    place: Variable
    on_instance: bool


class Outside(NamedTuple):
    """An attribute that other files may define. `cls` is None if its class is unknown."""

    pattern: NamePattern
    cls: Scope | str | None
    on_instance: bool = True
    or_subclass: bool = True
    skips_own: bool = False
    class_name: str = ""  # in lower case, where that is all that is known of the class


Member = ClassAttribute | Field | Outside


class Members:
    def __init__(
        self, assignments: Assignments, hierarchy: Hierarchy, receivers: Receivers, open_world: bool
    ):
        self.assignments = assignments
        self.hierarchy = hierarchy
        self.receivers = receivers
        self.open_world = open_world

    def look_up(self, receiver: ast.expr, pattern: NamePattern, scope: Scope) -> list[Member]:
        if self.receivers.module.origin(receiver, scope):
            return []
        names = self._names(pattern)
        members = self._here(receiver, pattern, names, scope) if names else []
        return members + self.elsewhere(receiver, pattern, scope) if self.open_world else members

    def elsewhere(self, receiver: ast.expr, pattern: NamePattern, scope: Scope) -> list[Outside]:
        """The look-ups that other files may answer."""
        if cls := self.class_of_super(receiver, scope):
            return [Outside(pattern, cls, skips_own=True)]
        if pattern == ANY_NAME:
            return []
        found = self.receivers.describe(receiver, scope)
        lookups = self.outside(found, pattern)
        if found.may_be_anything(pattern.prefix):
            lookups.append(Outside(pattern, None))
        elif (word := self._delegate(receiver, found, pattern.prefix, scope)) is not None:
            lookups.append(Outside(pattern, None, class_name=word))
        return lookups

    def _here(
        self, receiver: ast.expr, pattern: NamePattern, names: list[str], scope: Scope
    ) -> list[Member]:
        members: list[Member] = []
        if cls := self.class_of_super(receiver, scope):
            for name in names:
                definers = self.hierarchy.possible_definers(cls, name, skip_own=True)
                members += (ClassAttribute(Variable(definer, name), True) for definer in definers)
            if self.hierarchy.has_variable_base(cls):
                members += (member for name in names for member in self._any(name, True, scope))
            return members
        found = self.receivers.describe(receiver, scope)
        if pattern == ANY_NAME:
            if not self.assignments.class_of_receiver(receiver, scope):
                return []
            # `getattr(self, name)` seldom finds the calling method itself, or a stored attribute.
            names = [name for name in names if name != scope.host.name]
            return [m for n in names for m in self._known(found, n, scope) if type(m) is not Field]
        for name in names:
            members += self._known(found, name, scope)
            if found.may_be_anything(name) or _is_double_dispatch(receiver, scope):
                members += self._any(name, not _is_type_of(receiver), scope)
            elif found.unknown and is_common(name):
                members += self._declared(name, scope) * (not found.builtin)
                if (word := self._delegate(receiver, found, name, scope)) is not None:
                    classes = self.hierarchy.definers.get(name, ())
                    alike = (cls for cls in classes if word in ("", cls.name.lower()))
                    members += (ClassAttribute(Variable(cls, name), True) for cls in alike)
                fields = self.receivers.fields(name, None)
                members += (field for field in fields if self._holds_more_than_aliases(field))
            elif found.imported and Field(name, None) in self.assignments.values:
                members.append(Field(name, None))
        return members

    def _delegate(self, receiver: ast.expr, found: Receiver, name: str, scope: Scope) -> str | None:
        """For `x.items()` in a method `items`, the name of x's class: "" for any, None for none.

        A name that files and containers have too says nothing without such a sign.
        """
        own, word = enclosing_class(scope), last_word(receiver).replace("_", "").lower()
        if not own or name != scope.host.name or name.endswith("__") or found.builtin:
            return None
        if found.is_part or is_declared_recursive(self.receivers.module, scope.host):
            return "" if found.unknown else None
        return word if word and word != own.name.lower() else None

    def evidenced(self, found: Receiver, name: str, scope: Scope) -> list[ClassAttribute]:
        """The class attributes for which there is more evidence than a shared name."""
        members = [m for m in self._known(found, name, scope) if isinstance(m, ClassAttribute)]
        own = enclosing_class(scope)
        if own and found.is_link and found.unknown and not found.builtin:
            members += self.on_class(own, name, True)
        return members

    def class_of_super(self, receiver: ast.expr, scope: Scope) -> Scope | None:
        if not isinstance(receiver, ast.Call) or last_word(receiver.func) != "super":
            return None
        named = self.hierarchy.named(receiver.args[0], scope) if receiver.args else None
        return named or enclosing_class(scope)

    def _holds_more_than_aliases(self, field: Field) -> bool:
        """False after `self.write = self.framer.write`: not every `file.write` is that one."""
        sources = self.assignments.values.get(field, ())
        return not sources or not all(isinstance(each.expr, ast.Attribute) for each in sources)

    def _names(self, pattern: NamePattern) -> list[str]:
        definers, fields = self.hierarchy.definers, self.assignments.fields
        if pattern.suffix is None:
            return (
                [pattern.prefix] if pattern.prefix in definers or pattern.prefix in fields else []
            )
        return list(filter(pattern.matches, {**definers, **fields}))

    def _known(self, found: Receiver, name: str, scope: Scope) -> Iterator[Member]:
        for classes, on_instance in (found.instances, True), (found.classes, False):
            for cls, or_subclass in classes.items():
                if or_subclass:
                    yield from self.on_class(cls, name, on_instance)
                elif definer := self.hierarchy.definer(cls, name):
                    yield ClassAttribute(Variable(definer, name), on_instance)
                yield from self.receivers.fields(name, cls)
        if found.is_part and found.unknown and not found.builtin and name == scope.host.name:
            # The Composite pattern: `draw` calls `draw` on each item that the object holds.
            own = enclosing_class(scope)
            yield from self.on_class(own, name, True) if own else ()

    def on_class(self, cls: Scope, name: str, on_instance: bool) -> list[ClassAttribute]:
        definers = self.hierarchy.possible_definers(cls, name)
        return [ClassAttribute(Variable(definer, name), on_instance) for definer in definers]

    def _any(self, name: str, on_instance: bool, scope: Scope) -> Iterator[Member]:
        definers = self.hierarchy.definers.get(name, [])
        if len(definers) > MAX_NAMESAKES:
            own = enclosing_class(scope)
            definers = [own] if own and name in own.bindings else []
        for definer in definers:
            yield ClassAttribute(Variable(definer, name), on_instance)
        yield from self.receivers.fields(name, None)

    def _declared(self, name: str, scope: Scope) -> list[ClassAttribute]:
        """Between functions that have @unrecurse, even a common name is evidence."""
        module = self.receivers.module
        if not is_declared_recursive(module, scope.host):
            return []
        return [
            ClassAttribute(Variable(definer, name), True)
            for definer in self.hierarchy.definers.get(name, [])
            if any(m.name == name and is_declared_recursive(module, m) for m in definer.children)
        ]

    def outside(self, found: Receiver, pattern: NamePattern) -> list[Outside]:
        """The look-ups in other files on the classes for which there is evidence."""
        lookups = [Outside(pattern, cls, True, loose) for cls, loose in found.instances.items()]
        if found.classes or found.imported:
            lookups += (Outside(pattern, cls, False, loose) for cls, loose in found.classes.items())
            lookups += (Outside(pattern, cls, True, loose) for cls, loose in found.imported.items())
        return lookups


def _is_double_dispatch(receiver: ast.expr, scope: Scope) -> bool:
    """Whether this is the `visitor` of `def accept(self, visitor): return visitor.add(self)`."""
    match scope.node:
        case ast.FunctionDef(args=ast.arguments(args=[own, *_]), body=[*_, last] as body):
            match getattr(last, "value", None):
                case ast.Call(ast.Attribute(ast.Name() as called), [ast.Name(passed), *_]):
                    is_all = len(body) == 1 + bool(ast.get_docstring(scope.node))
                    return called is receiver and passed == own.arg and is_all
    return False


def _is_type_of(expr: ast.expr) -> bool:
    word = last_word(expr.func if isinstance(expr, ast.Call) else expr)
    return word == ("type" if isinstance(expr, ast.Call) else "__class__")
