"""Loops that pass each step of a generator through a depth check.

They are text because they must be the very body of a function with the user's signature: an outer
`yield from` would turn a thrown GeneratorExit into `close()` and lose the answer.
"""

from __future__ import annotations

import sys

from unrecurse.runtime import segments

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import AsyncGenerator, Awaitable, Iterator
    from types import GeneratorType
    from typing import Any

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


_next = segments.any_depth(next)
_clear = segments.any_depth(list.clear)


def pull(box: list[Iterator[Any]]) -> Iterator[Any]:
    """The items of the iterator in `box`. Like a `for` loop, this drops it and never closes it."""
    try:
        while (item := _next(box[0], box)) is not box:
            yield item
    finally:
        _clear(box)


def source(generator: GeneratorType[Any, Any, Any]) -> Iterator[Any]:
    """What a stage of a pipeline should loop over, given the stage before it.

    A pipeline that grows at the top, as a lazy sieve does, starts every stage on a shallow stack.
    """
    return pull([generator]) if generator.gi_suspended else generator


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
