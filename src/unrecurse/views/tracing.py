"""Runs an expression in a file whose cycles are probed machines."""

import ast
import builtins
import contextlib
import inspect
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.attach.quiet import without_warnings
from unrecurse.compiler.convert import convert_cycle
from unrecurse.compiler.result import Conversion
from unrecurse.compiler.target import Target
from unrecurse.rewrite.document import Document
from unrecurse.rewrite.job import convert_text
from unrecurse.rewrite.remarks import Remark
from unrecurse.rewrite.source import SourceError, parse, split_lines
from unrecurse.views.derivation import derive
from unrecurse.views.driver_probes import add_probes
from unrecurse.views.probes import RECORDER, Probed
from unrecurse.views.recording import Cut, Recorder, Step

_LONGEST_MESSAGE = 300


class TraceError(Exception):
    """There is no run to show."""


class Trace(NamedTuple):
    path: str
    lines: list[str]
    expression: str
    steps: list[Step]
    result: str | None  # none if the run was cut
    remarks: list[Remark]  # on recursion that the steps leave out


def trace(path: str, text: str, expression: str, limit: int) -> Trace:
    expression = expression.strip()
    code, callee = _compiled(expression)
    recorder = Recorder(limit)
    probed, remarks = _with_probes(text, recorder)
    with _as_module(path) as namespace:
        namespace[RECORDER] = recorder
        try:
            exec(_quietly_compiled(probed, f"<traced {path}>", "exec"), namespace)
        except (Exception, SystemExit) as error:
            raise TraceError(f"{path} failed as it was imported: {_described(error)}") from None
        if callee and callee not in namespace and callee not in vars(builtins):
            raise TraceError(f"no function is named `{callee}` in {path}")
        result = _evaluated(expression, code, namespace, recorder)
    if not recorder.steps:
        causes = [f": on line {r.place[0]}, {r.message}" for r in remarks[:1]]
        raise TraceError(f"`{expression}` calls no compiled recursion in {path}{''.join(causes)}")
    lines = [line.rstrip("\r\n") for line in split_lines(text)]
    return Trace(path, lines, expression, recorder.steps, result, remarks)


def _compiled(expression: str) -> tuple[CodeType, str | None]:
    """The code, and the name of the function that it calls."""
    try:
        statements = parse(expression).body
        code = _quietly_compiled(expression, "<expression>", "eval")
    except (SourceError, SyntaxError):
        raise TraceError(f"`{expression}` is not an expression, such as 'fact(4)'") from None
    match statements:
        case [ast.Expr(ast.Call(ast.Name(name)))]:
            return code, name
    return code, None


def _quietly_compiled(text: str, name: str, mode: str) -> CodeType:
    """Warnings would point into text that the user never sees."""
    with without_warnings():
        code: CodeType = compile(text, name, mode, dont_inherit=True)
    return code


def _with_probes(text: str, recorder: Recorder) -> tuple[str, list[Remark]]:
    def compiler(document: Document, cycle: Cycle, options: Target) -> Conversion:
        try:
            return Probed(document, derive(document, cycle, options), recorder).conversion()
        except Unsupported:
            if options.tail:
                raise
            conversion = convert_cycle(document.module, cycle, replace(options, style="generator"))
            add_probes(document, cycle, conversion, recorder)
            return conversion

    outcome = convert_text(text, "loop", compiler=compiler)
    return outcome.text, [remark for remark in outcome.remarks if remark.is_left]


@contextlib.contextmanager
def _as_module(path: str) -> Iterator[dict[str, Any]]:
    """The file is imported and not run as a script, and finds the modules beside it."""
    name = Path(path).stem
    module = ModuleType("__traced__" if name in sys.modules or name == "__main__" else name)
    module.__file__ = os.path.abspath(path)
    name, search_path = module.__name__, list(sys.path)
    sys.modules[name] = module
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    try:
        yield vars(module)
    finally:
        sys.modules.pop(name, None)
        sys.path[:] = search_path


def _evaluated(
    expression: str, code: CodeType, namespace: dict[str, Any], recorder: Recorder
) -> str | None:
    recorder.is_on = True
    try:
        value = eval(code, namespace)
        if inspect.isgenerator(value):
            value = list(islice(value, recorder.limit + 1))
        elif inspect.iscoroutine(value):
            import asyncio

            value = asyncio.run(value)
    except (Cut, Exception, SystemExit) as error:
        if recorder.is_cut:
            return None
        raise TraceError(f"`{expression}` failed{_place(recorder)}: {_described(error)}") from None
    finally:
        recorder.is_on = False
    return None if recorder.is_cut else recorder.show(value)


def _place(recorder: Recorder) -> str:
    """The innermost call that the last exception left."""
    place = ""
    for step in reversed(recorder.steps):
        if step.event != "raise":
            break
        place = f" in {step.activation.text}"
    return place


def _described(error: BaseException) -> str:
    try:
        message = str(error)[:_LONGEST_MESSAGE]
    except Exception:
        message = ""
    return f"{type(error).__name__}: {message}".removesuffix(": ")
