"""Cached functions: their counts, keys that are equal but of other types, and clearing."""

RULES = {
    "info": ["tuple(f.cache_info())"],
    "meddle": [
        *["pass"] * 6,
        *("if n == 2:\n    f.cache_clear()", "if n == 3:\n    wipe(f)", "log(0, <info>)"),
        *("log(0, n)", "if n == 3:\n    raise KeyError(n)"),
    ],
    "key": ["<less>", "<less>", "<less>", "n - 1.0", "n > 2", "n=<less>", "Sub(n) - 1", "-1"],
    "result": ["<term>", "<term>", "None", "repr(n)", "[n]", "n > 0"],
    "pair": [
        *("f(n - 1, a)", "f(n - 1, a - 1)", "f(n, a - 1)", "f(<less>, a)", "f(a - 1, n - 1)"),
        *("f(n - 1, a + 1)", "f(n - 1, a > 1)", "f(n - 1, a / 2)", "f(n - 1, a=a)", "f(n - 1)"),
    ],
    "edge": ["n <= 0 or a <= 0", "n == 0 or a == 0", "n < 1 or a < 0", "a >= n or a <= 0"],
    "pairs": [
        *("<pair> + <pair>", "<best>(<pair>, <pair>)", "1 + <best>(<pair>, <pair>, <pair>)"),
        *("<pair> or <pair>", "(<pair> + <pair> * a) % 1009", "<pair>"),
        "sum(f(n - 1, i) for i in range(a))",
    ],
    "end": ["==", "==", ">="],
    "stride": ["n - 1", "n - 2", "n - 2", "<less>", "n - cost[n] - 1"],
}

WIPE = """
def wipe(function):
    function.cache_clear()
"""
ONE_KEY = f"""{WIPE}
<cached> f(n):
    if <stop>:
        return <term>
    <meddle>
    return <rec1>
# probe: (f(<int>), <info>)
# probe: (f(<few>), <info>)
# probe: (f(n=<few>), f(<few>), f.cache_clear())
"""
ODD_KEYS = f"""{WIPE}
<cached> f(n):
    <meddle>
    if n <= 1:
        return <result>
    return repr((f(<key>), n, f(<key>)))[-60:]
# probe: (f(<few>), <info>)
"""
TWO_KEYS = f"""{WIPE}
<cached> f(n, a=2):
    if <edge>:
        return <aterm>
    <meddle>
    return <pairs>
# probe: (f(<few>, <few>), <info>)
# probe: (f(<int>, <small>), <info>)
# probe: (f(<few>), f(<few>, a=<number>), <info>)
"""
THREE_KEYS = """
<cached> f(xs, n, a):
    if <stop>:
        return <aterm>
    return <best>(f(xs, n - 1, a), xs[n - 1] + f(xs, n - 1, a - xs[n - 1]))
# probe: (f((3, 1, 1.0, 2, True), <few>, <number>), <info>)
# probe: (f(<seq>, <few>, <small>), <info>)
"""
SLICES = """
<cached> f(xs):
    if len(xs) < 2:
        return xs
    return <best>(f(xs[1:]), f(xs[:-1])) + xs[:1]
# probe: (f(<seq>[:9]), <info>)
# probe: (f(tuple(<seq>)[:9]), <info>)
"""
TABLE = f"""{WIPE}
def solve(cost, n):
    <cached> f(n):
        if n < 2:
            return cost[n]
        <meddle>
        return cost[n] <op> <best>(f(n - 1), f(<stride>))
    return f(n), <info>, f(len(cost) - 1), f(<few>), <info>
# probe: solve(<seq>, <few>)
"""
GRID = f"""{WIPE}
def solve(a, b, start):
    <cached> f(n, j):
        if n <end> len(a) or j <end> len(b):
            return <constant>
        <meddle>
        if a[n] == b[j]:
            return 1 + f(n + 1, j + 1)
        return <best>(f(n + 1, j), f(n, j + 1))
    return f(start, 0), <info>, f(<small>, 1.0), f(1, 1), <info>
# probe: solve(<seq>, 'abca', <few>)
# probe: solve(<seq>, [1, 2, 3], <small>)
"""
UNSEEN = """
def solve(a, b, start):
    <cached> f(n, j):
        if n <end> len(a) or j <end> len(b):
            return <term>
        return <best>(f(n + 1, j) + a[n], f(n + <small> % 2, j + 1) <op> b[j])
    return f(start, <small>)
# probe: solve(<seq>, [1, 2, 3], <few>)
# probe: solve((4, 0, 2), <seq>, <small>)
"""
BY_HAND = """
memo = {}

<plain> f(n):
    if n in memo:
        return memo[n]
    memo[n] = r = <term> if <stop> else (<rec1>)
    return r
# probe: (f(<int>), list(memo.items())[-9:])
# probe: (memo.clear(), f(<few>))
"""
METHOD = """
class Counter:
    def __init__(self, step):
        self.step = step
    <cached> f(self, n):
        return <term> if <stop> else self.f(<less>) <op> self.f(n - self.step)
# probe: (Counter(<small>).f(<few>), tuple(Counter.f.cache_info()))
# probe: (Counter(2).f(<int>), Counter.f.cache_clear())
"""

SHAPES = [*[ONE_KEY, TWO_KEYS] * 2, ODD_KEYS, THREE_KEYS, SLICES, TABLE, GRID, UNSEEN]
SHAPES += [BY_HAND, METHOD]
