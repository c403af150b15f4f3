"""What a reader would call each recursive call: `left` and `right`, or `first` and `second`.

A loop tags its frames with these words, and `explain` names its closures and records after them.
"""

import ast
from collections.abc import Container, Iterable

from unrecurse.analysis.assignments import last_word
from unrecurse.analysis.calls import Site
from unrecurse.analysis.scopes import definition
from unrecurse.analysis.syntax import parameters

ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")
_PLURALS = {
    "child": "children",
    "item": "rest",
    "each": "rest",
    "entry": "entries",
    "index": "indices",
}


def tags_of(sites: Iterable[Site]) -> dict[ast.AST, str]:
    """A different word for each call, in the order in which the calls end."""
    calls = sorted({site.node: site for site in sites}.values(), key=lambda site: _end(site.node))
    for word_for in (_callee, _first_change):
        words = [word_for(site).strip("_") for site in calls]
        if all(map(str.isidentifier, words)) and len(set(words)) == len(words):
            break
    else:
        words = [*ORDINALS, *(f"call{n}" for n in range(len(ORDINALS) + 1, len(calls) + 1))]
    return {site.node: word for site, word in zip(calls, words, strict=False)}


def tag_at(tags: dict[ast.AST, str], node: ast.AST | None) -> str:
    """For a copy of a call, or for the `yield from` or `await` that makes it."""
    return [tag for call, tag in tags.items() if _end(call) <= _end(node)][-1]


def result_hint(tag: str, taken: Container[str]) -> str:
    """A name for the call's result."""
    return f"{tag}_result" if tag in taken else tag


def iterator_hint(target: ast.expr) -> str:
    """A name for the iterator of a loop: `children`, if its variable is `child`."""
    item = getattr(target, "id", "").strip("_0123456789")
    return _PLURALS.get(item) or (f"{item}s" if item[1:] else "rest")


def _end(node: ast.AST | None) -> tuple[int, int]:
    return getattr(node, "end_lineno", 0), getattr(node, "end_col_offset", 0)


def _callee(site: Site) -> str:
    return (
        site.targets[0].function.name
        if site.certain
        else last_word(getattr(site.node, "func", site.node))
    )


def _first_change(site: Site) -> str:
    """The first argument that has a name, and is not just a parameter being passed on."""
    if not isinstance(site.node, ast.Call) or site.kind != "call":
        return ""
    target, call = site.targets[0], site.node
    receiver = [call.func.value] if target.bound and isinstance(call.func, ast.Attribute) else []
    params = [each.arg for each in parameters(definition(target.function).args)]
    given = [*zip(params, [*receiver, *call.args], strict=False)]
    given += ((keyword.arg or "", keyword.value) for keyword in call.keywords)
    changes = (value for param, value in given if getattr(value, "id", "") != param)
    return next(filter(None, map(last_word, changes)), "")
