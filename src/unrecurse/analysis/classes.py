"""The class hierarchy of one file."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeVar

from unrecurse.analysis.assignments import last_word
from unrecurse.analysis.scopes import Module, Scope, peel_attributes

_Class = TypeVar("_Class")


def linearise(cls: _Class, orders_of_bases: Iterable[list[_Class]]) -> list[_Class]:
    """The method resolution order. As in C3, a shared base comes after all that derive from it."""
    inherited = [base for order in orders_of_bases for base in order if base != cls]
    return [cls, *reversed(dict.fromkeys(reversed(inherited)))]


Guesses = Mapping[Scope, Iterable[Scope]]


class Hierarchy:
    """`order` follows bases written as class names. `guessed` adds those written any other way."""

    def __init__(self, module: Module, guessed: Guesses):
        self.module = module
        self.classes = [scope for scope in module.scopes if scope.kind == "class"]
        self.names = {cls.name for cls in self.classes}
        self.order: dict[Scope, list[Scope]] = {}
        self.descendants: dict[Scope, list[Scope]] = {cls: [] for cls in self.classes}
        self.definers: defaultdict[str, list[Scope]] = defaultdict(list)
        self._families: dict[Scope, dict[Scope, None]] = {}
        for cls in self.classes:
            bases = filter(None, (self.named(base, cls.parent or cls) for base in bases_of(cls)))
            self.order[cls] = linearise(cls, (self.order.get(base, [base]) for base in bases))
            for name in cls.bindings:
                self.definers[name].append(cls)
        self._ancestors = {cls: self._with_guesses(cls, guessed) for cls in self.classes}
        for cls, ancestors in self._ancestors.items():
            for ancestor in ancestors:
                self.descendants[ancestor].append(cls)

    def _with_guesses(self, cls: Scope, guessed: Guesses) -> list[Scope]:
        found = list(self.order[cls])
        for ancestor in found:
            for base in guessed.get(ancestor, ()):
                found += [each for each in self.order[base] if each not in found]
        return found

    def named(self, expr: ast.AST, scope: Scope) -> Scope | None:
        """The class of this file that `Name` or `Outer.Name` stands for."""
        if last_word(expr) not in self.names:
            return None
        expr, path = peel_attributes(expr)
        if not isinstance(expr, ast.Name):
            return None
        owner = scope.resolve(expr.id)
        for name in (expr.id, *reversed(path)):
            nodes = owner.bindings.get(scope.mangle(name), ()) if owner else ()
            found = [node for node in nodes if isinstance(node, ast.ClassDef)]
            owner = self.module.scope_of[found[-1]] if found else None
        return owner

    def imported_bases(self, cls: Scope) -> list[str]:
        """The dotted origins of the imported or builtin classes that `cls` derives from."""
        return [
            origin
            for ancestor in self.order[cls]
            for base in bases_of(ancestor)
            if (origin := self.module.origin(base, ancestor.parent or ancestor))
        ]

    def has_variable_base(self, cls: Scope) -> bool:
        """Whether a base is given by an enclosing function's parameter, as in a class factory."""
        outer = cls.parent or cls
        owners = [(outer.resolve(b.id), b.id) for b in bases_of(cls) if isinstance(b, ast.Name)]
        return any(o and isinstance(o.bindings.get(name, [o])[0], ast.arg) for o, name in owners)

    def definer(self, cls: Scope, name: str, after: Scope | None = None) -> Scope | None:
        """The class that supplies `name` to `cls`; with `after`, as `super()` there finds it."""
        order = self.order[cls]
        for ancestor in order[order.index(after) + 1 :] if after else order:
            if name in ancestor.bindings:
                return ancestor
        return None

    def possible_definers(self, cls: Scope, name: str, skip_own: bool = False) -> list[Scope]:
        """The classes that may supply `name` to an instance of `cls`, its own choice first."""
        if name not in self.definers:
            return []
        found = []
        for heir in (cls, *self.descendants[cls]):
            if skip_own and cls not in self.order[heir]:
                continue
            if definer := self.definer(heir, name, cls if skip_own else None):
                found.append(definer)
            else:
                guessed = self._ancestors[heir][len(self.order[heir]) :]
                found += (ancestor for ancestor in guessed if name in ancestor.bindings)
        return list(dict.fromkeys(found))

    def family(self, cls: Scope) -> dict[Scope, None]:
        """Every class whose methods may run on an instance of `cls`."""
        if cls not in self._families:
            orders = (self._ancestors[each] for each in self.descendants[cls])
            self._families[cls] = dict.fromkeys(each for order in orders for each in order)
        return self._families[cls]


def bases_of(cls: Scope) -> list[ast.expr]:
    """The base classes as written, without type arguments."""
    assert isinstance(cls.node, ast.ClassDef)
    return [base.value if isinstance(base, ast.Subscript) else base for base in cls.node.bases]


def enclosing_class(scope: Scope) -> Scope | None:
    outer = scope.parent
    while outer and outer.kind != "class":
        outer = outer.parent
    return outer
