"""Exceptions and `with` in a machine. A box is a list that is empty or holds one exception."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def unwind(box: list[Any], stack: list[Any], tags: Any, own: Any, suspends: bool) -> bool:
    """Box the current exception and drop the frames above the nearest with one of these tags.

    If there is none, change nothing and say so.
    """
    top = len(stack)
    while top and stack[top - 1][-1] not in tags:
        top -= 1
    if not top:
        return False
    put_by(box, [*stack[top:], own])
    del stack[top:]
    if suspends and isinstance(box[1], StopIteration):
        kind = "coroutine" if sys._getframe(1).f_code.co_flags & 0x80 else "generator"
        box[1] = stop_as_error(kind)
    return True


def put_by(box: list[Any], dropped: Any) -> None:
    box[:] = dropped, sys.exc_info()[1]


def rethrow(box: list[Any]) -> BaseException:
    """Raise a boxed exception as it was. Its traceback holds what its dead frames held."""
    dropped, error = box
    box.clear()
    context = error.__context__
    if type(error) is RecursionError:
        # A runaway passes millions of handlers, and each would add to this.
        dropped = error.__traceback__ = None
    try:
        raise error
    except BaseException:
        if error.__context__ is not context:
            BaseException.__setattr__(error, "__context__", context)  # it may be frozen
        if not dropped or not any(value is not None for part in dropped for value in part):
            BaseException.with_traceback(error, error.__traceback__.tb_next)
        raise
    finally:
        del error, context


def stop_as_error(kind: str = "generator") -> RuntimeError:
    error = RuntimeError(f"{kind} raised StopIteration")
    error.__cause__ = error.__context__ = sys.exc_info()[1]
    return error


def special_method(value: Any, name: str) -> Any:
    """As the interpreter finds one: on the type, and then bound."""
    kind = type(value)
    for owner in kind.__mro__:
        members = owner.__dict__
        if name in members:
            found = members[name]
            bind = getattr(type(found), "__get__", None)
            return found if bind is None else bind(found, value, kind)
    with value:  # the interpreter words the complaint
        raise AssertionError(name)


def enter(manager: Any) -> tuple[Any, Any]:
    start, leave = special_method(manager, "__enter__"), special_method(manager, "__exit__")
    return leave, start()


def suppresses(leave: Any) -> bool:
    return bool(leave(*sys.exc_info()))
