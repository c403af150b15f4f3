"""Whole contest solutions, on input that stays shallow."""

import random
from collections import deque
from functools import cache

from unrecurse import unrecurse

INF = 1 << 60


def random_edges(n, seed):
    rng = random.Random(seed)
    return [(rng.randrange(v), v) for v in range(1, n)]


def adjacency(n, edges):
    adj = [[] for _ in range(n)]
    for a, b in edges:
        adj[a].append(b)
        adj[b].append(a)
    return adj


def best_connected_subtree(n, k, edges, worth):
    adj = adjacency(n, edges)

    @unrecurse
    def dfs(v, p):
        dp = [0, worth[v]]
        for u in adj[v]:
            if u == p:
                continue
            sub = dfs(u, v)
            merged = dp + [0] * min(len(sub) - 1, k + 1 - len(dp))
            for i in range(1, len(dp)):
                for j in range(1, min(len(sub), len(merged) - i)):
                    if dp[i] + sub[j] > merged[i + j]:
                        merged[i + j] = dp[i] + sub[j]
            dp = merged
        return dp

    return dfs(0, -1)


def work_tree_knapsack(size=22_000):
    edges, worth = random_edges(size, 1), random.Random(1).choices(range(1, 1000), k=size)
    return lambda: best_connected_subtree(size, 8, edges, worth)


def cut_vertices(n, edges):
    adj = adjacency(n, edges)
    tin, low = [0] * n, [0] * n
    cuts = set()
    timer = 0

    @unrecurse
    def dfs(v, p=-1):
        nonlocal timer
        timer += 1
        tin[v] = low[v] = timer
        children = 0
        for to in adj[v]:
            if to == p:
                continue
            if tin[to]:
                low[v] = min(low[v], tin[to])
            else:
                dfs(to, v)
                low[v] = min(low[v], low[to])
                if low[to] >= tin[v] and p != -1:
                    cuts.add(v)
                children += 1
        if p == -1 and children > 1:
            cuts.add(v)

    for v in range(n):
        if not tin[v]:
            dfs(v)
    return sorted(cuts)


def work_cut_vertices(size=450):
    rng = random.Random(2)
    cases = [
        random_edges(200, case) + [tuple(rng.sample(range(200), 2)) for _ in range(60)]
        for case in range(size)
    ]
    return lambda: [cut_vertices(200, edges) for edges in cases]


class MaxFlow:
    def __init__(self, n):
        self.n = n
        self.head = [[] for _ in range(n)]
        self.to = []
        self.cap = []

    def add_edge(self, a, b, cap):
        self.head[a].append(len(self.to))
        self.head[b].append(len(self.to) + 1)
        self.to += [b, a]
        self.cap += [cap, 0]

    def bfs(self, s, t):
        self.level = level = [-1] * self.n
        level[s] = 0
        queue = deque([s])
        while queue:
            v = queue.popleft()
            for e in self.head[v]:
                if self.cap[e] and level[self.to[e]] < 0:
                    level[self.to[e]] = level[v] + 1
                    queue.append(self.to[e])
        return level[t] >= 0

    @unrecurse
    def push(self, v, t, limit):
        if v == t:
            return limit
        while self.ptr[v] < len(self.head[v]):
            e = self.head[v][self.ptr[v]]
            u = self.to[e]
            if self.cap[e] > 0 and self.level[u] == self.level[v] + 1:
                pushed = self.push(u, t, min(limit, self.cap[e]))
                if pushed:
                    self.cap[e] -= pushed
                    self.cap[e ^ 1] += pushed
                    return pushed
            self.ptr[v] += 1
        return 0

    def flow(self, s, t):
        total = 0
        while self.bfs(s, t):
            self.ptr = [0] * self.n
            while pushed := self.push(s, t, INF):
                total += pushed
        return total


def work_project_selection(size=2_000):
    rng = random.Random(3)
    profits, costs = (rng.choices(range(1, 100), k=size) for _ in range(2))
    needs = [rng.sample(range(size), 3) for _ in range(size)]

    def job():
        network = MaxFlow(2 * size + 2)
        s, t = 2 * size, 2 * size + 1
        for i in range(size):
            network.add_edge(s, i, profits[i])
            network.add_edge(size + i, t, costs[i])
            for machine in needs[i]:
                network.add_edge(i, size + machine, INF)
        return sum(profits) - network.flow(s, t)

    return job


class DisjointSets:
    def __init__(self, n):
        self.parents = [-1] * n

    @unrecurse
    def leader(self, x):
        if self.parents[x] < 0:
            return x
        self.parents[x] = self.leader(self.parents[x])
        return self.parents[x]

    def merge(self, x, y):
        x, y = self.leader(x), self.leader(y)
        if x == y:
            return
        if self.parents[x] > self.parents[y]:
            x, y = y, x
        self.parents[x] += self.parents[y]
        self.parents[y] = x

    def size(self, x):
        return -self.parents[self.leader(x)]


