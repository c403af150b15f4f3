"""`match` as nested tests and field loads, with a static exit to the next arm.

    match xs:                       (catch done
        case (head, tail): A          (catch next
        case _: B            =>         (if [is a sequence of 2] () (exit next))
                                        (do [field, field2 = xs]) ... A (exit done))
                                      B)

Names are bound only once a whole pattern has matched, and each arm loads its fields again, as in
CPython. Mappings and unknown classes are left to a one-arm `match` that captures their fields.
"""

import ast
from collections.abc import Callable

from unrecurse.ir import nodes as ir
from unrecurse.ir.syntax import (
    LOAD,
    STORE,
    changed,
    copy,
    expression,
    load,
    pack,
    placed,
    store,
)
from unrecurse.lower.builder import Builder
from unrecurse.lower.match_args import (
    SELF_MATCHING,
    class_named,
    match_args,
)

Captures = dict[str, ast.expr]


def lower_match(
    builder: Builder, node: ast.Match, write_body: Callable[[list[ast.stmt]], ir.Block]
) -> None:
    subject = builder.named(builder.value(node.subject), "subject")
    with builder.catch("done") as done:
        for case in node.cases:
            with builder.catch("next") as following:
                matcher = _Matcher(builder, {}, following)
                matcher.match(case.pattern, subject)
                builder.emit(
                    *(ir.let(name, value, case.pattern) for name, value in matcher.captures.items())
                )
                if case.guard:
                    builder.unless(case.guard, following)
                builder.emit(*write_body(case.body), ir.Exit(done))


def _is_wildcard(pattern: ast.pattern) -> bool:
    return isinstance(pattern, ast.MatchAs | ast.MatchStar) and pattern.name is None


