"""Compiles a live function from its file's text. Only a cold cache imports this."""

import sys
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.scopes import Scope, enclosing
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.attach.checks.safety_net import LOOKS_AT_FRAMES
from unrecurse.attach.decorator.source_file import SourceFile, locate
from unrecurse.attach.quiet import without_warnings
from unrecurse.compiler.code_objects import compile_maker
from unrecurse.compiler.decorate import (
    Decoration,
    Unit,
    cycle_of,
    lends_its_cache,
    may_hold_its_check,
)
from unrecurse.compiler.strategy import AsWritten, InMachine, choose_strategy
from unrecurse.compiler.target import Target
from unrecurse.compiler.variants import Variants
from unrecurse.runtime.portable import PREFIX
from unrecurse.runtime.stack_depth import room_left

_AMPLE_ROOM = 500  # frames


class _Watched(Decoration):
    """For a debugger or a coverage tool, which must meet the user's own lines and variables."""

    def as_machine(self, variants: Variants) -> Unit:
        return super().as_machine(variants)._replace(front=self._written(), kind="written")


def build(
    text: bytes | str, function: FunctionType, max_depth: int | None, tail: bool, is_watched: bool
) -> Any:
    """The data for `attach.decorator.link.Blueprint`, or None if the function only gets segments.

    Under `tail`, raises ValueError for a call that cannot be a jump. Raises RecursionError if the
    caller has left too little of the stack to compile in.
    """
    target = Target("fast", max_depth, tail, has_runtime=True)
    with without_warnings():  # the user has seen them, when the file was imported
        try:
            found = locate(text, function)
        except RecursionError:
            _blame_the_source()
            return None
        if found is None:
            return None
        file, member = found
        try:
            return _build(file, member, target, max_depth, is_watched)
        except Unsupported as refusal:
            place = f"{file.filename}:{vars(refusal.node)['lineno']}"
            raise ValueError(
                f"{place}: `{member.name}` has tail=True, but {refusal.reason}"
            ) from None


def _blame_the_source() -> None:
    """Pass the current RecursionError on, unless another try could do no better."""
    if room_left(sys.getrecursionlimit()) < _AMPLE_ROOM:
        raise


def _build(
    file: SourceFile, member: Scope, target: Target, hop_limit: int | None, is_watched: bool
) -> Any:
    cycles, refusals = file.cycles
    if target.tail:
        for refusal in refusals:
            if refusal.node is member.node or refusal.node in member.nodes:
                raise refusal
    if lends_its_cache(file.module, member):
        return None  # that cache holds the code as written
    cycle = cycle_of(file.module, cycles, member)
    data = cycle and _compiled(file, cycle, member, target, hop_limit, is_watched)
    if not cycle and may_hold_its_check(file.module, member):
        alone = Decoration(file.module, Cycle([member], []), member, target, hop_limit)
        data = _described(file, alone.with_check_alone(), target)
    if data and data["kind"] != "driven":
        return data
    return _with_checked_closures(file, member, data, hop_limit)


def _compiled(
    file: SourceFile,
    cycle: Cycle,
    member: Scope,
    target: Target,
    hop_limit: int | None,
    is_watched: bool,
) -> dict[str, Any] | None:
    is_watched = is_watched and not target.tail and target.shallow is None
    kind = _Watched if is_watched else Decoration
    decoration = kind(file.module, cycle, member, target, hop_limit)
    try:
        strategy = choose_strategy(file.module, cycle, target, [member])
    except RecursionError:
        _blame_the_source()
        return None
    if isinstance(strategy, AsWritten):
        return None
    attempts: list[Callable[[], Unit]] = [decoration.as_generators]
    if isinstance(strategy, InMachine):
        attempts.insert(0, partial(decoration.as_machine, strategy.variants))
    if is_watched and len(cycle.members) == 1:
        attempts.reverse()  # the driver keeps the body as written at every depth
    for attempt in attempts:
        try:
            return _described(file, attempt(), target)
        except Unsupported:
            if target.tail:
                raise
        except SyntaxError:
            pass  # the loops nest deeper than Python allows
        except RecursionError:
            _blame_the_source()
    return None


def _with_checked_closures(
    file: SourceFile, member: Scope, data: dict[str, Any] | None, hop_limit: int | None
) -> dict[str, Any] | None:
    """With no machine, the continuations and helpers that a function makes run as written."""
    closures = file.closures_to_check(member)
    code = file.code_of(member)
    assert code
    # One that looks at frames gets a check in its own body, which needs the code as written.
    if not closures or not (data or LOOKS_AT_FRAMES.isdisjoint(code.co_names)):
        return data
    from unrecurse.attach.checks.instrument import Instrumenter

    try:
        tool = Instrumenter(file.text, file.filename)
    except SyntaxError:
        return data  # a notebook's cell that awaits at its top level
    data = data or {"kind": "segments", "codes": (code,)}
    codes = tool.with_checks_inside(data["codes"], closures, hop_limit)
    return data | {"codes": codes, "has_checks": True}


def _described(file: SourceFile, unit: Unit, target: Target) -> dict[str, Any]:
    plan, member = unit.plan, unit.member
    makers = [
        compile_maker(unit, part, target.levels, file.filename)
        for part in (unit.functions, [unit.front])
    ]
    members = [member, *(m for m in plan.members if m is not member and unit.kind != "driven")]
    free = {name for code in makers for name in code.co_freevars if name.startswith(PREFIX)}
    return {
        "kind": unit.kind,
        "codes": tuple(makers),
        "has_checks": False,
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
        "max_depth": target.max_depth,
        "tail": target.tail,
        "is_cached": plan.is_cached(member),
        "is_recursive": bool(plan.sites),
    }


def _path(member: Scope) -> tuple[bool, tuple[str, ...]]:
    """Whether the member is reached from the globals, and by which names."""
    names, scope, home = [], member, enclosing(member)
    while scope is not home and scope.parent:
        if scope.kind != "type_parameters":
            names.append(scope.parent.mangle(scope.name))
        scope = scope.parent
    return home.kind == "module", tuple(reversed(names))
