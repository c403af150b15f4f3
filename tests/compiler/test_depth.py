"""Every kind of cycle runs deep with no segment to help it, and a runaway ends."""

import tracemalloc

import pytest
from ways import COMPILED, load

from unrecurse.runtime import switching

DEEP = 100_000

PROGRAMS = {
    "continuation-passing factorial": (
        """
        @unrecurse
        def fact(n, k):
            return k(1) if n == 0 else fact(n - 1, lambda v: k((n * v) % 1009 + 1))
        def run(n): return fact(n, lambda v: v)
        def expected(n):
            v = 1
            for i in range(1, n + 1): v = i * v % 1009 + 1
            return v
        """
    ),
    "continuation-passing Fibonacci": (
        """
        @unrecurse
        def fib(n, k):
            if n < 2:
                return k(n)
            return fib(n - 1, lambda a: fib(n - 2, lambda b: k(a + b)))
        def run(n): return fib(22, lambda v: v)
        def expected(n): return 17711
        """
    ),
    "continuation-passing quicksort": (
        """
        @unrecurse
        def sort(xs, k):
            if not xs:
                return k([])
            pivot, *rest = xs
            low, high = [x for x in rest if x < pivot], [x for x in rest if x >= pivot]
            return sort(low, lambda a: sort(high, lambda b: k([*a, pivot, *b])))
        def run(n): return sort([i * 7919 % 10007 for i in range(n // 4)], lambda v: v)
        def expected(n): return sorted(i * 7919 % 10007 for i in range(n // 4))
        """
    ),
    "generator chain": (
        """
        @unrecurse
        def count(n):
            if n:
                yield n
                for item in count(n - 1):
                    yield item
        def run(n): return sum(count(n))
        def expected(n): return n * (n + 1) // 2
        """
    ),
    "finally on every level": (
        """
        @unrecurse
        def dive(n, log):
            try:
                return dive(n - 1, log) if n else 1 // n
            finally:
                log.append(n)
        def run(n):
            log = []
            try: dive(n, log)
            except ZeroDivisionError: return log
        def expected(n): return list(range(n + 1))
        """
    ),
    "fused consumers": (
        """
        import functools
        @unrecurse
        def walk(n):
            below = [n - 1] if n else []
            match n % 7:
                case 0: return sum(walk(m) for m in below) + 1
                case 1: return max(map(walk, below)) + 1
                case 2: return next(walk(m) for m in below) + 1
                case 3: return functools.reduce(max, (walk(m) for m in below)) + 1
                case 4: return int("".join(str(walk(m)) for m in below)) + 1
                case 5: return dict((0, walk(m)) for m in below)[0] + 1
            (only,) = map(walk, below)
            return only + 1
        def run(n): return walk(n)
        def expected(n): return n + 1
        """
    ),
    "visitor": (
        """
        class Num:
            value = 1
        class Neg:
            def __init__(self, operand): self.operand = operand
        @unrecurse
        class Calculator:
            def visit(self, node): return getattr(self, "visit_" + type(node).__name__)(node)
            def visit_Num(self, node): return node.value
            def visit_Neg(self, node): return -self.visit(node.operand)
        def run(n):
            tree = Num()
            for _ in range(n + 1): tree = Neg(tree)
            return Calculator().visit(tree)
        def expected(n): return -1
        """
    ),
    "double dispatch": (
        """
        @unrecurse
        class Sum:
            def __init__(self, left): self.left = left
            def accept(self, visitor): return visitor.add(self)
        @unrecurse
        class Counter:
            def add(self, node): return 1 + (node.left.accept(self) if node.left else 0)
        def run(n):
            tree = None
            for _ in range(n): tree = Sum(tree)
            return tree.accept(Counter())
        def expected(n): return n
        """
    ),
    "methods named like a builtin's": (
        """
        class Trie:
            def __init__(self): self.d = {}
            @unrecurse
            def add(self, word, i=0):
                if i < len(word): self.d.setdefault(word[i], Trie()).add(word, i + 1)
            @unrecurse
            def count(self): return 1 + sum(t.count() for t in self.d.values())
        def run(n):
            trie = Trie()
            trie.add("a" * n)
            return trie.count()
        def expected(n): return n + 1
        """
    ),
    "cache of two arguments": (
        """
        import functools
        @unrecurse
        @functools.cache
        def paths(i, j): return 1 if i == 0 or j == 0 else paths(i - 1, j) + paths(i, j - 1)
        def run(n): return paths(n, 1), tuple(paths.cache_info())
        def expected(n): return n + 1, (0, 2 * n + 1, None, 2 * n + 1)
        """
    ),
}


