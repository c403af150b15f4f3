"""Driven generators and coroutines, and the calls that reach them.

The twin of a generator or a coroutine is itself one, and keeps its own `yield` and `await`.
`g(x)` stands below for `_ur_call(g, _ur_GENERATOR)(x)`, which is a twin's generator or else
whatever the callee gave. A coroutine says `await` and `_ur_COROUTINE` instead.

    f(x)                     (yield _ur_Ask(_ur_call(f)(x)))()

    yield from g(x)          yield from _ur_delegate(g(x))

    for y in g(x):           _ur_loop = _ur_reyield_of(g(x))
        yield y              while (yield from _ur_loop)():
                                 y = _ur_loop.take()

    for y in g(x):           _ur_loop = _ur_Loop(g(x))
        body                 try:
                                 while (yield _ur_loop)():
                                     y = _ur_loop.take()
                                     body
                             finally:
                                 if _ur_loop.inner:
                                     (yield _ur_loop.drop())()

The last is shown as in a plain function; a generator or a coroutine asks, as in the first, though a
generator need not ask for `_ur_loop` itself. Inside `except` and `finally`, a generator says
`yield from _ur_Ask`, a loop is resumed by `advance`, and that, `delegate` and `reyield_of` also get
`_ur_handled_error()`.
"""

from __future__ import annotations

import itertools
import sys
import types

from unrecurse.runtime.portable.driver import COROUTINE, GENERATOR, Twin, driver, make_entry
from unrecurse.runtime.portable.driver_chains import Chain
from unrecurse.runtime.portable.driver_closing import ClosableChain, close_above, throw_into
from unrecurse.runtime.portable.driver_errors import hidden
from unrecurse.runtime.portable.driver_handlers import inheriting
from unrecurse.runtime.portable.driver_levels import Level, Reyield
from unrecurse.runtime.portable.driver_loop import MARKED_NAME, SUSPENDING_STEPS, run_steps

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator, Iterator
    from typing import Any

# An entry resumes its chain in this loop, since `yield from` would change what `close` does.
RESUMING = """
  while _ur_chain.proceed():
   try: _ur_chain.sent(SUSPEND)
   except: _ur_chain.thrown()
  return _ur_chain.take()"""
YIELDING = RESUMING.replace("SUSPEND", "(yield _ur_chain.take())")
AWAITING = RESUMING.replace("SUSPEND", "await _ur_chain.suspend()")
OPENING = """def entry({parameters}):
  {start}; _ur_chain = _ur_twin.run(_ur_steps, _ur_twin.limit); del _ur_steps"""
GENERATOR_ENTRY = OPENING + YIELDING
COROUTINE_ENTRY = "async " + OPENING + AWAITING


def generator_driver(limit: int | None) -> Callable[[Any], Any]:
    """The decorator that makes a generator function from its twin."""
    return lambda steps: make_entry(
        Twin(steps, GENERATOR, limit, Outermost), GENERATOR_ENTRY, SUSPENDING_STEPS
    )


def coroutine_driver(limit: int | None) -> Callable[[Any], Any]:
    """The decorator that makes a coroutine function from its twin."""
    return lambda steps: make_entry(
        Twin(steps, COROUTINE, limit, Outermost), COROUTINE_ENTRY, SUSPENDING_STEPS
    )


def driven(steps_function: Any, limit: int | None) -> Any:
    """The entry for a twin of any kind that `emit.generator.steps` wrote."""
    code = steps_function.__code__
    if code.co_flags & 0x80:
        entry = coroutine_driver(limit)(steps_function)
    elif "_ur_is_generator" in code.co_varnames:
        entry = generator_driver(limit)(steps_function)
    else:
        return driver(limit)(steps_function)
    # For a caller that runs the chain itself.
    entry.chain = lambda *args, **kwargs: Outermost(steps_function(*args, **kwargs), limit)
    return entry


class Outermost(ClosableChain):
    """The chain behind an entry, which has a run of the driver for each resumption."""

    __slots__ = ("errors", "limit")

    def __init__(self, steps: Any, limit: int | None) -> None:
        Chain.__init__(self, steps)
        self.limit = limit
        self.errors: list[Any] = []

    def sent(self, value: Any) -> None:
        # A `for` loop does not pass it on.
        if not (self.reyields and self.reyields.count):
            self.item = value

    def thrown(self) -> None:
        error: Any = sys.exc_info()[1]
        self.errors.append(BaseException.with_traceback(error, error.__traceback__.tb_next))

    @hidden
    def proceed(self) -> Any:
        return run_steps(throw_into(self, self.errors) if self.errors else self, self.limit)

    @hidden
    @types.coroutine
    def suspend(self) -> Generator[Any, Any, Any]:
        return (yield self.take())


def is_suspending_steps(value: Any) -> bool:
    kind = type(value)
    if kind is types.GeneratorType or kind is types.CoroutineType:
        name: str = getattr(value, MARKED_NAME)
        return name == SUSPENDING_STEPS
    return False


def handled_error() -> BaseException | None:
    return sys.exc_info()[1]


def delegate(value: Any, error: BaseException | None = None) -> Any:
    return Level(value, error) if is_suspending_steps(value) else value


@hidden
def iterating(value: Any) -> Any:
    """A generator for a `for` loop to own. Like the loop, it closes no one else's iterator."""
    return value if is_suspending_steps(value) else pass_on([itertools.islice(value, None)])


@hidden
def pass_on(box: list[Iterator[Any]]) -> Iterator[Any]:
    # In a variable, the iterator would live as long as the traceback of its closing.
    yield from box.pop()


@hidden
def reyield_of(value: Any, error: BaseException | None = None) -> Reyield:
    return Reyield(iterating(value), error)


class Loop(ClosableChain):
    """The iterator of a `for` loop."""

    __slots__ = ("error", "is_given_up")

    @hidden
    def __init__(self, value: Any) -> None:
        Chain.__init__(self, iterating(value))
        self.error: BaseException | None = None
        self.is_given_up = False

    def finish(self, result: Any) -> None:
        """A loop has no use for a generator's result."""

    def advance(self, error: BaseException | None) -> Any:
        self.error = error
        return inheriting(self, error)

    def drop(self) -> Any:
        error, self.error = self.error, None
        is_over = self.inner is None or self.is_given_up
        return None if is_over else inheriting(close_above(self, None), error)

    def give_up(self) -> Orphan:
        """For a generator expression that fails: its traceback keeps its iterator open."""
        self.is_given_up = True
        return Orphan(self)


class Orphan:
    """Closes a chain as it dies. The chain itself is in a reference cycle with its levels."""

    def __init__(self, chain: ClosableChain) -> None:
        self.chain = chain

    def __del__(self) -> None:
        self.chain.close_now(None)
