"""Turns the events of `sys.settrace` into steps, while the program runs as written.

Calls that lead to recursion are shown step by step. A helper is watched in silence and shown as
one step, unless it prints, raises or turns out to recurse: from then on it is shown too.
"""

from dataclasses import dataclass, field
from threading import get_ident
from types import CodeType, FrameType, TracebackType
from typing import Any, TypeVar

from unrecurse.views.spans import Span
from unrecurse.views.trace.frames import Positions, instruction, is_end_of_iteration, variables_of
from unrecurse.views.trace.program import Function, Program
from unrecurse.views.trace.steps import Call, Cut, Event, Step, Stuck, TooDeep, Variables, Waiting
from unrecurse.views.trace.todo import Todo, Todos
from unrecurse.views.trace.values import Texts, changed_names, error_text

Value = TypeVar("Value")

IDLE_LINES = 100_000  # so many lines in a row that change nothing are taken for an endless loop
_PATIENCE = 100  # steps past the limit in which the stack must grow, for the run to go on


class Stop(BaseException):
    """Ends a run that cannot be followed further. The recorder's `ending` says why."""


@dataclass(eq=False)
class _Activation:
    """A call in progress. It is also its frame's trace function, and so survives a `yield`."""

    recorder: "Recorder"
    call: Call
    identities: dict[str, int]  # of its arguments
    variables: Variables
    line: int
    frame: FrameType | None = None  # only while it runs: a frame keeps its variables alive
    below: Waiting | None = None
    is_shown: bool = False
    was_helper: bool = False
    has_steps: bool = False
    has_returned: bool = False  # it has reached a `return`, though a `finally` may still run
    operands: dict[Span, str] = field(default_factory=dict)
    awaiting: Todo | None = None  # a call that it made has returned, and the result is on its way
    error: str = ""  # the name of the last exception that it met
    is_failing: bool = False  # whether that is still to be caught
    raised_at: tuple[int, int] | None = None  # the instruction and the line

    def __call__(self, frame: FrameType, event: str, argument: Any) -> "_Activation":
        self.recorder.on_event(frame, event, argument, self)
        return self


