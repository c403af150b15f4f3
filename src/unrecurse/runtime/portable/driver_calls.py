"""Calls whose callee is known only when they are made: `(yield _ur_call(f)(x))()`.

`call` gives the callee's twin if there is one, and otherwise the callee itself, so Python binds the
arguments either way and no name has to be trusted. `call_through` also steps through caches and
dispatchers. It stands apart so that a converted file with neither does not carry it.
"""

from __future__ import annotations

import functools
import types
from operator import attrgetter

from unrecurse.runtime.portable.caches import MISSING, cache_of, is_dispatcher
from unrecurse.runtime.portable.driver import COROUTINE, FUNCTION, GENERATOR, Twin, twin_of
from unrecurse.runtime.portable.driver_errors import hidden
from unrecurse.runtime.portable.driver_loop import (
    MARKED_NAME,
    STEPS,
    SUSPENDING_STEPS,
    Done,
    Wrapper,
    is_spontaneous,
    is_steps,
)
from unrecurse.runtime.readable.embedded import _own_steps, _steps_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def adopt(visible: Any, entry: Any) -> None:
    """Make `call(visible)` give the twin of `entry`, with the defaults of `visible`."""
    visible._ur_adopted = visible, entry.__closure__[-1].cell_contents, visible.__code__


def call(callee: Any, kinds: int = FUNCTION) -> Any:
    """What to call in place of `callee`: its twin, if that is of one of these kinds."""
    function = callee.__func__ if type(callee) is types.MethodType else callee
    if type(function) is not types.FunctionType:
        return callee if function is callee else rebound(callee, call(function, kinds))
    steps = twin_of(function, kinds)
    if steps is function:
        adopted: Any = getattr(function, "_ur_adopted", None)
        # Each converted file has a driver of its own, which can run no other's steps.
        is_ours = adopted is not None and adopted[0] is function and type(adopted[1]) is Twin
        if not is_ours or not adopted[1].kind & kinds or adopted[2] is not function.__code__:
            steps = embedded_twin(function, kinds)
            return steps if function is callee else rebound(callee, steps)
        steps = adopted[1].steps
    # These may have been assigned since the function was made.
    if MARKED_NAME == "__name__":
        steps.__qualname__ = function.__qualname__
    if steps.__defaults__ is not function.__defaults__:
        steps.__defaults__ = function.__defaults__
    if steps.__kwdefaults__ is not function.__kwdefaults__:
        steps.__kwdefaults__ = function.__kwdefaults__
    return steps if function is callee else types.MethodType(steps, callee.__self__)


def embedded_twin(function: Any, kinds: int) -> Any:
    """The twin that a function of the `fast` style holds inside, or else the function itself."""
    is_ours = function.__globals__ is embedded_twin.__globals__
    if not (steps := is_ours and _steps_in(function, "_ur_steps")):
        return function
    flags = function.__code__.co_flags
    kind = GENERATOR if flags & 0x20 else COROUTINE if flags & 0x80 else FUNCTION
    if kind == FUNCTION and not steps.__code__.co_flags & 0x20:
        kind = GENERATOR  # it returns another twin's generator
    return marked(steps, kind) if kind & kinds else function


def own_twin(steps: Any, kind: int) -> Any:
    return marked(_own_steps(steps), kind)


def marked(steps: Any, kind: int) -> Any:
    setattr(steps, MARKED_NAME, STEPS if kind == FUNCTION else SUSPENDING_STEPS)
    return steps


def rebound(method: types.MethodType, function: Any) -> types.MethodType:
    return method if function is method.__func__ else types.MethodType(function, method.__self__)


def call_through(callee: Any, kinds: int = FUNCTION) -> Any:
    if type(callee) is types.MethodType:
        return rebound(callee, call_through(callee.__func__, kinds))
    is_function = type(callee) is types.FunctionType
    if is_function and (steps := call(callee, kinds)) is not callee:
        return steps
    cache = cache_of(callee)
    if cache is not None and kinds & FUNCTION:
        return types.MethodType(call_cached, cache)
    if is_function and is_dispatcher(callee):
        return functools.partial(call_dispatched, callee, kinds)
    return callee


@hidden
def call_cached(cache: Any, /, *args: Any, **kwargs: Any) -> Any:
    key = cache.key(args, kwargs)
    result = cache.lookup(key)
    if result is not MISSING:
        return result
    storing = Storing()  # before the steps: the collector is quicker if owners are the older
    result = call_through(cache.function)(*args, **kwargs)
    if is_steps(result):
        storing.inner, storing.cache, storing.key = result, cache, key
        return storing
    cache.store(key, result)
    return result


@hidden
def call_dispatched(dispatcher: Any, kinds: int, /, *args: Any, **kwargs: Any) -> Any:
    if not args:
        return dispatcher(**kwargs)
    result = call_through(dispatcher.dispatch(args[0].__class__), kinds)(*args, **kwargs)
    if not is_steps(result):
        return result
    storing = Storing()  # The dispatcher would hold the arguments until the call returns.
    storing.inner, storing.cache, storing.key = result, None, (*args, *kwargs.values())
    return storing


class Storing(Wrapper):
    """Steps that hold `key` while they run, and then put their value in `cache`, if any."""

    __slots__ = ("cache", "key")
    cache: Any
    key: Any
    gi_code = property(attrgetter("inner.gi_code"))
    gi_frame = property(attrgetter("inner.gi_frame"))

    @hidden
    def send(self, reply: Any, throws: bool = False) -> Any:
        try:
            outcome = self.inner.throw(reply) if throws else self.inner.send(reply)
        except StopIteration as stop:
            if stop.__traceback__.tb_next and not is_spontaneous(stop):  # type: ignore[union-attr]
                raise
            value = stop.value
        else:
            if type(outcome) is not Done:
                return outcome
            value = outcome()
        if self.cache is not None:
            self.cache.store(self.key, value)
        return Done([value].pop)

    @hidden
    def throw(self, error: BaseException) -> Any:
        return self.send(error, True)
