"""Whole contest solutions, on input that goes deep."""

import random

from unrecurse import unrecurse

MOD = 10**9 + 7


def caterpillar(n, seed):
    rng = random.Random(seed)
    adj, spine = [[] for _ in range(n)], 0
    for v in range(1, n):
        adj[spine].append(v)
        adj[v].append(spine)
        if rng.random() < 0.75:
            spine = v
    return adj


def count_independent_sets(adj):
    @unrecurse
    def dfs(v, p):
        white = black = 1
        for u in adj[v]:
            if u == p:
                continue
            w, b = dfs(u, v)
            white = white * (w + b) % MOD
            black = black * w % MOD
        return white, black

    return sum(dfs(0, -1)) % MOD


def work_independent_sets(size=80_000):
    adj = caterpillar(size, 1)
    return lambda: count_independent_sets(adj)


def orient_roads(n, roads):
    """Makes every road one-way so that each town reaches all others, if no road is a bridge."""
    adj = [[] for _ in range(n)]
    for i, (a, b) in enumerate(roads):
        adj[a].append((b, i))
        adj[b].append((a, i))
    depth, start = [0] * n, [-1] * len(roads)
    possible = True

    @unrecurse
    def dfs(v, d):
        nonlocal possible
        depth[v] = low = d
        for u, i in adj[v]:
            if start[i] >= 0:
                continue
            start[i] = v
            if depth[u]:
                low = min(low, depth[u])
            else:
                reach = dfs(u, d + 1)
                if reach > d:
                    possible = False
                low = min(low, reach)
        return low

    dfs(0, 1)
    return start if possible else None


def work_one_way_roads(size=50_000):
    rng = random.Random(2)
    roads = [(v, (v + 1) % size) for v in range(size)]
    roads += [(v, max(0, v - rng.randint(2, 9))) for v in range(2, size, 3)]
    return lambda: orient_roads(size, roads)


class TwoSat:
    def __init__(self, n):
        self.n = n
        self.graph = [[] for _ in range(2 * n)]
        self.reverse = [[] for _ in range(2 * n)]

    def either(self, a, b):
        for x, y in ((a ^ 1, b), (b ^ 1, a)):
            self.graph[x].append(y)
            self.reverse[y].append(x)

    @unrecurse
    def visit(self, v):
        self.used[v] = True
        for u in self.graph[v]:
            if not self.used[u]:
                self.visit(u)
        self.order.append(v)

    @unrecurse
    def assign(self, v, label):
        self.component[v] = label
        for u in self.reverse[v]:
            if self.component[u] == -1:
                self.assign(u, label)

    def solve(self):
        self.used = [False] * (2 * self.n)
        self.component = component = [-1] * (2 * self.n)
        self.order = []
        for v in range(2 * self.n):
            if not self.used[v]:
                self.visit(v)
        for label, v in enumerate(reversed(self.order)):
            if component[v] == -1:
                self.assign(v, label)
        if any(component[2 * i] == component[2 * i + 1] for i in range(self.n)):
            return None
        return [component[2 * i] > component[2 * i + 1] for i in range(self.n)]


def work_two_sat(size=35_000):
    rng = random.Random(3)
    problem = TwoSat(size)
    for i in range(size):
        problem.either(2 * i + 1, 2 * ((i + 1) % size))
    for _ in range(size // 4):
        problem.either(2 * rng.randrange(size), 2 * rng.randrange(size))
    return problem.solve


def park_cars(n, wishes):
    following = list(range(n + 1))

    @unrecurse
    def free(x):
        if following[x] != x:
            following[x] = free(following[x])
        return following[x]

    places = []
    for wish in wishes:
        place = free(wish)
        if place == n:
            place = free(0)
        following[place] = place + 1
        places.append(place)
    return places


def work_parking(size=100_000):
    rng = random.Random(4)
    wishes = [*range(size * 3 // 4), 0]
    wishes += [rng.randrange(size) for _ in range(size - len(wishes))]
    return lambda: park_cars(size, wishes)


def cheapest_jumps(heights, reach):
    n = len(heights)
    memo = [-1] * n

    @unrecurse
    def cost(i):
        if i == n - 1:
            return 0
        if memo[i] != -1:
            return memo[i]
        best = float("inf")
        for j in range(i + 1, min(n, i + reach + 1)):
            best = min(best, cost(j) + abs(heights[i] - heights[j]))
        memo[i] = best
        return best

    return cost(0)


def work_frog(size=35_000):
    heights = random.Random(5).choices(range(1, 10**4), k=size)
    return lambda: cheapest_jumps(heights, 4)


class HeavyLight:
    def __init__(self, adj):
        n = len(adj)
        self.adj = adj
        self.parent, self.depth, self.heavy = [-1] * n, [0] * n, [-1] * n
        self.top = [0] * n
        self._sizes(0)
        self._chains(0, 0)

    @unrecurse
    def _sizes(self, v):
        size, largest = 1, 0
        for u in self.adj[v]:
            if u != self.parent[v]:
                self.parent[u] = v
                self.depth[u] = self.depth[v] + 1
                child = self._sizes(u)
                size += child
                if child > largest:
                    largest, self.heavy[v] = child, u
        return size

    @unrecurse
    def _chains(self, v, top):
        self.top[v] = top
        if self.heavy[v] != -1:
            self._chains(self.heavy[v], top)
        for u in self.adj[v]:
            if u != self.parent[v] and u != self.heavy[v]:
                self._chains(u, u)

    def lca(self, a, b):
        while self.top[a] != self.top[b]:
            if self.depth[self.top[a]] < self.depth[self.top[b]]:
                a, b = b, a
            a = self.parent[self.top[a]]
        return a if self.depth[a] < self.depth[b] else b


def work_heavy_light(size=40_000):
    rng = random.Random(6)
    adj = caterpillar(size, 6)
    queries = [(rng.randrange(size), rng.randrange(size)) for _ in range(size // 4)]

    def job():
        tree = HeavyLight(adj)
        return [tree.lca(a, b) for a, b in queries]

    return job
