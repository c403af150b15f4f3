"""Exceptions unwind, chain and are handled as they are on the real stack."""

import sys

from unrecurse import unrecurse


def describe(error):
    lines = []
    link = "raised"
    while error is not None:
        lines.append(f"{link} {error!r} suppress={error.__suppress_context__}")
        link = "cause" if error.__cause__ else "context"
        error = error.__cause__ or error.__context__
    return lines


def being_handled():
    return repr(sys.exc_info()[1])


def case_caught_midway(depth):
    """An error from the bottom runs each finally up to the first matching handler."""
    log = []

    @unrecurse
    def dive(n):
        try:
            if n == 0:
                raise KeyError("bottom")
            value = dive(n - 1)
        except KeyError if n == depth // 2 else OSError as error:
            log.append(f"caught {error!r} at {n}")
            value = 0
        else:
            log.append(f"else {n}")
        finally:
            log.append(f"finally {n}")
        return value + 1

    return [dive(depth), *log]


def case_finally_overrides(depth):
    """return, break and continue in finally discard a pending return or error."""
    log = []

    @unrecurse
    def walk(n):
        if n == 0:
            raise ValueError("bottom")
        for attempt in range(2):
            try:
                return walk(n - 1) + 1 if attempt == 0 else -n
            finally:
                log.append(f"{n}.{attempt} {being_handled()}")
                if n % 4 == 1:
                    return 100 + n
                if n % 4 == 2 and attempt == 0:
                    continue
                if n % 4 == 3:
                    break
        return 0

    try:
        return [walk(depth), *log]
    except ValueError as error:
        return describe(error)


# runs in: driver
def case_bare_raise_after_call_in_handler(depth):
    """A bare raise re-raises this activation's error, not one a callee handled."""
    log = []

    @unrecurse
    def retry(n):
        try:
            raise LookupError(n)
        except LookupError as error:
            error.__context__ = None
            if n:
                try:
                    retry(n - 1)
                except LookupError as inner:
                    log.append(inner.args[0])
            raise

    try:
        retry(depth)
    except LookupError as error:
        return describe(error) + log


# runs in: driver
def case_exc_info_is_inherited(depth):
    """Callees and the plain functions they call see the nearest handled error."""
    log = []
    handlers = {depth, depth // 2, 2}

    @unrecurse
    def walk(n):
        log.append(being_handled())
        if n == 0:
            return
        if n in handlers:
            try:
                raise ValueError(n)
            except ValueError:
                walk(n - 1)
                log.append(f"inside {being_handled()}")
        else:
            walk(n - 1)
        log.append(f"after {being_handled()}")

    walk(depth)
    return [*log, being_handled()]


# runs in: driver
def case_implicit_context_from_distant_handler(depth):
    """An error raised far below a handler takes the handled one as its context."""
    handlers = {depth, depth // 2, 1}

    @unrecurse
    def fall_back(n):
        if n == 0:
            return 1 // n
        if n not in handlers:
            return fall_back(n - 1)
        try:
            return {}[n]
        except KeyError:
            return fall_back(n - 1)

    try:
        fall_back(depth)
    except ZeroDivisionError as error:
        return describe(error)


def case_raise_from(depth):
    """Explicit causes, from None and the hidden contexts all survive unwinding."""

    @unrecurse
    def load(n):
        if n == 0:
            raise OSError("disk")
        try:
            return load(n - 1)
        except Exception as error:
            if n == 1:
                raise KeyError(n) from None
            if n in (depth, depth // 2):
                raise RuntimeError(f"level {n}") from error
            raise

    try:
        load(depth)
    except Exception as error:
        return describe(error)


# runs in: driver
def case_exception_groups(depth):
    """except* takes its share at each level and lets the remainder travel on."""
    log = []

    @unrecurse
    def gather(n):
        if n == 0:
            raise ExceptionGroup("all", [KeyError(1), OSError(2), ValueError(3)])
        if n not in (1, depth // 2, depth):
            return gather(n - 1)
        try:
            gather(n - 1)
        except* KeyError if n == 1 else OSError as group:
            log.append(f"{n} {group!r}")
        finally:
            log.append(f"leaving {n}")

    try:
        gather(depth)
    except ExceptionGroup as group:
        return describe(group) + log


# runs in: driver
def case_handler_name_is_unbound_afterwards(depth):
    """The name after `as` survives a call in the handler and is then deleted."""
    log = []

    @unrecurse
    def walk(n):
        problem = "unset"
        try:
            if n % 2:
                raise ValueError(n)
        except ValueError as problem:
            problem.__context__ = None
            walk(n - 1)
            log.append(repr(problem))
        else:
            if n:
                walk(n - 1)
        try:
            log.append(problem)
        except NameError as error:
            log.append(f"{type(error).__name__}: {error}")

    walk(depth)
    return log


def case_base_exceptions(depth):
    """BaseException subclasses skip `except Exception` yet run every finally."""
    log = []

    @unrecurse
    def work(n, signal):
        try:
            if n == 0:
                raise signal
            work(n - 1, signal)
        except Exception:
            log.append("swallowed")
        finally:
            log.append(n)

    for signal in (KeyboardInterrupt("stop"), GeneratorExit(), SystemExit(3)):
        try:
            work(depth, signal)
        except BaseException as error:
            log.extend([error is signal, *describe(error)])
    return log
