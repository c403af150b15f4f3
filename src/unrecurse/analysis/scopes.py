"""Which scope owns each name, as CPython's symbol table decides it, tied to the AST's nodes."""

from __future__ import annotations

import ast
import builtins
import sys
from collections.abc import Callable, Container, Iterable, Iterator

from unrecurse.analysis.syntax import (
    CHILD_FIELDS,
    Comprehension,
    Function,
    children,
    docstring,
    names_bound_by,
    parameters,
    path_of,
    regions,
    type_parameters,
)

_KINDS: dict[type, str] = {
    ast.FunctionDef: "function",
    ast.AsyncFunctionDef: "function",
    ast.Lambda: "lambda",
    ast.ClassDef: "class",
}
_ANONYMOUS: dict[type, str] = {
    ast.Lambda: "<lambda>",
    ast.ListComp: "<listcomp>",
    ast.SetComp: "<setcomp>",
    ast.DictComp: "<dictcomp>",
    ast.GeneratorExp: "<genexpr>",
}
_INLINED = ("<listcomp>", "<setcomp>", "<dictcomp>") if sys.version_info >= (3, 12) else ()


class Scope:
    """A module, class, function, lambda, comprehension or list of type parameters.

    All tables are keyed by mangled name. `bindings` holds the variables that this scope owns, each
    with every node that binds or deletes it, from here or from an inner scope. `nodes` holds what
    is evaluated directly in this scope, parents first, leaving out names and constants.
    """

    def __init__(self, kind: str, node: ast.AST, parent: Scope | None, name: str):
        self.kind = kind
        self.node = node
        self.parent = parent
        self.name = name
        self.qualname = name
        self.children: list[Scope] = []
        self.nodes: list[ast.AST] = []
        self.bindings: dict[str, list[ast.AST]] = {}
        self.used: set[str] = set()
        self.declared_global: set[str] = set()
        self.declared_nonlocal: set[str] = set()
        self.free: dict[str, Scope] = {}
        self.is_generator = False
        self.is_async = isinstance(node, ast.AsyncFunctionDef)
        self.root: Scope = parent.root if parent else self
        self._private: str = parent._private if parent else ""
        if kind == "class":
            self._private = name.lstrip("_")
        if parent:
            parent.children.append(self)

    def __repr__(self) -> str:
        return f"<{self.kind} {self.qualname}>"

    @property
    def host(self) -> Scope:
        """This scope or the nearest around it that is a module, class, function or lambda."""
        scope = self
        while scope.parent and scope.kind in ("comprehension", "type_parameters"):
            scope = scope.parent
        return scope

    @property
    def defining_class(self) -> Scope | None:
        """The class in whose body this scope stands directly."""
        outer = self.parent.host if self.parent else None
        return outer if outer and outer.kind == "class" else None

    @property
    def private_prefix(self) -> str:
        """What goes before a private name here: nothing, outside any class."""
        return self._private and f"_{self._private}"

    def mangle(self, name: str) -> str:
        if self._private and name[:2] == "__" and name[-2:] != "__":
            return f"_{self._private}{name}"
        return name

    def resolve(self, name: str) -> Scope | None:
        """The owner of a name as written here; None for a builtin or an unbound global."""
        name = self.mangle(name)
        if name in self.bindings:
            return self
        owner = self._outer_owner(name)
        if owner is None and name in self.root.bindings:
            return self.root
        return owner

    def _outer_owner(self, name: str) -> Scope | None:
        """The enclosing scope that owns a mangled name, short of the module."""
        if name in self.declared_global:
            return None
        sees_class = self.kind == "type_parameters"
        scope = self.parent
        while scope and scope.parent:
            if scope.kind != "class" or sees_class:
                if name in scope.declared_global:
                    return None
                if name in scope.bindings:
                    return scope
            elif name == "__class__":
                return scope
            sees_class = sees_class and scope.kind == "type_parameters"
            scope = scope.parent
        return None


