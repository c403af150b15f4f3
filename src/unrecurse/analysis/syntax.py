"""Reading Python syntax: a node's children, and the scope in which each is evaluated."""

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

Def = ast.FunctionDef | ast.AsyncFunctionDef
Import = ast.Import | ast.ImportFrom
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
SCOPES = (ast.Lambda, *DEFINITIONS)

# The fields that hold no node, or only an operator or a context.
_ATOMS = {"ctx", "op", "ops", "id", "attr", "arg", "rest", "conversion", "type_comment"}
_ATOMS |= {"is_async", "kwd_attrs", "simple", "str"}


class _ChildFields(dict[type, tuple[str, ...]]):
    def __missing__(self, kind: type) -> tuple[str, ...]:
        fields = () if kind is ast.Constant else getattr(kind, "_fields", ())
        self[kind] = tuple(field for field in fields if field not in _ATOMS)
        return self[kind]


CHILD_FIELDS = _ChildFields()


def children(node: ast.AST) -> list[ast.AST]:
    found: list[ast.AST] = []
    for field in CHILD_FIELDS[type(node)]:
        value = getattr(node, field, None)
        if type(value) is list:
            found += [item for item in value if isinstance(item, ast.AST)]
        elif isinstance(value, ast.AST):
            found.append(value)
    return found


def descendants(root: ast.AST) -> Iterator[ast.AST]:
    """The node and all below it, parents first, without operators and contexts."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        if type(node) is not ast.Name:
            pending += children(node)[::-1]


def path_of(node: ast.AST) -> str | None:
    """The spelling of a name, or of an attribute of one."""
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(ast.Name(name), attribute):
            return f"{name}.{attribute}"
    return None


def parameters(arguments: ast.arguments) -> list[ast.arg]:
    """Every parameter, in the order of the signature."""
    written = (
        *arguments.posonlyargs,
        *arguments.args,
        arguments.vararg,
        *arguments.kwonlyargs,
        arguments.kwarg,
    )
    return [parameter for parameter in written if parameter is not None]


def docstring(node: ast.AST) -> list[ast.stmt]:
    return (
        docstring_in(node.body) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) else []
    )


def docstring_in(body: list[ast.stmt]) -> list[ast.stmt]:
    match body:
        case [ast.Expr(ast.Constant(str())), *_]:
            return body[:1]
    return []


class Regions(NamedTuple):
    """What a node that opens a scope holds, by where it is evaluated, and in that order."""

    outside: list[ast.AST]
    generic: list[ast.AST]  # outside too, unless the node has type parameters: then in their scope
    inside: list[ast.AST]


def regions(node: ast.AST) -> Regions:
    if isinstance(node, Comprehension):
        first, *others = node.generators
        results = (node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,)
        inside = [first.target, *first.ifs, *others, *filter(None, results)]
        return Regions([first.iter], [], inside)
    declared = type_parameters(node)
    if isinstance(node, ast.ClassDef):
        return Regions(
            [*node.decorator_list], [*declared, *node.bases, *node.keywords], [*node.body]
        )
    assert isinstance(node, Function)
    defaults: list[ast.AST] = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
    if isinstance(node, ast.Lambda):
        return Regions(defaults, [], [node.body])
    annotations = [*(parameter.annotation for parameter in parameters(node.args)), node.returns]
    generic = [*declared, *filter(None, annotations)]
    return Regions([*node.decorator_list, *defaults], generic, [*node.body])


def type_parameters(node: ast.AST) -> list[ast.AST]:
    """Before Python 3.12 no node has any."""
    return getattr(node, "type_params", [])


def header_and_interior(node: ast.AST) -> tuple[list[ast.AST], list[ast.AST]]:
    """Split what a scope's node holds into what is evaluated outside it, and inside."""
    outside, generic, inside = regions(node)
    return outside + generic, inside


def names_bound_by(node: ast.AST) -> list[str]:
    """The names that a node other than an `ast.Name` binds in the scope where it stands."""
    if isinstance(node, ast.alias):
        return [node.asname or node.name.partition(".")[0]]
    name = getattr(node, "rest" if isinstance(node, ast.MatchMapping) else "name", None)
    return [name] if isinstance(name, str) else []


def own_nodes(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes of one function: comprehensions are entered, but for their targets."""
    pending = list(roots)[::-1]
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, SCOPES):
            pending += header_and_interior(node)[0][::-1]
        elif isinstance(node, ast.comprehension):
            pending += [*node.ifs[::-1], node.iter]
        else:
            pending += children(node)[::-1]


def unpacks_items(node: Comprehension) -> bool:
    """As `[*row for row in rows]` and `{**part for part in parts}` do, from 3.15."""
    return node.value is None if isinstance(node, ast.DictComp) else type(node.elt) is ast.Starred
