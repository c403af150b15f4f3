"""The names by which readable code reaches its helpers, imports and builtins in one file."""

import ast
import functools
import sys
from collections.abc import Iterator
from importlib import resources

from unrecurse.analysis.scopes import Scope, definition, inwards, outwards
from unrecurse.analysis.syntax import Import, descendants, docstring_in, parameters
from unrecurse.emit.finish import finish
from unrecurse.ir.syntax import BUILTINS, Node, become, copy, load
from unrecurse.legality.patching import patched_names
from unrecurse.rewrite.document import Document, Edit
from unrecurse.rewrite.driver.as_written import driver_names
from unrecurse.rewrite.helper_text import imports_in
from unrecurse.runtime import readable
from unrecurse.runtime.portable import PREFIX

_QUOTED = f"{PREFIX}quoted"
_GENERIC_BUILTINS = ("list", "dict", "set", "tuple", "frozenset", "type")


@functools.cache
def driver_sources(is_fast: bool) -> list[str]:
    """The modules of `runtime.readable`, each after those that it needs."""
    names = ["functions", "handlers", "indirect", "caches", "generators"]
    names += ["embedded", "fast"] if is_fast else []
    return [resources.files(readable).joinpath(f"{name}.py").read_text("utf-8") for name in names]


@functools.cache
def origins() -> dict[str, str]:
    """Where each name that readable code imports comes from."""
    found = imports_in(driver_sources(is_fast=True))
    return found | {"builtins": "builtins", "islice": "itertools.islice"}


def leading_imports(document: Document) -> list[Import]:
    """The imports that come before any other code."""
    body, found = document.tree.body, []
    for node in body[len(docstring_in(body)) :]:
        if not isinstance(node, Import) or node.lineno in document.markers.helper_lines:
            break
        found.append(node)
    return found