class Module:
    """The scopes of one file, and what can be said of the file as a whole."""

    def __init__(self, tree: ast.Module):
        self.tree = tree
        self.root = Scope("module", tree, None, "<module>")
        self.scopes: list[Scope] = [self.root]  # parents before their children
        self.scope_of: dict[ast.AST, Scope] = {tree: self.root}
        self.imports: dict[ast.AST, str] = {}  # alias -> dotted origin; relative ones keep dots
        self.star_imports: list[str] = []
        self.identifiers: set[str] = set()
        self.stored_attributes: set[str] = set()
        self.declared_recursive: set[Scope] = set()  # by the user, though not in this tree
        # What `convert` knows from the other files that it is given.
        self.replaced_elsewhere: set[str] = set()  # the globals that they assign or patch
        self.never_stop: Container[str] = ()  # their functions that raise no StopIteration
        self.patched_imports: set[str] = set()  # by dotted name
        self._origins: dict[tuple[str, Scope], str | None] = {}

        walk = _Walk(self)
        walk.run()
        self._hand_over_declared_names()
        for scope in self.scopes:
            self.identifiers.update(scope.used, scope.bindings)
            _find_free_variables(scope)
            _qualify(scope)
        self._record_attribute_stores(walk.attribute_stores)
        self.has_star_import = bool(self.star_imports)
        self.functions = sorted(
            (scope for scope in self.scopes if scope.kind in ("function", "lambda")),
            key=lambda scope: position(scope.node),
        )

    def origin(self, expr: ast.AST, scope: Scope) -> str | None:
        """The dotted origin of what certainly is a builtin, or an import that is never rebound."""
        expr, attributes = peel_attributes(expr)
        if not isinstance(expr, ast.Name):
            return None
        key = expr.id, scope
        if key not in self._origins:
            self._origins[key] = self._origin_of_name(*key)
        dotted = self._origins[key]
        while dotted is not None and dotted not in self.patched_imports:
            if not attributes:
                return dotted
            dotted += "." + attributes.pop()
        return None

    def _origin_of_name(self, name: str, scope: Scope) -> str | None:
        owner = scope.resolve(name)
        if owner is None:
            is_builtin = name in vars(builtins) and not self.star_imports
            return f"builtins.{name}" if is_builtin else None
        first, *others = owner.bindings.get(scope.mangle(name)) or [owner.node]
        dotted = self.imports.get(first)
        if dotted is None or any(self.imports.get(other) != dotted for other in others):
            return None
        return dotted

    def _hand_over_declared_names(self) -> None:
        for scope in self.scopes[1:]:
            for name in sorted(scope.declared_global | scope.declared_nonlocal):
                if name in scope.bindings:
                    owner = scope._outer_owner(name) or self.root
                    owner.bindings.setdefault(name, []).extend(scope.bindings.pop(name))

    def _record_attribute_stores(self, stores: list[tuple[ast.expr, str, Scope]]) -> None:
        for receiver, name, scope in stores:
            self.stored_attributes.update((name, scope.mangle(name)))
            if self.imports and (dotted := self.origin(receiver, scope)):
                self.patched_imports.add(f"{dotted}.{name}")


def outwards(scope: Scope) -> Iterator[Scope]:
    """The scope and those around it, short of the module."""
    while scope.parent:
        yield scope
        scope = scope.parent


def inwards(scope: Scope) -> list[Scope]:
    """The scope and all that is nested in it."""
    scopes = [scope]
    for outer in scopes:
        scopes += outer.children
    return scopes


def definition(member: Scope) -> Function:
    assert isinstance(member.node, Function)
    return member.node


def statements_of(member: Scope) -> list[ast.stmt]:
    """The body without its docstring."""
    node = definition(member)
    if isinstance(node, ast.Lambda):
        return [ast.copy_location(ast.Return(node.body), node.body)]
    return node.body[len(docstring(node)) :]


def enclosing(scope: Scope) -> Scope:
    """The nearest scope around this one whose variables its body can see."""
    assert scope.parent
    scope = scope.parent
    while scope.parent and scope.kind in ("class", "type_parameters"):
        scope = scope.parent
    return scope


def visible_in(owner: Scope) -> Scope:
    """The function or module that a class or a list of type parameters belongs to."""
    return enclosing(owner) if owner.kind in ("class", "type_parameters") else owner