def work_collapsing_bridges(size=40_000):
    rng = random.Random(4)
    bridges = [(rng.randrange(size), rng.randrange(size)) for _ in range(size * 3 // 2)]

    def job():
        islands = DisjointSets(size)
        apart = [size * (size - 1) // 2]
        for a, b in reversed(bridges):
            joined = 0
            if islands.leader(a) != islands.leader(b):
                joined = islands.size(a) * islands.size(b)
                islands.merge(a, b)
            apart.append(apart[-1] - joined)
        return apart[-2::-1]

    return job


def shortest_tour(dist):
    n = len(dist)

    @unrecurse
    @cache
    def go(mask, v):
        if mask == (1 << n) - 1:
            return dist[v][0]
        best = INF
        for u in range(n):
            if not mask >> u & 1:
                best = min(best, dist[v][u] + go(mask | 1 << u, u))
        return best

    return go(1, 0)


def work_salesman(size=13):
    rng = random.Random(5)
    dist = [rng.choices(range(1, 1000), k=size) for _ in range(size)]
    return lambda: shortest_tour(dist)


class Piece:
    __slots__ = ("count", "flipped", "left", "priority", "right", "value")

    def __init__(self, value, priority):
        self.value = value
        self.priority = priority
        self.left = self.right = None
        self.count = 1
        self.flipped = False


def count(t):
    return t.count if t else 0


def push_down(t):
    if t.flipped:
        t.left, t.right = t.right, t.left
        if t.left:
            t.left.flipped ^= True
        if t.right:
            t.right.flipped ^= True
        t.flipped = False


@unrecurse
def split(t, k):
    if not t:
        return None, None
    push_down(t)
    if count(t.left) >= k:
        a, t.left = split(t.left, k)
        t.count = 1 + count(t.left) + count(t.right)
        return a, t
    t.right, b = split(t.right, k - count(t.left) - 1)
    t.count = 1 + count(t.left) + count(t.right)
    return t, b


@unrecurse
def join(a, b):
    if not a or not b:
        return a or b
    if a.priority > b.priority:
        push_down(a)
        a.count += b.count
        a.right = join(a.right, b)
        return a
    push_down(b)
    b.count += a.count
    b.left = join(a, b.left)
    return b


@unrecurse
def dump(t, out):
    if t:
        push_down(t)
        dump(t.left, out)
        out.append(t.value)
        dump(t.right, out)


def work_range_reversals(size=2_500):
    rng = random.Random(6)
    priorities = [rng.random() for _ in range(size)]
    queries = [sorted(rng.sample(range(size + 1), 2)) for _ in range(size)]

    def job():
        root, out = None, []
        for value, priority in enumerate(priorities):
            root = join(root, Piece(value, priority))
        for lo, hi in queries:
            rest, after = split(root, hi)
            before, middle = split(rest, lo)
            middle.flipped ^= True
            root = join(join(before, middle), after)
        dump(root, out)
        return out

    return job


def range_add_range_sum(n, queries):
    total, lazy = [0] * (4 * n), [0] * (4 * n)

    def apply(node, length, x):
        total[node] += length * x
        lazy[node] += x

    def push(node, lo, mid, hi):
        if lazy[node]:
            apply(2 * node, mid - lo, lazy[node])
            apply(2 * node + 1, hi - mid, lazy[node])
            lazy[node] = 0

    @unrecurse
    def add(node, lo, hi, a, b, x):
        if b <= lo or hi <= a:
            return
        if a <= lo and hi <= b:
            apply(node, hi - lo, x)
            return
        mid = (lo + hi) >> 1
        push(node, lo, mid, hi)
        add(2 * node, lo, mid, a, b, x)
        add(2 * node + 1, mid, hi, a, b, x)
        total[node] = total[2 * node] + total[2 * node + 1]

    @unrecurse
    def ask(node, lo, hi, a, b):
        if b <= lo or hi <= a:
            return 0
        if a <= lo and hi <= b:
            return total[node]
        mid = (lo + hi) >> 1
        push(node, lo, mid, hi)
        return ask(2 * node, lo, mid, a, b) + ask(2 * node + 1, mid, hi, a, b)

    answers = []
    for a, b, x in queries:
        if x:
            add(1, 0, n, a, b, x)
        else:
            answers.append(ask(1, 0, n, a, b))
    return answers


def work_lazy_sums(size=3_000):
    rng = random.Random(7)
    queries = [
        (*sorted(rng.sample(range(size + 1), 2)), rng.choice((0, rng.randint(1, 10**4))))
        for _ in range(size)
    ]
    return lambda: range_add_range_sum(size, queries)


def centroid_ranks(n, edges):
    adj = adjacency(n, edges)
    sub, rank = [0] * n, [-1] * n

    @unrecurse
    def measure(v, p):
        sub[v] = 1
        for u in adj[v]:
            if u != p and rank[u] < 0:
                sub[v] += measure(u, v)
        return sub[v]

    @unrecurse
    def centroid(v, p, half):
        for u in adj[v]:
            if u != p and rank[u] < 0 and sub[u] > half:
                return centroid(u, v, half)
        return v

    @unrecurse
    def decompose(v, level):
        c = centroid(v, -1, measure(v, -1) // 2)
        rank[c] = level
        for u in adj[c]:
            if rank[u] < 0:
                decompose(u, level + 1)

    decompose(0, 0)
    return rank


def work_centroids(size=20_000):
    edges = random_edges(size, 8)
    return lambda: centroid_ranks(size, edges)