@pytest.fixture
def no_segments(monkeypatch):
    monkeypatch.setattr(switching, "refusal", lambda segment: "this test forbids it")


@pytest.mark.parametrize("way", COMPILED)
@pytest.mark.parametrize("name", PROGRAMS)
def test_deep(name, way, tmp_path, no_segments):
    module = load(PROGRAMS[name], way, tmp_path)
    assert module.run(DEEP) == module.expected(DEEP)


RUNAWAYS = {
    "one frame": "return 1 - f(n + 1)",
    "tail call": "return f(n + 1)",
    "two frames": "return f(n + 1) - f(n + 2)",
    "tail call after a return": "return n and f(f(0) + n + 1)",
    "loop": "return [f(m) for m in [n + 1]]",
    "product": "return 1 if n == 0 else n * f(n + 1)",
    "finally": "try: return f(n + 1)\n    finally: pass",
}


@pytest.mark.parametrize("way", COMPILED)
@pytest.mark.parametrize("name", RUNAWAYS)
def test_runaway(name, way, tmp_path):
    module = load(f"@unrecurse(max_depth=30_000)\ndef f(n):\n    {RUNAWAYS[name]}\n", way, tmp_path)
    with pytest.raises(RecursionError, match="max_depth=30000"):
        module.f(1)


@pytest.mark.parametrize("way", COMPILED)
@pytest.mark.parametrize("result", ["1 + f(n - 1)", "f(n - 1)", "0.5 + f(n - 1) + f(0)"])
def test_the_limit_allows_as_many_levels_as_it_says(result, way, tmp_path):
    module = load(
        f"@unrecurse(max_depth=500)\ndef f(n): return {result} if n else 0", way, tmp_path
    )
    assert module.f(499) >= 0
    with pytest.raises(RecursionError):
        module.f(2000)


@pytest.mark.parametrize("way", ["decorator", "fast"])
@pytest.mark.parametrize("start", [0, 0.5])
def test_tail_calls_run_in_constant_space(start, way, tmp_path, monkeypatch):
    monkeypatch.setenv("UNRECURSE_SHALLOW", "0")
    text = """
        @unrecurse
        def ping(n, total): return pong(n - 1, total + 1) if n else total
        @unrecurse
        def pong(n, total): return ping(n - 1, total + 2) if n else total
    """
    module = load(text, way, tmp_path)
    module.ping(2, start)
    tracemalloc.start()
    try:
        assert module.ping(DEEP, start) == start + 3 * DEEP // 2
        assert tracemalloc.get_traced_memory()[1] < 20_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("way", COMPILED)
def test_calls_that_have_returned_do_not_count(way, tmp_path):
    text = """
        @unrecurse(max_depth=1000)
        def f(t, log):
            match t:
                case ("zero", b): left = 0
                case ("add", a, b): left = f(a, log)
                case _:
                    if t == 0: log.append("zero")
                    if t == 1: log.append("one")
                    return 1
            if left < 0: log.append("negative")
            if left > 10**9: log.append("large")
            right = f(b, log)
            if right < 0: log.append("negative")
            return left + right
    """
    tree = None
    for _ in range(13):
        tree = ("add", tree, tree)
    assert load(text, way, tmp_path).f(tree, []) == 2**13


def test_frames_that_are_pushed_in_bulk_meet_the_limit_at_once(tmp_path):
    text = """
        rounds = []
        @unrecurse(max_depth=100_000)
        def f(m, n):
            if n <= 0:
                rounds.append(m)
                return f(m, 60_000) + f(m, 0)
            return f(m, n - 1) ^ m
    """
    module = load(text, "loop", tmp_path)
    with pytest.raises(RecursionError):
        module.f(1, 60_000)
    assert len(module.rounds) < 10


def test_tail_true_names_the_call_that_is_not_one(tmp_path):
    with pytest.raises(ValueError, match=r":4: `f` has tail=True, but this is not a tail call"):
        load("@unrecurse(tail=True)\ndef f(n):\n    return 1 + f(n - 1)", "decorator", tmp_path)


def test_tail_true_has_no_limit(tmp_path):
    module = load(
        "@unrecurse(tail=True)\ndef f(n): return f(n - 1) if n else 'end'", "decorator", tmp_path
    )
    assert module.f(7_000_000) == "end"
