"""Patterns of `match`. As in CPython, names are bound only once a whole pattern has matched."""

import ast
from collections.abc import Callable
from dataclasses import dataclass

from unrecurse.ir.syntax import changed
from unrecurse.jit.codegen.constants import folded_items
from unrecurse.jit.codegen.emitter import Constant, Operand, Temporary
from unrecurse.jit.codegen.targets import Targets
from unrecurse.jit.llvm.writer import Word
from unrecurse.jit.runtime import containers, operators, patterns, values


@dataclass(frozen=True)
class _Attempt:
    captures: dict[str, Temporary]
    height: int  # of the stack, at the label
    mismatch: str


class Patterns(Targets):
    def match(self, pattern: ast.pattern, subject: Operand, mismatch: str, is_last: bool) -> None:
        """The last pattern consumes the subject, which is on top of the stack. Others borrow it."""
        height = len(self.stack) - is_last
        captures = {name: self.push(values.NOTHING) for name in _captured(pattern)}
        self._match(pattern, subject, _Attempt(captures, height, mismatch))
        if is_last:
            self.release(subject)
        for name, capture in captures.items():
            self.store_name(pattern, name, capture)

    def _require(self, answer: Word, attempt: _Attempt) -> None:
        with self.only_if(self.equals(answer, 0)):
            self.jump_out(attempt.height, attempt.mismatch)

    def _capture(self, name: str | None, subject: Operand, attempt: _Attempt) -> None:
        if name:
            self.reassign(attempt.captures[name], self.copy(subject))

    def _match(self, pattern: ast.pattern, subject: Operand, attempt: _Attempt) -> None:
        match pattern:
            case ast.MatchValue(node):
                value = self.value(node)
                equal = self.relation(pattern, ast.Eq(), self.borrowed(subject), value)
                self._require(equal, attempt)
            case ast.MatchSingleton(singleton):
                self._require(
                    self.do(operators.is_identical, subject, Constant(singleton)), attempt
                )
            case ast.MatchAs(inner, name):
                if inner:
                    self._match(inner, subject, attempt)
                self._capture(name, subject, attempt)
            case ast.MatchStar(name):
                self._capture(name, subject, attempt)
            case ast.MatchOr([*early, last]):
                matched = self.out.label()
                for choice in early:
                    following = _Attempt(attempt.captures, len(self.stack), self.out.label())
                    self._match(choice, subject, following)
                    self.out.jump(matched)
                    self.out.place(following.mismatch)
                self._match(last, subject, attempt)
                self.out.place(matched)
            case ast.MatchSequence(parts):
                self._sequence(pattern, parts, subject, attempt)
            case ast.MatchClass():
                self._instance(pattern, subject, attempt)
            case ast.MatchMapping(keys, parts, rest):
                if any(isinstance(key, ast.Attribute) for key in keys):
                    raise self.refuse(pattern, "mapping patterns with named keys")
                shape = changed(pattern, patterns=_holes(parts), rest=rest and f"f{len(parts)}")
                parts = [*parts, *[ast.MatchAs(None, rest)] * bool(rest)]
                known = Constant(folded_items(keys))

                def quickly() -> Word:
                    if rest or known.value is None:
                        return operators.UNKNOWN
                    return self.do(patterns.match_mapping, subject, known, self.scratch(len(parts)))

                self._fields(shape, parts, [subject], quickly, attempt)

    def _sequence(
        self, pattern: ast.pattern, parts: list[ast.pattern], subject: Operand, attempt: _Attempt
    ) -> None:
        star = next((i for i, part in enumerate(parts) if isinstance(part, ast.MatchStar)), None)
        before, after = (len(parts), -1) if star is None else (star, len(parts) - star - 1)
        # CPython reads no more of a sequence than the pattern needs, so its wildcards stay.
        holes = [
            part if is_wildcard(part) else ast.MatchStar(f"f{i}") if i == star else hole
            for i, (part, hole) in enumerate(zip(parts, _holes(parts), strict=True))
        ]

        def quickly() -> Word:
            return self.do(
                patterns.match_sequence, subject, before, after, self.scratch(len(parts))
            )

        self._fields(changed(pattern, patterns=holes), parts, [subject], quickly, attempt)

    def _instance(self, pattern: ast.MatchClass, subject: Operand, attempt: _Attempt) -> None:
        kind, count = self.value(pattern.cls), len(pattern.patterns)
        parts = [*pattern.patterns, *pattern.kwd_patterns]
        holes, keywords = _holes(parts), Constant(tuple(pattern.kwd_attrs))
        shape = changed(
            pattern, cls=ast.Name("_1"), patterns=holes[:count], kwd_patterns=holes[count:]
        )

        def quickly() -> Word:
            room = self.scratch(len(parts))
            return self.do(patterns.match_class, subject, kind, count, keywords, room)

        self._fields(shape, parts, [subject, kind], quickly, attempt)
        self.release(kind)

    def _fields(
        self,
        shape: ast.pattern,
        parts: list[ast.pattern],
        operands: list[Operand],
        quickly: Callable[[], Word],
        attempt: _Attempt,
    ) -> None:
        """Take the subject apart as `shape`, which captures each field, does. Match the parts."""
        outcome, taken_apart = self.check(shape, quickly(), failure=-1), self.out.label()
        with self.only_if(self.equals(outcome, operators.UNKNOWN), expected=False):
            captured = _captured(shape)
            names = "".join(
                f"f{i}, " if f"f{i}" in captured else "None, " for i in range(len(parts))
            )
            source = f"match _0:\n case {ast.unparse(shape)}: return ({names})"
            made = self.stub(shape, source, *(self.push(self.copy(part)) for part in operands))
            with self.only_if(self.equals(made, Constant(None))):
                self.jump_out(attempt.height, attempt.mismatch)
            self.do(containers.spread, self.take(made), self.scratch(len(parts)))
            self.out.jump(taken_apart)
        self._require(outcome, attempt)
        self.out.place(taken_apart)
        for part, field in zip(parts, self.fields(len(parts)), strict=True):
            if isinstance(part, ast.MatchAs) and part.name and not part.pattern:
                self.reassign(attempt.captures[part.name], self.take(field))
            else:
                self._match(part, field, attempt)
                self.release(field)


def _holes(parts: list[ast.pattern]) -> list[ast.pattern]:
    return [ast.MatchAs(None, f"f{index}") for index in range(len(parts))]


def is_wildcard(pattern: ast.pattern) -> bool:
    match pattern:
        case ast.MatchAs(None, None) | ast.MatchStar(None):
            return True
    return False


def _captured(pattern: ast.AST) -> list[str]:
    """In the order in which they are bound."""
    inner = [name for part in ast.iter_child_nodes(pattern) for name in _captured(part)]
    own = getattr(pattern, "name", None) or getattr(pattern, "rest", None)
    return list(dict.fromkeys([*inner, own] if own else inner))
