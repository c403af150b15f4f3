"""What a waiting call still has to do: its statement, with `_` for the result that it awaits.

return n * fact(n - 1)            =>    return 4 * _
return fib(n - 1) + fib(n - 2)    =>    return _ + fib(3)      and later    return 3 + _
"""

import ast
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from unrecurse.analysis.syntax import COMPREHENSIONS, Comprehension, children, descendants
from unrecurse.ir.syntax import changed, copy, load
from unrecurse.legality.placement import parents_in
from unrecurse.rewrite.document import Document
from unrecurse.views.spans import Span, span_of
from unrecurse.views.text import clipped
from unrecurse.views.trace.program import operands_before

_WIDEST_VALUE = 40
_WIDEST_LINE = 200
_HEADERS: dict[type, str] = {ast.If: "if", ast.While: "while", ast.Match: "match"}
_SMALL_NUMBER = re.compile(r"-?\d{1,12}")
_SLOT = re.compile(r"__slot(\d+)__")


@dataclass(frozen=True)
class Slot:
    node: ast.expr
    written: str  # what stands there if its value is not known
    role: str  # "awaited", "earlier" or "later"
    is_raised: bool = False  # to a power, so that a minus sign needs brackets


@dataclass(frozen=True)
class Todo:
    span: Span  # of the awaited expression
    parts: list[str | Slot]  # none if nothing is left to do
    # If the result is not used, `lead` and `line` say where the call goes on: "go on at" line 7.
    lead: str = ""
    line: int = 0

    @property
    def is_last(self) -> bool:
        """Whether the call will only pass the result on, or end."""
        return self.text({}, {}) in ("", "return _")

    def text(
        self, operands: Mapping[Span, str], variables: Mapping[str, str], result: str = "_"
    ) -> str:
        def filled(slot: Slot) -> str:
            if slot.role == "later":
                number = _number(slot.node, variables)
                value = None if number is None else str(number)
            else:
                value = result if slot.role == "awaited" else operands.get(span_of(slot.node))
            if value is None:
                return slot.written
            value = clipped(value, _WIDEST_VALUE)
            return f"({value})" if slot.is_raised and value.startswith("-") else value

        return "".join(part if isinstance(part, str) else filled(part) for part in self.parts)


def _number(node: ast.expr, variables: Mapping[str, str]) -> int | None:
    """The value of a variable, or of one sum or difference, where all are small ints."""
    match node:
        case ast.Constant(value) if type(value) is int:
            return value
        case ast.Name(name) if _SMALL_NUMBER.fullmatch(variables.get(name, "")):
            return int(variables[name])
        case ast.BinOp(left, ast.Add() | ast.Sub() as operator, right):
            first, second = _number(left, variables), _number(right, variables)
            if first is not None and second is not None:
                return first + second if isinstance(operator, ast.Add) else first - second
    return None


def _one_item_of(node: Comprehension) -> ast.expr:
    """As in `[..., f(x), ...]`, for the item that is being worked out."""
    others = ast.Constant(...)
    if isinstance(node, ast.DictComp):
        key, value = (node.key, node.value) if node.value else (None, node.key)  # as in `**items`
        return ast.Dict([key, others], [value, others])
    items = [others, node.elt, others]
    return ast.Set(items) if isinstance(node, ast.SetComp) else ast.List(items, ast.Load())


