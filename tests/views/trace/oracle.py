"""What a plain `sys.settrace` run of the untouched program sees, to hold a trace to."""

import ast
import contextlib
import gc
import inspect
import io
import re
import sys
import types
from pathlib import Path

from fuzz import support

from unrecurse.views.trace.frames import own_variables
from unrecurse.views.trace.run import TraceError, trace
from unrecurse.views.trace.steps import Failed, Finished
from unrecurse.views.trace.values import error_text, text_of

IMPORT = "from unrecurse import unrecurse"
IDENTITY = "unrecurse = lambda target=None, **_: target or (lambda target: target)"
FILE = str(Path("program.py").absolute())
MOST_STEPS = 20_000


def _parameters(code):
    starred = bool(code.co_flags & inspect.CO_VARARGS) + bool(
        code.co_flags & inspect.CO_VARKEYWORDS
    )
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred]


def _comprehension_variables(source):
    """From 3.12 a frame shows them as its own."""
    clauses = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.comprehension))
    return {getattr(node, "id", "") for clause in clauses for node in ast.walk(clause.target)}


def _data_in(frame, ignored):
    """Its own variables, less the functions, classes and modules that it has defined."""
    code = frame.f_code
    return {
        name: text_of(value)
        for name, value in sorted(own_variables(frame).items())
        if name not in (*code.co_freevars, *ignored) and not name.endswith("__")
        if name in _parameters(code) or not (callable(value) or type(value) is types.ModuleType)
    }


def plain_run(source, expression):
    """Each entry and exit of a function as (kind, name, depth, line, values), and the outcome."""
    own_line = source[: source.find(IMPORT)].count("\n") + 1 if IMPORT in source else 0
    events, depth, ignored = [], 0, _comprehension_variables(source)

    def watch(frame, event, argument):
        nonlocal depth
        code = frame.f_code
        is_function = code.co_flags & inspect.CO_OPTIMIZED and (
            code.co_name == "<lambda>" or not code.co_name.startswith(("<", "__annotate__"))
        )
        if code.co_filename != FILE or not is_function or code.co_firstlineno == own_line:
            return None
        if event == "call":
            depth += 1
            values = None
            if not frame.f_trace:
                held = own_variables(frame)
                values = {name: text_of(held[name]) for name in sorted(_parameters(code))}
            events.append(("in", code.co_name, depth, values))
        elif event == "return":
            held = _data_in(frame, ignored)
            events.append(("out", code.co_name, depth, frame.f_lineno, held, text_of(argument)))
            depth -= 1
        elif event == "exception":
            events.append(("error", code.co_name, depth, frame.f_lineno, argument[0].__name__))
        return watch

    module = sys.modules["program"] = types.ModuleType("program")
    output, previous = io.StringIO(), sys.gettrace()
    exec(compile(source.replace(IMPORT, IDENTITY), FILE, "exec"), vars(module))
    code = compile(ast.parse(expression, mode="eval"), "<expression>", "eval")
    try:
        with contextlib.redirect_stdout(output):
            sys.settrace(watch)
            try:
                value = eval(code, vars(module))
                value = list(value) if inspect.isgenerator(value) else value
            finally:
                sys.settrace(previous)
        outcome = text_of(value)
    except BaseException as error:
        outcome = error_text(error)
    finally:
        del sys.modules["program"]
    return events, output.getvalue(), outcome


def compare(source, expression):
    """Fails unless the trace shows just what the plain run does. False if there is no whole run."""
    gc.disable()  # or chance would decide which run sees the deaths of cyclic garbage
    try:
        return _compare(source, expression)
    finally:
        gc.enable()


def _compare(source, expression):
    _forget_effects()
    try:
        run = trace(FILE, source, expression, MOST_STEPS, shows_helpers=True)
    except TraceError:
        assert plain_run(source, expression)[0] == []
        return False
    if not isinstance(run.ending, Finished | Failed):
        return False
    effects = list(support.EVENTS)
    _forget_effects()
    events, output, outcome = plain_run(source, expression)
    assert effects == support.EVENTS
    ending = run.ending.result if isinstance(run.ending, Finished) else run.ending.error
    assert _comparable(ending) == _comparable(outcome)
    assert "".join(step.value for step in run.steps if step.event == "print") == output

    entries, exits, errors, ignored = [], [], [], _comprehension_variables(source)
    for step in run.steps:
        where = step.call and (step.call.function.scope.name, step.depth)
        if step.event in ("call", "wake"):
            values = dict(sorted(step.call.arguments.items())) if step.event == "call" else None
            entries.append(("in", *where, values))
        elif step.event in ("return", "end", "yield", "pause"):
            own = step.call.function.scope.bindings.keys() - ignored
            held = {name: text for name, text in sorted(step.variables.items()) if name in own}
            exits.append(("out", *where, step.line, held, step.value))
        elif step.event in ("raise", "receive"):
            errors.append(("error", *where, step.line, step.value.partition(":")[0]))
    assert _comparable(entries) == _comparable([e for e in events if e[0] == "in"])

    # A trace function also hears "return None" from a call that an exception ends.
    failures = len({s.call for s in run.steps if s.call and s.call.error is not None})
    left_out = _left_out(exits, [event for event in events if event[0] == "out"])
    assert [event[-1] for event in left_out] == ["None"] * failures
    # It hears of the end of an iterator, and a failed run stops at its error.
    left_out = _left_out(errors, [event for event in events if event[0] == "error"])
    unheard = {"StopIteration", "StopAsyncIteration", outcome.partition(":")[0]}
    assert {event[-1] for event in left_out} <= unheard
    return True


def _forget_effects():
    """Those of a fuzzed program, which include the deaths of its objects."""
    support.LIVE.clear()
    support.LIVE_ORDER.clear()
    support.EVENTS.clear()


def _left_out(part, whole):
    """Fails unless `part` is `whole` less some items."""
    pending, missing = _comparable(part)[::-1], []
    for event, text in zip(whole, _comparable(whole), strict=True):
        if pending and pending[-1] == text:
            pending.pop()
        else:
            missing.append(event)
    assert not pending, pending[-1]
    return missing


def _comparable(value):
    """Without addresses, or the names of temporary files, tasks and threads."""
    if isinstance(value, list):
        return [_comparable(item) for item in value]
    return re.sub(r"0x[0-9a-f]+\.*|\b\d{14,15}\b|tmp\w{8}|(Task|Thread)-\d+", "", repr(value))
