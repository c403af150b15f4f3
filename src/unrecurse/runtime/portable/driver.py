"""Driven functions: the body as written, with a `yield` at each recursive call.

    @_ur_driver(limit)
    def fact(n):
        return 1 if n == 0 else n * (yield _ur_call(fact)(n - 1))()

The decorator keeps that generator function as a hidden *twin*, and gives an *entry*: an ordinary
function with the same parameters, which runs the twin in the loop of `driver_loop`. `call` looks
at the callee when the call is made. It gives the twin if there is one, and otherwise the callee
itself, so Python binds the arguments either way and no name has to be trusted.

Inside `except` and `finally` a call is `(yield _ur_in_handler(_ur_call(f)(x)))()`.
"""

from __future__ import annotations

import functools
import types

from unrecurse.runtime.portable.caches import MISSING, cache_of, implementation, is_dispatcher
from unrecurse.runtime.portable.driver_errors import hidden
from unrecurse.runtime.portable.driver_loop import (
    MARKED_NAME,
    STEPS,
    Stack,
    Wrapper,
    has_returned,
    is_steps,
    run_steps,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# The kinds of twin, as bits.
FUNCTION = 1
GENERATOR = 2
COROUTINE = 4

# The entry lets go of its arguments, so that only the twin decides how long they live.
FUNCTION_ENTRY = "def entry({parameters}): {start}; return _ur_twin.run(_ur_steps, _ur_twin.limit)"


class Twin:
    __slots__ = ("kind", "limit", "run", "steps")

    def __init__(self, steps: Any, kind: int, limit: int, run: Any) -> None:
        self.steps = steps
        self.kind = kind
        self.limit = limit
        self.run = run


def driver(limit: int) -> Callable[[Any], Any]:
    """The decorator that makes a plain function from its twin."""
    return lambda steps: make_entry(Twin(steps, FUNCTION, limit, run_steps), FUNCTION_ENTRY, STEPS)


def make_entry(twin: Twin, template: str, mark: str) -> Any:
    """The entry of a twin, whose generators will be known by the name `mark`."""
    steps = twin.steps
    code = entry_code(steps.__code__, steps.__code__.co_filename, template)
    cells = (types.CellType(twin),)
    entry = types.FunctionType(code, steps.__globals__, None, steps.__defaults__, cells)
    entry.__kwdefaults__ = steps.__kwdefaults__
    del vars(functools.update_wrapper(entry, steps))["__wrapped__"]
    setattr(steps, MARKED_NAME, mark)
    return entry


@functools.lru_cache(1024)
def entry_code(code: types.CodeType, filename: str, template: str) -> types.CodeType:
    """Compile a function with the very parameters of `code`, which `*args` could only imitate."""
    names = iter(code.co_varnames)
    positional = [next(names) for _ in range(code.co_argcount)]
    keywords = [next(names) for _ in range(code.co_kwonlyargcount)]
    star = ["*" + next(names)] if code.co_flags & 4 else []
    stars = ["**" + next(names)] if code.co_flags & 8 else []
    passed = positional + star + [f"{name}={name}" for name in keywords] + stars
    held = [name.lstrip("*") for name in positional + star + keywords + stars]
    if code.co_posonlyargcount:
        positional.insert(code.co_posonlyargcount, "/")
    text = template.format(
        parameters=", ".join(positional + (star or (keywords and ["*"])) + keywords + stars),
        start=f"_ur_steps = _ur_twin.steps({', '.join(passed)}); del ({', '.join(held)})",
    )
    scope: dict[str, Any] = {}
    exec(compile(f"def outer(_ur_twin):\n {text}\n return entry", filename, "exec"), scope)
    entry: types.CodeType = scope.pop("outer")(None).__code__
    return entry.replace(co_name=code.co_name, co_firstlineno=code.co_firstlineno)


def twin_of(function: Any) -> Any:
    """The twin of a Python function. `functools.wraps` can lend it to no other."""
    if function.__closure__ and function.__code__.co_freevars == ("_ur_twin",):
        twin = function.__closure__[0].cell_contents
        return twin if type(twin) is Twin else None
    owner, twin = getattr(function, "_ur_adopted", (None, None))
    return twin if owner is function else None


def adopt(visible: Any, driven_function: Any) -> None:
    """Make `call(visible)` give the twin of `driven_function`, with the defaults of `visible`."""
    visible._ur_adopted = visible, twin_of(driven_function)


def call(callee: Any, kinds: int = FUNCTION) -> Any:
    """What to call in place of `callee`: its twin, if that is of one of these kinds."""
    if type(callee) is types.MethodType:
        function = call(callee.__func__, kinds)
        if function is callee.__func__:
            return callee
        return types.MethodType(function, callee.__self__)
    if type(callee) is not types.FunctionType:
        return callee
    twin = twin_of(callee)
    if twin is not None:
        if not twin.kind & kinds:
            return callee
        steps = twin.steps
        # These may have been assigned since the function was made.
        if MARKED_NAME == "__name__":
            steps.__qualname__ = callee.__qualname__
        if steps.__defaults__ is not callee.__defaults__:
            steps.__defaults__ = callee.__defaults__
        if steps.__kwdefaults__ is not callee.__kwdefaults__:
            steps.__kwdefaults__ = callee.__kwdefaults__
        return steps
    cache = cache_of(callee)
    if cache is not None and kinds & FUNCTION:
        return functools.partial(call_cached, cache)
    if is_dispatcher(callee):
        return functools.partial(call_dispatched, callee, kinds)
    return callee


@hidden
def call_cached(cache: Any, /, *args: Any, **kwargs: Any) -> Any:
    key = cache.key(args, kwargs)
    result = cache.lookup(key)
    if result is MISSING:
        result = call(cache.function)(*args, **kwargs)
        if is_steps(result):
            return Storing(result, cache, key)
        cache.store(key, result)
    return result


@hidden
def call_dispatched(dispatcher: Any, kinds: int, /, *args: Any, **kwargs: Any) -> Any:
    if not args:
        return dispatcher(**kwargs)
    result = call(implementation(dispatcher, args[0]), kinds)(*args, **kwargs)
    # The dispatcher would hold the arguments until the call returns.
    return Storing(result, None, (*args, *kwargs.values())) if is_steps(result) else result


class Storing(Wrapper):
    """Steps that hold `key` while they run, and then put their value in `cache`, if any."""

    __slots__ = ("cache", "key")

    def __init__(self, inner: Any, cache: Any, key: Any) -> None:
        self.inner = inner
        self.cache = cache
        self.key = key

    @hidden
    def resume(self, reply: Any, stack: Stack) -> Any:
        try:
            return Wrapper.resume(self, reply, stack)
        except StopIteration as stop:
            if self.cache is None or not has_returned(stop):
                raise
            value = stop.value
        self.cache.store(self.key, value)
        raise StopIteration(value)
