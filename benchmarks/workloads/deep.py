"""Recursion far past the default limit."""

import functools
import random

from unrecurse import unrecurse


class Link:
    __slots__ = ("next", "value")

    def __init__(self, value, next):
        self.value = value
        self.next = next


def chain(length):
    head = None
    for i in range(length):
        head = Link(i & 255, head)
    return head


@unrecurse
def total(link):
    if link is None:
        return 0
    return link.value + total(link.next)


def work_list_fold(size=300_000):
    head = chain(size)
    return lambda: total(head)


@unrecurse
def triangle(n, acc=0):
    if n == 0:
        return acc
    return triangle(n - 1, acc + n)


def work_tail_loop(size=300_000):
    return lambda: triangle(size)


@unrecurse
def is_even(n):
    return True if n == 0 else is_odd(n - 1)


@unrecurse
def is_odd(n):
    return False if n == 0 else is_even(n - 1)


def work_mutual_tail(size=300_001):
    return lambda: is_even(size)


@unrecurse
def ackermann(m, n):
    if m == 0:
        return n + 1
    if n == 0:
        return ackermann(m - 1, 1)
    return ackermann(m - 1, ackermann(m, n - 1))


def work_ackermann(size=7):
    return lambda: ackermann(3, size)


def subtree_sizes(graph):
    size = [1] * len(graph)

    @unrecurse
    def visit(node, parent):
        for child in graph[node]:
            if child != parent:
                visit(child, node)
                size[node] += size[child]

    visit(0, -1)
    return sum(size)


def work_graph_dfs(size=200_000):
    rng = random.Random(1)
    graph = [[] for _ in range(size)]
    for node in range(1, len(graph)):
        parent = max(0, node - 1 - rng.randrange(2) * rng.randrange(2))
        graph[parent].append(node)
        graph[node].append(parent)
    return lambda: subtree_sizes(graph)


class DisjointSets:
    def __init__(self, parent):
        self.parent = parent

    @unrecurse
    def find(self, item):
        if self.parent[item] != item:
            self.parent[item] = self.find(self.parent[item])
        return self.parent[item]


def work_union_find(size=200_000):
    parent = [max(0, i - 1) for i in range(size)]
    return lambda: DisjointSets(parent.copy()).find(len(parent) - 1)


def cheapest_climb(cost):
    @unrecurse
    @functools.cache
    def best(step):
        if step < 2:
            return cost[step]
        return cost[step] + min(best(step - 1), best(step - 2))

    return best(len(cost) - 1)


def work_cached_dp(size=1_400):
    cost = random.Random(2).choices(range(100), k=size)
    return lambda: [cheapest_climb(cost) for _ in range(30)]


@unrecurse
def values(link):
    if link is not None:
        yield link.value
        yield from values(link.next)


def work_generator_chain(size=1_400):
    head = chain(size)
    return lambda: sum(values(head))
