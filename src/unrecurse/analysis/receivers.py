"""What the nearby source suggests about the object to the left of a dot.

The evidence is a guess. It tells `child.close()` from `self._file.close()`, so that a wrapper
is not taken for a tree.
"""

from __future__ import annotations

import ast
import io
from collections import defaultdict, deque
from collections.abc import Iterable
from functools import cache

from unrecurse.analysis.access import SAME_ITEMS
from unrecurse.analysis.annotations import BUILTIN_TYPES, Declared, declared_by
from unrecurse.analysis.assignments import (
    Assignments,
    Field,
    Place,
    Source,
    Variable,
    decorator_names,
    last_word,
    variable,
)
from unrecurse.analysis.classes import Hierarchy
from unrecurse.analysis.scopes import Module, Scope, definition
from unrecurse.analysis.signatures import Arguments, signature_of
from unrecurse.analysis.syntax import COMPREHENSIONS, descendants

# Methods that files, containers, locks and sockets have, so that the name alone says nothing.
_COMMON_METHODS = frozenset(
    name
    for kind in (object, str, bytes, int, list, dict, set, deque, io.StringIO, io.BufferedReader)
    for name in dir(kind)
) | {
    *("acquire", "release", "wait", "notify", "set", "put", "send", "recv", "throw", "open"),
    *("start", "stop", "run", "cancel", "connect", "shutdown", "reset", "match", "search", "group"),
    *("debug", "info", "warning", "error", "log"),
}

# Words for a link from one part of a recursive structure to another.
_LINKS = frozenset(
    (
        *("child", "children", "kid", "kids", "parent", "parents", "left", "right", "lhs", "rhs"),
        *("next", "prev", "previous", "rest", "tail", "cdr", "outer", "enclosing", "node", "nodes"),
        *("subtree", "subtrees", "branch", "branches", "operand", "operands", "successor"),
        *("sibling", "below", "nested", "sub", "subs", "neighbor", "neighbour", "subnode"),
        *("nxt", "succ"),
    )
)
_LITERALS = (
    *(ast.JoinedStr, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.Compare),
    *COMPREHENSIONS,
)
TAKE_THE_CLASS = ("__new__", "__init_subclass__", "__class_getitem__")
_RETURN_BUILTINS = frozenset(("open", "sorted", "len", "repr"))
_STEPS = 24  # sources examined for one receiver, which keeps the whole analysis linear


class Receiver:
    """The evidence on one expression."""

    __slots__ = (
        *("builtin", "classes", "imported", "instances", "is_link", "is_part", "items", "unknown"),
    )

    def __init__(self) -> None:
        # In the three tables of classes, True means that it may also be of a subclass.
        self.instances: dict[Scope, bool] = {}  # it may be an instance of these
        self.classes: dict[Scope, bool] = {}  # it may be one of these classes itself
        self.imported: dict[str, bool] = {}  # it may be an instance of these imported classes
        self.items: list[Source] = []  # the annotations of its items
        self.builtin = False
        self.unknown = False  # it may also be something else
        self.is_link = False  # named as the links of trees and lists are
        self.is_part = False  # an item of one of `self`'s own collections

    def may_be_anything(self, method: str) -> bool:
        """Whether every method of this name is a candidate."""
        identified = bool(self.instances or self.classes or self.imported)
        if is_common(method):
            return self.is_link and not self.builtin and (self.unknown or not identified)
        return self.unknown or not identified