class _Matcher:
    def __init__(self, builder: Builder, captures: Captures, fail: str):
        self.builder = builder
        self.captures = captures
        self.fail = fail

    def require(self, at: ast.AST, template: str, **holes: ast.expr | int | str) -> None:
        self.builder.unless(placed(expression(template, **holes), at), self.fail)

    def match(self, pattern: ast.pattern, subject: ast.expr) -> None:
        match pattern:
            case ast.MatchValue(value):
                self.require(pattern, "S == V", S=subject, V=value)
            case ast.MatchSingleton(singleton):
                self.require(pattern, "S is V", S=subject, V=ast.Constant(singleton))
            case ast.MatchAs() | ast.MatchStar():
                if isinstance(pattern, ast.MatchAs) and pattern.pattern:
                    self.match(pattern.pattern, subject)
                if pattern.name:
                    self.captures[pattern.name] = subject
            case ast.MatchOr():
                self._alternatives(pattern, subject)
            case ast.MatchSequence():
                self._sequence(pattern, subject)
            case ast.MatchMapping():
                self._mapping(pattern, subject)
            case ast.MatchClass():
                self._instance(pattern, subject)

    def _fields(self, patterns: list[ast.pattern]) -> list[str]:
        return [self.builder.names.temporary("field") for _ in patterns]

    def _match_all(self, patterns: list[ast.pattern], fields: list[str]) -> None:
        for pattern, field in zip(patterns, fields, strict=True):
            self.match(pattern, load(field))

    def _alternatives(self, pattern: ast.MatchOr, subject: ast.expr) -> None:
        builder = self.builder
        shared: dict[str, str] = {}
        with builder.catch("matched") as matched:
            for alternative in pattern.patterns:
                with builder.catch("other") as other:
                    captures: Captures = {}
                    _Matcher(builder, captures, other).match(alternative, subject)
                    for name, value in captures.items():
                        if name not in shared:
                            shared[name] = builder.names.temporary("field")
                        builder.emit(ir.let(shared[name], value))
                    builder.emit(ir.Exit(matched))
            builder.emit(ir.Exit(self.fail))
        self.captures.update({name: load(field) for name, field in shared.items()})

    def _sequence(self, pattern: ast.MatchSequence, subject: ast.expr) -> None:
        parts, size = pattern.patterns, len(pattern.patterns)
        star = next((i for i, part in enumerate(parts) if isinstance(part, ast.MatchStar)), None)
        length = " and len(S) == N" if star is None else " and len(S) >= N" if size > 1 else ""
        test = "type(S).__flags__ & _ur_SEQUENCE"
        if self.builder.plan.is_exact:  # reading the flags is slow
            test = f"(type(S) is tuple or type(S) is list or {test})"
        test += length
        self.require(pattern, test, S=subject, N=size - (star is not None))
        if all(map(_is_wildcard, parts)):
            return
        if star is not None and _is_wildcard(parts[star]):
            for index, part in enumerate(parts):
                if not _is_wildcard(part):
                    template = "S[FRONT]" if index < star else "S[len(S) - BACK]"
                    item = expression(template, S=subject, FRONT=index, BACK=size - index)
                    self.match(part, self.builder.named(placed(item, part), "field"))
            return
        fields = self._fields(parts)
        targets: list[ast.expr] = [*map(store, fields)]
        if star is not None:
            targets[star] = ast.Starred(targets[star], STORE)
        self.builder.do("FIELDS = S", pattern, FIELDS=pack(targets, STORE), S=subject)
        self._match_all(parts, fields)

    def _mapping(self, pattern: ast.MatchMapping, subject: ast.expr) -> None:
        fields = self._fields(pattern.patterns)
        self._ask(changed(pattern, patterns=_holes(fields), rest=None), subject, fields)
        self._match_all(pattern.patterns, fields)
        if pattern.rest:
            rest = self.builder.named(placed(ast.Dict([None], [subject]), pattern), "rest")
            for key in pattern.keys:
                self.builder.do("del REST[KEY]", pattern, REST=rest, KEY=key)
            self.captures[pattern.rest] = rest

    def _instance(self, pattern: ast.MatchClass, subject: ast.expr) -> None:
        builder, count = self.builder, len(pattern.patterns)
        parts = [*pattern.patterns, *pattern.kwd_patterns]
        fields = self._fields(parts)
        holes = _holes(fields)
        asked = changed(pattern, patterns=holes[:count], kwd_patterns=holes[count:])
        if builder.origin(pattern.cls) in SELF_MATCHING and count == len(parts) <= 1:
            self.require(pattern, "isinstance(S, C)", S=subject, C=pattern.cls)
            for part in parts:
                self.match(part, subject)
            return
        owner = class_named(builder.scope, pattern.cls)
        positional = None if not owner else match_args(builder.plan.module, owner) if count else ()
        attributes = [*(positional or ())[:count], *pattern.kwd_attrs]
        # A pattern does not mangle a private name, as an attribute would.
        is_private = any(builder.scope.mangle(name) != name for name in attributes)
        if positional is None or len(set(attributes)) != len(parts) or is_private:
            self._ask(asked, subject, fields)
            self._match_all(parts, fields)
            return
        self.require(pattern, "isinstance(S, C)", S=subject, C=pattern.cls)
        loads: ir.Block = [
            ir.let(field, placed(ast.Attribute(copy(subject), name, LOAD), pattern), pattern)
            for field, name in zip(fields, attributes, strict=True)
        ]
        if loads:
            missing = ir.Handler(expression("AttributeError"), None, [ir.Exit(self.fail)])
            loads = [ir.Try(loads, [missing], at=pattern)]
        if count and builder.plan.is_exact:
            names = pack(map(ast.Constant, positional))
            test = expression("C.__match_args__ == NAMES", C=pattern.cls, NAMES=names)
            with builder.nested() as otherwise:
                self._ask(asked, subject, fields)
            loads = [ir.If(test, loads, otherwise, pattern)]
        builder.emit(*loads)
        self._match_all(parts, fields)

    def _ask(self, pattern: ast.pattern, subject: ast.expr, fields: list[str]) -> None:
        builder = self.builder
        builder.emit(*(ir.let(field, ast.Constant(None)) for field in fields))
        matched = builder.named(ast.Constant(False), "matched")
        arm = ast.match_case(pattern, None, [ast.Assign([store(matched.id)], ast.Constant(True))])
        builder.emit(ir.Do(placed(ast.Match(subject, [arm]), pattern)))
        builder.unless(matched, self.fail)


def _holes(fields: list[str]) -> list[ast.pattern]:
    """Capture patterns. They hold an `ast.Name` until they are emitted, for passes to rename."""
    return [ast.MatchValue(store(field)) for field in fields]
