"""What a type annotation says about the class of a value, and of its items."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field

from unrecurse.analysis.assignments import Source, last_word
from unrecurse.analysis.classes import Hierarchy, bases_of, enclosing_class
from unrecurse.analysis.scopes import Scope

_BUILTIN_CONTAINERS = frozenset(
    ("list", "tuple", "dict", "set", "frozenset", "deque", "defaultdict", "ordereddict")
)
BUILTIN_TYPES = _BUILTIN_CONTAINERS | {"str", "bytes", "bytearray", "int", "float", "bool"}
_CONTAINERS = _BUILTIN_CONTAINERS | {
    *("iterable", "iterator", "collection", "sequence", "mapping"),
    *("mutablesequence", "mutablemapping"),
}
_UNIONS = ("Optional", "Union", "Final", "ClassVar")
_LONGEST_QUOTED = 500


@dataclass
class Declared:
    classes: list[Scope] = field(default_factory=list)  # of this file
    imported: list[str] = field(default_factory=list)
    items: list[Source] = field(default_factory=list)  # the annotations of a container's items
    is_complete: bool = (
        True  # False if the value may be of a class that is neither listed nor builtin
    )


def declared_by(annotation: Source, hierarchy: Hierarchy) -> Declared:
    """Unless the annotation is `whole`, the value may also be an item of it, at any depth.

    This also reads the second argument of `isinstance`.
    """
    declared, scope = Declared(), annotation.scope
    options = list(_options(annotation.expr))
    for option in options:
        generic = option.value if isinstance(option, ast.Subscript) else option
        word = last_word(generic)
        cls = enclosing_class(scope) if word == "Self" else hierarchy.named(generic, scope)
        if cls:
            declared.classes.append(cls)
            declared.is_complete &= "Protocol" not in map(last_word, bases_of(cls))
        elif word.lower() in _CONTAINERS:
            items = [option.slice] if isinstance(option, ast.Subscript) else []
            declared.items += (Source(each, scope, whole=False) for each in items)
            declared.is_complete &= word.lower() in BUILTIN_TYPES
            if not annotation.whole:
                declared.is_complete &= bool(items)
                options += (inner for each in items for inner in _options(each))
        elif word not in BUILTIN_TYPES:
            declared.is_complete = False
            origin = hierarchy.module.origin(generic, scope)
            if origin and not origin.startswith(("typing", "builtins.", "collections.")):
                declared.imported.append(origin)
    return declared


def _options(annotation: ast.expr) -> Iterator[ast.expr]:
    """The members of a union, quoted or not, leaving out None."""
    pending = [annotation]
    while pending:
        match pending.pop():
            case ast.BinOp(left, _, right):
                pending += right, left
            case ast.Tuple(options):
                pending += reversed(options)
            case ast.Subscript(generic, options) if last_word(generic) in _UNIONS:
                pending.append(options)
            case ast.Constant(str(text)) as quoted:
                if unquoted := _parsed(text):
                    pending.append(unquoted)
                else:
                    yield quoted
            case ast.Constant():
                pass
            case option:
                yield option


def _parsed(text: str) -> ast.expr | None:
    # Parsing a backslash or a number could give a warning.
    if len(text) > _LONGEST_QUOTED or "\\" in text or any(w[0].isdigit() for w in text.split()):
        return None
    try:
        return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, MemoryError):
        return None
