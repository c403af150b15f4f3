"""Tells which code object belongs to a function, in any compilation of its file."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from types import CodeType

from unrecurse.analysis.scopes import Scope, definition, position

Place = tuple[str, int]  # a qualified name and a first line, which only lambdas can share


def place_of(scope: Scope) -> Place:
    node = definition(scope)
    decorators = [] if isinstance(node, ast.Lambda) else node.decorator_list
    return scope.qualname, (decorators[0] if decorators else node).lineno


class Codes:
    """All the code that a module's code holds. A shell compiles a module in several pieces."""

    def __init__(self, *pieces: CodeType):
        self._at: defaultdict[Place, list[CodeType]] = defaultdict(list)
        pending = list(pieces)
        while pending:
            for code in pending.pop().co_consts:
                if type(code) is CodeType:
                    pending.append(code)
                    self._at[code.co_qualname, code.co_firstlineno].append(code)

    def __iter__(self) -> Iterator[CodeType]:
        return (code for codes in self._at.values() for code in codes)

    def of_scope(self, scope: Scope) -> CodeType | None:
        found = self._at.get(place_of(scope), [])
        if scope.kind == "lambda":
            node = definition(scope)
            end = node.end_lineno or node.lineno, node.end_col_offset or 0
            found = [code for code in found if _may_lie_in(code, position(scope.node), end)]
        return found[0] if len(found) == 1 else None

    def counterpart(self, code: CodeType) -> CodeType | None:
        """What can take the place of code from another compilation."""
        found = self._at.get((code.co_qualname, code.co_firstlineno), [])
        if code.co_name == "<lambda>":
            found = [other for other in found if _end(other) == _end(code)]
        return found[0] if len(found) == 1 and found[0].co_freevars == code.co_freevars else None


def _may_lie_in(code: CodeType, start: tuple[int, int], end: tuple[int, int]) -> bool:
    last = _end(code)
    return last is None or start < last <= end


def _end(code: CodeType) -> tuple[int, int] | None:
    """Where its text ends. None if the interpreter keeps no columns."""
    ends = ((line, column) for _, line, _, column in code.co_positions() if line and column)
    return max(ends, default=None)
