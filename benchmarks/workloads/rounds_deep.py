"""Whole solutions from contest rounds, on input that goes deep."""

import random

from unrecurse import unrecurse

MOD = 998244353


def tall_tree(height, rng):
    """Returns the adjacency lists of a path from vertex 0 with short twigs along it."""
    parents = list(range(height - 1))
    parents += [rng.randrange(height + i) for i in range(height // 8)]
    g = [[] for _ in range(len(parents) + 1)]
    for v, p in enumerate(parents, 1):
        g[p].append(v)
        g[v].append(p)
    return g


def mail_route(n, streets):
    """Finds a round trip that uses every street once."""
    g = [[] for _ in range(n)]
    for i, (a, b) in enumerate(streets):
        g[a].append((b, i))
        g[b].append((a, i))
    if any(len(edges) % 2 for edges in g):
        return None
    used = [False] * len(streets)
    route = []

    @unrecurse
    def go(v):
        while g[v]:
            to, i = g[v].pop()
            if not used[i]:
                used[i] = True
                go(to)
        route.append(v)

    go(0)
    return route if len(route) == len(streets) + 1 else None


def work_mail_delivery(size=56_000):
    rng = random.Random(1)
    n = max(3, size // 20)
    walk = [0]
    for _ in range(size - 1):
        walk.append((walk[-1] + rng.randint(1, 2)) % n)
    streets = list(zip(walk, [*walk[1:], 0], strict=True))

    def job():
        route = mail_route(n, streets)
        return len(route), route[:: size // 10 + 1]

    return job


def teleport_counts(nxt):
    """Counts, from each planet, the teleports made before some planet is seen again."""
    n = len(nxt)
    ans, depth = [0] * n, [0] * n

    @unrecurse
    def dfs(v, d):
        # Returns the depth at which the open cycle starts, or 0 once outside it.
        depth[v] = d
        u = nxt[v]
        if ans[u]:
            ans[v] = ans[u] + 1
            return 0
        if depth[u]:
            start = depth[u]
            ans[v] = d - start + 1
        else:
            start = dfs(u, d + 1)
            ans[v] = ans[u] if start else ans[u] + 1
        return start if start < d else 0

    for v in range(n):
        if not ans[v]:
            dfs(v, 1)
    return ans


def work_planet_cycles(size=120_000):
    rng = random.Random(2)
    nxt = [*range(1, size), size // 3]
    nxt += [rng.randrange(size + size // 5) for _ in range(size // 5)]
    return lambda: sum(teleport_counts(nxt))


class DisjointSets:
    def __init__(self, n):
        self.parent = list(range(n))

    @unrecurse
    def find(self, x):
        if self.parent[x] != x:
            self.parent[x] = self.find(self.parent[x])
        return self.parent[x]


def distances(g, queries):
    """Answers distance queries offline, with Tarjan's lowest common ancestors."""
    asked = {}
    for i, (a, b) in enumerate(queries):
        asked.setdefault(a, []).append((b, i))
        asked.setdefault(b, []).append((a, i))
    dsu = DisjointSets(len(g))
    depth = [-1] * len(g)
    ans = [0] * len(queries)

    @unrecurse
    def dfs(v):
        for u in g[v]:
            if depth[u] < 0:
                depth[u] = depth[v] + 1
                dfs(u)
                dsu.parent[u] = v
        for u, i in asked.get(v, ()):
            if depth[u] >= 0:
                ans[i] = depth[u] + depth[v] - 2 * depth[dsu.find(u)]

    depth[0] = 0
    dfs(0)
    return ans


def work_distance_queries(size=50_000):
    rng = random.Random(3)
    g = tall_tree(size, rng)
    queries = [(rng.randrange(len(g)), rng.randrange(len(g))) for _ in range(size // 10 + 2)]
    return lambda: sum(distances(g, queries))


def distinct_colours(g, colour):
    ans = [0] * len(g)

    @unrecurse
    def dfs(v, p):
        mine = {colour[v]}
        for u in g[v]:
            if u != p:
                other = dfs(u, v)
                if len(other) > len(mine):
                    mine, other = other, mine
                mine |= other
        ans[v] = len(mine)
        return mine

    dfs(0, -1)
    return ans


def work_distinct_colours(size=55_000):
    rng = random.Random(4)
    g = tall_tree(size, rng)
    colour = rng.choices(range(size), k=len(g))
    return lambda: sum(distinct_colours(g, colour))


def biconnected_blocks(g):
    order, low = [0] * len(g), [0] * len(g)
    stack, blocks = [], []
    clock = [0]

    @unrecurse
    def dfs(v):
        clock[0] += 1
        order[v] = low[v] = clock[0]
        stack.append(v)
        for u in g[v]:
            if not order[u]:
                dfs(u)
                if low[u] < low[v]:
                    low[v] = low[u]
                if low[u] >= order[v]:
                    block = [v]
                    while block[-1] != u:
                        block.append(stack.pop())
                    blocks.append(block)
            elif order[u] < low[v]:
                low[v] = order[u]

    dfs(0)
    return blocks


def work_biconnected_blocks(size=60_000):
    rng = random.Random(5)
    g = tall_tree(size, rng)
    for v in range(4, size, 4):
        u = max(0, v - rng.randint(2, 6))
        g[u].append(v)
        g[v].append(u)

    def job():
        blocks = biconnected_blocks(g)
        return len(blocks), max(map(len, blocks))

    return job


def count_decodings(s):
    """Counts the ways to read digits as letters numbered 1 to 26, where ? is any of 1 to 9."""
    n = len(s)
    memo = {}

    @unrecurse
    def f(i):
        if i == n:
            return 1
        if i in memo:
            return memo[i]
        if s[i] == "0":
            return 0
        res = (9 if s[i] == "?" else 1) * f(i + 1)
        if i + 1 < n:
            if s[i] in "1?":
                res += (9 if s[i + 1] == "?" else 1) * f(i + 2)
            if s[i] in "2?" and s[i + 1] not in "789":
                res += (6 if s[i + 1] == "?" else 1) * f(i + 2)
        memo[i] = res % MOD
        return memo[i]

    return f(0)


def work_decodings(size=80_000):
    s = "".join(random.Random(6).choices("111222345789??", k=size))
    return lambda: count_decodings(s)
