"""One file on its way through `convert`, and the record of what is done to it."""

import ast
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from unrecurse.analysis.scopes import Module, Scope, outwards
from unrecurse.compiler.target import Style, Target
from unrecurse.rewrite.decorators import Use, find_uses, our_imports, without_uses
from unrecurse.rewrite.document import Document, Place
from unrecurse.rewrite.driver.as_written import DRIVER_MODULE
from unrecurse.rewrite.exact.helper_block import existing_limit
from unrecurse.rewrite.formatting import tidied
from unrecurse.rewrite.remarks import Remark, on_dropping
from unrecurse.rewrite.selection import open_cycles
from unrecurse.rewrite.source import SourceError, check_compiles, check_size

UNSAVED = Path("<source>.py")  # the path of a text that is in no project

_GENERATED = re.compile(r"(?i)do not (edit|modify)|don't (edit|modify)|@generated|auto-?generated")
_HEADER_LINES = 20


@dataclass
class CycleReport:
    members: list[tuple[str, Path, int]]  # qualified name, file, and line in the text as given
    form: str | None  # "loop", "generator", "fast" or "exact"; None if it is left
    lines_added: int = 0


class File:
    """Edits move functions, so each is identified by its place in the original text."""

    def __init__(
        self,
        path: Path,
        text: str,
        style: Style,
        max_depth: int | None,
        chosen: Callable[[Scope], bool] | None = None,
    ):
        check_size(len(text))
        check_compiles(text)
        self.path = path
        self.original = self.document = Document(text)
        self.defaults = Target(style, max_depth or existing_limit(self.document))
        self.uses = find_uses(self.document)
        self.decorated = {self.place(use.target): use for use in self.uses if use.target}
        scopes = self.document.module.scopes[1:]
        self.named = None if chosen is None else set(map(self.place, filter(chosen, scopes)))
        self.converted: dict[Place, str] = {}  # qualified names
        self.remarks: list[Remark] = []
        self.cycles: list[CycleReport] = []
        self.replaced_elsewhere: set[str] = set()  # as in `Module`
        self.never_stop: set[str] = set()
        # Decorators go first, so that the compiler sees the text that a second run would see.
        self._dropped = self._drop_decorators()

    def place(self, scope: Scope) -> Place:
        return self.document.origin(scope.node)

    def is_chosen(self, scopes: Iterable[Scope]) -> bool:
        return self.named is None or not self.named.isdisjoint(map(self.place, scopes))

    def is_asked_for(self, member: Scope) -> bool:
        """Whether the user has named it, or had decorated it."""
        is_decorated = any(self.place(outer) in self.decorated for outer in outwards(member))
        return is_decorated or self.place(member) in (self.named or ())

    def target_of(self, members: list[Scope]) -> Target:
        """With the options of the decorators that these functions had."""
        places = (self.place(outer) for member in members for outer in outwards(member))
        given = [self.decorated[place].options for place in places if place in self.decorated]
        limits = [options["max_depth"] for options in given if options.get("max_depth")]
        # A nested cycle inherits a limit, but makes no promise about its own calls.
        owners = (scope for m in members for scope in (m, m.defining_class) if scope)
        uses = (self.decorated.get(self.place(owner)) for owner in owners)
        tail = any(use and use.options.get("tail") for use in uses)
        limit = max(limits, default=self.defaults.max_depth)
        return replace(self.defaults, max_depth=limit, tail=tail)

    def with_context(self, module: Module) -> Module:
        """Tells one version of its module about the dropped decorators and the other files."""
        definitions = (s for s in module.scopes if s.kind in ("function", "class"))
        is_told = self.decorated or self.named
        module.declared_recursive = set(
            filter(self._is_singled_out, definitions if is_told else ())
        )
        module.replaced_elsewhere, module.never_stop = self.replaced_elsewhere, self.never_stop
        return module

    def _is_singled_out(self, scope: Scope) -> bool:
        """Whether it was decorated, or is a method that is named without its whole class."""
        owner, named = scope.defining_class, self.named or ()
        is_named = owner and self.place(scope) in named and self.place(owner) not in named
        return bool(is_named) or self.place(scope) in self.decorated

    def has_star_import_of(self, other: "File") -> bool:
        sources = self.document.module.star_imports
        return any(source.rpartition(".")[2] in (other.module_name, "") for source in sources)

    def names_from(self, other: "File") -> set[str]:
        """The names that it may import from another file."""
        if self.has_star_import_of(other):
            return self.document.module.identifiers
        origins = (origin.split(".") for origin in self.document.module.imports.values())
        return {words[-1] for words in origins if words[-2:-1] in ([other.module_name], [""])}

    def imports(self, other: "File") -> bool:
        origins = (origin.split(".") for origin in self.document.module.imports.values())
        return any(
            other.module_name in words and words[0] not in sys.stdlib_module_names
            for words in origins
        )

    @property
    def module_name(self) -> str:
        return self.path.absolute().parent.name if self.path.stem == "__init__" else self.path.stem

    def describe(self, member: Scope) -> tuple[str, Path, int]:
        return member.qualname, self.path, self.place(member)[0]

    def _drop_decorators(self) -> list[Use]:
        uses = self.uses
        if uses and self.named is not None:
            found = open_cycles(self.document, may_forward=True)[0]
            cycles = [cycle for cycle in found if self.is_chosen(cycle.members)]
            chosen = {member for cycle in cycles for member in cycle.members}
            uses = [
                u for u in uses if u.target in chosen or (u.target and self.is_chosen([u.target]))
            ]
        if uses:
            self.document = without_uses(self.document, uses)
        if uses and self.named is None:
            message, help = "the result still imports unrecurse", "remove its other uses"
            for statement in our_imports(self.document):
                self.remarks.append(Remark(self.document.origin(statement), message, help, False))
        return uses

    def finish(self) -> str:
        """The new text. Raises SourceError if it does not compile."""
        original, text = self.original, self.document.text
        if self.document is not original:
            try:
                check_compiles(text)
            except SourceError as error:
                cause = error.message.removeprefix("syntax error: ")
                raise SourceError(f"the converted text does not compile ({cause})") from None
        if self.converted or (self.path.stem == DRIVER_MODULE and self.document is not original):
            text = tidied(original, self.document, None if self.path == UNSAVED else self.path)
        left = [remark.place for remark in self.remarks if remark.is_left]
        for use in self._dropped:
            self.remarks += on_dropping(original, use, self.converted, left)
        self.remarks = sorted(set(self.remarks))
        return text


def is_generated(document: Document) -> bool:
    """Whether a file's opening comments or its docstring say that a tool writes it."""
    code = (node.lineno for node in document.tree.body if not isinstance(node, ast.Expr))
    header = document.lines[: min(next(code, _HEADER_LINES) - 1, _HEADER_LINES)]
    return bool(_GENERATED.search("".join(header)))


def count_lines(text: str) -> int:
    return sum(1 for line in text.splitlines() if line.strip())