class Recorder:
    def __init__(self, program: Program, limit: int, deepest: int, shows_helpers: bool):
        self.steps: list[Step] = []
        self.ending: Cut | Stuck | TooDeep | None = None
        self.is_on = False
        self.raised: dict[int, int] = {}  # the step at which each exception began, by its id
        self._overflowed: list[Call] = []  # the stack when a RecursionError was raised
        self._program = program
        self._limit, self._deepest, self._shows_helpers = limit, deepest, shows_helpers
        self._thread = get_ident()
        self._todos = Todos(program.document)
        self._positions = Positions()
        self._functions: dict[CodeType, Function | None] = {}
        self._stack: list[_Activation] = []
        self._shown = 0  # how many of the stack, from its bottom
        self._is_busy = False  # a `__repr__` that we call is no part of the run
        self._texts = Texts()
        self._idle_lines = 0
        self._greatest_depth = self._steps_since_deeper = 0

    def deepest_calls(self) -> list[Call]:
        """The stack at a RecursionError. If that was raised in our code, no event told of it."""
        return max(self._overflowed, [each.call for each in self._stack], key=len)

    def on_event(
        self, frame: FrameType, event: str, argument: Any, activation: _Activation | None = None
    ) -> _Activation | None:
        """The function for `sys.settrace`."""
        if self._is_busy or not self.is_on or frame.f_code.co_filename != self._program.filename:
            return None
        self._is_busy = True
        try:
            if activation is None:
                return self._enter(frame)
            if activation.frame is None:
                return None  # it went on while we were busy
            if event == "line":
                self._line(activation, frame)
            elif event == "exception":
                self._exception(activation, frame, *argument[1:])
            elif event == "return":
                self._leave(activation, frame, argument)
            return None
        except RecursionError:  # Python's own limit on calls through C came first
            raise self._stop(TooDeep([each.call for each in self._stack])) from None
        finally:
            self._is_busy = False

    def note(self, value: Value, number: int = -1, /, **_options: object) -> Value:
        """What the program calls as NOTE."""
        if number >= 0 and self._is_watching() and 0 < len(self._stack) == self._shown:
            top, span = self._stack[-1], self._program.noted[number]
            self._is_busy = True
            try:
                top.operands[span] = text = self._texts.of_value(value)
                if top.awaiting and top.awaiting.span == span:
                    todo, top.awaiting = top.awaiting, None
                    if not todo.is_last:
                        filled = "" if todo.lead else todo.text(top.operands, _own(top), text)
                        self._step("resume", span.start[0], filled)
            finally:
                self._is_busy = False
        return value

    def printed(self, text: str) -> bool:
        """Take some output as a step. False if it is no part of the run."""
        if not self._is_watching():
            return get_ident() == self._thread and (self._is_busy or self.ending is not None)
        self._is_busy = True
        try:
            helpers = self._stack[self._shown :]
            if not any(each.call.function.scope.name == "__del__" for each in helpers):
                self._show_all()
                if self._stack:
                    self._notice_changes(self._stack[-1])
            last = self.steps[-1] if self.steps and not self.ending else None
            if last and last.event == "print" and not last.value.endswith("\n"):
                text = self.steps.pop().value + text  # `print` writes a line in pieces
            self._step("print", self._current_line(), self._texts.of_output(text))
        finally:
            self._is_busy = False
        return True

    def _is_watching(self) -> bool:
        return self.is_on and not self._is_busy and get_ident() == self._thread

    def _enter(self, frame: FrameType) -> _Activation | None:
        if frame.f_code not in self._functions:
            self._functions[frame.f_code] = self._program.function_of(frame.f_code)
        if not (function := self._functions[frame.f_code]):
            return None  # a comprehension or a class body, which counts as part of its function
        resumed = frame.f_trace
        activation = resumed if isinstance(resumed, _Activation) else self._begin(frame, function)
        if function.scope.name == "__del__":
            self._step(
                "finalise", self._current_line(), "".join(activation.call.arguments.values())
            )
        helpers = self._stack[self._shown :]
        is_shown = (
            function.reaches_recursion
            or activation.has_steps
            or self._shows_helpers
            or not (self._stack or function.is_special)
            or any(each.call.function is function for each in helpers)
        )
        activation.frame, activation.is_shown, activation.was_helper = frame, False, not is_shown
        frame.f_trace_lines = False
        self._stack.append(activation)
        if len(self._stack) > self._greatest_depth:
            self._greatest_depth, self._steps_since_deeper = len(self._stack), 0
        if len(self._stack) > self._deepest:
            raise self._stop(TooDeep([each.call for each in self._stack[:-1]]))
        if is_shown:
            self._show_all()
        return activation

    def _begin(self, frame: FrameType, function: Function) -> _Activation:
        values = variables_of(frame, function)
        variables = {name: self._texts.of_value(value) for name, value in values.items()}
        params = [name for name in function.params if name in values]
        identities = {name: id(values[name]) for name in params}
        callers = self._stack[-1].identities if self._stack else {}
        passed_on = {name for name in params if callers.get(name) == identities[name]}
        call = Call(function, {name: variables[name] for name in params}, passed_on)
        return _Activation(self, call, identities, variables, function.lines[0])

    def _show_all(self) -> None:
        """Give a step to the start of each call on the stack that has had none."""
        for activation in self._stack[self._shown :]:
            frame, call = activation.frame, activation.call
            assert frame
            caller = self._stack[self._shown - 1] if self._shown else None
            activation.below = self._waiting(caller, frame, call.function) if caller else None
            activation.is_shown = frame.f_trace_lines = True
            self._shown += 1
            if activation.has_steps:
                activation.variables = self._variables(activation)
                self._step("wake", activation.line)
            else:
                activation.has_steps = True
                call.parent, call.start = caller.call if caller else None, len(self.steps)
                self._step("call", call.function.lines[0])
            if activation.was_helper:  # it has run in silence since then
                activation.variables = self._variables(activation)
            activation.line = frame.f_lineno or activation.line

    def _waiting(self, caller: _Activation, callee: FrameType, function: Function) -> Waiting:
        assert caller.frame
        self._notice_changes(caller)
        span = self._positions.of(caller.frame)
        # A comprehension with a frame of its own tells more exactly where the call is made.
        between = callee.f_back
        while between and between is not caller.frame:
            is_ours = between.f_code.co_filename == self._program.filename
            if is_ours and span.holds(self._positions.of(between)):
                span = self._positions.of(between)
                break
            between = between.f_back
        todo = self._todos.at(span)
        return Waiting(
            caller.call,
            span.start[0] or caller.line,
            todo,
            todo.text(caller.operands, _own(caller)),
            caller.variables,
            dict(caller.operands),
            function,
            self._shown,
            caller.below,
        )

    def _line(self, activation: _Activation, frame: FrameType) -> None:
        line, function = frame.f_lineno, activation.call.function
        if line == activation.line and function.comprehensions:
            span = self._positions.of(frame)
            if any(each.holds(span) for each in function.comprehensions):
                return
        self._idle_lines += 1
        if self._idle_lines > IDLE_LINES:
            raise self._stop(Stuck(line))
        if activation.raised_at and activation.raised_at[1] == line:
            activation.raised_at = None
        if activation.is_failing and line in function.handlers:
            activation.variables = self._variables(activation)
            self._step("catch", function.handlers[line], activation.error)
            activation.is_failing = False
        else:
            self._notice_changes(activation)
        activation.has_returned = activation.has_returned or self._is_returning(frame, function)
        activation.line, activation.awaiting = line, None

    def _notice_changes(self, activation: _Activation) -> None:
        before, activation.variables = activation.variables, self._variables(activation)
        if changed := changed_names(before, activation.variables):
            self._step("set", activation.line, changed=changed)

    def _variables(self, activation: _Activation) -> Variables:
        frame, function = activation.frame, activation.call.function
        assert frame
        found = {
            name: self._texts.of_value(value)
            for name, value in variables_of(frame, function).items()
        }
        for name, comprehensions in function.shadowed.items():
            if any(each.holds(self._positions.of(frame)) for each in comprehensions):
                found.pop(name, None)
                if name in activation.variables:
                    found[name] = activation.variables[name]
        return found

    def _exception(
        self,
        activation: _Activation,
        frame: FrameType,
        error: BaseException,
        path: TracebackType | None,
    ) -> None:
        if is_end_of_iteration(frame, error):
            return
        line = frame.f_lineno or activation.line
        activation.error, activation.raised_at = type(error).__name__, (frame.f_lasti, line)
        activation.is_failing, activation.has_returned, activation.awaiting = True, False, None
        if isinstance(error, RecursionError) and len(self._stack) > len(self._overflowed):
            self._overflowed = [each.call for each in self._stack]
        if isinstance(error, GeneratorExit) and not activation.is_shown:
            return  # a helper's generator is being dropped
        self._show_all()
        self._notice_changes(activation)
        if instruction(frame) == "RAISE_VARARGS" or not self._has_left_a_call(path):
            if not self.ending:
                self.raised[id(error)] = len(self.steps)
            self._step("raise", line, error_text(error))
        else:
            self._step("receive", line, activation.error)

    def _has_left_a_call(self, path: TracebackType | None) -> bool:
        """Whether the exception comes from a function of this file, and not from a library."""
        while path := path and path.tb_next:
            if self._functions.get(path.tb_frame.f_code):
                return True
        return False

    def _leave(self, activation: _Activation, frame: FrameType, value: object) -> None:
        call, name = activation.call, instruction(frame)
        is_raising = bool(activation.raised_at and activation.raised_at[0] == frame.f_lasti)
        returns = name.startswith("RETURN_") and name != "RETURN_GENERATOR"
        suspends = name in ("YIELD_VALUE", "RESUME") and not is_raising
        text = self._texts.of_value(value) if returns or suspends else ""
        if activation.is_shown:
            self._show_exit(activation, frame, returns, suspends, text)
            self._shown -= 1
        self._stack.pop()
        activation.frame, activation.line = None, frame.f_lineno or activation.line
        if not self._stack or len(self._stack) > self._shown:
            return
        caller = self._stack[-1]
        if activation.is_shown:
            caller.variables = self._variables(caller)
            if returns and activation.below:
                caller.awaiting = activation.below.todo
            return
        scope = call.function.scope
        has_result = suspends if scope.is_generator else returns
        if has_result and not call.function.is_special and not scope.is_async:
            self._step("helper", self._current_line(), text, helper=call)

    def _show_exit(
        self, activation: _Activation, frame: FrameType, returns: bool, suspends: bool, text: str
    ) -> None:
        call, line = activation.call, frame.f_lineno or activation.line
        scope = call.function.scope
        self._notice_changes(activation)
        if suspends:
            self._step("pause" if scope.is_async else "yield", line, text)
            return
        if returns:
            is_written = activation.has_returned or self._is_returning(frame, call.function)
            self._step("return" if is_written or text != "None" else "end", line, text)
        elif not self._has_just_failed(call):
            self._step("reraise", line, activation.error or "an exception")
        if not self.ending:
            call.end = len(self.steps) - 1
            call.result, call.error = (text, None) if returns else (None, activation.error)

    def _is_returning(self, frame: FrameType, function: Function) -> bool:
        span = self._positions.of(frame)
        return function.scope.kind == "lambda" or any(r.holds(span) for r in function.returns)

    def _has_just_failed(self, call: Call) -> bool:
        steps = (step for step in reversed(self.steps) if step.event != "finalise")
        last = next(steps)
        return last.call is call and last.event in ("raise", "receive")

    def _current_line(self) -> int:
        frame = self._stack[self._shown - 1].frame if self._shown else None
        return (frame.f_lineno or 0) if frame else 0

    def _step(
        self,
        event: Event,
        line: int,
        value: str = "",
        changed: tuple[str, ...] = (),
        helper: Call | None = None,
    ) -> None:
        self._idle_lines = 0
        self._steps_since_deeper += 1
        if len(self.steps) >= self._limit:
            # A run that is still getting deeper goes on unrecorded, to see if it ever stops.
            self.ending = Cut()
            if self._steps_since_deeper > _PATIENCE:
                raise self._stop(Cut())
        elif self._shown:
            top = self._stack[self._shown - 1]
            step = Step(event, line, top.call, top.below, top.variables, value, changed, helper)
            self.steps.append(step)
        else:
            self.steps.append(Step(event, line, None, None, {}, value))

    def _stop(self, ending: Cut | Stuck | TooDeep) -> Stop:
        self.ending, self.is_on = ending, False
        for activation in self._stack:
            activation.frame = None
        return Stop()


def _own(activation: _Activation) -> Variables:
    """The variables that no other call can change while this one waits."""
    code = activation.frame.f_code if activation.frame else None
    return {
        name: text
        for name, text in activation.variables.items()
        if code and name in code.co_varnames and name not in code.co_cellvars
    }
