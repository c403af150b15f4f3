"""Exceptions and `with` in a machine. A box is a list that is empty or holds one exception."""

from __future__ import annotations

import sys

from unrecurse.runtime.portable.tracebacks import CUT_EVERY, LINKS_KEPT, cut_chain, outlive

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType
    from typing import Any


def pending_frames(stack: Any, widths: tuple[int, ...], mark: object) -> Iterator[tuple[int, int]]:
    """The tag of each frame, innermost first, with the index just past that frame.

    `widths` has each tag's number of items, or 0 for a tuple. A stack may be a mere count. Where
    there is a `mark`, it stands for tag 1, and tag 0 is left out.
    """
    top = stack if type(stack) is int else len(stack)
    while top > 0:
        tag = 0
        if mark:
            tag = int(stack[top - 1] is mark)
        elif len(widths) > 1:
            tag = stack[top - 1] if widths[0] else stack[top - 1][-1]
        if type(tag) is not int or not 0 <= tag < len(widths) or top < widths[tag]:
            return  # an interrupt has come in the middle of a frame
        yield tag, top
        top -= widths[tag] or 1


def drop_temporaries(stack: list[Any], widths: Any, lasting: Any, mark: object) -> None:
    """As the current exception passes each frame, only the first `lasting[tag]` items stay."""
    if type(sys.exc_info()[1]) is GeneratorExit:
        return  # it leaves no traceback, so each level of a generator dies whole in its turn
    for tag, top in pending_frames(stack, widths, mark):
        if widths[tag]:
            start = top - widths[tag] + lasting[tag]
            stack[start:top] = (None,) * (top - start)
        else:
            stack[top - 1] = stack[top - 1][: lasting[tag]]


def leave_to_traceback(*values: Any) -> None:
    """When the traceback of the calling machine dies, so do these, last first."""
    machine = sys._getframe(1)
    outlive(machine, (machine.f_back, values))  # the callers' variables must die after these


def unwind(box: list[Any], stack: list[Any], tags: Any, lasting: Any, own: Any, kind: str) -> bool:
    """Box the current exception and drop the frames above the nearest with one of these tags.

    If there is none, change nothing and say so. `own` has the variables of the call that failed,
    and `kind` says "generator" or "coroutine" if it is one.
    """
    top = len(stack)
    while top and stack[top - 1][-1] not in tags:
        top -= 1
    if not top:
        return False
    if kind and isinstance(sys.exc_info()[1], GeneratorExit):
        # No traceback holds the levels that are closed. They die whole as the box is emptied.
        box[:] = None, sys.exc_info()[1], [*stack[top:], own]
        del stack[top:]
    elif top == len(stack):  # as on each of a runaway's levels, where every call has a handler
        box_error(box, [own])
    else:
        box_error(box, [*(frame[: lasting[frame[-1]]] for frame in stack[top:]), own])
        del stack[top:]
    if not top % CUT_EVERY:
        cut_chain(box[1])
    if kind and isinstance(box[1], StopIteration):
        box[1] = stop_as_error(kind)
    return True


def box_error(box: list[Any], dropped: Any) -> None:
    box[:] = dropped, sys.exc_info()[1]


def rethrow(box: list[Any]) -> BaseException:
    """Raise a boxed exception as it was. Its traceback holds what its dead frames held."""
    dropped, error = box[0], box[1]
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
        else:
            link_callees(error, sys._getframe())
        raise
    finally:
        del error, context


def link_callees(error: Any, holder: FrameType) -> None:
    """`holder` has the variables of some calls. The frames of what they called must keep it alive.

    In CPython a frame holds its caller, so chained exceptions free their calls innermost first.
    """
    machine, entry = holder.f_back, error.__traceback__.tb_next
    for _ in range(LINKS_KEPT):
        while entry and entry.tb_frame is machine:
            entry = entry.tb_next
        if entry and entry.tb_frame.f_back is machine:
            outlive(entry.tb_frame, holder)
            if entry.tb_frame.f_code is holder.f_code:
                return  # an earlier `rethrow`, which has linked the rest of the chain to itself
        error = error.__context__
        entry = None if error is None else error.__traceback__
        if not entry or entry.tb_frame is not machine:
            return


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
    try:
        with value:  # the interpreter words the complaint
            raise AssertionError(name)
    finally:
        del value


def enter(manager: Any) -> tuple[Any, Any]:
    try:
        start, leave = special_method(manager, "__enter__"), special_method(manager, "__exit__")
        return leave, start()
    finally:
        manager = start = leave = None  # a traceback must not hold them


def suppresses(leave: Any) -> bool:
    return bool(leave(*sys.exc_info()))