def surroundings(scope: Scope) -> list[Scope]:
    """The enclosing scopes, innermost first."""
    found = []
    while scope.parent:
        scope = enclosing(scope)
        found.append(scope)
    return found


def peel_attributes(expr: ast.AST) -> tuple[ast.AST, list[str]]:
    """`a.b.c` as `a` and the attributes from the last to the first."""
    attributes = []
    while isinstance(expr, ast.Attribute):
        attributes.append(expr.attr)
        expr = expr.value
    return expr, attributes


def position(node: ast.AST) -> tuple[int, int]:
    """A key for source order."""
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def _find_free_variables(scope: Scope) -> None:
    if scope.parent is None or scope.parent is scope.root:
        return
    names = scope.used | scope.declared_nonlocal
    if "super" in names and scope.kind != "class":
        names.add("__class__")
    for name in sorted(names.difference(scope.bindings)):
        owner = scope._outer_owner(name)
        if owner is None or (owner.kind == "class" and name != "__class__"):
            continue
        inner: Scope | None = scope
        while inner and inner is not owner:
            inner.free[name] = owner
            inner = inner.parent


def _qualify(scope: Scope) -> None:
    outer = scope.parent
    while outer and (outer.kind == "type_parameters" or outer.name in _INLINED):
        outer = outer.parent
    if outer is None or outer.kind == "module" or outer.mangle(scope.name) in outer.declared_global:
        return
    separator = ".<locals>." if outer.kind in ("function", "lambda") else "."
    scope.qualname = outer.qualname + separator + scope.name