class Todos:
    """Finds the statement that an instruction belongs to, and makes its Todo once."""

    def __init__(self, document: Document):
        self._document = document
        self._parents = parents_in(document.tree)
        self._ending_at: dict[tuple[int, int], list[ast.AST]] = defaultdict(list)
        self._made: dict[Span, Todo] = {}
        for node in descendants(document.tree):
            self._ending_at[span_of(node).end].append(node)

    def at(self, instruction: Span) -> Todo:
        if instruction not in self._made:
            awaited = self._awaited(instruction)
            try:
                todo = self._todo(awaited) if awaited else None
            except (RecursionError, ValueError):  # `ast.unparse` has its limits
                todo = None
            self._made[instruction] = todo or self._line(
                instruction, "finish", instruction.start[0]
            )
        return self._made[instruction]

    def _line(self, span: Span, lead: str, number: int) -> Todo:
        text = clipped(self._document.lines[number - 1].strip(), _WIDEST_LINE)
        return Todo(span, [text], lead, number)

    def _awaited(self, instruction: Span) -> ast.expr | None:
        """Found by where it ends, as the instruction that calls a method starts at its name."""
        nodes = [n for n in self._ending_at[instruction.end] if span_of(n).holds(instruction)]
        match nodes[-1] if nodes else None:
            case ast.For(iter=awaited) | ast.AsyncFor(iter=awaited) | (ast.expr() as awaited):
                return awaited
        return None

    def _todo(self, awaited: ast.expr) -> Todo:
        slots: list[Slot] = []
        replacements: dict[ast.AST, ast.AST] = {}

        def leave_open(node: ast.expr, role: str) -> None:
            parent = self._parents[node]
            written = ast.unparse(node)
            if isinstance(parent, ast.BinOp | ast.UnaryOp | ast.Compare) and not isinstance(
                node, ast.Name | ast.Call | ast.Attribute | ast.Subscript
            ):
                written = f"({written})"
            is_raised = isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Pow)
            replacements[node] = load(f"__slot{len(slots)}__")
            slots.append(Slot(node, written, role, is_raised))

        leave_open(awaited, "awaited")
        path: list[ast.AST] = [awaited]
        while not isinstance(path[-1], ast.stmt | ast.Lambda) or path[-1] is awaited:
            path.append(self._parents[path[-1]])
            for operand in operands_before(path[-1], path[-2]):
                leave_open(operand, "earlier")
        for node in self._later_numbers(path):
            leave_open(node, "later")
        for child, parent in pairwise(path[:-1]):
            # What has been decided is no longer to do.
            if isinstance(parent, ast.IfExp) and child is not parent.test:
                replacements[parent] = copy(child, replacements)
            elif isinstance(parent, ast.BoolOp):
                rest = parent.values[[*map(id, parent.values)].index(id(child)) :]
                left = changed(parent, values=rest) if rest[1:] else child
                replacements[parent] = copy(left, replacements)
            elif isinstance(parent, COMPREHENSIONS) and not isinstance(child, ast.comprehension):
                replacements[parent] = copy(_one_item_of(parent), replacements)
        span, text = span_of(awaited), self._statement(path, replacements)
        if isinstance(path[-1], ast.Expr) and _SLOT.fullmatch(text):
            following = self._after(path[-1])
            return self._line(span, *following) if following else Todo(span, [])
        pieces = enumerate(_SLOT.split(text))
        return Todo(span, [slots[int(piece)] if i % 2 else piece for i, piece in pieces])

    def _later_numbers(self, path: list[ast.AST]) -> list[ast.expr]:
        """The variables, and arguments such as `n - 2`, that are read after the awaited call."""
        if any(isinstance(node, (*COMPREHENSIONS, ast.While)) for node in path):
            return []  # they are read again and again
        if any(isinstance(node, ast.NamedExpr) for node in descendants(path[-2])):
            return []  # they may change first
        pending, found, limit = [path[-2]], list[ast.expr](), span_of(path[0]).end
        while pending:
            node = pending.pop()
            is_later, parent = span_of(node).start >= limit, self._parents[node]
            match node:
                case ast.Name(ctx=ast.Load()) if is_later and not isinstance(parent, ast.Attribute):
                    found.append(node)
                case ast.BinOp(ast.Name(), _, ast.Name() | ast.Constant()) if (
                    is_later and isinstance(parent, ast.Call | ast.keyword)
                ):
                    found.append(node)
                case _ if not isinstance(node, (ast.Lambda, *COMPREHENSIONS)):
                    pending += children(node)
        return found

    def _statement(self, path: list[ast.AST], replacements: dict[ast.AST, ast.AST]) -> str:
        statement, expression = path[-1], path[-2]

        def written(node: ast.AST) -> str:
            return ast.unparse(copy(node, replacements)).strip()

        match statement:
            case ast.Lambda():
                return f"return {written(expression)}"
            case ast.For(target) | ast.AsyncFor(target):
                return f"for {written(target).strip('()')} in {written(expression)}:"
            case ast.Match() if isinstance(expression, ast.match_case):
                return f"if {written(path[-3])}:"
            case _ if type(statement) in _HEADERS:
                return f"{_HEADERS[type(statement)]} {written(expression)}:"
        return written(expression if hasattr(statement, "body") else statement)

    def _after(self, node: ast.AST) -> tuple[str, int] | None:
        """What follows a statement whose own result is dropped."""
        while True:
            parent = self._parents[node]
            for field in ("body", "orelse", "finalbody"):
                block = getattr(parent, field, [])
                if node in block[:-1]:
                    return "go on at", block[block.index(node) + 1].lineno
            match parent:
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.Module():
                    return None
                case ast.For() | ast.AsyncFor() | ast.While() if node in parent.body:
                    return "go back to", parent.lineno
                case ast.With() | ast.AsyncWith():
                    return "leave the block of", parent.lineno
                case ast.Try() | ast.TryStar() if node not in parent.finalbody:
                    following = parent.orelse if node in parent.body else []
                    if following := following or parent.finalbody:
                        return "go on at", following[0].lineno
            node = parent
