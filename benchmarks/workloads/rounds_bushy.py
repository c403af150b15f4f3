"""Whole solutions from contest rounds, on input that stays shallow."""

import random
from bisect import bisect_left
from functools import cache
from itertools import accumulate

from unrecurse import unrecurse

INF = 10**18


def cheapest_monsters(strength, factor, skill):
    """Minimises the time to beat the last monster, with a Li Chao tree over the strengths."""
    top = max(strength)
    lines = [None] * (4 * top + 4)

    @unrecurse
    def add(k, lo, hi, a, b):
        if lines[k] is None:
            lines[k] = (a, b)
            return
        c, d = lines[k]
        mid = (lo + hi) // 2
        if a * mid + b < c * mid + d:
            lines[k] = (a, b)
            a, b, c, d = c, d, a, b
        if lo == hi:
            return
        if a > c:
            add(2 * k, lo, mid, a, b)
        else:
            add(2 * k + 1, mid + 1, hi, a, b)

    @unrecurse
    def query(k, lo, hi, x):
        if lines[k] is None:
            return INF
        a, b = lines[k]
        if lo == hi:
            return a * x + b
        mid = (lo + hi) // 2
        if x <= mid:
            return min(a * x + b, query(2 * k, lo, mid, x))
        return min(a * x + b, query(2 * k + 1, mid + 1, hi, x))

    add(1, 1, top, skill, 0)
    best = 0
    for s, f in zip(strength, factor, strict=True):
        best = query(1, 1, top, s)
        add(1, 1, top, f, best)
    return best


def work_monster_game(size=8_000):
    rng = random.Random(1)
    strength = [rng.randint(1, 30_000) for _ in range(size)]
    factor = [(size - i) * 100 + rng.randint(1, 5000) for i in range(size)]
    return lambda: cheapest_monsters(strength, factor, 10**6)


def range_kth(a, queries):
    """Finds the k-th smallest value of each range, with a persistent segment tree."""
    values = sorted(set(a))
    m = len(values)
    left, right, cnt = [0], [0], [0]

    @unrecurse
    def insert(prev, lo, hi, pos):
        cur = len(cnt)
        left.append(left[prev])
        right.append(right[prev])
        cnt.append(cnt[prev] + 1)
        if hi - lo > 1:
            mid = (lo + hi) >> 1
            if pos < mid:
                left[cur] = insert(left[prev], lo, mid, pos)
            else:
                right[cur] = insert(right[prev], mid, hi, pos)
        return cur

    @unrecurse
    def kth(u, v, lo, hi, k):
        if hi - lo == 1:
            return lo
        mid = (lo + hi) >> 1
        c = cnt[left[v]] - cnt[left[u]]
        if k < c:
            return kth(left[u], left[v], lo, mid, k)
        return kth(right[u], right[v], mid, hi, k - c)

    roots = [0]
    for x in a:
        roots.append(insert(roots[-1], 0, m, bisect_left(values, x)))
    return [values[kth(roots[i], roots[j], 0, m, k)] for i, j, k in queries]


def work_range_kth(size=5_000):
    rng = random.Random(2)
    a = [rng.randrange(10**9) for _ in range(size)]
    ranges = [sorted(rng.sample(range(size + 1), 2)) for _ in range(size)]
    queries = [(i, j, rng.randrange(j - i)) for i, j in ranges]
    return lambda: sum(range_kth(a, queries))


def subarray_squares(a, k):
    """Cuts the array into k parts with the least total of squared sums."""
    n = len(a)
    pre = [0, *accumulate(a)]
    dp = [s * s for s in pre]

    @unrecurse
    def solve(lo, hi, opt_lo, opt_hi):
        if lo > hi:
            return
        mid = (lo + hi) // 2
        best, opt = INF, opt_lo
        for j in range(opt_lo, min(mid, opt_hi) + 1):
            cost = dp[j] + (pre[mid] - pre[j]) ** 2
            if cost < best:
                best, opt = cost, j
        ndp[mid] = best
        solve(lo, mid - 1, opt_lo, opt)
        solve(mid + 1, hi, opt, opt_hi)

    for _ in range(k - 1):
        ndp = [INF] * (n + 1)
        solve(0, n, 0, n)
        dp = ndp
    return dp[n]


def work_subarray_squares(size=2_000):
    a = random.Random(3).choices(range(1, 1000), k=size)
    return lambda: subarray_squares(a, 12)


def interval_game(n, intervals):
    """Players take turns to pick an interval that misses all those picked so far."""

    @cache
    @unrecurse
    def grundy(lo, hi):
        seen = set()
        for a, b in intervals:
            if lo <= a and b <= hi:
                seen.add(grundy(lo, a) ^ grundy(b, hi))
        g = 0
        while g in seen:
            g += 1
        return g

    return grundy(0, n)


def work_interval_game(size=80):
    rng = random.Random(4)
    cases = [[sorted(rng.sample(range(101), 2)) for _ in range(size)] for _ in range(14)]
    return lambda: [interval_game(100, intervals) for intervals in cases]


class Node:
    __slots__ = ("key", "left", "rank", "right")

    def __init__(self, key):
        self.key = key
        self.rank = 1
        self.left = self.right = None


@unrecurse
def meld(a, b):
    if not a or not b:
        return a or b
    if a.key < b.key:
        a, b = b, a
    a.right = meld(a.right, b)
    if not a.left or a.left.rank < a.right.rank:
        a.left, a.right = a.right, a.left
    a.rank = a.right.rank + 1 if a.right else 1
    return a


def dispatch(children, salary, leadership, budget):
    """Picks a manager and the largest affordable team under them, with leftist heaps."""
    ans = 0

    @unrecurse
    def dfs(v):
        nonlocal ans
        heap, total, count = Node(salary[v]), salary[v], 1
        for u in children[v]:
            h, t, c = dfs(u)
            heap = meld(heap, h)
            total += t
            count += c
        while total > budget:
            total -= heap.key
            count -= 1
            heap = meld(heap.left, heap.right)
        ans = max(ans, count * leadership[v])
        return heap, total, count

    dfs(0)
    return ans


def work_dispatching(size=17_000):
    rng = random.Random(5)
    children = [[] for _ in range(size)]
    for v in range(1, size):
        children[rng.randrange(v)].append(v)
    salary, leadership = (rng.choices(range(1, 10**4), k=size) for _ in range(2))
    return lambda: dispatch(children, salary, leadership, 10**5)


@unrecurse
def closest(points):
    """Returns the least squared distance among points sorted by x, and the points sorted by y."""
    if len(points) == 1:
        return INF, points
    mid = len(points) // 2
    mx = points[mid][0]
    d1, low = closest(points[:mid])
    d2, high = closest(points[mid:])
    d = min(d1, d2)
    by_y = sorted(low + high, key=lambda p: p[1])
    strip = [p for p in by_y if (p[0] - mx) ** 2 < d]
    for i, (x, y) in enumerate(strip):
        for j in range(i + 1, len(strip)):
            dx, dy = strip[j][0] - x, strip[j][1] - y
            if dy * dy >= d:
                break
            d = min(d, dx * dx + dy * dy)
    return d, by_y


def work_closest_pair(size=9_000):
    rng = random.Random(6)
    points = [(rng.randrange(10**6), rng.randrange(10**6)) for _ in range(size)]
    return lambda: closest(sorted(points))[0]
