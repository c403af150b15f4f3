"""Expressions to pieces of text, with an explicit stack: `ast.unparse` fails on a long sum."""

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum, auto
from typing import Any, cast

from unrecurse.analysis.syntax import children
from unrecurse.rewrite.printer.literals import Strings, constant
from unrecurse.rewrite.printer.originals import Originals
from unrecurse.rewrite.source import SourceError, parse


class Open(str):
    """A bracket, inside which the user's line breaks need no parentheses."""


class Close(str):
    pass


class Level(IntEnum):
    """How tightly an expression binds. It gets parentheses where a higher level is wanted."""

    WALRUS = auto()
    YIELD = auto()
    TUPLE = auto()
    TEST = auto()
    OR = auto()
    AND = auto()
    NOT = auto()
    COMPARE = auto()
    BIT_OR = auto()
    BIT_XOR = auto()
    BIT_AND = auto()
    SHIFT = auto()
    SUM = auto()
    PRODUCT = auto()
    UNARY = auto()
    POWER = auto()
    AWAIT = auto()
    NUMBER = auto()
    ATOM = auto()


OPERATORS: dict[type, tuple[str, Level]] = {
    ast.Or: ("or", Level.OR),
    ast.And: ("and", Level.AND),
    ast.Not: ("not ", Level.NOT),
    ast.BitOr: ("|", Level.BIT_OR),
    ast.BitXor: ("^", Level.BIT_XOR),
    ast.BitAnd: ("&", Level.BIT_AND),
    ast.LShift: ("<<", Level.SHIFT),
    ast.RShift: (">>", Level.SHIFT),
    ast.Add: ("+", Level.SUM),
    ast.Sub: ("-", Level.SUM),
    ast.Mult: ("*", Level.PRODUCT),
    ast.MatMult: ("@", Level.PRODUCT),
    ast.Div: ("/", Level.PRODUCT),
    ast.FloorDiv: ("//", Level.PRODUCT),
    ast.Mod: ("%", Level.PRODUCT),
    ast.UAdd: ("+", Level.UNARY),
    ast.USub: ("-", Level.UNARY),
    ast.Invert: ("~", Level.UNARY),
    ast.Pow: ("**", Level.POWER),
}
COMPARISONS: dict[type, str] = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Is: "is",
    ast.IsNot: "is not",
    ast.In: "in",
    ast.NotIn: "not in",
}
_LEVELS: dict[type, Level] = {
    ast.NamedExpr: Level.WALRUS,
    ast.Yield: Level.YIELD,
    ast.YieldFrom: Level.YIELD,
    ast.Lambda: Level.TEST,
    ast.IfExp: Level.TEST,
    ast.Compare: Level.COMPARE,
    ast.Await: Level.AWAIT,
}

# Text, a node where any plain expression may stand, or a node and the level wanted of it.
Part = str | ast.expr | tuple[ast.expr, int]


