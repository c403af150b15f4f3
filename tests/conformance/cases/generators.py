"""Recursive generators stay lazy and honour the whole generator protocol."""

import inspect

from unrecurse import unrecurse


@unrecurse
def leaves(nest):
    for item in nest:
        if isinstance(item, list):
            yield from leaves(item)
        else:
            yield item


def buried(depth, *items):
    nest = list(items)
    for _ in range(depth):
        nest = [nest]
    return nest


def case_yield_from_is_lazy_and_returns(depth):
    """Nothing runs before next, and return values climb the delegation chain."""
    log = []

    @unrecurse
    def chain(n):
        log.append(n)
        if n == 0:
            yield "bottom"
            return 0
        return n + (yield from chain(n - 1))

    generator = chain(depth)
    log += [inspect.isgeneratorfunction(chain), inspect.isgenerator(generator)]
    log.append(next(generator))
    try:
        next(generator)
    except StopIteration as stop:
        log.append(stop.value)
    return log


# runs in: driver
def case_for_loop_does_not_delegate(depth):
    """Re-yielding in a for loop drops sent values, unlike yield from."""
    log = []

    @unrecurse
    def pass_on(n):
        if n == 0:
            log.append(repr((yield "first")))
            yield "second"
        else:
            for item in pass_on(n - 1):
                yield item

    generator = pass_on(depth)
    return [next(generator), generator.send("hello"), *generator, *log]


def case_send_and_throw(depth):
    """send reaches the innermost level and throw climbs until it is handled."""

    @unrecurse
    def echo(n):
        if n == 0:
            received = yield "ready"
            yield f"got {received}"
        elif n == (depth + 1) // 2:
            try:
                yield from echo(n - 1)
            except KeyError as error:
                yield f"level {n} caught {error!r}"
        else:
            yield from echo(n - 1)

    generator = echo(depth)
    log = [next(generator), generator.send(42)]
    try:
        log.append(generator.throw(KeyError("boom")))
    except KeyError as error:
        log.append(f"escaped {error!r}")
    return [*log, *generator]


def case_close_and_abandon(depth):
    """Closing or dropping a suspended chain runs each finally, innermost first."""
    log = []

    @unrecurse
    def guarded(n):
        try:
            if n:
                yield from guarded(n - 1)
            yield n
        finally:
            log.append(n)

    closed = guarded(depth)
    next(closed)
    closed.close()
    log.append(next(closed, "closed"))
    dropped = guarded(depth)
    next(dropped)
    del dropped
    return [*log, "dropped"]


def case_interleaved_traversals(depth):
    """Two suspended traversals by one function share no state."""
    left = leaves(["top", buried(depth, 1, 2, 3), "end"])
    right = leaves([buried(depth, "a", "b"), buried(depth // 2, "c", "d")])
    return [f"{a}{b}" for a, b in zip(left, right)]


def case_stop_iteration_becomes_runtime_error(depth):
    """A StopIteration that escapes is converted at the innermost generator's edge."""
    log = []

    @unrecurse
    def first(n):
        if n == 0:
            yield next(iter(()))
        try:
            yield from first(n - 1)
        except StopIteration:
            log.append(f"escaped into {n}")

    try:
        list(first(depth))
    except RuntimeError as error:
        return [f"RuntimeError: {error}", repr(error.__cause__), *log]
    return log
