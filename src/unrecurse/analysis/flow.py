"""Which functions each expression may evaluate to.

This is 0-CFA, driven by demand: only what can reach the callee of some call is ever evaluated. The
order of statements is ignored, and a container stands for its contents.
"""

from __future__ import annotations

import ast
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from typing import NamedTuple, cast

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
from unrecurse.analysis.classes import Guesses, Hierarchy, bases_of
from unrecurse.analysis.members import Member, Members, Outside
from unrecurse.analysis.names import NamePattern, name_patterns
from unrecurse.analysis.receivers import Receivers, takes_class
from unrecurse.analysis.scopes import Module, Scope, position
from unrecurse.analysis.signatures import Arguments, Signature, defaults_of, signature_of


class Target(NamedTuple):
    """A function; if `bound`, as a method whose receiver supplies the first parameter."""

    function: Scope
    bound: bool


class Partial(NamedTuple):
    """A function inside a `functools.partial`."""

    target: Target


class Handed(NamedTuple):
    """Any function that other files pass to this one, or to a closure that it returns."""

    function: Scope


# A Scope is a class, and a string is the dotted name of something imported.
Value = Target | Partial | Scope | str | Outside | Handed
PROPERTIES = frozenset(("property", "cached_property", "getter", "setter", "deleter"))

_RETURN_THEIR_ARGUMENTS = frozenset(
    (
        *("list", "tuple", "set", "frozenset", "dict", "sorted", "reversed", "iter", "next", "zip"),
        *("enumerate", "staticmethod", "classmethod", "cast", "deque", "OrderedDict", "ChainMap"),
        *("MappingProxyType", "chain", "cache", "lru_cache", "unrecurse", "copy"),
    )
)
_RETURN_CONTENTS = frozenset(("get", "pop", "popleft", "setdefault", "values", "items", "copy"))
_PARTS: dict[type, tuple[str, ...]] = {
    ast.IfExp: ("body", "orelse"),
    ast.BinOp: ("left", "right"),
    **dict.fromkeys((ast.BoolOp, ast.Dict), ("values",)),
    **dict.fromkeys((ast.Tuple, ast.List, ast.Set), ("elts",)),
    **dict.fromkeys((ast.Subscript, ast.Starred, ast.NamedExpr, ast.Await), ("value",)),
}


class Cell:
    """A growing set of values in a repeatable order. Listeners are given each new value."""

    __slots__ = ("is_due", "known", "listeners", "values")

    def __init__(self) -> None:
        self.values: list[Value] = []
        self.known: set[Value] = set()  # the same values, as sets are compared at once
        self.listeners: dict[Cell | Callable[[Value], None], int] = {}  # how many each has had
        self.is_due = False


def flow_of(module: Module, open_world: bool) -> Flow:
    """If the flow reveals base classes written as variables or calls, it is solved again."""
    flow = Flow(module, open_world, {})
    guessed = flow.hidden_bases()
    return Flow(module, open_world, guessed) if guessed else flow


