"""Makes generated definitions fit to stand in the file that they came from."""

import ast

from unrecurse.analysis.decorators import cache_decorator
from unrecurse.analysis.scopes import Scope, position
from unrecurse.analysis.syntax import Def, children, descendants, docstring
from unrecurse.compiler.registration import Registration
from unrecurse.emit.finish import finish
from unrecurse.ir.syntax import Node, changed, helper, load, placed
from unrecurse.lower.plan import Plan
from unrecurse.runtime.portable import BUILTIN, PREFIX


def with_open_cache(plan: Plan, member: Scope, node: ast.AST) -> ast.AST:
    cache = cache_decorator(plan.module, member)
    if cache is None:
        return node
    given = (
        [*cache.args[1:], *(k.value for k in cache.keywords if k.arg != "maxsize")]
        if isinstance(cache, ast.Call)
        else []
    )
    is_typed = any(getattr(value, "value", True) for value in given)
    opener = "open_typed_cache" if is_typed else "open_cache"
    decorators = decorators_of(node).copy()
    decorators.insert(decorators.index(cache), placed(helper(opener), cache))
    return changed(node, decorator_list=decorators)


def anchor(home: Scope, node: ast.AST) -> ast.stmt:
    """The statement of the home scope that holds this node."""
    assert isinstance(home.node, ast.Module | Def)
    line = position(node)[0]
    near = (stmt for stmt in home.node.body if (stmt.end_lineno or 0) >= line)
    return next(stmt for stmt in near if node in descendants(stmt))


def finished(plan: Plan, node: Node, member: Scope, registration: Registration | None) -> Node:
    in_place = not getattr(node, "name", PREFIX).startswith(PREFIX)

    def builtin(name: str) -> ast.expr | None:
        if plan.is_exact:  # another file may patch the name later
            return load(BUILTIN + name)
        return None if plan.hides_builtin(name) else load(name)

    def variable(name: str) -> ast.expr | None:
        return registration.variable(name, member if in_place else None) if registration else None

    result = finish(node, member.node, builtin, variable)
    if isinstance(result, Def):
        # The header keeps the user's own nodes, by which `splice` knows that it has not changed.
        header = {field: getattr(node, field) for field in _HEADER if hasattr(node, field)}
        pairs = zip(decorators_of(node), result.decorator_list, strict=True)
        written = decorators_of(member.node)
        result.decorator_list = [old if old in written else new for old, new in pairs]
        if docstring(result) and not docstring(member.node):  # a string has come to stand first
            result.body.insert(0, finish(ast.Pass(), member.node))
        if in_place:
            _unmangle(result.body, member)
        return changed(result, **header)
    return result


def decorators_of(node: ast.AST) -> list[ast.expr]:
    return node.decorator_list if isinstance(node, Def) else []


_HEADER = ("args", "returns", "type_params")


def _unmangle(body: list[ast.stmt], member: Scope) -> None:
    """Code that stays in its class can spell private names as the user did."""
    prefix = member.private_prefix
    pending: list[ast.AST] = [*body] if prefix else []
    while pending:
        node = pending.pop()
        for field in ("id", "attr"):
            name = getattr(node, field, "")
            if name.startswith(prefix + "__") and member.mangle(name[len(prefix) :]) == name:
                setattr(node, field, name[len(prefix) :])
        if not isinstance(node, ast.ClassDef):
            pending += children(node)
