"""Recursive coroutines suspend, resume and cancel as ordinary ones do."""

import asyncio
import contextvars
import inspect

from unrecurse import unrecurse

level = contextvars.ContextVar("level", default="outside")


def case_await_adds_no_suspension(depth):
    """Two tasks interleave only where the source really suspends."""
    log = []

    @unrecurse
    async def total(name, n):
        log.append(f"{name}{n}")
        if n in (0, depth // 2):
            await asyncio.sleep(0)
        return 0 if n == 0 else n + await total(name, n - 1)

    async def main():
        return await asyncio.gather(total("a", depth), total("b", depth))

    return [inspect.iscoroutinefunction(total), *asyncio.run(main()), *log]


# runs in: driver
def case_cancellation(depth):
    """Cancellation arrives at the innermost await and runs every finally."""
    log = []

    @unrecurse
    async def wait(n):
        try:
            await (wait(n - 1) if n else asyncio.Event().wait())
        except Exception:
            log.append("swallowed")
        finally:
            log.append(n)

    async def main():
        task = asyncio.create_task(wait(depth))
        await asyncio.sleep(0)
        task.cancel("enough")
        try:
            await task
        except asyncio.CancelledError as error:
            return f"CancelledError: {error} {task.cancelled()}"

    return [asyncio.run(main()), *log]


# runs in: driver
def case_async_with(depth):
    """An awaited call in a return stays inside its asynchronous manager."""
    log = []

    class Lease:
        def __init__(self, n):
            self.n = n

        async def __aenter__(self):
            log.append(f"enter {self.n}")

        async def __aexit__(self, kind, error, traceback):
            if self.n == 1:
                await asyncio.sleep(0)
            log.append(f"exit {self.n} {error!r}")
            return self.n == 2

    @unrecurse
    async def borrow(n):
        async with Lease(n):
            if n == 0:
                raise OSError("bottom")
            return await borrow(n - 1)
        return "suppressed"

    try:
        return [asyncio.run(borrow(depth)), *log]
    except OSError as error:
        return [repr(error), *log]


# runs in: segments
# needs the decorator
def case_async_generator(depth):
    """Items climb through a recursive async for, transformed at each level."""
    stored = {0: [0, 100]}

    @unrecurse
    async def stream(n):
        # CPython searches outwards for a handled error on every asynchronous yield.
        # Recursing inside a handler, with no context chain, keeps that search short.
        try:
            items = stored[n]
        except KeyError as miss:
            miss.__context__ = None
            async for item in stream(n - 1):
                yield item + 1
        else:
            for item in items:
                yield item
                await asyncio.sleep(0)

    async def main():
        return [item async for item in stream(depth)]

    return asyncio.run(main())


def case_context_variables(depth):
    """Callees share the task's context and each token resets its own change."""
    log = []

    @unrecurse
    async def enter(n):
        log.append(level.get())
        token = level.set(f"level {n}")
        try:
            await (enter(n - 1) if n else asyncio.sleep(0))
            log.append(level.get())
        finally:
            level.reset(token)

    asyncio.run(enter(depth))
    return [*log, level.get()]
