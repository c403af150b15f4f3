"""Run a program one way, in this process, and record what it does."""

import gc
import itertools
import os
import signal
import sys
import traceback
import types
from dataclasses import dataclass, field

from fuzz import support
from fuzz.program import IMPORT

from unrecurse.runtime import options
from unrecurse.runtime.portable.tracebacks import RESUMABLE

# What a probe may take in CPython. The time only stops a loop that makes no calls.
MOST_CALLS, MOST_SECONDS = 10_000, 0.05
# CPython leaves a dropped generator that ignores GeneratorExit half run; a driver closes it again.
UNFAIR = ("RecursionError", "ignored GeneratorExit")
# A frame keeps its caller's alive, unless it is a generator's. A machine cannot tell them apart.
ORDER_IS_LOST = {"chained", "passed a generator"}
STYLES = ("loop", "fast", "generator")
# Room for probes 600 deep through calls that stay plain. Converted source is known to take up to
# three times as many frames where a name is wrapped.
FRAMES = 2500
SERIALS = itertools.count()


@dataclass(frozen=True)
class Way:
    how: str  # "plain", "trial", "decorator", "jit", or a style of `convert`
    shallow: int | None = None  # plain levels before the machine takes over
    is_optimised: bool = True  # whether LLVM optimises machine code, as it does for users

    @property
    def is_exact(self):
        """The styles that are for people may let an object die later."""
        return self.how not in ("loop", "generator")

    def __str__(self):
        if not self.is_optimised:
            return f"{self.how}, unoptimised"
        return self.how if self.shallow is None else f"{self.how} UNRECURSE_SHALLOW={self.shallow}"


# A trial is plain CPython under a trace function, which finds the probes to drop.
PLAIN, TRIAL = Way("plain"), Way("trial")


@dataclass
class Observation:
    events: list  # the probe's outcome among them
    collected: list  # the events of the garbage collection that followed
    is_fair: bool  # whether every way should agree with it
    has_order: bool = True  # whether objects that die together must do so in the same order
    references: dict = field(default_factory=dict)  # how the probe changed each global's count
    is_all_machine_code: bool = False  # bytecode machines keep references of their own


class TooLong(BaseException):
    """Ends a probe that CPython takes too long over."""


def code_of(program, way, folder):
    source = program.source
    os.environ.pop("UNRECURSE_SHALLOW", None)
    if way.shallow is not None:
        os.environ["UNRECURSE_SHALLOW"] = str(way.shallow)
    options.jit = way.how == "jit"
    if way in (PLAIN, TRIAL):
        source = source.replace(IMPORT, "def unrecurse(target): return target")
        return compile(source, "<program>", "exec")
    if way.how in STYLES:
        from unrecurse import convert_source

        source = convert_source(source, style=way.how)
    # A fresh name each time, so that no cache of sources can be stale.
    path = os.path.join(folder, f"program_{os.getpid()}_{next(SERIALS)}.py")
    with open(path, "w", encoding="utf-8") as file:
        file.write(source)
    return compile(source, path, "exec")


def observe(module, probe, is_trial):
    raised, calls, oddities = [], itertools.count(), set()

    def trace(frame, _event, _argument):
        if next(calls) > MOST_CALLS:
            raise TooLong
        frame.f_trace_lines = False
        return note_errors

    def note_errors(frame, event, argument):
        # The end of an iterator is no exception to the program.
        if event == "exception" and (argument[0] is not StopIteration or argument[2] is not None):
            raised.append(f"{argument[0].__name__} {argument[1]}")
            oddities.add(argument[1].__context__ is not None and "chained")
            oddities.add(bool(frame.f_code.co_flags & RESUMABLE) and "passed a generator")

    def record(report):
        support.EVENTS.append(("unraisable", report.exc_type.__name__))

    code = support.compiled(probe, "eval")
    watched = {name: value for name, value in vars(module).items() if _is_own(value)}
    before = _counts(watched)
    support.EVENTS.clear()
    ignored = []  # a trial's hook is in C, as the stack may be full
    sys.unraisablehook = ignored.append if is_trial else record
    if is_trial:
        signal.signal(signal.SIGVTALRM, _interrupt)
        signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS, 0.001)
        sys.settrace(trace)
    _evaluate(code, module)
    # Python removes a trace function that raises, or that runs out of stack.
    was_stopped = is_trial and sys.gettrace() is None
    sys.settrace(None)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    events = list(support.EVENTS)
    support.EVENTS.clear()
    gc.collect()
    raised += (repr(report.exc_value) for report in ignored)
    raised += map(repr, events)  # a probe may show an error that the module caught as it ran
    is_fair = not was_stopped and not any(text in error for error in raised for text in UNFAIR)
    collected, after = list(support.EVENTS), _counts(watched)
    changes = {name: after[name] - count for name, count in before.items() if after[name] != count}
    return Observation(events, collected, is_fair, not oddities >= ORDER_IS_LOST, changes)


def _evaluate(code, module):
    """The outcome is logged while it is still alive, with all that its traceback holds."""
    try:
        try:
            value = eval(code, vars(module))
            support.EVENTS.append(("returned", support.describe(value)))
        except BaseException as error:
            support.EVENTS.append(("raised", support.describe(error)))
    except TooLong:
        pass


def _interrupt(_signal, frame):
    sys.settrace(None)
    if frame.f_globals is not globals():
        raise TooLong


def _is_own(value):
    """A class or function of the program's, whose count no other module changes.

    The wrapper that `singledispatch` gets refers to itself, and `wraps` copies that.
    """
    if not isinstance(value, type | types.FunctionType):
        return False
    return value.__module__ == "program" and "dispatch" not in vars(value)


def _counts(values):
    return {name: sys.getrefcount(value) for name, value in values.items()}


def observations(program, way, code, is_repeat=False):
    """Observe each probe in turn, in a fresh module that has run this code."""
    is_wrapped = way.how in STYLES and {"traced", "spy_on"} & program.words
    sys.setrecursionlimit(
        sum(1 for _ in traceback.walk_stack(sys._getframe())) + FRAMES * (3 if is_wrapped else 1)
    )
    _forget_program()
    module = sys.modules["program"] = types.ModuleType("program")
    module.__file__ = code.co_filename
    taken = []
    if way.how == "jit":
        from fuzz import jit

        taken = jit.watch(way.is_optimised)
    exec(code, vars(module))
    if is_repeat:
        gc.collect()
    else:
        gc.freeze()  # or each collection would go through all that the compiler has left behind
    for probe in program.probes:
        seen = observe(module, probe, way == TRIAL)
        seen.is_all_machine_code = set(taken) == {True}
        yield seen


def _forget_program():
    support.LIVE.clear()
    sys.modules.pop("program", None)
    gc.collect()
    support.LIVE_ORDER.clear()
    support.EVENTS.clear()


def blocks_in_use():
    """The allocator's count, once all that the last program made should be gone."""
    _forget_program()
    gc.collect()
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    return sys.getallocatedblocks()