class Receivers:
    def __init__(self, module: Module, assignments: Assignments, hierarchy: Hierarchy):
        self.module = module
        self.assignments = assignments
        self.hierarchy = hierarchy
        self._known: dict[object, Receiver] = {}
        self._declared: dict[Source, Declared] = {}
        self._is_at_a_collection = False
        self._nesting: set[Variable] = set()  # parameters of `__init__` that get their own class
        self._tested: defaultdict[Variable | str | None, list[Scope]] = defaultdict(list)
        for call, scope in assignments.calls.items() if hierarchy.classes else ():
            is_test = last_word(call.func) == "isinstance" and len(call.args) == 2
            if is_test and (subject := _subject(call.args[0], scope)):
                self._tested[subject] += declared_by(Source(call.args[1], scope), hierarchy).classes
            if cls := hierarchy.named(call.func, scope):
                self._note_nesting(cls, call, scope)

    def _note_nesting(self, cls: Scope, call: ast.Call, scope: Scope) -> None:
        """Finds the parameters that are given the class's own kind, as in `Box(Box(0))`."""
        given = Arguments(call.args, call.keywords, scope)
        for method in (method for method in cls.children if method.name == "__init__"):
            signature = signature_of(method)
            for name in signature.named:
                passed = signature.passed_to(name, given, bound=True)
                if any(self._is_made_alike(value, call, scope) for value in passed):
                    self._nesting.add(Variable(method, name))

    def _is_made_alike(self, argument: ast.expr, call: ast.Call, scope: Scope) -> bool:
        named = variable(argument.id, scope) if isinstance(argument, ast.Name) else None
        stored = self.assignments.values.get(named, ()) if named else ()
        made = [argument, *(source.expr for source in stored if source.whole)]
        loops = (node for node in scope.nodes if isinstance(node, ast.For | ast.While))
        # `x = Box(x)` only converts x, unless a loop carries its result round to it again.
        if call in made and not any(
            {*made[1:]}.intersection(descendants(loop)) == {call} for loop in loops
        ):
            return False
        callees = (each.func for each in made if isinstance(each, ast.Call))
        return last_word(call.func) in map(last_word, callees)

    def describe(self, expr: ast.expr, scope: Scope) -> Receiver:
        key = (expr.id, scope) if type(expr) is ast.Name else expr
        if key not in self._known:
            self._known[key] = self._gather(expr, scope)
        return self._known[key]

    def describe_items(self, expr: ast.expr, scope: Scope) -> Receiver:
        found = Receiver()
        self._item_of(expr, scope, found)
        return found

    def fields(self, name: str, cls: Scope | None) -> list[Field]:
        """The stores that reading `name` on an instance of `cls`, or on anything, may see."""
        stored = self.assignments.fields.get(name, {})
        if cls is None:
            return list(stored)
        family = self.hierarchy.family(cls)
        if len(family) < len(stored):
            return [Field(name, owner) for owner in (*family, None) if (name, owner) in stored]
        return [field for field in stored if field.owner is None or field.owner in family]

    def _gather(self, start: ast.expr, scope: Scope) -> Receiver:
        found = Receiver()
        found.is_link = _is_one_link(last_word(start))
        found.instances = dict.fromkeys(self._tested.get(_subject(start, scope), ()), True)
        pending = [Source(start, scope)]
        seen: set[Place] = set()
        for _ in range(_STEPS):
            if not pending:
                return found
            expr, scope, whole = pending.pop()
            if not whole:
                self._item_of(expr, scope, found)
                continue
            places: list[Place] = []
            if isinstance(expr, ast.Name):
                places += self._name(expr, scope, found)
            elif isinstance(expr, ast.Attribute):
                places += self._attribute(expr, scope, found)
            elif isinstance(expr, ast.Call):
                self._call(expr, scope, found)
            elif isinstance(expr, ast.Constant):
                found.builtin |= expr.value is not None
            elif isinstance(expr, _LITERALS):
                found.builtin = True
            elif isinstance(expr, ast.IfExp):
                pending += Source(expr.body, scope), Source(expr.orelse, scope)
            elif isinstance(expr, ast.BoolOp):
                pending += (Source(value, scope) for value in expr.values)
            elif isinstance(expr, ast.Subscript) and not isinstance(expr.slice, ast.Slice):
                self._item_of(expr.value, scope, found)
            else:
                found.unknown = True
            for place in places[:_STEPS]:
                if place not in seen:
                    seen.add(place)
                    if not self._declare(self.assignments.annotations.get(place, ()), found):
                        pending += self.assignments.values.get(place, [])[:_STEPS]
        found.unknown = True
        return found

    def _name(self, expr: ast.Name, scope: Scope, found: Receiver) -> list[Variable]:
        named = variable(expr.id, scope)
        if named is None or named.name not in named.owner.bindings:
            found.unknown = True
            return []
        for binding in named.owner.bindings[named.name][:_STEPS]:
            if isinstance(binding, ast.ClassDef):
                found.classes.setdefault(self.module.scope_of[binding], False)
            elif isinstance(binding, ast.arg):
                self._parameter(binding, named, found)
            elif not isinstance(binding, ast.Name):
                found.unknown = True
        return [named]

    def _parameter(self, parameter: ast.arg, named: Variable, found: Receiver) -> None:
        method = self.assignments.receivers.get(named)
        arguments = definition(named.owner).args
        if method and method.defining_class:
            kinds = found.classes if takes_class(method) else found.instances
            kinds[method.defining_class] = True
        elif parameter is arguments.vararg or parameter is arguments.kwarg:
            found.builtin = True
        else:
            written = [Source(parameter.annotation, named.owner)] if parameter.annotation else []
            found.unknown |= not self._declare(written, found)
            if named in self._nesting and (cls := named.owner.defining_class):
                found.instances[cls] = True

    def _attribute(self, expr: ast.Attribute, scope: Scope, found: Receiver) -> list[Place]:
        cls = self.assignments.class_of_receiver(expr.value, scope)
        if named := (cls if expr.attr == "__class__" else self.hierarchy.named(expr, scope)):
            found.classes.setdefault(named, named is cls)
            return []
        name = scope.mangle(expr.attr)
        found.is_link |= _is_one_link(expr.attr)
        found.builtin |= name == "__dict__"
        places: list[Place] = [*self.fields(name, cls)]
        is_stored = bool(places)
        if cls and (definer := self.hierarchy.definer(cls, name)):
            places.append(Variable(definer, name))
        annotations = self.assignments.annotations
        written = [each for place in places[:_STEPS] for each in annotations.get(place, ())]
        if cls and self._declare(written, found):
            return []
        # Code elsewhere may set a public attribute to something else.
        found.unknown |= cls is None or not is_stored or found.is_link
        return places

    def _call(self, call: ast.Call, scope: Scope, found: Receiver) -> None:
        callee = call.func
        if cls := self.class_named_by(callee, scope):
            is_exact = self.hierarchy.named(callee, scope) is cls
            found.instances[cls] = found.instances.get(cls) or not is_exact
        elif cls := self.class_named_by(call, scope):
            found.classes[cls] = True
        elif origin := self.module.origin(callee, scope):
            name = origin.rpartition(".")[2]
            if name.lower() in BUILTIN_TYPES or name in _RETURN_BUILTINS:
                found.builtin = True
            elif name.lstrip("_")[:1].isupper():
                found.imported.setdefault(origin, False)
            else:
                found.unknown = True
        elif isinstance(callee, ast.Attribute) and callee.attr in ("get", "pop"):
            self._item_of(callee.value, scope, found)
        else:
            found.unknown = True
        if last_word(callee) == "getattr" and call.args[1:] and type(call.args[1]) is ast.Name:
            found.is_part |= self.assignments.class_of_receiver(call.args[0], scope) is not None

    def class_named_by(self, expr: ast.expr, scope: Scope) -> Scope | None:
        """The class meant by `Name`, `cls`, `type(self)` or `self.__class__`."""
        match expr:
            case ast.Call(ast.Name("type"), [instance]) | ast.Attribute(instance, "__class__"):
                return self.assignments.class_of_receiver(instance, scope)
            case ast.Name(name) if (named := variable(name, scope)) in self.assignments.receivers:
                method = self.assignments.receivers[named]
                return method.defining_class if takes_class(method) else None
        return self.hierarchy.named(expr, scope)

    def _item_of(self, collection: ast.expr, scope: Scope, found: Receiver) -> None:
        is_zipped = False
        for _ in range(4):  # look through `enumerate(self.parts.values())` and the like
            if isinstance(collection, ast.Subscript):
                collection = collection.value
            elif isinstance(collection, ast.Call):
                callee = collection.func
                if isinstance(callee, ast.Attribute) and callee.attr in ("values", "items"):
                    collection = callee.value
                elif last_word(callee) in SAME_ITEMS and collection.args:
                    is_zipped |= last_word(callee) == "zip"
                    collection = collection.args[0]
                elif is_link(last_word(callee)):
                    found.is_link = True
        found.is_link |= is_link(last_word(collection))
        if isinstance(collection, ast.Attribute):
            cls = self.assignments.class_of_receiver(collection.value, scope)
            found.is_part |= cls is not None
        # An item of a `zip` may come from another of its collections.
        items = [] if is_zipped else self._item_annotations(collection, scope)
        found.unknown |= not self._declare(items, found)

    def _item_annotations(self, collection: ast.expr, scope: Scope) -> list[Source]:
        if self._is_at_a_collection or not isinstance(collection, ast.Name | ast.Attribute):
            return []
        # One level only, or a chain of `b = a[0]; c = b[0]` would recurse here.
        self._is_at_a_collection = True
        found = self._gather(collection, scope)
        self._is_at_a_collection = False
        return found.items

    def _declare(self, annotations: Iterable[Source], found: Receiver) -> bool:
        """Add what annotations say, and tell whether they list every class that is possible."""
        verdicts = []
        for annotation in annotations:
            if annotation not in self._declared:
                self._declared[annotation] = declared_by(annotation, self.hierarchy)
            declared = self._declared[annotation]
            found.instances.update(dict.fromkeys(declared.classes, True))
            found.imported.update(dict.fromkeys(declared.imported, True))
            found.builtin |= declared.is_complete and not declared.classes
            found.items += declared.items
            verdicts.append(declared.is_complete)
        return bool(verdicts) and all(verdicts)


def is_common(method: str) -> bool:
    return method in _COMMON_METHODS or method.endswith("__")


def takes_class(method: Scope) -> bool:
    return method.name in TAKE_THE_CLASS or "classmethod" in decorator_names(method)


def _subject(expr: ast.expr, scope: Scope) -> Variable | str | None:
    """What an `isinstance` test tells about: one variable, or every attribute of one name."""
    if isinstance(expr, ast.Name):
        return variable(expr.id, scope)
    return last_word(expr) or None


@cache
def is_link(name: str) -> bool:
    words = name.lower().strip("_()").split("_")
    return words[-1] in _LINKS or words[0] in ("child", "sub")


def names_many(name: str) -> bool:
    """Whether a link's name is that of a collection, as `children` is."""
    word = name.lower().strip("_()").rpartition("_")[2]
    return word == "children" or (word.endswith("s") and word not in ("lhs", "rhs", "previous"))


def _is_one_link(name: str) -> bool:
    return is_link(name) and not names_many(name)
