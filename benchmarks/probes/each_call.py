"""Prints the seconds that the decorator adds to a nested `def` and to an outermost call."""

from time import process_time
from timeit import Timer

from unrecurse import unrecurse


def define_plain(graph):
    def size(node):
        total = 1
        for child in graph[node]:
            total += size(child)
        return total

    return size


def define_decorated(graph):
    @unrecurse
    def size(node):
        total = 1
        for child in graph[node]:
            total += size(child)
        return total

    return size


def plain(tree):
    return 0 if tree is None else 1 + max(plain(tree[0]), plain(tree[1]))


@unrecurse
def decorated(tree):
    return 0 if tree is None else 1 + max(decorated(tree[0]), decorated(tree[1]))


def added(ours, theirs, number):
    timers = [Timer(code, timer=process_time, globals=globals()) for code in (ours, theirs)]
    rounds = [[timer.timeit(number) for timer in timers] for _ in range(5)]
    best_ours, best_theirs = map(min, zip(*rounds, strict=True))
    return (best_ours - best_theirs) / number


print(
    added("define_decorated([[]])", "define_plain([[]])", 1_000),
    added("define_decorated([[]])(0)", "define_plain([[]])(0)", 1_000),
    added("decorated(None)", "plain(None)", 50_000),
    added("decorated((None, None))", "plain((None, None))", 20_000),
)
