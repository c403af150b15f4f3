"""Reads the user's annotations, and writes those of generated code."""

import ast

from unrecurse.analysis.assignments import last_word
from unrecurse.analysis.calls import Site
from unrecurse.analysis.scopes import Module, Scope, definition
from unrecurse.analysis.syntax import descendants, own_nodes, parameters
from unrecurse.ir.syntax import copy, expression, load
from unrecurse.readable.members import is_driven

_NONE = frozenset(("None",))
PLAIN = frozenset(("int", "float", "bool", "complex", "str", "bytes", "None"))


def is_typed(member: Scope) -> bool:
    arguments = parameters(definition(member).args)
    return bool(declared_result(member)) or any(argument.annotation for argument in arguments)


def declared_result(member: Scope) -> ast.expr | None:
    """The return annotation as it was before any conversion."""
    annotation: ast.expr | None = getattr(member.node, "returns", None)
    match annotation if is_driven(member.node) else None:
        case ast.Subscript(ast.Name(name), result) if name.strip("_") in ("Steps", "AnySteps"):
            return result
        case ast.Name(name) if name.strip("_") == "NoneSteps":
            return ast.Constant(None)
    return annotation


def is_one_of(annotation: ast.expr | None, names: frozenset[str]) -> bool:
    """Whether it is one of these builtin types, or a union of them."""
    match annotation:
        case ast.BinOp(left, ast.BitOr(), right):
            return is_one_of(left, names) and is_one_of(right, names)
        case ast.Name(name) | ast.Constant(name):
            return str(name) in names
    return False


def gets_what_it_returns(module: Module, member: Scope, sites: list[Site]) -> bool:
    """Whether each recursive call has the very type that the function returns."""
    result = declared_result(member)
    if result is None or _is_generic(module, member, result):
        return False
    clauses: list[ast.AST] = [node for node in member.nodes if isinstance(node, ast.ExceptHandler)]
    clauses += (each for node in member.nodes for each in getattr(node, "finalbody", ()))
    if not {site.node for site in sites}.isdisjoint(own_nodes(clauses)):
        return False  # a call in a handler is sent a function that gives its result
    discarded = {node.value for node in member.nodes if isinstance(node, ast.Expr)}
    used = [site for site in sites if site.node not in discarded]
    if is_one_of(result, _NONE):  # mypy lets no value come from such a `yield`
        return not used
    declared = (declared_result(target.function) for site in used for target in site.targets)
    return all(_is_called_by_name(site) for site in used) and all(
        each and ast.dump(each) == ast.dump(result) for each in declared
    )


def _is_called_by_name(site: Site) -> bool:
    if isinstance(site.node, ast.Call) and site.kind != "map":
        names = {target.function.name for target in site.targets}
        return names == {last_word(site.node.func)}
    return isinstance(site.node, ast.Attribute)


def _is_generic(module: Module, member: Scope, result: ast.expr) -> bool:
    variables = {
        last_word(node.targets[0])
        for node in module.root.nodes
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call)
    }
    scopes = (scope for scope in module.scopes if scope.kind == "type_parameters")
    variables.update(("Self", "AnyStr"), *(scope.bindings for scope in scopes))
    words = (str(getattr(node, "value", last_word(node))) for node in descendants(result))
    is_overloaded = bool(member.parent and len(member.parent.bindings.get(member.name, ())) > 1)
    return is_overloaded or not variables.isdisjoint(words)


def steps_annotation(result: ast.expr, is_uniform: bool) -> ast.expr:
    """The return annotation of a body that stays in place under `@_recursive`."""
    if not is_uniform and is_one_of(result, _NONE):
        return expression("_ur_NoneSteps")
    return expression("_ur_Steps[R]" if is_uniform else "_ur_AnySteps[R]", R=result)


def generator_annotation(result: ast.expr, is_uniform: bool) -> ast.expr:
    """The return annotation of `_NAME_steps`. `_ur_quoted` adds quotes where 3.8 needs them."""
    if is_uniform:
        return expression(
            "_ur_quoted(_ur_Generator[_ur_Any, R, S])", R=copy(result), S=copy(result)
        )
    if is_one_of(result, _NONE):
        return expression("_ur_quoted(_ur_Generator[_ur_Any, _ur_Any, None])")
    if isinstance(result, ast.Constant) and isinstance(result.value, str):
        result = load(result.value)  # the whole is quoted, or never evaluated
    return expression("_ur_quoted(_ur_Generator[_ur_Any, _ur_Any, R | _ur_Any])", R=copy(result))
