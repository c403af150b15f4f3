"""Finds a class's `__match_args__` from its definition, where that is certain."""

import ast

from unrecurse.analysis.scopes import Module, Scope, surroundings
from unrecurse.analysis.syntax import regions
from unrecurse.ir.variables import usage

SELF_MATCHING = frozenset(
    f"builtins.{kind.__name__}"
    for kind in (bool, bytearray, bytes, dict, float, frozenset, int, list, set, str, tuple)
)
_NO_PLAIN_FIELD = ("ClassVar", "InitVar", "KW_ONLY", "kw_only", "'init'")
_HARMLESS_OPTIONS = {"eq", "frozen", "order", "repr", "slots", "unsafe_hash"}


def class_named(scope: Scope, node: ast.expr) -> Scope | None:
    """The class that this name certainly stands for."""
    owner = scope.resolve(node.id) if isinstance(node, ast.Name) else None
    if owner is None or not isinstance(node, ast.Name):
        return None
    for child in owner.children:
        if child.kind == "class" and owner.bindings.get(node.id) == [child.node]:
            return child
    return None


def match_args(module: Module, owner: Scope) -> tuple[str, ...] | None:
    node, outer = owner.node, owner.parent
    assert isinstance(node, ast.ClassDef) and outer
    if "__match_args__" in module.stored_attributes or node.keywords:
        return None
    is_dataclass = [_is_plain_dataclass(module, outer, d) for d in node.decorator_list]
    if not all(is_dataclass):
        return None
    if declared := owner.bindings.get("__match_args__"):
        for statement in node.body:
            match statement:
                case ast.Assign(targets, ast.Tuple(items)) if targets == declared:
                    names = [item.value for item in items if isinstance(item, ast.Constant)]
                    if len(names) == len(items) and all(type(name) is str for name in names):
                        return tuple(map(str, names))
        return None
    is_record = [module.origin(base, outer) for base in node.bases] == ["typing.NamedTuple"]
    if is_record or (is_dataclass and all(_adds_no_field(outer, base) for base in node.bases)):
        return _fields(module, owner)
    return None


def _is_plain_dataclass(module: Module, scope: Scope, decorator: ast.expr) -> bool:
    if isinstance(decorator, ast.Call):
        if not {keyword.arg for keyword in decorator.keywords} <= _HARMLESS_OPTIONS:
            return False
        decorator = decorator.func
    return module.origin(decorator, scope) == "dataclasses.dataclass"


def _adds_no_field(scope: Scope, base: ast.expr) -> bool:
    owner = class_named(scope, base)
    node = owner.node if owner else None
    return isinstance(node, ast.ClassDef) and not (node.bases or node.decorator_list)


def _fields(module: Module, owner: Scope) -> tuple[str, ...] | None:
    body = regions(owner.node).inside
    fields = [node for node in owner.nodes if isinstance(node, ast.AnnAssign)]
    names = []
    for field in fields:
        origins = (module.origin(part, owner) or "" for part in ast.walk(field.annotation))
        text = " ".join((ast.dump(field), *origins))
        if field not in body or not isinstance(field.target, ast.Name):
            return None
        if any(word in text for word in _NO_PLAIN_FIELD) or _may_hide_options(module, owner, field):
            return None
        names.append(owner.mangle(field.target.id))
    return tuple(dict.fromkeys(names))


def _may_hide_options(module: Module, owner: Scope, field: ast.AnnAssign) -> bool:
    """Whether a helper makes the field, or an alias in it stands for more than a type."""
    if isinstance(made := field.value, ast.Call) and (
        module.origin(made.func, owner) != "dataclasses.field"
        or any(keyword.arg is None for keyword in made.keywords)
    ):
        return True
    names = {node.id for node in ast.walk(field) if isinstance(node, ast.Name)}
    values = (
        ast.dump(node.value)
        for scope in (owner, *surroundings(owner))
        for node in scope.nodes
        if isinstance(node, ast.Assign) and names & usage(*node.targets).writes
    )
    return any(word in value for value in values for word in (*_NO_PLAIN_FIELD, "Call("))
