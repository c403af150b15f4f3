"""Chooses the functions of a module that get a depth check, so that every cycle holds one.

A cycle may run through any other module, so no analysis of this one can find it. But each step of
a cycle is one of three kinds, and for each kind the text tells which function to check:

- a call of something unknown: check the caller;
- a call that an operator or a property makes: check the callee;
- a call of one of the module's own functions: check each cycle of these, and each long chain.
"""

import ast
import builtins
import re
from collections import defaultdict, deque

from unrecurse.analysis.scopes import Module, Scope, definition, statements_of
from unrecurse.analysis.syntax import parameters

# A call of a method with one of these names is taken to reach a built-in type, and to need no
# check. If the module defines a function with such a name, that function is checked instead.
PLAIN_METHODS = frozenset(
    name
    for kind in (str, list, dict, set, deque, re.Pattern, re.Match)
    for name in vars(kind)
    if name[0] != "_" and callable(vars(kind)[name])
) - {"copy", "encode", "expand", "format", "scanner", "search", "sub", "subn", "update"}
PLAIN_IMPORTS = (
    "itertools.chain",
    "math.",
    "os.",
    "re.compile",
    "re.match",
    "typing.",
    "warnings.",
)
PLAIN_BUILTINS = frozenset(vars(builtins)) - {"__import__", "eval", "exec", "filter", "map"}
CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
COMPILERS = ("numba.", "unrecurse.")
# Syntax that runs no special method.
INERT = (ast.Return, ast.Assign, ast.AnnAssign, ast.Expr, ast.Pass, ast.Raise, ast.Tuple)
LONGEST_UNCHECKED_CHAIN = 2


def functions_to_check(module: Module) -> set[Scope]:
    return _Choice(module).choose()


def scopes_to_leave(module: Module) -> set[Scope]:
    """The scopes under a decorator, such as Numba's, that needs the code exactly as written."""
    left = set()
    for scope in module.scopes[1:]:
        decorators = getattr(scope.node, "decorator_list", ())
        origins = (_decorator_origin(each, scope, module) for each in decorators)
        if scope.parent in left or any(f"{origin}.".startswith(COMPILERS) for origin in origins):
            left.add(scope)
    return left


def _decorator_origin(decorator: ast.expr, decorated: Scope, module: Module) -> str | None:
    named = decorator.func if isinstance(decorator, ast.Call) else decorator
    return module.origin(named, decorated.parent or module.root)


