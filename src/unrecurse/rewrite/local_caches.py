"""Turns an unbounded cache that nothing else can reach into a dict, which a loop can look into.

@cache                      known = {}
def best(i, j):       =>    def best(i, j):
    return ...                  key = i, j
                                if key in known:
                                    return known[key]
                                known[key] = ...
                                return known[key]
"""

import ast
from collections.abc import Collection, Iterator

from unrecurse.analysis.decorators import cache_decorator, has_plain_cache
from unrecurse.analysis.scopes import Module, Scope, definition, inwards, statements_of
from unrecurse.analysis.syntax import Import, descendants, names_bound_by, parameters, path_of
from unrecurse.ir.program import Names
from unrecurse.ir.syntax import load
from unrecurse.rewrite.document import Document, Edit
from unrecurse.rewrite.removal import without_unused
from unrecurse.rewrite.splice import drop_decorator


def can_use_dict(document: Document, module: Module, member: Scope) -> bool:
    """Whether it is a local function that is only ever called, and with one form of key."""
    home, node = member.parent, definition(member)
    if not home or home.kind != "function" or not has_plain_cache(module, member):
        return False
    if not node.args.args or node.args.args != parameters(node.args) or node.args.defaults:
        return False
    parts = list(descendants(home.node))
    callees = {part.func for part in parts if isinstance(part, ast.Call) and not part.keywords}
    mentions = {part for part in parts if path_of(part) == member.name}
    returns = [part for part in member.nodes if isinstance(part, ast.Return)]
    return (
        mentions <= callees
        and all(module.origin(load(name), member) for name in ("type", "int", "str"))
        # A clean-up could still fail or return after the result has been stored.
        and not any(isinstance(part, ast.Try | ast.TryStar | ast.With) for part in member.nodes)
        and _ends(statements_of(member))
        and all(each.value for each in returns)
        and all(
            map(document.starts_line, map(document.start, [statements_of(member)[0], *returns]))
        )
    )


def _ends(block: list[ast.stmt]) -> bool:
    match block[-1:]:
        case [ast.If(_, then, orelse)]:
            return _ends(then) and _ends(orelse)
    return any(isinstance(last, ast.Return | ast.Raise) for last in block[-1:])


def with_dicts(document: Document, members: list[Scope], exported: Collection[str]) -> Document:
    """`exported` has the names that other files may import from this one."""
    module, names = document.module, Names(document.module.identifiers)
    caches = [cache_decorator(module, module.scope_of[member.node]) for member in members]
    imported = {name for cache in filter(None, caches) for name in map(path_of, descendants(cache))}

    def selected(statement: Import, alias: ast.alias) -> list[str]:
        return [name for name in names_bound_by(alias) if name in imported - {*exported}]

    edits = [edit for member in members for edit in _edits(document, member, names.fresh("known"))]
    return without_unused(document.edited(edits), selected, document)


def _edits(document: Document, member: Scope, table: str) -> Iterator[Edit]:
    node, first = member.node, statements_of(member)[0]
    assert isinstance(node, ast.FunctionDef)
    key = Names(name for s in inwards(member) for name in (*s.used, *s.bindings)).fresh("key")
    kind = (
        f": dict[object, {document.text[slice(*document.span(node.returns))]}]"
        if node.returns
        else ""
    )
    top = document.line_start(document.top_of_comments(node.decorator_list[0].lineno))
    yield Edit(top, top, f"{document.indentation(node.lineno)}{table}{kind} = {{}}\n\n")
    yield drop_decorator(document, node.decorator_list[-1])
    made = ", ".join(parameter.arg for parameter in node.args.args)
    if len(node.args.args) == 1:  # `functools` keeps 1 apart from 1.0 only here
        made = f"{made} if type({made}) in (int, str) else ({made},)"
    entry, unit = f"{table}[{key}]", document.indent_unit
    lines = (f"{key} = {made}", f"if {key} in {table}:", f"{unit}return {entry}")
    top = document.line_start(document.top_of_comments(first.lineno))
    yield Edit(top, top, "".join(f"{document.indentation(first.lineno)}{n}\n" for n in lines))
    for each in (each for each in member.nodes if isinstance(each, ast.Return)):
        start, end = document.start(each), document.line_end(document.logical_line(each.lineno)[-1])
        yield Edit(start, start + len("return"), f"{entry} =")
        yield Edit(end, end, f"\n{document.indentation(each.lineno)}return {entry}")