class Expressions:
    def __init__(self, originals: Originals, spellings: Mapping[str, str]):
        self._originals = originals
        self._spellings = spellings
        self._strings = Strings(originals.document.text, self._field_source)
        self.lines_kept: set[int] = set()  # of the user's expressions, for placing comments

    def pieces(self, parts: Sequence[Part], in_field: bool = False) -> list[str]:
        pieces: list[str] = []
        pending = list(reversed(parts))
        brackets = 0
        while pending:
            part = pending.pop()
            if isinstance(part, str):
                pieces.append(part)
                brackets += isinstance(part, Open) - isinstance(part, Close)
                continue
            node, wanted = part if isinstance(part, tuple) else (part, Level.TEST)
            original = None if in_field else self._originals.unchanged(node)
            if original and not _is_fragment(node):
                pieces.append(self._kept(original, wanted, brackets > 0))
            elif not in_field and isinstance(node, ast.JoinedStr) and (text := self._patched(node)):
                pieces.append(f"({text})" if "\n" in text and not brackets else text)
            elif _level(node) < wanted:
                pending += Close(")"), (node, Level.WALRUS), Open("(")
            else:
                pending += reversed(self._spell(node, in_field))
        return pieces

    def _patched(self, node: ast.JoinedStr) -> str | None:
        """The user's own f-string, with only its new `yield`s written into it."""
        original, document = self._originals.counterpart(node), self._originals.document
        if original is None or document.comments_between(*document.span(original)):
            return None
        start, end = document.span(original)
        text, pending = document.text[start:end], [*reversed(node.values)]
        yields: list[ast.expr] = []
        while pending:
            if isinstance(part := pending.pop(), ast.Yield | ast.YieldFrom):
                yields.append(part)
            else:
                pending += (child for child in children(part) if isinstance(child, ast.expr))
        for part in sorted(yields, key=document.start, reverse=True):
            new = self._field_source(part)
            if any(quote in new and quote in text for quote in "'\""):
                return None
            text = text[: document.start(part) - start] + new + text[document.end(part) - start :]
        try:
            is_same = ast.dump(parse(f"({text})").body[0]) == ast.dump(ast.Expr(node))
        except SourceError:
            return None
        in_string = any(
            map(document.starts_in_string, range(original.lineno + 1, document.line_at(end) + 1))
        )
        self.lines_kept.add(original.lineno)
        return re.sub(r"\r?\n\s*", "\n", text) if is_same and not in_string else None

    def _field_source(self, node: ast.expr) -> str:
        return "".join(self.pieces([(node, Level.OR)], in_field=True))

    def _kept(self, node: ast.expr, wanted: int, in_brackets: bool) -> str:
        document = self._originals.document
        self.lines_kept.add(node.lineno)
        start, end = document.start(node), document.end(node)
        level = Level.ATOM if self._is_enclosed_tuple(node) else _level(node)
        spans_lines = node.lineno != node.end_lineno and not in_brackets
        if level >= wanted and (not spans_lines or _stands_alone(document.text[start:end])):
            return self._originals.text(start, end)
        # The user's own parentheses carry the layout.
        opening = document.code.rfind("(", 0, start)
        closing = document.code.find(")", end)
        gaps = document.code[opening + 1 : start] + document.code[end:closing]
        if min(opening, closing) >= 0 and not gaps.strip():
            return self._originals.text(opening, closing + 1)
        return f"({self._originals.text(start, end)})"

    def _is_enclosed_tuple(self, node: ast.expr) -> bool:
        """Tells `(a, b)` from `(a), (b)`."""
        if not isinstance(node, ast.Tuple) or not node.elts:
            return False
        document, first = self._originals.document, node.elts[0]
        code, end = document.code, document.end(first)
        opened = code.count("(", document.start(node), document.start(first))
        return opened > code.count(")", end, code.index(",", end))

    def _spell(self, node: Any, in_field: bool) -> list[Part]:
        match node:
            case ast.Name(id=name):
                return [self._spellings.get(name, name)]
            case ast.Constant(value=str(value)):
                return [self._strings.plain(value, in_field)]
            case ast.Constant() if isinstance(items := cast(object, node.value), tuple):
                return [(ast.Tuple([ast.Constant(item) for item in items]), Level.ATOM)]
            case ast.Constant():
                return [constant(node.value)]
            case ast.JoinedStr():
                return [self._strings.formatted("f", node.values, in_field)]
            case ast.FormattedValue():
                return [self._strings.formatted("f", [node], in_field)]
            case ast.BinOp() if not isinstance(node.op, ast.Pow):
                return self._chain(node)
            case _ if type(node).__name__ == "TemplateStr":
                return [self._strings.formatted("t", node.values, in_field)]
        return _syntax(node)

    def _chain(self, node: ast.expr) -> list[Part]:
        """Operators of one level, of which there may be thousands."""
        level = _level(node)
        links: list[Part] = []
        while isinstance(node, ast.BinOp) and _level(node) == level:
            links += (node.right, level + 1), f"{OPERATORS[type(node.op)][0]} ", " "
            node = node.left
            if self._originals.unchanged(node):
                break
        return [(node, level), *reversed(links)]


def _syntax(node: ast.expr) -> list[Part]:
    match node:
        case ast.Attribute():
            return [(node.value, Level.ATOM), f".{node.attr}"]
        case ast.Call(args=[ast.GeneratorExp() as only], keywords=[]):
            return [(node.func, Level.ATOM), only]
        case ast.Call():
            return [(node.func, Level.ATOM), *call_arguments(node.args, node.keywords)]
        case ast.Subscript():
            return [(node.value, Level.ATOM), Open("["), _index(node.slice), Close("]")]
        case ast.Slice():
            bounds = [node.lower or "", ":", node.upper or ""]
            return [*bounds, ":", node.step] if node.step else [*bounds]
        case ast.Starred():
            return ["*", (node.value, Level.BIT_OR)]
        case ast.BinOp():
            return [(node.left, Level.AWAIT), " ** ", (node.right, Level.UNARY)]
        case ast.UnaryOp():
            symbol, level = OPERATORS[type(node.op)]
            return [symbol, (node.operand, level)]
        case ast.BoolOp():
            symbol, level = OPERATORS[type(node.op)]
            operands = ([(value, level + 1)] for value in node.values)
            return joined(operands, f" {symbol} ")
        case ast.Compare():
            links: list[Part] = []
            for operator, right in zip(node.ops, node.comparators, strict=True):
                links += " ", f"{COMPARISONS[type(operator)]} ", (right, Level.BIT_OR)
            return [(node.left, Level.BIT_OR), *links]
        case ast.IfExp():
            body, test = (node.body, Level.OR), (node.test, Level.OR)
            return [body, " if ", test, " else ", node.orelse]
        case ast.NamedExpr():
            return [node.target, " := ", node.value]
        case ast.Lambda():
            names = joined(parameters(node.args), ", ")
            return ["lambda " if names else "lambda", *names, ": ", node.body]
        case ast.Await():
            return ["await ", (node.value, Level.ATOM)]
        case ast.Yield():
            return ["yield ", node.value] if node.value else ["yield"]
        case ast.YieldFrom():
            return ["yield from ", node.value]
    return _display(node)


