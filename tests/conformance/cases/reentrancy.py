"""Overlapping runs of one function never share a stack."""

import threading

from unrecurse import unrecurse


@unrecurse
def total(n, at_bottom):
    if n == 0:
        return at_bottom()
    return (total(n - 1, at_bottom) * 3 + n) % 100003


def case_reentered_through_callback(depth):
    """A callback at the bottom may start a second deep run of the same function."""
    return total(depth, lambda: total(depth, lambda: total(depth, lambda: 1)))


def case_inner_run_fails(depth):
    """A failed inner run leaves the suspended outer run and later runs intact."""

    def attempt():
        try:
            return total(depth, lambda: int("x"))
        except ValueError as error:
            return len(str(error))

    return total(depth, attempt), total(depth, lambda: 0)


def case_threads_meet_at_the_bottom(depth):
    """Several threads are at full depth at once and each gets its own answer."""
    barrier = threading.Barrier(3, timeout=30)
    results = [None] * 3

    def run(index):
        def meet():
            barrier.wait()
            return index

        results[index] = total(depth + index, meet)

    threads = [threading.Thread(target=run, args=(k,)) for k in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return results


def shallow_every_level_through_plain_code(depth):
    """Recursion that passes through an undecorated function at each level works."""
    log = []

    def traced(function, n):
        log.append(f"in {n}")
        value = function(n)
        log.append(f"out {value}")
        return value

    @unrecurse
    def walk(n):
        return 0 if n <= 0 else traced(walk, n - 1) + walk(0) + n

    return [walk(depth), *log]
