"""Whole solutions in the styles of contests and libraries, on input that goes deep."""

import functools
import random

from unrecurse import unrecurse

MOD = 998_244_353


def long_tree(size, seed):
    rng = random.Random(seed)
    graph = [[] for _ in range(size)]
    for node in range(1, size):
        parent = max(0, node - rng.choice((1, 1, 1, 1, 1, 1, 2)))
        graph[parent].append(node)
        graph[node].append(parent)
    return graph


def farthest_from_each(graph):
    down, answer = [0] * len(graph), [0] * len(graph)

    @unrecurse
    def collect(v, p):
        for u in graph[v]:
            if u != p:
                down[v] = max(down[v], collect(u, v) + 1)
        return down[v]

    @unrecurse
    def reroot(v, p, up):
        answer[v] = max(up, down[v])
        first = second = 0
        for u in graph[v]:
            if u != p:
                if down[u] + 1 > first:
                    first, second = down[u] + 1, first
                elif down[u] + 1 > second:
                    second = down[u] + 1
        for u in graph[v]:
            if u != p:
                reroot(u, v, 1 + max(up, second if down[u] + 1 == first else first))

    collect(0, -1)
    reroot(0, -1, 0)
    return answer


def work_rerooting(size=50_000):
    graph = long_tree(size, 1)
    return lambda: farthest_from_each(graph)


class LowLink:
    def __init__(self, graph):
        self.graph = graph
        self.order = [-1] * len(graph)
        self.low = [0] * len(graph)
        self.time = 0
        self.bridges = []

    @unrecurse
    def dfs(self, v, parent=-1):
        self.order[v] = self.low[v] = self.time
        self.time += 1
        for u in self.graph[v]:
            if self.order[u] < 0:
                self.dfs(u, v)
                self.low[v] = min(self.low[v], self.low[u])
                if self.order[v] < self.low[u]:
                    self.bridges.append((v, u))
            elif u != parent:
                self.low[v] = min(self.low[v], self.order[u])


def work_bridges(size=50_000):
    graph, rng = long_tree(size, 2), random.Random(2)
    for v in rng.sample(range(size), size // 8):
        u = max(0, v - rng.randint(2, 6))
        graph[v].append(u)
        graph[u].append(v)

    def job():
        search = LowLink(graph)
        search.dfs(0)
        return search.bridges

    return job


entered, left, tour = [], [], []


@unrecurse
def euler_tour(graph, v, p):
    entered[v] = len(tour)
    tour.append(v)
    for u in graph[v]:
        if u == p:
            continue
        euler_tour(graph, u, v)
        tour.append(v)
    left[v] = len(tour)


def work_euler_tour(size=70_000):
    graph = long_tree(size, 3)

    def job():
        entered[:], left[:], tour[:] = [0] * size, [0] * size, []
        euler_tour(graph, 0, -1)
        return sum(entered), sum(left)

    return job


def longest_path(successors):
    memo = [-1] * len(successors)

    @unrecurse
    def length(v):
        if memo[v] != -1:
            return memo[v]
        memo[v] = max((length(u) + 1 for u in successors[v]), default=0)
        return memo[v]

    return max(length(v) for v in range(len(successors)))


def work_longest_path(size=1_400):
    """Plain recursion through `max` uses the C stack, which some versions limit."""
    rng = random.Random(4)
    successors = [[v + 1, rng.randrange(v + 1, size)] for v in range(size - 1)] + [[]]
    return lambda: [longest_path(successors) for _ in range(15)]


def best_holiday(gains):
    @unrecurse
    @functools.cache
    def best(day, last):
        if day == len(gains):
            return 0
        result = 0
        for activity in range(3):
            if activity != last:
                result = max(result, gains[day][activity] + best(day + 1, activity))
        return result

    return best(0, -1)


def work_holiday(size=1_400):
    """Plain recursion through a cache uses the C stack, which some versions limit."""
    rng = random.Random(5)
    gains = [rng.choices(range(100), k=3) for _ in range(size)]
    return lambda: [best_holiday(gains) for _ in range(8)]


class Potentials:
    """Union-find that knows each item's distance from its root."""

    def __init__(self, size):
        self.parent = [max(0, item - 1) for item in range(size)]
        self.offset = [item % 5 for item in range(size)]

    @unrecurse
    def find(self, item):
        parent = self.parent[item]
        if parent == item:
            return item
        root = self.find(parent)
        self.offset[item] += self.offset[parent]
        self.parent[item] = root
        return root


def work_potentials(size=100_000):
    def job():
        sets = Potentials(size)
        return sets.find(size - 1), sets.offset[-1]

    return job


@unrecurse
def factorial(n):
    return 1 if n <= 1 else n * factorial(n - 1) % MOD


def work_factorial(size=200_000):
    return lambda: factorial(size)


class Parser:
    def __init__(self, text):
        self.text = text + "$"
        self.at = 0

    @unrecurse
    def expression(self):
        value = self.term()
        while self.text[self.at] == "+":
            self.at += 1
            value = (value + self.term()) % MOD
        return value

    @unrecurse
    def term(self):
        value = self.factor()
        while self.text[self.at] == "*":
            self.at += 1
            value = value * self.factor() % MOD
        return value

    @unrecurse
    def factor(self):
        character = self.text[self.at]
        self.at += 1
        if character == "-":
            return -self.factor()
        if character != "(":
            return int(character)
        value = self.expression()
        self.at += 1
        return value


def work_nested_parser(size=25_000):
    text = "(3+-2*" * size + "1" + ")" * size
    return lambda: Parser(text).expression()


@unrecurse
def count_keys(value):
    total = 0
    if isinstance(value, dict):
        for item in value.values():
            total += 1 + count_keys(item)
    elif isinstance(value, list):
        for item in value:
            total += count_keys(item)
    return total


def work_json_keys(size=30_000):
    document = None
    for level in range(size):
        document = {"level": level, "children": [document]}
    return lambda: count_keys(document)
