"""Chooses the functions of a module that get a depth check, so that every cycle holds one.

A cycle may run through any other module, so it cannot be found; but each of its steps is one of
three kinds, and each kind has an end in this module that can be told from the text:

- a call whose target is unknown: the caller is checked;
- an entry that no call spells (an operator, a property, a callback): the callee is checked;
- a plain call of one of the module's functions: a ring of only these is checked.
"""

import ast
from collections import Counter

from unrecurse.analysis.scopes import Module, Scope, parameters

# Taken for methods of the built-in types. A function that has such a name is checked instead.
PLAIN_METHODS = frozenset(
    name for kind in (str, list, dict, set) for name in vars(kind) if name[0] != "_"
) - {"copy", "count", "encode", "find", "format", "replace", "sort", "translate", "update"}
PLAIN_MODULES = frozenset(("builtins", "math", "os", "re", "typing", "warnings"))
CALLING_BUILTINS = frozenset(f"builtins.{name}" for name in ("eval", "exec", "filter", "map"))
CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
COMPILERS = ("numba.", "unrecurse.")
# What a function may hold and still run no one's code but that of its own object's properties.
INERT = (ast.Return, ast.Assign, ast.AnnAssign, ast.Expr, ast.Pass, ast.Raise, ast.Tuple)


def functions_to_check(module: Module) -> set[Scope]:
    nodes: dict[Scope, list[tuple[ast.AST, Scope]]] = {scope: [] for scope in module.scopes}
    for scope in module.scopes:
        nodes[scope.host].extend((node, scope) for node in scope.nodes)
    values = _names_used_as_values(module)
    checked = set()
    callees = {}
    for function in module.functions:
        called = _callees(nodes[function], module)
        if called is None or (
            _is_entered_unseen(function, values) and not _is_inert(function, nodes[function])
        ):
            checked.add(function)
        else:
            callees[function] = called
    while settled := [caller for caller in callees if callees.keys().isdisjoint(callees[caller])]:
        for function in settled:
            del callees[function]
    return checked.union(callees)


def _callees(nodes: list[tuple[ast.AST, Scope]], module: Module) -> set[Scope] | None:
    """The module's functions that are called here; None if something unknown is."""
    raised = {node.exc for node, _ in nodes if type(node) is ast.Raise}
    called = set()
    for node, scope in nodes:
        if type(node) is not ast.Call or node in raised or _is_plain(node, scope, module):
            continue
        if type(node.func) is not ast.Name or not (owner := scope.resolve(node.func.id)):
            return None
        match owner.bindings.get(scope.mangle(node.func.id)):
            case [ast.FunctionDef(decorator_list=[]) as definition]:
                called.add(module.scope_of[definition])
            case _:
                return None
    return called


def _is_plain(call: ast.Call, scope: Scope, module: Module) -> bool:
    if any(keyword.arg == "key" for keyword in call.keywords):
        return False
    if origin := module.origin(call.func, scope):
        return origin.partition(".")[0] in PLAIN_MODULES and origin not in CALLING_BUILTINS
    return type(call.func) is ast.Attribute and call.func.attr in PLAIN_METHODS


def _names_used_as_values(module: Module) -> set[str]:
    """Names and attributes that are read for some other purpose than to call them there."""
    uses: Counter[str] = Counter()
    for scope in module.scopes:
        for node in scope.nodes:
            if type(node) is ast.Attribute:
                uses[node.attr] += 1
                continue
            uses.update(child.id for child in ast.iter_child_nodes(node) if type(child) is ast.Name)
            if type(node) is ast.Call:
                uses[getattr(node.func, "id", None) or getattr(node.func, "attr", "")] -= 1
    return set(+uses)


def _is_entered_unseen(function: Scope, values: set[str]) -> bool:
    if isinstance(function.node, ast.Lambda):
        return function.defining_class is not None
    name = function.name
    if name[:2] == name[-2:] == "__":
        return name not in CONSTRUCTORS
    return (
        name in values
        or name in PLAIN_METHODS
        or any(
            getattr(decorator, "id", "") not in ("classmethod", "staticmethod")
            for decorator in vars(function.node)["decorator_list"]
        )
    )


def _is_inert(function: Scope, nodes: list[tuple[ast.AST, Scope]]) -> bool:
    own = [parameter.arg for parameter in parameters(vars(function.node)["args"])[:1]]
    is_method = function.defining_class is not None
    return all(
        isinstance(node, INERT)
        or (is_method and type(node) is ast.Attribute and getattr(node.value, "id", "") in own)
        for node, _ in nodes
    )


def scopes_to_leave(module: Module) -> set[Scope]:
    """What lies under a decorator that needs the code exactly as it was written."""
    left = set()
    for scope in module.scopes[1:]:
        assert scope.parent is not None
        origins = [
            module.origin(each.func if isinstance(each, ast.Call) else each, scope.parent) or ""
            for each in getattr(scope.node, "decorator_list", ())
        ]
        if scope.parent in left or any(f"{origin}.".startswith(COMPILERS) for origin in origins):
            left.add(scope)
    return left
