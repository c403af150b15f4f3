"""Compiles a live function from its file's text. Only a cold cache imports this."""

import ast
import functools
import warnings
from types import CodeType
from typing import Any

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.scopes import Module, Scope
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.code_objects import compile_maker
from unrecurse.compiler.cycles import compilable_cycles
from unrecurse.compiler.decorate import Decoration, Unit, cycle_of
from unrecurse.compiler.result import Options
from unrecurse.lower.plan import decorators, enclosing
from unrecurse.runtime.portable import DEFAULT_MAX_DEPTH, PREFIX


class _File:
    """One text, parsed and compiled once however many functions it decorates."""

    def __init__(self, text: bytes | str, filename: str):
        self.filename = filename
        self.module = Module(ast.parse(text, filename))
        codes = [compile(text, filename, "exec", dont_inherit=True)]
        for code in codes:
            codes += (constant for constant in code.co_consts if isinstance(constant, CodeType))
        self.codes = {(code.co_firstlineno, code.co_qualname): code for code in codes}
        defs = (scope for scope in self.module.functions if scope.kind == "function")
        self.scopes = {(self._first_line(scope), scope.qualname): scope for scope in defs}

    def _first_line(self, scope: Scope) -> int:
        nodes = [scope.node, *(node for node, _ in decorators(self.module, scope))]
        return min(int(vars(node)["lineno"]) for node in nodes)

    def code_of(self, scope: Scope) -> CodeType | None:
        return self.codes.get((self._first_line(scope), scope.qualname))

    @functools.cached_property
    def cycles(self) -> tuple[list[Cycle], list[Unsupported]]:
        return compilable_cycles(self.module)


_parsed = functools.lru_cache(maxsize=8)(_File)


def build(text: bytes | str, code: CodeType, max_depth: int | None, tail: bool) -> Any:
    """The data for `attach.link.Blueprint`, or None if the function only gets segments.

    Under `tail`, raises ValueError for a call that cannot be a jump.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the user has seen them, when the file was imported
        try:
            file = _parsed(text, code.co_filename)
        except (SyntaxError, ValueError, RecursionError):
            return None  # the text is not what was imported
        member = file.scopes.get((code.co_firstlineno, code.co_qualname))
        if member is None or file.code_of(member) != code:
            return None
        try:
            return _build(
                file, member, Options("fast", max_depth or DEFAULT_MAX_DEPTH, tail), max_depth
            )
        except Unsupported as refusal:
            place = f"{code.co_filename}:{vars(refusal.node)['lineno']}"
            raise ValueError(
                f"{place}: `{member.name}` has tail=True, but {refusal.reason}"
            ) from None


def _build(file: _File, member: Scope, options: Options, hop_limit: int | None) -> Any:
    cycles, refusals = file.cycles
    if options.tail:
        for refusal in refusals:
            if refusal.node in member.nodes:
                raise refusal
    cycle = cycle_of(file.module, cycles, member)
    if cycle is None:
        return None
    decoration = Decoration(file.module, cycle, member, options, hop_limit)
    for attempt in (decoration.as_machine, decoration.as_generators):
        try:
            return _described(file, attempt(), options.max_depth)
        except Unsupported:
            if options.tail:
                raise
        except (SyntaxError, RecursionError):
            pass  # the loops nest deeper than Python allows
    return None


def _described(file: _File, unit: Unit, max_depth: int) -> dict[str, Any]:
    plan, member = unit.plan, unit.member
    makers = [
        compile_maker(unit, part, max_depth, file.filename)
        for part in (unit.functions, [unit.front])
    ]
    members = [member, *(m for m in plan.members if m is not member and unit.kind != "driven")]
    free = {name for code in makers for name in code.co_freevars if name.startswith(PREFIX)}
    return {
        "kind": unit.kind,
        "makers": tuple(makers),
        "members": tuple(
            (
                None if plan.is_nested(m) and m is not member else file.code_of(m),
                _path(m),
                plan.has_plain_cache(m),
            )
            for m in members
        ),
        "symbols": tuple(
            (name, role, members.index(owner), variable)
            for name, (role, owner, variable) in plan.symbols.items()
            if name in free
        ),
        "max_depth": max_depth,
    }


def _path(member: Scope) -> tuple[bool, tuple[str, ...]]:
    """Whether the member is reached from the globals, and by which names."""
    names, scope, home = [], member, enclosing(member)
    while scope is not home and scope.parent:
        if scope.kind != "type_parameters":
            names.append(scope.parent.mangle(scope.name))
        scope = scope.parent
    return home.kind == "module", tuple(reversed(names))