def _display(node: ast.expr) -> list[Part]:
    match node:
        case ast.Tuple(elts=[]):
            return ["()"]
        case ast.Tuple(elts=[only]):
            return [only, ","]
        case ast.Tuple():
            return joined(([item] for item in node.elts), ", ")
        case ast.List():
            return bracketed("[]", ([item] for item in node.elts))
        case ast.Set():
            return bracketed("{}", ([item] for item in node.elts)) if node.elts else ["{*()}"]
        case ast.Dict():
            return bracketed("{}", map(_entry, node.keys, node.values))
        case ast.ListComp():
            return _comprehension("[]", [node.elt], node.generators)
        case ast.SetComp():
            return _comprehension("{}", [node.elt], node.generators)
        case ast.GeneratorExp():
            return _comprehension("()", [node.elt], node.generators)
        case ast.DictComp():
            entry = _entry(node.key, node.value) if node.value else _entry(None, node.key)
            return _comprehension("{}", entry, node.generators)
    raise TypeError(f"cannot print {type(node).__name__}")


def _entry(key: ast.expr | None, value: ast.expr) -> list[Part]:
    return [key, ": ", value] if key else ["**", (value, Level.BIT_OR)]


def _comprehension(pair: str, head: list[Part], clauses: list[ast.comprehension]) -> list[Part]:
    for clause in clauses:
        keyword = "async for " if clause.is_async else "for "
        head += " ", keyword, *target(clause.target), " in ", (clause.iter, Level.OR)
        for test in clause.ifs:
            head += " ", "if ", (test, Level.OR)
    return [Open(pair[0]), *head, Close(pair[1])]


def _index(node: ast.expr) -> Part:
    # Before 3.11 a star in an index needs parentheses, and a slice never allows them.
    items = node.elts if isinstance(node, ast.Tuple) else []
    kinds = set(map(type, items))
    return node, Level.TEST if ast.Starred in kinds and ast.Slice not in kinds else Level.TUPLE


def target(node: ast.expr) -> list[Part]:
    return [(node, Level.TUPLE)]


def call_arguments(positional: list[ast.expr], keywords: list[ast.keyword]) -> list[Part]:
    named: list[list[Part]] = [[f"{k.arg}=" if k.arg else "**", k.value] for k in keywords]
    return bracketed("()", [*([condition(argument)] for argument in positional), *named])


def condition(node: ast.expr) -> Part:
    """For a place where `:=` needs no parentheses, though a tuple or a `yield` does."""
    return node, Level.WALRUS if isinstance(node, ast.NamedExpr) else Level.TEST


def parameters(arguments: ast.arguments) -> list[list[Part]]:
    def spell(star: str, parameter: ast.arg, default: ast.expr | None = None) -> list[Part]:
        parts: list[Part] = [star + parameter.arg]
        if parameter.annotation:
            parts += ": ", parameter.annotation
        if default:
            parts += " = " if parameter.annotation else "=", default
        return parts

    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + [*arguments.defaults]
    items = [spell("", *pair) for pair in zip(positional, defaults, strict=True)]
    if arguments.posonlyargs:
        items.insert(len(arguments.posonlyargs), ["/"])
    if arguments.vararg or arguments.kwonlyargs:
        items.append(spell("*", arguments.vararg) if arguments.vararg else ["*"])
    items += [spell("", *p) for p in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)]
    return [*items, spell("**", arguments.kwarg)] if arguments.kwarg else items


def joined(items: Iterable[Sequence[Part]], *separator: str) -> list[Part]:
    return [part for item in items for part in (*separator, *item)][len(separator) :]


def bracketed(pair: str, items: Iterable[Sequence[Part]]) -> list[Part]:
    return [Open(pair[0]), *joined(items, ", "), Close(pair[1])]


def _level(node: ast.expr) -> Level:
    if isinstance(node, ast.BinOp | ast.BoolOp | ast.UnaryOp):
        return OPERATORS[type(node.op)][1]
    if isinstance(node, ast.Tuple) and node.elts:
        return Level.TUPLE
    if isinstance(node, ast.Constant) and type(node.value) in (int, float, complex):
        return Level.UNARY if constant(node.value).startswith("-") else Level.NUMBER
    return _LEVELS.get(type(node), Level.ATOM)


def _is_fragment(node: ast.expr) -> bool:
    """Whether it is a slice or a starred item, whose text is no expression by itself."""
    kinds = [*map(type, node.elts)] if isinstance(node, ast.Tuple) else [type(node)]
    return kinds == [ast.Starred] or ast.Slice in kinds


def _stands_alone(text: str) -> bool:
    """Whether text of several lines is one expression without the brackets that were around it."""
    try:
        return len(parse(text).body) == 1
    except SourceError:
        return False
