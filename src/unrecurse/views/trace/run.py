"""Imports a file, and evaluates one expression in it under the recorder."""

import ast
import builtins
import contextlib
import gc
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from unrecurse.analysis.quiet import without_warnings
from unrecurse.rewrite.source import SourceError, check_compiles, parse
from unrecurse.runtime.large_stack import c_stack
from unrecurse.views.explain.derivation import Subject
from unrecurse.views.trace.labels import labels
from unrecurse.views.trace.loop_stack import Held, loop_stack
from unrecurse.views.trace.program import NOTE, Program
from unrecurse.views.trace.recorder import Recorder, Stop
from unrecurse.views.trace.steps import Call, Cut, Ending, Failed, Finished, Step, TooDeep, Waiting
from unrecurse.views.trace.streams import watched_streams
from unrecurse.views.trace.values import error_text, text_of

MOST_STEPS = 50_000
PYTHONS_LIMIT = 1_000  # on depth, unless a program changes it
_FRAMES_PER_CALL = 5  # room for the comprehensions and wrappers between two calls
_BYTES_PER_CALL = _FRAMES_PER_CALL * 8_000  # of C stack, for the few calls that pass through C
_FEW_CALLS = 100  # a RecursionError at no greater depth has another cause

Hint = Callable[[int | None, str, str], None]  # takes a line, a message and a way out


class TraceError(Exception):
    """There is no run to show."""


@dataclass(frozen=True)
class Trace:
    path: str
    lines: list[str]
    expression: str
    steps: list[Step]
    ending: Ending
    held: dict[Waiting, Held]  # what a loop would keep for each waiting call
    labels: dict[Call, str]


def trace(
    path: str,
    text: str,
    expression: str,
    limit: int,
    shows_helpers: bool = False,
    hint: Hint = lambda *_: None,
) -> Trace:
    expression = expression.strip()
    code, callee = _compiled(expression)
    check_compiles(text)
    subject = Subject(text)
    program = Program(subject.document, os.path.abspath(path))
    deepest = _deepest(limit)
    recorder = Recorder(program, limit, deepest, shows_helpers)
    hints = _InputHints(program, recorder, hint)
    with _as_module(path) as namespace, watched_streams(recorder.printed, hints.before_reading):
        namespace[NOTE] = recorder.note
        _run_top_level(path, program, namespace, deepest)
        if callee and callee not in namespace and callee not in vars(builtins):
            raise TraceError(f"no function is named `{callee}` in {path}")
        ending = _evaluate(code, namespace, recorder, limit, deepest)
    steps = recorder.steps
    if not any(step.call for step in steps):
        if isinstance(ending, Failed):
            raise TraceError(f"`{expression}` failed: {ending.error}")
        raise TraceError(
            f"`{expression}` calls no function of {path}", "write a call, such as 'fact(4)'"
        )
    if isinstance(ending, Failed):
        _end_at_the_error(steps)
    lines = [line.rstrip("\r\n") for line in subject.document.lines]
    calls = list(dict.fromkeys(step.call for step in steps if step.call))
    return Trace(path, lines, expression, steps, ending, loop_stack(subject, steps), labels(calls))