class _Choice:
    def __init__(self, module: Module) -> None:
        self.module = module
        # Comprehensions count as part of the function around them.
        self.nodes: defaultdict[Scope, list[tuple[ast.AST, Scope]]] = defaultdict(list)
        for scope in module.scopes:
            self.nodes[scope.host].extend((node, scope) for node in scope.nodes)
        # The methods of each name. None stands for an attribute, a stub or a decorated method.
        self.methods: defaultdict[str, list[Scope | None]] = defaultdict(list)
        for cls in module.scopes:
            for name, bindings in cls.bindings.items() if cls.kind == "class" else ():
                for method in map(module.scope_of.get, bindings):
                    is_known = method and _is_plain_def(method) and not _is_stub(method)
                    self.methods[name].append(method if is_known else None)
        # Callees that may be overridden, or belong to another class of the same interface.
        self.guessed: defaultdict[Scope, set[Scope]] = defaultdict(set)
        self.values = {
            (scope.resolve(child.id), child.id)
            for scope in module.scopes
            for node in scope.nodes
            if type(node) is not ast.Attribute
            for child in ast.iter_child_nodes(node)
            if type(child) is ast.Name and child is not getattr(node, "func", None)
        }

    def choose(self) -> set[Scope]:
        checked = set()
        waiting = {}
        for function in self.module.functions:
            callees = self._callees(function)
            if callees is None or self._may_recur_unseen(function, callees):
                checked.add(function)
            else:
                waiting[function] = callees
        # How many frames may lie between a function and the next check; leaves have none.
        distance = dict.fromkeys(checked, 0)
        while ready := [each for each in waiting if waiting.keys().isdisjoint(waiting[each])]:
            for function in ready:
                steps = [distance[each] + 1 for each in waiting.pop(function) if each in distance]
                if steps and (
                    max(steps) > LONGEST_UNCHECKED_CHAIN
                    or not self.guessed[function].isdisjoint(distance)
                ):
                    checked.add(function)
                    distance[function] = 0
                elif steps:
                    distance[function] = max(steps)
        return checked.union(waiting)

    def _callees(self, function: Scope) -> set[Scope] | None:
        """The module's functions that this one calls; None if it calls something unknown."""
        raised = {node.exc for node, _ in self.nodes[function] if type(node) is ast.Raise}
        callees = set()
        for node, scope in self.nodes[function]:
            if type(node) is ast.Call and node not in raised:
                if (targets := self._targets(node, scope)) is None:
                    return None
                callees.update(targets)
        return callees

    def _targets(self, call: ast.Call, scope: Scope) -> list[Scope] | None:
        callee = call.func
        if any(keyword.arg == "key" for keyword in call.keywords):
            return None
        if origin := self.module.origin(callee, scope):
            is_plain = origin.startswith("builtins.") and origin.split(".")[1] in PLAIN_BUILTINS
            return [] if is_plain or origin.startswith(PLAIN_IMPORTS) else None
        if type(callee) is ast.Name:
            return self._named(callee.id, scope)
        if type(callee) is not ast.Attribute:
            return None
        name = callee.attr
        if name in PLAIN_METHODS:
            return []
        if name in CONSTRUCTORS and scope.host.name == name and _is_super(callee.value):
            return []  # This leads to a base class, and such steps alone cannot come back.
        bound = self.methods.get(scope.mangle(name), [None])
        methods = [method for method in bound if method]
        if len(methods) < len(bound) or name in self.module.stored_attributes:
            return None
        # A cycle through a constructor must call its class, and whoever does that is checked.
        is_private = name[0] == "_" and _is_own(callee.value, scope.host)
        if not (is_private or scope.host.name in CONSTRUCTORS):
            self.guessed[scope.host].update(methods)
        return methods

    def _named(self, name: str, scope: Scope) -> list[Scope] | None:
        owner = scope.resolve(name)
        if owner is None:
            return [] if name in PLAIN_BUILTINS else None
        match owner.bindings.get(scope.mangle(name)):
            case [ast.FunctionDef(decorator_list=[]) as node]:
                return [self.module.scope_of[node]]
            case [ast.ClassDef() as node]:
                return self._constructors(self.module.scope_of[node])
        return None

    def _constructors(self, cls: Scope) -> list[Scope] | None:
        """What calling a class may run, if the module defines all its bases."""
        classes = [cls]
        for each in classes:
            assert isinstance(each.node, ast.ClassDef) and each.parent is not None
            if each.node.keywords or each.node.decorator_list:
                return None
            for base in each.node.bases:
                if type(base) is not ast.Name:
                    return None
                owner = each.parent.resolve(base.id)
                match owner.bindings.get(base.id) if owner else None:
                    case None if base.id in PLAIN_BUILTINS:
                        pass
                    case [ast.ClassDef() as node]:
                        if (found := self.module.scope_of[node]) not in classes:
                            classes.append(found)
                    case _:
                        return None
        return [child for each in classes for child in each.children if child.name in CONSTRUCTORS]

    def _may_recur_unseen(self, function: Scope, callees: set[Scope]) -> bool:
        """Whether an operator or a property may call this function, and it may recurse."""
        name = function.name
        nodes = [node for node, _ in self.nodes[function]]
        if name in (*CONSTRUCTORS, "__call__"):
            return False  # These are entered by calls.
        assert function.parent is not None
        may_be_alias = (function.parent.host.resolve(name), name) in self.values or (
            function.kind == "lambda" and function.defining_class is not None
        )
        if (
            name[:2] == name[-2:] == "__"
            or name in PLAIN_METHODS
            or (may_be_alias and _first_parameter(function) == "self")
        ):
            return not all(
                isinstance(node, INERT)
                or (type(node) is ast.Attribute and _is_own(node.value, function))
                for node in nodes
            )
        may_be_property = may_be_alias or not _is_plain_def(function)
        return may_be_property and bool(callees or any(_reaches_out(n, function) for n in nodes))


def _reaches_out(node: ast.AST, function: Scope) -> bool:
    """Whether this may run a property of another object, or this property again."""
    if type(node) is ast.Attribute:
        is_own = _is_own(node.value, function)
        return node.attr == function.name or not (is_own or node.attr in PLAIN_METHODS)
    if type(node) is ast.Call and getattr(node.func, "id", "").endswith("attr"):
        return not (node.args and _is_own(node.args[0], function))
    return isinstance(node, ast.Match)


def _is_plain_def(function: Scope) -> bool:
    return function.kind != "class" and all(
        getattr(decorator, "id", "") in ("classmethod", "staticmethod")
        for decorator in getattr(function.node, "decorator_list", ())
    )


def _is_stub(function: Scope) -> bool:
    """A method that does nothing is there to be overridden."""
    return all(
        isinstance(statement, ast.Pass | ast.Raise)
        or (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))
        for statement in statements_of(function)
    )


def _is_super(receiver: ast.expr) -> bool:
    return type(receiver) is ast.Call and getattr(receiver.func, "id", "") == "super"


def _is_own(receiver: ast.expr, function: Scope) -> bool:
    """Whether this is the `self` of a method."""
    return (
        type(receiver) is ast.Name
        and function.defining_class is not None
        and receiver.id == _first_parameter(function)
        and len(function.bindings[function.mangle(receiver.id)]) == 1
    )


def _first_parameter(function: Scope) -> str | None:
    return next((each.arg for each in parameters(definition(function).args)), None)
