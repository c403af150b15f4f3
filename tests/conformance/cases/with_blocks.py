"""Context managers and object lifetimes span the recursive call."""

import os
import tempfile
import weakref

from unrecurse import unrecurse


class Scope:
    def __init__(self, log, name, suppress=False):
        self.log = log
        self.name = name
        self.suppress = suppress

    def __enter__(self):
        self.log.append(f"enter {self.name}")
        return self.name

    def __exit__(self, kind, error, traceback):
        self.log.append(f"exit {self.name} {error!r} {traceback is not None}")
        return self.suppress


def case_return_inside_with_is_not_a_tail_call(depth):
    """Managers stay open during a returned call and then close in reverse."""
    log = []

    @unrecurse
    def nest(n):
        with Scope(log, f"a{n}") as outer, Scope(log, f"b-{outer}"):
            if n == 0:
                return "bottom"
            return nest(n - 1)

    return [nest(depth), *log]


def case_suppression_midway(depth):
    """A true __exit__ cancels the return and resumes after the block."""
    log = []

    @unrecurse
    def nest(n):
        with Scope(log, n, suppress=n == depth // 2):
            if n == 0:
                raise ValueError("bottom")
            return nest(n - 1)
        return f"recovered at {n}"

    return [nest(depth), *log]


def case_call_in_second_manager(depth):
    """The first manager guards a failing call in the second manager's expression."""
    log = []

    @unrecurse
    def nest(n):
        if n % 3 == 0 and n < 4:
            if n:
                nest(n - 1)
            raise KeyError(n)
        with Scope(log, n, suppress=True), Scope(log, nest(n - 1)) as below:
            log.append(f"body {n} over {below}")
        return f"r{n}"

    try:
        return [nest(depth), *log]
    except KeyError as error:
        return [repr(error), *log]


def case_dead_local_is_finalised_after_the_call(depth):
    """An unread local is finalised when its activation ends and no sooner."""
    log = []

    class Guard:
        def __init__(self, n):
            self.n = n

        def __del__(self):
            log.append(f"release {self.n}")

    @unrecurse
    def hold(n):
        guard = Guard(n)
        log.append(f"acquire {n}")
        if n == 0:
            return "bottom"
        return hold(n - 1)

    return [hold(depth), *log]


def case_dead_local_keeps_weak_entry_alive(depth):
    """Objects held only by unread locals live exactly as long as their level."""
    registry = weakref.WeakValueDictionary()
    sizes = []

    class Token:
        pass

    @unrecurse
    def register(n):
        registry[n] = token = Token()
        if n:
            register(n - 1)
        sizes.append(len(registry))

    register(depth)
    return [*sizes, len(registry)]


def case_dead_local_keeps_temporary_file(depth):
    """A temporary file owned by an outer activation still exists at the bottom."""

    @unrecurse
    def probe(n, path=None):
        if path is None:
            scratch = tempfile.NamedTemporaryFile()
            path = scratch.name
        if n == 0:
            return os.path.exists(path), path
        return probe(n - 1, path)

    existed, path = probe(depth)
    return existed, os.path.exists(path)