def _deepest(limit: int) -> int:
    """A call takes two steps at least, so no run that fits the limit is deeper than half of it."""
    if limit // 2 <= PYTHONS_LIMIT:
        return PYTHONS_LIMIT
    room = len(c_stack.grown(limit // 2 * _BYTES_PER_CALL)) // _BYTES_PER_CALL
    return max(PYTHONS_LIMIT, min(limit // 2, room))


def _compiled(expression: str) -> tuple[CodeType, str | None]:
    """The code, and the name of the function that it calls."""
    try:
        statements = parse(expression).body
        with without_warnings():
            code = compile(expression, "<expression>", "eval", dont_inherit=True)
    except (SourceError, SyntaxError):
        raise TraceError(f"`{expression}` is not an expression, such as 'fact(4)'") from None
    match statements:
        case [ast.Expr(ast.Call(ast.Name(name)))]:
            return code, name
    return code, None


class _InputHints:
    """Says why the command may seem to hang, once for the import and once for the call."""

    def __init__(self, program: Program, recorder: Recorder, hint: Hint):
        self._program = program
        self._recorder = recorder
        self._hint = hint
        self._given: set[bool] = set()

    def before_reading(self) -> None:
        is_running = self._recorder.is_on
        if is_running in self._given:
            return
        self._given.add(is_running)
        stack = traceback.walk_stack(sys._getframe())
        lines = [n for frame, n in stack if frame.f_code.co_filename == self._program.filename]
        if is_running:
            self._hint(next(iter(lines), None), "the call reads input", "type it, or pipe it in")
        elif lines:
            remedy = 'move it under `if __name__ == "__main__":`, or type or pipe the input'
            self._hint(lines[-1], "this line reads input, and runs before the trace", remedy)


@contextlib.contextmanager
def _as_module(path: str) -> Iterator[dict[str, Any]]:
    """The file is imported and not run as a script, and finds the modules beside it."""
    name = Path(path).stem
    module = ModuleType("__program__" if name in sys.modules or name == "__main__" else name)
    module.__file__ = os.path.abspath(path)
    name, search_path, limit = module.__name__, list(sys.path), sys.getrecursionlimit()
    sys.modules[name] = module
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    try:
        yield vars(module)
    finally:
        sys.modules.pop(name, None)
        sys.path[:] = search_path
        sys.setrecursionlimit(limit)


def _run_top_level(path: str, program: Program, namespace: dict[str, Any], deepest: int) -> None:
    _make_room(deepest)
    code = program.compiled()
    try:
        exec(code, namespace)
    except (Exception, SystemExit) as error:
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code is code]
        raise TraceError(
            f"{path} failed as it was imported, on line {lines[0]}: {error_text(error)}",
            'to trace a call that fails, move it under `if __name__ == "__main__":`',
        ) from None


def _make_room(deepest: int) -> None:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES_PER_CALL * deepest))


def _evaluate(
    code: CodeType, namespace: dict[str, Any], recorder: Recorder, limit: int, deepest: int
) -> Ending:
    _make_room(deepest)
    try:
        with _recording(recorder):
            value = eval(code, namespace)
            if inspect.isgenerator(value):
                items = list(islice(value, limit + 1))
                if len(items) > limit:
                    return recorder.ending or Cut()
                value = items
            elif inspect.iscoroutine(value):
                import asyncio

                value = asyncio.run(value)
    except (KeyboardInterrupt, TraceError):
        raise
    except BaseException as error:
        if isinstance(error, RecursionError) and len(recorder.deepest_calls()) > _FEW_CALLS:
            return TooDeep(recorder.deepest_calls())
        assert recorder.ending or not isinstance(error, Stop)
        return recorder.ending or Failed(error_text(error), recorder.raised.get(id(error)))
    return recorder.ending or Finished(text_of(value))


@contextlib.contextmanager
def _recording(recorder: Recorder) -> Iterator[None]:
    """The collector is off. Otherwise our own allocations would decide when finalisers run."""
    previous, was_collecting = sys.gettrace(), gc.isenabled()
    gc.disable()
    recorder.is_on = True
    sys.settrace(recorder.on_event)
    try:
        yield
        if sys.gettrace() != recorder.on_event and not recorder.ending:
            raise TraceError("the program took over Python's trace function, as a debugger does")
    finally:
        sys.settrace(previous)
        recorder.is_on = False
        if was_collecting:
            gc.enable()


def _end_at_the_error(steps: list[Step]) -> None:
    """Drop the last steps, in which the error only passes through the calls that were waiting."""
    while steps[-1].event == "receive":
        call = steps.pop().call
        assert call
        call.end = None
