"""Carrying an exception between the driver's generators without leaving a mark on it."""

from __future__ import annotations

import functools
import types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from typing import Any, TypeVar

    Function = TypeVar("Function", bound=Callable[..., Any])

# A traceback shows this many of the innermost pending calls, and as many of the outermost.
CALLS_SHOWN = 40
HIDDEN_CODE: set[int] = set()


def finished_generator() -> Generator[None, None, None]:
    generator = (None for _ in ())
    generator.close()
    return generator


FINISHED = finished_generator()


def hidden(function: Function) -> Function:
    """Keep a function of the driver out of tracebacks."""
    HIDDEN_CODE.add(id(function.__code__))
    return function


def first_shown(entry: types.TracebackType | None) -> types.TracebackType | None:
    while entry is not None and id(entry.tb_frame.f_code) in HIDDEN_CODE:
        entry = entry.tb_next
    return entry


def shorten(error: BaseException, depth: int, trail: tuple[int, int, int]) -> tuple[int, int, int]:
    """Tidy the traceback of an error that has just ended the call at `depth`.

    `trail` is what this function gave last time, and tells how far the error has come.
    """
    height = trail[2] + 1 if trail[0] == id(error) and trail[1] == depth + 1 else 0
    entry = first_shown(error.__traceback__)
    if entry is not None and entry.tb_next is not None:
        rest = first_shown(entry.tb_next)
        if height >= CALLS_SHOWN and depth > CALLS_SHOWN and rest is not None:
            while rest.tb_frame is entry.tb_frame and rest.tb_next is not None:
                rest = rest.tb_next
            entry = first_shown(rest)
        elif rest is not entry.tb_next:
            entry = types.TracebackType(rest, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    # Not an assignment, which a frozen dataclass would refuse.
    BaseException.with_traceback(error, entry)
    return id(error), depth, height


def is_out_of_sight(trail: tuple[int, int, int], depth: int) -> bool:
    """Whether the call at `depth` would be left out of the traceback anyway."""
    return trail[2] >= CALLS_SHOWN and depth > CALLS_SHOWN


@functools.lru_cache(256)
def has_handler(code: types.CodeType) -> bool:
    """Whether there may be a `try` or `with`. If not, an error can pass without resuming it."""
    import opcode

    instruction = opcode.opmap.get("PUSH_EXC_INFO")
    return instruction is None or instruction in code.co_code[::2]


def raising(error: BaseException) -> Callable[[], Any]:
    """A function that raises `error` once, and then no longer holds it."""
    return functools.partial(raise_unchanged, [error])


@hidden
def raise_unchanged(box: list[BaseException]) -> None:
    """Unlike `raise`, leave `__context__` alone, and the chain of the error being handled."""
    context = box[0].__context__
    try:
        FINISHED.throw(box.pop())
    except BaseException as error:
        if error.__context__ is not context:  # on PyPy
            error.__context__ = context
        raise


@hidden
def while_handling(error: BaseException, function: Callable[..., Any], *args: Any) -> Any:
    """Call `function` as if from the `except` clause that caught `error`."""
    traceback = error.__traceback__
    try:
        raise_unchanged([error])
    except BaseException:
        BaseException.with_traceback(error, traceback)
        return function(*args)
    finally:
        del error, traceback, args


def runaway_error(limit: int) -> RecursionError:
    return RecursionError(f"maximum recursion depth exceeded (max_depth={limit})")
