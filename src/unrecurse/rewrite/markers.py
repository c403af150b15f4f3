"""The comments that `convert` writes, and that `convert` and `check` honour."""

import ast
import io
import re
import tokenize
from collections import defaultdict

from unrecurse.analysis.scopes import Scope, outwards
from unrecurse.readable.forms import steps_name
from unrecurse.readable.members import is_driven
from unrecurse.runtime.portable import PREFIX

CONVERTED = "# unrecurse: converted"
HELPERS_BEGIN = "# unrecurse: begin helpers"
HELPERS_END = "# unrecurse: end helpers"
DRIVER_BEGIN = "# unrecurse: begin driver"
DRIVER_END = "# unrecurse: end driver"

_MARKER = re.compile(r"#\s*unrecurse:\s*(converted|ignore|(?:begin|end) (?:helpers|driver))\b")
_MACHINE = re.compile(rf"def {PREFIX}\w+_machine\(")


class Markers:
    """The markers of a source text that parses."""

    def __init__(self, text: str):
        self._lines: dict[str, set[int]] = defaultdict(set)
        if _MARKER.search(text):
            for token in tokenize.generate_tokens(io.StringIO(text, newline=None).readline):
                if token.type == tokenize.COMMENT:
                    for kind in _MARKER.findall(token.string):
                        self._lines[kind].add(token.start[0])
        # Without conversions, a name with our prefix is the user's. A lambda has no marker.
        self.has_conversions = bool(
            self._lines["converted"]
            or self.helper_lines
            or self.driver_lines
            or _MACHINE.search(text)
        )

    def is_generated(self, scope: Scope) -> bool:
        """Whether `convert` wrote this function or class, or its body."""
        if not self.has_conversions:
            return False
        if scope.kind == "lambda":
            # It has no header for a comment, but its body names our helpers.
            names = (name.id for name in ast.walk(scope.node) if isinstance(name, ast.Name))
            return any(name.startswith(PREFIX) for name in names)
        is_marked = scope.kind == "function" and self._marks("converted", scope.node)
        is_driver = getattr(scope.node, "lineno", 0) in self.driver_lines
        return is_marked or is_driver or scope.name.startswith(PREFIX) or self._is_steps(scope)

    def is_finished(self, member: Scope) -> bool:
        """Whether it is converted in a form that no new partner can join."""
        return any(self.is_generated(s) and not is_driven(s.node) for s in outwards(member))

    def _is_steps(self, scope: Scope) -> bool:
        """Whether it is the body of a converted function, moved to stand after it."""
        siblings = scope.parent.children if scope.parent and scope.name.endswith("_steps") else ()
        return any(
            steps_name(other.name) == scope.name and self._marks("converted", other.node)
            for other in siblings
        )

    def is_ignored(self, node: ast.AST) -> bool:
        """For a `def` or `class` the comment is on its header, otherwise on its first line."""
        return self._marks("ignore", node)

    @property
    def helper_lines(self) -> range:
        """The line numbers of the helper block with both its markers. Empty if there is none."""
        return self._block("helpers")

    @property
    def driver_lines(self) -> range:
        """The same for the block that the `loop` and `generator` styles use."""
        return self._block("driver")

    def _block(self, kind: str) -> range:
        begin = min(self._lines[f"begin {kind}"], default=0)
        ends = [line for line in self._lines[f"end {kind}"] if line > begin]
        return range(begin, min(ends) + 1) if begin and ends else range(0)

    def _marks(self, kind: str, node: ast.AST) -> bool:
        lines = self._lines[kind]
        return bool(lines) and not lines.isdisjoint(_header_lines(node))


def _header_lines(node: ast.AST) -> range:
    line = getattr(node, "lineno", 0)
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return range(first_line(node), max(line + 1, first_line(node.body[0])))
    return range(line, line + 1)


def first_line(statement: ast.stmt) -> int:
    """The line where a statement starts, counting its decorators."""
    decorators: list[ast.expr] = getattr(statement, "decorator_list", [])
    return (decorators[0] if decorators else statement).lineno
