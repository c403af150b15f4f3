"""`throw` and `close` on a `Chain`. They are steps, as the handlers that they run may recurse."""

from __future__ import annotations

import sys

from unrecurse.runtime.portable.driver_chains import Chain
from unrecurse.runtime.portable.driver_errors import hidden, raising
from unrecurse.runtime.portable.driver_handlers import inheriting
from unrecurse.runtime.portable.driver_levels import Level, Reyield
from unrecurse.runtime.portable.driver_loop import MARKED_NAME, STEPS, run_steps

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from typing import Any


class ClosableChain(Chain):
    __slots__ = ()

    def close_now(self, target: Level | None) -> None:
        """Close the levels inside `target`, in a run of the driver of their own."""
        errors = run_steps(close_above(self, target), sys.maxsize)
        if errors:
            raise errors.pop()


def driven_exit(handled: BaseException | None) -> GeneratorExit:
    error = GeneratorExit()
    error.__context__ = sys.exc_info()[1] if handled is None else handled
    vars(error)["_ur_driven"] = True
    return error


def internal_steps(function: Any) -> Any:
    setattr(function, MARKED_NAME, STEPS)
    return hidden(function)


@internal_steps
def throw_into(chain: Chain, pending: list[Any]) -> Generator[Any, Any, bool]:
    """Steps of `throw(pending[0])`. Like a plain resumption, they tell if there is an item."""
    closing = isinstance(pending[0], GeneratorExit)
    if closing:
        vars(pending[0])["_ur_driven"] = True
    if closing or (chain.reyields and chain.reyields.count):
        # Neither passes a `for` loop, and GeneratorExit passes no `yield from` either.
        level = target = chain.inner
        while level.parent is not None:
            if closing or type(level) is Reyield:
                target = level.parent
            level = level.parent
        errors = yield from close_above(chain, target)
        if errors:
            pending.append(errors.pop())
    throws = True
    try:
        while True:
            try:
                more: bool = (yield chain.alone(pending.pop(), throws))()
            except BaseException as error:
                if chain.inner is None:
                    raise
                pending.append(error)
                throws = True
            else:
                if more or chain.inner is None:
                    return more
                pending.append([chain.take()].pop)
                throws = False
    finally:
        pending.clear()
        chain.floor, chain.throws = 0, None


@internal_steps
def close_above(chain: Chain, target: Level | None) -> Generator[Any, Any, list[BaseException]]:
    """Steps that close the levels inside `target`. They give the error for it, if there is one."""
    errors: list[BaseException] = []
    handlers = handlers_around_reyields(chain, target)
    while chain.inner is not target:
        dropped = type(chain.inner) is Reyield or chain.depth == 0
        if handlers and handlers[-1][0] > chain.depth:
            handlers.pop()
        handled = handlers[-1][1] if handlers else None
        try:
            chain.alone(errors.pop() if errors else driven_exit(handled), True)
            if (yield inheriting(chain, handled))():
                kind = "generator" if hasattr(chain.inner.steps, "gi_code") else "coroutine"
                errors.append(RuntimeError(f"{kind} ignored GeneratorExit"))
                while chain.depth >= chain.floor:
                    chain.pop()
        except GeneratorExit:
            pass
        except BaseException as error:
            errors.append(error)
        chain.item = None
        if errors and dropped:
            Unraisable(errors.pop())
    chain.floor, chain.throws = 0, None
    return errors


def handlers_around_reyields(chain: Chain, target: Level | None) -> list[Any]:
    """The depth and error of each `Reyield` above `target` begun in a handler, innermost last.

    A loop drops its generator while that handler is active. `yield from` closes its own before.
    """
    found = []
    level, depth = chain.inner, chain.depth
    while level is not target and level.handled is not None:
        if type(level) is Reyield and level.handled[0] == depth:
            found.append(level.handled)
        level, depth = level.parent, depth - 1
    return found[::-1]


class Unraisable:
    """Reports an error as Python reports one from a generator that it drops."""

    def __init__(self, error: BaseException) -> None:
        self.fail = raising(error)

    def __del__(self) -> None:
        self.fail()
