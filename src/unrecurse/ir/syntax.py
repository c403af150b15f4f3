"""Building and copying the Python syntax that the IR's leaves hold. Nothing here recurses."""

import ast
import builtins
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, cast

from unrecurse.analysis.syntax import CHILD_FIELDS, descendants
from unrecurse.runtime.portable import PREFIX

Node = TypeVar("Node", bound=ast.AST)
Hole = ast.expr | str | int

BUILTINS = PREFIX + "builtins"
POSITION = ("lineno", "col_offset", "end_lineno", "end_col_offset")
LOAD, STORE = ast.Load(), ast.Store()


def copy(
    root: Node,
    replacements: Mapping[ast.AST, ast.AST] = {},
    copies: dict[ast.AST, ast.AST] | None = None,
) -> Node:
    """A deep copy with some nodes replaced. `copies` receives each node's copy."""
    top: list[Any] = [root]
    pending: list[tuple[Any, Any]] = [(top, 0)]
    while pending:
        holder, key = pending.pop()
        node = holder[key]
        if node in replacements:
            holder[key] = replacements[node]
            continue
        kind: Any = type(node)
        holder[key] = clone = kind.__new__(kind)
        fields = clone.__dict__ = node.__dict__.copy()
        if copies is not None:
            copies[node] = clone
        for field in CHILD_FIELDS[kind]:
            value = fields.get(field)
            if type(value) is list:
                fields[field] = value = value.copy()
                pending += [(value, i) for i, item in enumerate(value) if isinstance(item, ast.AST)]
            elif isinstance(value, ast.AST):
                pending.append((fields, field))
    return cast(Node, top[0])


def changed(node: Node, **fields: object) -> Node:
    """A shallow copy with other values in some fields."""
    clone = type(node).__new__(type(node))
    clone.__dict__ = node.__dict__ | fields
    return clone


def become(node: ast.AST, other: ast.AST) -> None:
    """Turn `node` into `other` in place. Only for syntax that the caller has copied."""
    position = {field: value for field, value in vars(node).items() if field in POSITION}
    node.__class__, node.__dict__ = type(other), position | vars(other)


def placed(node: Node, origin: ast.AST | None) -> Node:
    """Give a new node the position of `origin`, so that tracebacks point at the user's text."""
    if origin is not None and hasattr(origin, "lineno"):
        for field in POSITION:
            setattr(node, field, getattr(origin, field))
    return node


def load(name: str) -> ast.Name:
    return ast.Name(name, LOAD)


def store(name: str) -> ast.Name:
    return ast.Name(name, STORE)


def pack(items: Iterable[ast.expr], context: ast.expr_context = LOAD) -> ast.Tuple:
    return ast.Tuple(list(items), context)


def call(function: ast.expr, arguments: Iterable[ast.expr]) -> ast.Call:
    return ast.Call(function, list(arguments), [])


def is_none(value: ast.expr) -> bool:
    return isinstance(value, ast.Constant) and value.value is None


def all_of(tests: list[ast.expr]) -> ast.expr:
    return tests[0] if len(tests) == 1 else ast.BoolOp(ast.And(), tests)


def negation(test: ast.expr) -> ast.expr:
    """The opposite of a condition. Only `is` and `in` have opposites that are sure to agree."""
    match test:
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return operand
        case ast.Compare(ops=[operator]) if type(operator) in _OPPOSITES:
            return changed(test, ops=[_OPPOSITES[type(operator)]()])
    return placed(ast.UnaryOp(ast.Not(), test), test)


_OPPOSITES: dict[type, type[ast.cmpop]] = {
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
}


def signature(names: Iterable[str], defaults: Iterable[ast.expr] = ()) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, list(defaults))


def bare_signature(given: ast.arguments, spell: Callable[[str], str] = str) -> ast.arguments:
    """The same parameters, without defaults and annotations."""

    def bare(parameter: ast.arg) -> ast.arg:
        return ast.arg(spell(parameter.arg))

    return ast.arguments(
        [*map(bare, given.posonlyargs)],
        [*map(bare, given.args)],
        given.vararg and bare(given.vararg),
        [*map(bare, given.kwonlyargs)],
        [None] * len(given.kwonlyargs),
        given.kwarg and bare(given.kwarg),
        [],
    )


def define(
    name: str, arguments: ast.arguments, body: list[ast.stmt], is_async: bool = False
) -> ast.FunctionDef | ast.AsyncFunctionDef:
    empty = statement("async def f(): pass" if is_async else "def f(): pass")
    assert isinstance(empty, ast.FunctionDef | ast.AsyncFunctionDef)
    return changed(empty, name=name, args=arguments, body=body)


def helper(name: str) -> ast.Name:
    return load(PREFIX + name)


def builtin_named(node: ast.AST) -> str | None:
    """The builtin that generated code means by this node."""
    if type(node) is ast.Attribute and type(node.value) is ast.Name and node.value.id == BUILTINS:
        return node.attr
    return None


def expression(template: str, **holes: Hole) -> ast.expr:
    """Fill in a template. A string stands for that variable, and an int for itself.

    Builtins in a template stay builtins, whatever the user's code calls by their names.
    """
    filled = statement(template, **holes)
    assert isinstance(filled, ast.Expr)
    return filled.value


def statement(template: str, **holes: Hole) -> ast.stmt:
    tree, names = _parsed(template)
    replacements: dict[ast.AST, ast.AST] = {}
    for name in names:
        if name.id in holes:
            value = holes[name.id]
            if isinstance(value, str):
                value = ast.Name(value, name.ctx)
            elif isinstance(value, int):
                value = ast.Constant(value)
            replacements[name] = value
        elif name.id in vars(builtins) and name.id != "_":
            replacements[name] = ast.Attribute(load(BUILTINS), name.id, LOAD)
    return copy(tree, replacements)


@functools.cache
def _parsed(template: str) -> tuple[ast.stmt, list[ast.Name]]:
    tree = ast.parse(template).body[0]
    for node in descendants(tree):
        for field in POSITION:
            vars(node).pop(field, None)
    return tree, [node for node in descendants(tree) if isinstance(node, ast.Name)]