class Flow:
    """The solved flow of one module. With `open_world`, values also name what is outside it."""

    def __init__(self, module: Module, open_world: bool, guessed_bases: Guesses):
        self.module = module
        self.open_world = open_world
        self.assignments = Assignments(module)
        self.hierarchy = Hierarchy(module, guessed_bases)
        self.receivers = Receivers(module, self.assignments, self.hierarchy)
        self.members = Members(self.assignments, self.hierarchy, self.receivers, open_world)
        self._bound_names = {name for scope in module.scopes for name in scope.bindings}
        self._cells: dict[object, Cell] = {}
        self._signatures: dict[Scope, Signature] = {}
        self._callers: defaultdict[Scope, list[tuple[Arguments, bool]]] = defaultdict(list)
        self._parameters: defaultdict[Scope, list[tuple[str, Cell]]] = defaultdict(list)
        self._expressions: deque[tuple[Cell, ast.expr, Scope]] = deque()
        self._due: deque[Cell] = deque()  # those whose listeners may have missed values

        for call, scope in self.assignments.calls.items():
            if last_word(call.func) in self.hierarchy.names:
                self._record_fields(call, scope)
        for call, scope in self.assignments.calls.items():
            self._watch_call(call, scope)
        for function in module.functions:
            self._watch_decorators(function)
        self._solve()

    def values(self, expr: ast.expr, scope: Scope) -> Iterable[Value]:
        cell = self._cell_of(expr, scope)
        if self._expressions:
            self._solve()
        return cell.values

    def callees(self, expr: ast.expr, scope: Scope) -> Iterable[Value]:
        """The same as `values`, with a shortcut for the many callees that are in other files."""
        if type(expr) is ast.Attribute and self._is_foreign_attribute(expr, scope):
            if not self.open_world:
                return ()
            if origin := self.module.origin(expr, scope):
                return (origin,)
            return self.members.elsewhere(expr.value, NamePattern(scope.mangle(expr.attr)), scope)
        if type(expr) is ast.Name and self._is_unbound(expr) and not self.module.star_imports:
            return ()
        if type(expr) is ast.Name and (origin := self.module.origin(expr, scope)):
            return (origin,) if self.open_world and not origin.startswith("builtins.") else ()
        return self.values(expr, scope)

    def _is_unbound(self, name: ast.Name) -> bool:
        """Whether no scope of the file binds it. A private name is bound in its mangled form."""
        return name.id not in self._bound_names and name.id[:2] != "__"

    def _is_foreign_attribute(self, expr: ast.Attribute, scope: Scope) -> bool:
        name = scope.mangle(expr.attr)
        is_here = name in self.hierarchy.definers or name in self.assignments.fields
        return not is_here and name != "__class__"

    def place_values(self, place: Place) -> Iterable[Value]:
        cell = self._place(place)
        self._solve()
        return cell.values

    def member_values(self, members: Iterable[Member]) -> Iterable[Value]:
        cell = Cell()
        self._pour_members(cell, members)
        self._solve()
        return cell.values

    def signature(self, function: Scope) -> Signature:
        if function not in self._signatures:
            self._signatures[function] = signature_of(function)
        return self._signatures[function]

    def constructors(self, cls: Scope) -> list[Target]:
        methods = (
            self.module.scope_of[node]
            for name in ("__new__", "__init__", "__post_init__")
            if (definer := self.hierarchy.definer(cls, name))
            for node in definer.bindings[name]
            if isinstance(node, ast.FunctionDef)
        )
        return [Target(method, True) for method in methods]

    def hidden_bases(self) -> Guesses:
        """An object that changes its `__class__` is taken to derive from the class that it had."""
        found: defaultdict[Scope, list[Scope]] = defaultdict(list)
        for cls in self.hierarchy.classes:
            outer = cls.parent or cls
            for base in bases_of(cls):
                if not self.hierarchy.named(base, outer):
                    for value in self.values(base, outer):
                        if isinstance(value, Scope):
                            found[cls].append(value)
        for field in self.assignments.fields.get("__class__", ()):
            for value in self.place_values(field):
                if isinstance(value, Scope) and field.owner:
                    found[value].append(field.owner)
        return found

    # The solver

    def _solve(self) -> None:
        expressions, due = self._expressions, self._due
        while expressions or due:
            while expressions:
                self._evaluate(*expressions.popleft())
            while due:
                self._deliver(due.popleft())

    def _deliver(self, cell: Cell) -> None:
        """In batches, since most of the cells that listen have most of the values already."""
        cell.is_due, count = False, len(cell.values)
        for listener, start in [pair for pair in cell.listeners.items() if pair[1] < count]:
            cell.listeners[listener] = count
            if not isinstance(listener, Cell):
                for value in cell.values[start:count]:
                    listener(value)
            elif new := cell.known - listener.known:
                listener.known |= new
                listener.values += filter(new.__contains__, cell.values[start:])
                self._schedule(listener)

    def _add(self, cell: Cell, value: Value) -> None:
        if value not in cell.known:
            cell.known.add(value)
            cell.values.append(value)
            self._schedule(cell)

    def _listen(self, cell: Cell, listener: Cell | Callable[[Value], None]) -> None:
        cell.listeners.setdefault(listener, 0)
        self._schedule(cell)

    def _schedule(self, cell: Cell) -> None:
        if cell.values and not cell.is_due:
            cell.is_due = True
            self._due.append(cell)

    def _pour(self, cell: Cell, exprs: Iterable[ast.expr], scope: Scope) -> None:
        for expr in exprs:
            if type(expr) is not ast.Constant:
                self._expressions.append((cell, expr, scope))

    def _pour_sources(self, cell: Cell, sources: Iterable[Source]) -> None:
        for source in sources:
            self._pour(cell, (source.expr,), source.scope)

    # Cells, filled when first wanted

    def _cell_of(self, expr: ast.expr, scope: Scope) -> Cell:
        key = (
            (expr.id, scope, None) if type(expr) is ast.Name and scope.kind == "function" else expr
        )
        cell = self._cells.get(key)
        if cell is None:
            cell = self._cells[key] = Cell()
            self._expressions.append((cell, expr, scope))
        return cell

    def _place(self, place: Place) -> Cell:
        cell = self._cells.get(place)
        if cell is None:
            cell = self._cells[place] = Cell()
            self._pour_sources(cell, self.assignments.values.get(place, ()))
            self._pour_sources(cell, self.assignments.contents.get(place, ()))
            if isinstance(place, Variable):
                for binding in place.owner.bindings.get(place.name, ()):
                    self._pour_binding(cell, binding, place)
        return cell

    def _pour_binding(self, cell: Cell, binding: ast.AST, place: Variable) -> None:
        if isinstance(binding, ast.FunctionDef | ast.AsyncFunctionDef):
            function = self.module.scope_of[binding]
            decorators = decorator_names(function)
            if "overload" not in decorators and PROPERTIES.isdisjoint(decorators):
                self._add(cell, Target(function, False))
        elif isinstance(binding, ast.ClassDef):
            self._add(cell, self.module.scope_of[binding])
        elif isinstance(binding, ast.alias):
            if self.open_world:
                self._add(cell, self.module.imports[binding])
        elif isinstance(binding, ast.arg):
            function = place.owner
            signature = self.signature(function)
            if binding.arg not in signature.required:
                default = defaults_of(function).get(binding.arg)
                self._pour(cell, [default] if default else [], function.parent or function)
            if self.open_world and (entry := _outermost_function(function)):
                self._add(cell, Handed(entry))
            self._parameters[function].append((binding.arg, cell))
            for given, bound in self._callers[function]:
                self._pour(cell, signature.passed_to(binding.arg, given, bound), given.scope)

    def _result(self, function: Scope) -> Cell:
        cell = self._cells.get(function)
        if cell is None:
            cell = self._cells[function] = Cell()
            self._pour_sources(cell, self.assignments.results.get(function, ()))
        return cell

    # Arguments

    def _watch_call(self, call: ast.Call, scope: Scope) -> None:
        if not (call.args or call.keywords) or self._leaves_the_file(call.func, scope):
            return
        callee, given = call.func, Arguments(call.args, call.keywords, scope)
        if call.args and last_word(callee) in ("map", "partial"):
            callee, given = call.args[0], Arguments(call.args[1:], call.keywords, scope, True)
        self._listen(self._cell_of(callee, scope), self._passing(given))

    def _leaves_the_file(self, callee: ast.expr, scope: Scope) -> bool:
        if last_word(callee) in ("map", "partial"):
            return False
        if type(callee) is ast.Attribute and self._is_foreign_attribute(callee, scope):
            return True
        if type(callee) is ast.Name and self._is_unbound(callee):
            return True
        return self.module.origin(callee, scope) is not None

    def _watch_decorators(self, function: Scope) -> None:
        scope = function.parent or function
        for decorator in getattr(function.node, "decorator_list", ()):
            # A `def` evaluates to its function here, as a lambda does.
            given = Arguments([cast(ast.expr, function.node)], [], scope)
            self._listen(self._cell_of(decorator, scope), self._passing(given))

    def _passing(self, given: Arguments) -> Callable[[Value], None]:
        return lambda value: self._pass(value, given)

    def _pass(self, callee: Value, given: Arguments) -> None:
        if isinstance(callee, Target):
            targets = [callee]
        elif isinstance(callee, Scope):
            targets = self.constructors(callee)
        else:
            return
        for function, bound in targets:
            signature = self.signature(function)
            if signature.accepts(given.shape(), bound):
                self._callers[function].append((given, bound))
                for name, cell in self._parameters.get(function, ()):
                    self._pour(cell, signature.passed_to(name, given, bound), given.scope)

    def _record_fields(self, call: ast.Call, scope: Scope) -> None:
        """A dataclass or named tuple stores its arguments with no `__init__` to show it."""
        cls = self.hierarchy.named(call.func, scope)
        if cls is None or self.hierarchy.definer(cls, "__init__"):
            return
        names = (
            last_word(node.target)
            for ancestor in reversed(self.hierarchy.order[cls])
            for node in ancestor.nodes
            if isinstance(node, ast.AnnAssign)
        )
        passed = [*zip(names, call.args, strict=False), *((k.arg, k.value) for k in call.keywords)]
        for name, value in passed:
            if name:
                field = self.assignments.field(name, cls)
                self.assignments.contents[field].append(Source(value, scope))

    # Expressions

    def _evaluate(self, cell: Cell, expr: ast.expr, scope: Scope) -> None:
        if isinstance(expr, ast.Name):
            self._name(cell, expr, scope)
        elif isinstance(expr, ast.Attribute):
            self._attribute(cell, expr, scope)
        elif isinstance(expr, ast.Call):
            self._call(cell, expr, scope)
        elif isinstance(expr, ast.Subscript) and _is_globals(expr.value):
            self._globals(cell, expr.slice, scope)
        elif type(expr) in _PARTS:
            for field in _PARTS[type(expr)]:
                part = getattr(expr, field)
                self._pour(cell, part if isinstance(part, list) else (part,), scope)
        elif inner := self.module.scope_of.get(expr):
            if isinstance(expr, ast.DictComp):
                self._pour(cell, [expr.value or expr.key], inner)  # `**items` has only a key
            elif isinstance(expr, ast.ListComp | ast.SetComp | ast.GeneratorExp):
                self._pour(cell, [expr.elt], inner)
            else:
                self._add(cell, Target(inner, False))

    def _name(self, cell: Cell, expr: ast.Name, scope: Scope) -> None:
        named = variable(expr.id, scope)
        if named and named.owner is scope and _read_before_defined(expr, named):
            named = variable(expr.id, scope.parent) if scope.parent else None
        if named is None:
            if self.open_world and self.module.star_imports:
                self._add(cell, f"*.{expr.id}")
        elif named in self.assignments.receivers:
            if cls := self.receivers.class_named_by(expr, scope):
                self._add(cell, cls)
        else:
            self._listen(self._place(named), cell)

    def _attribute(self, cell: Cell, expr: ast.Attribute, scope: Scope) -> None:
        if origin := self.module.origin(expr, scope):
            if self.open_world:
                self._add(cell, origin)
        elif expr.attr == "__class__":
            if cls := self.receivers.class_named_by(expr, scope):
                self._add(cell, cls)
        else:
            pattern = NamePattern(scope.mangle(expr.attr))
            self._pour_members(cell, self.members.look_up(expr.value, pattern, scope))

    def _call(self, cell: Cell, call: ast.Call, scope: Scope) -> None:
        callee = call.func
        word = last_word(callee.func if isinstance(callee, ast.Call) else callee)
        is_library = isinstance(callee, ast.Call) or self.module.origin(callee, scope)
        if word == "getattr" and len(call.args) > 1:
            for pattern in name_patterns(call.args[1], scope, self.assignments):
                self._pour_members(cell, self.members.look_up(call.args[0], pattern, scope))
            self._pour(cell, call.args[2:], scope)
        elif word == "type" and (cls := self.receivers.class_named_by(call, scope)):
            self._add(cell, cls)
        elif is_library and word == "partial" and call.args:
            self._listen(self._cell_of(call.args[0], scope), lambda value: self._wrap(cell, value))
        elif is_library and (word in _RETURN_THEIR_ARGUMENTS or word == "wraps"):
            self._pour(cell, [*call.args, *(keyword.value for keyword in call.keywords)], scope)
        else:
            if isinstance(callee, ast.Attribute) and word in _RETURN_CONTENTS:
                if _is_globals(callee.value) and call.args:
                    self._globals(cell, call.args[0], scope)
                self._pour(cell, [callee.value, *call.args[1:]], scope)
            self._listen(self._cell_of(callee, scope), lambda value: self._return(cell, value))

    def _wrap(self, cell: Cell, value: Value) -> None:
        self._add(cell, Partial(value) if isinstance(value, Target) else value)

    def _return(self, cell: Cell, callee: Value) -> None:
        target = callee.target if isinstance(callee, Partial) else callee
        if isinstance(target, Target):
            self._listen(self._result(target.function), cell)

    def _globals(self, cell: Cell, key: ast.expr, scope: Scope) -> None:
        for pattern in name_patterns(key, scope, self.assignments):
            if pattern.prefix or pattern.suffix:
                for name in filter(pattern.matches, scope.root.bindings):
                    self._listen(self._place(Variable(scope.root, name)), cell)

    def _pour_members(self, cell: Cell, members: Iterable[Member]) -> None:
        for member in members:
            if isinstance(member, Field):
                self._listen(self._place(member), cell)
            elif isinstance(member, Outside):
                self._add(cell, member)
            else:
                self._listen(self._class_attribute(member.place, member.on_instance), cell)

    def _class_attribute(self, place: Variable, on_instance: bool) -> Cell:
        """A class variable read through a dot. That binds a function, but not one in a table."""
        key = (place, on_instance)
        if key in self._cells:
            return self._cells[key]
        cell = self._cells[key] = Cell()
        sources = self.assignments.values.get(place, ())
        wrappers = [last_word(s.expr.func) for s in sources if isinstance(s.expr, ast.Call)]
        is_table = place in self.assignments.contents or any(_is_table(s.expr) for s in sources)

        def bind(value: Value) -> None:
            if isinstance(value, Target) and not value.bound and not is_table:
                function = value.function
                if "staticmethod" not in wrappers + decorator_names(function):
                    is_classmethod = "classmethod" in wrappers + decorator_names(function)
                    implied = function.name != "__new__" and takes_class(function)
                    bound = (
                        is_classmethod or implied or (on_instance and function.name != "__new__")
                    )
                    value = Target(function, bound)
            self._add(cell, value)

        self._listen(self._place(place), bind)
        return cell


def _outermost_function(scope: Scope) -> Scope | None:
    while scope.parent and scope.parent.host.kind != "module":
        scope = scope.parent
    return scope if scope.kind == "function" else None


def _is_table(expr: ast.expr) -> bool:
    if isinstance(expr, ast.Call):
        return last_word(expr.func) in ("dict", "list", "tuple", "copy", "MappingProxyType")
    return not isinstance(expr, ast.Name | ast.Attribute | ast.Lambda | ast.IfExp | ast.Constant)


def _is_globals(expr: ast.expr) -> bool:
    return isinstance(expr, ast.Call) and last_word(expr.func) == "globals"


def _read_before_defined(expr: ast.Name, named: Variable) -> bool:
    """Whether a name is read above its `def`, as in `_plain_open = open` before `def open`."""
    bindings = named.owner.bindings[named.name]
    if named.owner.kind == "class":  # `helper = staticmethod(helper)` reads the global.
        return all(position(binding)[0] >= expr.lineno for binding in bindings)
    if named.owner.kind != "module":
        return False
    later = (isinstance(b, ast.alias) or position(b) > position(expr) for b in bindings)
    return any(isinstance(b, ast.FunctionDef) for b in bindings) and all(later)