class Spelling:
    """Chooses names that the file does not use, and remembers what it will have to be given."""

    def __init__(self, document: Document, is_exported: bool = False):
        """`is_exported` says that another file imports `*` from this one."""
        self.document = document
        self.module = document.module
        self.present = driver_names(document.tree, document.markers)
        self.helpers: dict[str, str] = {}  # the missing ones, each with its name in this file
        self.imports: dict[str, str] = {}  # the same for imports, by their dotted origin
        self.options: set[str] = set()  # the helpers whose optional lines its driver must have
        aliases = (alias for node in leading_imports(document) for alias in node.names)
        # A star import, in either direction, could replace a public name.
        has_stars = is_exported or self.module.has_star_import
        self.hides_imports = has_stars or any(a.asname == f"_{a.name}" for a in aliases)
        self.postpones_annotations = "__future__.annotations" in self.module.imports.values()

    def helper(self, name: str) -> str:
        if name in self.present:
            return self.present[name]
        return self.helpers.setdefault(name, self._unused(name))

    def imported(self, name: str) -> str:
        origin = origins()[name]
        alike = (origin, origin.replace("collections.abc.", "typing."))
        for alias in (alias for node in leading_imports(self.document) for alias in node.names):
            own = alias.asname or alias.name
            is_safe = own[0] == "_" or "." not in origin or not self.module.has_star_import
            if is_safe and self.module.imports.get(alias) in alike and self._is_bound_once(own):
                return own
        is_free = name not in self.module.identifiers and not self.hides_imports
        return self.imports.setdefault(origin, name if is_free else self._unused(f"_{name}"))

    def _is_bound_once(self, name: str) -> bool:
        return sum(len(scope.bindings.get(name, ())) for scope in self.module.scopes) == 1

    def _unused(self, name: str) -> str:
        while name in self.module.identifiers:
            name += "_"
        return name

    def builtin(self, name: str, inside: Scope | None = None) -> str:
        scopes = [self.module.root, *((*outwards(inside), *inwards(inside)) if inside else ())]
        is_hidden = any(name in scope.bindings for scope in scopes if scope.kind != "class")
        if is_hidden or self.module.has_star_import or name in patched_names(self.module):
            return f"{self.imported('builtins')}.{name}"
        return name

    @functools.cached_property
    def needs_quotes(self) -> bool:
        """Whether the file may run on Python 3.8, where `list[int]` fails as an annotation."""
        annotations = (
            getattr(node, field, None)
            for scope in self.module.functions
            for node in (scope.node, *parameters(definition(scope).args))
            for field in ("annotation", "returns")
        )
        parts = (part for node in annotations if node for part in descendants(node))
        return not self.postpones_annotations and not any(
            isinstance(part, ast.BinOp)
            or (
                isinstance(part, ast.Subscript)
                and getattr(part.value, "id", "") in _GENERIC_BUILTINS
            )
            for part in parts
        )

    def finished(self, node: Node, member: Scope) -> Node:
        """A copy of generated syntax that can stand in the file."""

        # A name with a position is the user's, or that of an earlier, exact conversion.
        names = (
            n for n in descendants(node) if isinstance(n, ast.Name) and not hasattr(n, "lineno")
        )
        ours = (n for n in names if n.id.startswith(PREFIX) and n.id not in (_QUOTED, BUILTINS))
        node = copy(node, {name: self._spelled(name.id.removeprefix(PREFIX)) for name in ours})
        node = finish(node, member.node, lambda name: load(self.builtin(name, member)))
        for part in list(descendants(node)):
            match part:
                case ast.Call(ast.Name(name), [annotation]) if name == _QUOTED:
                    quoted = ast.Constant(ast.unparse(annotation))
                    has_union = not self.postpones_annotations and "|" in str(quoted.value)
                    become(part, quoted if self.needs_quotes or has_union else annotation)
        return node

    def _spelled(self, name: str) -> ast.Name:
        return load(self.imported(name) if name in origins() else self.helper(f"_{name}"))

    def import_edits(self, own: str = "") -> Iterator[Edit]:
        """Adds the missing imports after those of their kind, and then `own`."""
        document, leading = self.document, leading_imports(self.document)
        plain, named = [], dict[str, list[str]]()
        for origin, name in sorted(self.imports.items()):
            source, _, real = origin.rpartition(".")
            text = real if name == real else f"{real} as {name}"
            if source:
                named.setdefault(source, []).append(text)
            else:
                plain.append(f"import {text}\n")
        for node in leading:
            match node:
                case ast.ImportFrom(str(source), [*_, last], 0) if source in named:
                    if node.lineno == node.end_lineno and last.name != "*":
                        end = document.end(last)
                        yield Edit(end, end, "".join(f", {text}" for text in named.pop(source)))
        lines = [*plain, *(f"from {s} import {', '.join(names)}\n" for s, names in named.items())]
        standard = [node for node in leading if _is_standard(node)]
        if leading and not standard:
            start = document.line_start(document.top_of_comments(leading[0].lineno))
            yield Edit(start, start, "".join(lines) + "\n" * bool(lines))
            lines = []
        if standard and standard[-1] is not leading[-1]:
            yield self._after(standard[-1], "".join(lines))
            lines = []
        if text := "".join(lines) + "\n" * bool(lines and own) + own:
            yield self._after(leading[-1] if leading else None, text)

    def _after(self, previous: ast.stmt | None, text: str) -> Edit:
        document, body = self.document, self.document.tree.body
        is_apart = previous is None or getattr(previous, "module", "") == "__future__"
        previous = previous or next(iter(docstring_in(body)), None)
        if previous is None:
            first = document.line_at(document.outer_start(body[0]))
            start = document.line_start(document.top_of_comments(first))
            return Edit(start, start, text + "\n" * (1 + hasattr(body[0], "decorator_list")))
        following = body[body.index(previous) + 1 :][:1]
        if following and not document.starts_line(document.outer_start(following[0])):
            return Edit(document.end(previous), document.start(following[0]), f"\n{text}")
        start = document.line_start(document.logical_line(previous.end_lineno or 0)[-1] + 1)
        return Edit(start, start, "\n" * (is_apart and bool(text)) + text)


def _is_standard(node: Import) -> bool:
    if isinstance(node, ast.ImportFrom):
        return not node.level and (node.module or "").partition(".")[0] in sys.stdlib_module_names
    return node.names[0].name.partition(".")[0] in sys.stdlib_module_names