class _Walk:
    """One pass in source order. A Scope on the stack means: what follows is evaluated there."""

    def __init__(self, module: Module):
        self.module = module
        self.scope = module.root
        self.stack: list[object] = list(reversed(module.tree.body))
        self.attribute_stores: list[tuple[ast.expr, str, Scope]] = []

    def run(self) -> None:
        stack, identifiers = self.stack, self.module.identifiers
        push, extend = stack.append, stack.extend
        while stack:
            node = stack.pop()
            if type(node) is ast.Name:
                name = node.id
                if type(node.ctx) is not ast.Load:
                    self._bind(name, node, self.scope)
                elif name[:2] == "__":
                    identifiers.add(name)
                    self.scope.used.add(self.scope.mangle(name))
                else:
                    self.scope.used.add(name)
            elif type(node) is ast.Constant:
                pass
            elif isinstance(node, ast.AST):
                self.scope.nodes.append(node)
                kind = type(node)
                if kind in _HANDLERS and _HANDLERS[kind](self, node):
                    continue
                for field in CHILD_FIELDS[kind][::-1]:
                    child = getattr(node, field, None)
                    if type(child) is list:
                        extend(child[::-1])
                    elif child is not None:
                        push(child)
            elif isinstance(node, Scope):
                self.scope = node

    def _bind(self, name: str, node: ast.AST, scope: Scope) -> None:
        self.module.identifiers.add(name)
        scope.bindings.setdefault(scope.mangle(name), []).append(node)

    def _visit(self, *items: object) -> bool:
        """Visit these in order, in place of the current node's children."""
        self.stack.append(self.scope)
        self.stack.extend(reversed(items))
        return True

    def _open(self, kind: str, node: ast.AST, parent: Scope, name: str) -> Scope:
        scope = Scope(kind, node, parent, name)
        self.module.scopes.append(scope)
        self.module.scope_of[node] = scope
        return scope

    def _open_type_parameters(self, node: ast.AST, name: str) -> Scope:
        if not type_parameters(node):
            return self.scope
        scope = self._open("type_parameters", node, self.scope, f"<generic parameters of {name}>")
        for parameter in type_parameters(node):
            self._bind(names_bound_by(parameter)[0], parameter, scope)
        return scope

    def inner_scope(self, node: Function | ast.ClassDef | Comprehension) -> bool:
        self.binding(node)
        name = _ANONYMOUS.get(type(node)) or names_bound_by(node)[0]
        header = self._open_type_parameters(node, name)
        scope = self._open(_KINDS.get(type(node), "comprehension"), node, header, name)
        if isinstance(node, Function):
            for parameter in parameters(node.args):
                self._bind(parameter.arg, parameter, scope)
        elif isinstance(node, Comprehension):
            scope.is_generator = isinstance(node, ast.GeneratorExp)
            scope.is_async = any(clause.is_async for clause in node.generators)
        outside, generic, inside = regions(node)
        return self._visit(*outside, header, *generic, scope, *inside)

    def type_alias(self, node: ast.AST) -> bool:
        target, *rest = children(node)
        return self._visit(target, self._open_type_parameters(node, path_of(target) or ""), *rest)

    def walrus(self, node: ast.NamedExpr) -> bool:
        self._bind(node.target.id, node.target, self.scope.host)
        if self.scope.kind == "comprehension":
            self.scope.used.add(self.scope.mangle(node.target.id))
        return self._visit(node.value)

    def annotated(self, node: ast.AnnAssign) -> bool:
        # `(x): int` declares nothing, unlike `x: int`.
        declares_nothing = isinstance(node.target, ast.Name) and not node.simple and not node.value
        return declares_nothing and self._visit(node.annotation)

    def import_(self, node: ast.Import) -> bool:
        for alias in node.names:
            dotted = alias.name if alias.asname else alias.name.partition(".")[0]
            self._bind(alias.asname or dotted, alias, self.scope)
            self.module.imports[alias] = dotted
        return True

    def import_from(self, node: ast.ImportFrom) -> bool:
        source = "." * (node.level or 0) + (node.module or "")
        for alias in node.names:
            if alias.name == "*":
                self.module.star_imports.append(source)
            else:
                self._bind(alias.asname or alias.name, alias, self.scope)
                self.module.imports[alias] = source + ("." if node.module else "") + alias.name
        return True

    def declaration(self, node: ast.Global | ast.Nonlocal) -> bool:
        scope = self.scope
        declared = scope.declared_global if type(node) is ast.Global else scope.declared_nonlocal
        declared.update(map(scope.mangle, node.names))
        self.module.identifiers.update(node.names)
        return True

    def binding(self, node: ast.AST) -> None:
        for name in names_bound_by(node):
            self._bind(name, node, self.scope)

    def yield_(self, node: ast.Yield | ast.YieldFrom) -> None:
        self.scope.is_generator = True

    def await_(self, node: ast.Await) -> None:
        if self.scope.kind == "comprehension":
            self.scope.is_async = True

    def attribute(self, node: ast.Attribute) -> bool:
        if type(node.ctx) is not ast.Load:
            self.attribute_stores.append((node.value, node.attr, self.scope))
        self.stack.append(node.value)
        return True

    def call(self, node: ast.Call) -> None:
        if type(node.func) is ast.Name and node.func.id in ("setattr", "delattr"):
            match node.args:
                case [receiver, ast.Constant(value=str(name)), *_]:
                    self.attribute_stores.append((receiver, name, self.scope))


def _by_type(
    *groups: tuple[Iterable[type], Callable[..., bool | None]],
) -> dict[type, Callable[..., bool | None]]:
    return {kind: handler for kinds, handler in groups for kind in kinds}


# A handler returns True when it has seen to the node's children.
_HANDLERS = _by_type(
    ((*_KINDS, *_ANONYMOUS), _Walk.inner_scope),
    ((ast.NamedExpr,), _Walk.walrus),
    ((ast.AnnAssign,), _Walk.annotated),
    ((ast.Import,), _Walk.import_),
    ((ast.ImportFrom,), _Walk.import_from),
    ((ast.Global, ast.Nonlocal), _Walk.declaration),
    ((ast.ExceptHandler, ast.MatchAs, ast.MatchStar, ast.MatchMapping), _Walk.binding),
    ((ast.Yield, ast.YieldFrom), _Walk.yield_),
    ((ast.Await,), _Walk.await_),
    ((ast.Attribute,), _Walk.attribute),
    ((ast.Call,), _Walk.call),
)
if sys.version_info >= (3, 12):
    _HANDLERS[ast.TypeAlias] = _Walk.type_alias
