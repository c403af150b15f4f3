"""Loops that pass each step of a generator through a depth check.

They are text because they must be the very body of a function with the user's signature: an outer
`yield from` would turn a thrown GeneratorExit into `close()` and lose the answer.
"""

from __future__ import annotations

import sys
from itertools import chain, islice
from types import GeneratorType

from unrecurse.runtime import segments

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import AsyncGenerator, Awaitable, Iterator
    from typing import Any

# A generator, and the iterators that are usually put around one.
STAGES = frozenset((GeneratorType, chain, enumerate, filter, islice, map, zip))

# Values pass through `_ur_box` so that no variable keeps them alive.
GENERATOR_LOOP = """\
_ur_step = _ur_send = _ur_inner.send
_ur_box = [None]
while True:
    try:
        if {test}:
            _ur_box.append(_ur_hop(_ur_step, _ur_max_depth, _ur_box.pop()))
        else:
            _ur_box.append(_ur_step(_ur_box.pop()))
    except _ur_StopIteration as _ur_stop:
        return _ur_stop.value
    try:
        _ur_box.append((yield _ur_box.pop()))
        _ur_step = _ur_send
    except _ur_BaseException as _ur_thrown:
        _ur_box.append(_ur_thrown)
        _ur_step = _ur_inner.throw
"""

ASYNC_GENERATOR_LOOP = """\
_ur_box = [_ur_first_step(_ur_inner)]
while True:
    try:
        if {test}:
            _ur_box.append(await _ur_await(_ur_box.pop(), _ur_max_depth))
        else:
            _ur_box.append(await _ur_box.pop())
    except _ur_StopAsyncIteration:
        return
    try:
        _ur_box.append(_ur_inner.asend((yield _ur_box.pop())))
    except _ur_BaseException as _ur_thrown:
        _ur_box.append(_ur_inner.athrow(_ur_thrown))
"""


_END: Any = object()
_next = segments.any_depth(next)
_clear = segments.any_depth(list.clear)


def pull(box: list[Any]) -> Iterator[Any]:
    """The items of the iterator in `box`. Like a `for` loop, this drops it and never closes it."""
    try:
        while True:
            box.append(_next(box[0], _END))
            if box[-1] is _END:
                return
            yield box.pop()  # from a list, as a variable would keep the item alive
    finally:
        _clear(box)


def source(stage: Any) -> Any:
    """What a stage of a pipeline should loop over, given the stage before it.

    A pipeline that grows at the top, as a lazy sieve does, starts every stage on a shallow stack.
    """
    if type(stage) in STAGES and (type(stage) is not GeneratorType or stage.gi_suspended):
        return pull([stage])
    return stage


class _Stepped:
    def __init__(self, inner: GeneratorType[Any, Any, Any]) -> None:
        self.send = segments.any_depth(inner.send)
        self.throw: Any = segments.any_depth(inner.throw)
        self.close = segments.any_depth(inner.close)

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        return self.send(None)


def delegate(stage: Any) -> Any:
    """The same for `yield from`."""
    return _Stepped(stage) if type(stage) is GeneratorType and stage.gi_suspended else stage


def first_step(inner: AsyncGenerator[Any, Any]) -> Awaitable[Any]:
    """Hide `inner` from the event loop, which would close it and its wrapper at the same time."""
    hooks = sys.get_asyncgen_hooks()
    try:
        sys.set_asyncgen_hooks(None, _leave_to_wrapper if hooks.finalizer else None)
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


def _leave_to_wrapper(_inner: AsyncGenerator[Any, Any]) -> None:
    pass
