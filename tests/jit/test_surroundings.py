"""Depth, threads, signals, failed allocations, pickling, tools and the cache on disk."""

import asyncio
import gc
import os
import pickle
import subprocess
import sys
import threading
import traceback

import cloudpickle
import pytest

from unrecurse.attach.decorator import machine_code
from unrecurse.jit.leaves import is_leaf

COUNT = """
@jit
def count(n, at_bottom=int):
    return at_bottom() if n == 0 else 1 + count(n - 1, at_bottom)
"""
DEEP = 100_000


def succeeded(done):
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_each_kind_of_call_is_as_deep_as_it_likes_without_segments(load):
    module = load("""
        import functools, sys
        def partner(n): return n if n < 0 else partner(n - 1) if n % 3 else first(n - 1)
        @jit
        def first(n): return depth() if n < 3 else partner(n - 1)
        class Chain:
            @jit
            def __init__(self, n): self.depth = Chain(n=n - 1).depth if n else depth()
            @jit
            def walk(self, n): return getattr(self, "wa" + "lk")(*[n - 1]) if n else depth()
        @jit
        @functools.lru_cache(5)
        def cached(n): return max(cached(m) for m in [n - 1]) if n else depth()
        @jit
        def mapped(n): return sum(map(mapped, [n - 1])) if n else depth()
        @jit
        def handled(n):
            try: raise KeyError
            except KeyError: return handled(n - 1) if n else depth()
        class Link:
            def __init__(self, n): self.n = n
            @jit
            def __len__(self): return Link(self.n - 1).size if self.n else depth()
            @property
            @jit
            def size(self): return int(f"{self}")
            @jit
            def __str__(self): return str(self[0])
            @jit
            def __getitem__(self, key): return self(*[], **{"key": key})
            @jit
            def __call__(self, key): return len(self)
        @jit
        def outer(n):
            def inner(n: int) -> int: return inner(n - 1) if n else depth()
            return inner(n)
        @unrecurse(jit=True)
        @functools.singledispatch
        def generic(n): return depth()
        generic.register(int, lambda n: generic(n - 1 or None))
        exec("def depth(): return len(traceback.extract_stack())")
        import traceback
    """)
    runs = module.first, lambda n: module.Chain(n).depth, module.Chain(0).walk, module.cached
    for run in (*runs, module.mapped, lambda n: len(module.Link(n)), module.outer, module.generic):
        assert run(DEEP + 1) <= run(5)
    assert module.handled(2000) == module.handled(5)


@pytest.mark.parametrize(
    "onward",
    [
        "reduce(lambda _, m: down(m), [n - 1], 0)",
        "sum(chain.from_iterable([down(m)] for m in [n - 1]))",
        "max(filter(None, map(down, [n - 1])))",
        "sorted([n - 1], key=down)[0]",
        "prod(down(m) for m in [n - 1])",
        "set().update(down(m) for m in [n - 1])",
        "sorted([n - 1, 0], key=lambda m: down(m))[0]",
    ],
)
def test_recursion_through_a_builtin_takes_no_frames(onward, load):
    module = load(f"""
        import traceback
        from functools import reduce
        from itertools import chain
        from math import prod
        depths = []
        exec("def note(): depths.append(len(traceback.extract_stack())); return 1")
        @jit
        def down(n): return {onward} if n else len(depths) > 1 or note()
    """)
    for levels in (3, DEEP):
        module.depths[:] = [0]
        module.down(levels)
        assert module.depths[1] == len(traceback.extract_stack()) + 3


def test_recursion_through_containers_chains_and_visitors_takes_no_frames(load):
    module = load("""
        import ast, dataclasses, traceback
        from itertools import chain
        depths = []
        exec("def note(): depths.append(len(traceback.extract_stack())); return 1")
        class Node:
            def __init__(self, parts): self.parts = parts
            @jit
            def __eq__(self, other): return self.parts == other.parts if self.parts else note()
            @jit
            def __repr__(self): return f"{self.parts}" if self.parts else str(note())
        @jit
        @dataclasses.dataclass
        class Record:
            parts: list
        @jit
        def walk(node):
            if not node.parts: yield note()
            yield from chain.from_iterable(map(walk, node.parts))
        @jit
        class Visitor(ast.NodeVisitor):
            def visit_Name(self, node): note()
            def visit_Expr(self, node): self.generic_visit(node)
        def run(levels):
            left, right, tree = Node([]), Node([]), ast.Name("x")
            records = Node([]), Node([])
            for level in range(levels):
                kind = (list, tuple)[level % 2]
                left, right, tree = Node(kind([left])), Node(kind([right])), ast.Expr(tree)
                records = [Record([record]) for record in records]
            depths.clear()
            assert records[0] == records[1]
            results = left == right, len(repr(left)), list(walk(left)), Visitor().visit(tree)
            return results, depths[:]
    """)
    module.run(2500)  # after which the visitor's inherited methods are compiled
    assert module.run(5000) == ((True, 12_501, [1], None), module.run(2)[1])


@pytest.mark.skipif(sys.version_info[:2] not in ((3, 12), (3, 13)), reason="only 3.12 and 3.13")
def test_the_collector_runs_less_often_only_while_it_finds_nothing(load):
    text = """
        import gc
        @jit
        def build(n, kept):
            for _ in range(n):
                item = [] if kept is None else kept
                item.append([item] if kept is None else [])
            return sum(generation["collections"] for generation in gc.get_stats())
    """
    plain, module = load(text, is_compiled=False), load(text)
    gc.collect()
    turns = 100 * gc.get_threshold()[0]
    start = module.build(0, [])
    middle, end = module.build(turns, []), module.build(turns // 2, None)
    assert 2 < middle - start < 10
    assert end - middle == pytest.approx(plain.build(turns // 2, None) - end, abs=1)


def test_a_closure_that_recurses_may_be_called_by_other_code(load):
    module = load("""
        @jit
        def total(n, then):
            return total(n - 1, lambda rest: then(rest + n)) if n else then(0)
        @jit
        def counters(steps):
            def count(n, *, step=steps[0]):
                "Counts down."
                return n and step + count(n - 1)
            return count, steps[1:] and counters(steps[1:])
    """)
    assert module.total(DEEP, str) == str(sum(range(DEEP + 1)))
    count, (double, _) = module.counters([1, 2])
    assert (count(DEEP), double(DEEP), count(1, step=5)) == (DEEP, 2 * DEEP, 5)
    assert (count.__doc__, count.__qualname__) == ("Counts down.", "counters.<locals>.count")


def test_only_a_leaf_of_another_file_is_compiled(load):
    other = load("""
        import math, os, warnings
        def root(text): return math.sqrt(len(os.path.basename(text.strip())))
        def leaf(text): return root(text) + 1
        def complain(): warnings.warn("old", UserWarning, 3)
        def branch(text): return text or complain()
        def indirect(function, text): return function(text)
    """)
    module = load("""
        @jit
        def walk(n, other, text):
            return n and other.leaf(text) + len(other.branch(text) or "") + walk(n - 1, other, text)
    """)
    assert module.walk(3500, other, "four") == 24_500
    functions = os.path.basename, other.root, other.leaf, other.branch
    compiled = [bool(machine_code._library().machine_code_of(f.__code__)) for f in functions]
    assert compiled == [True, True, True, False]
    assert not is_leaf(other.indirect)
    with pytest.warns(UserWarning) as caught:
        module.walk(1, other, "")
    assert (caught[0].filename, caught[0].lineno) == (module.__file__, 5)


def test_generators_are_deep_and_close_in_order(load):
    module = load("""
        ended = []
        @jit
        def delegating(n):
            yield n
            if n: yield from delegating(n - 1)
        @jit
        def looping(n):
            try:
                if n:
                    for item in looping(n - 1): yield item
                yield n
            finally:
                ended.append(n)
        @jit
        def wrapped(n):
            if n % 2: yield from wrapped(n - 1)
            else: yield from iter(wrapped(n - 1)) if n else [0]
        @unrecurse(jit=True, max_depth=3000)
        def endless(n):
            yield n
            yield from endless(n + 1)
    """)
    assert list(module.delegating(DEEP)) == list(range(DEEP, -1, -1))
    assert list(module.wrapped(5000)) == [0]
    assert next(module.looping(20_000)) == 0
    assert module.ended == list(range(20_001))
    with pytest.raises(RecursionError, match="max_depth=3000"):
        list(module.endless(0))


@pytest.mark.skipif(sys.version_info < (3, 13), reason="coroutines are compiled from Python 3.13")
def test_coroutines_await_each_other_and_anything_else(load):
    text = """
        import asyncio, inspect
        ended = []
        async def stop(): next(iter(()))
        @jit
        async def count(n, at_bottom):
            try:
                return 1 + await count(n - 1, at_bottom) if n else await at_bottom()
            finally:
                ended.append(n)
        @jit
        async def wrong(n):
            if n: await wrong(n - 1)
            next(iter(()))
        async def attempt(awaitable):
            task = asyncio.ensure_future(awaitable)
            for _ in range(5): await asyncio.sleep(0)
            task.cancel()
            try: return await task
            except BaseException as error: return repr(error)
        async def main():
            busy = asyncio.Event().wait()
            task = asyncio.ensure_future(busy)
            await asyncio.sleep(0)
            ends = lambda: busy, lambda: asyncio.sleep(0, 5), asyncio.Future, int, stop
            seen = [await attempt(count(3, end)) for end in ends] + [await attempt(wrong(0))]
            task.cancel()
            return seen, ended, inspect.iscoroutinefunction(count)
    """
    plain, compiled = load(text, is_compiled=False), load(text)
    assert asyncio.run(compiled.main()) == asyncio.run(plain.main())
    assert asyncio.run(compiled.count(DEEP, lambda: asyncio.sleep(0, 5))) == DEEP + 5


def test_packed_frames_keep_every_kind_of_word(load):
    text = """
        import functools, random, sys
        HELD, ODD = object(), [0.1, -2.5e60, -2**62, 2**62 - 1, 7, 2**40]
        @functools.lru_cache(3)
        def cached(n): return saw(n, HELD)
        def items(n): yield saw(n, HELD)
        @jit
        def saw(n, held):
            word, own, total = ODD[n % 6] * 1, [n], 0
            if n < 0: return 0, 1 // (n + 2)
            for _ in range(3): saw(-1, held)
            if n == 0: total, _ = saw(LAST, held)
            elif n % 7 == 0: total, _ = cached(n - 1)
            elif n % 11 == 0: total = sum(pair[0] for pair in items(n - 1))
            else: total, _ = saw(n - 1, held)
            return total + (word == ODD[n % 6] and own == [n]), held
    """
    module = load(text)
    references, module.LAST = sys.getrefcount(module.HELD), -1
    assert module.saw(DEEP, module.HELD)[0] == DEEP + 1
    module.cached.cache_clear()
    module.LAST = -2
    with pytest.raises(ZeroDivisionError):
        module.saw(DEEP, module.HELD)
    module.cached.cache_clear()
    gc.collect()
    later = sys.getrefcount(module.HELD)
    assert later == references


def test_a_cycle_through_other_code_goes_on_segments(load):
    module = load(COUNT + "def again(n): return n and count(1, lambda: again(n - 1))")
    module.count(0)
    assert module.again(20_000) == 20_000
    nest = load("""
        class Nest(list):
            @jit
            def __eq__(self, other): return {0: self[:]} == {0: other[:]}
    """).Nest
    left, right = nest(), nest()
    for _ in range(20_000):
        left, right = nest([left]), nest([right])
    assert left == right


def test_max_depth_is_a_floor_and_ends_a_runaway(load):
    count = load(COUNT.replace("@jit", "@unrecurse(jit=True, max_depth=5000)")).count
    assert count(5000) == 5000
    with pytest.raises(RecursionError, match="max_depth=5000") as caught:
        count(-1)
    assert 60 < len(traceback.extract_tb(caught.value.__traceback__)) < 200


def test_a_deep_traceback_has_every_level_and_its_columns(load):
    with pytest.raises(ZeroDivisionError) as caught:
        load(COUNT).count(3000, lambda: 1 / 0)
    _, *levels, _ = traceback.extract_tb(caught.value.__traceback__)
    line = COUNT.splitlines()[-1]
    failing = [line[level.colno : level.end_colno] for level in levels]
    assert failing == ["count(n - 1, at_bottom)"] * 3000 + ["at_bottom()"]


def test_sixteen_threads_share_caches_and_take_turns(load):
    module = load("""
        import functools
        class Node:
            def __init__(self): self.total = 0
        def helper(node): node.total += 1000
        @jit
        @functools.lru_cache(50)
        def steps(n): return n if n < 2 else (steps(n - 1) + steps(n - 2)) % 1009
        @jit
        def items(n):
            yield n
            if n: yield from items(n - 1)
        @jit
        def walk(node, n, meet):
            assert sum(items(3)) == 6 and [n] + [n] == [n, n]
            helper(node)
            setattr(Node, "spare", n)
            steps(n % 20)
            return walk(node, n - 1, meet) if n else (meet(), node.total)[1]
    """)
    barrier, totals = threading.Barrier(16, timeout=60), []
    threads = [
        threading.Thread(
            target=lambda: totals.append(module.walk(module.Node(), 4999, barrier.wait))
        )
        for _ in range(16)
    ]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert totals == [5_000_000] * 16


@pytest.mark.parametrize("endless", ["while True: pass", "return n and spin(n - 1) + spin(n - 1)"])
def test_another_thread_and_ctrl_c_get_their_turn(endless, run_script):
    done = run_script(f"""
        import os, signal, threading
        @jit
        def spin(n):
            {endless}
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            spin(200)
        except KeyboardInterrupt:
            print("interrupted")
    """)
    assert succeeded(done) == ["interrupted"]


def test_each_allocation_may_fail(run_script):
    done = run_script("""
        import _testcapi, collections, functools, gc, itertools, sys
        class Box:
            def __init__(self, value): self.value = value
        @jit
        @functools.lru_cache(2)
        def cached(n, m): return n * 1e300 + m
        @jit
        def take(a, *rest, **more): return a, rest, more
        Pair = collections.namedtuple("Pair", "left right")
        @jit
        def each(n, *held):
            yield n * 5000
            if n: yield from each(n - 1, *held, **{})
            yield from held
            return n * 7000
        class Node:
            def __init__(self, *parts): self.parts = parts
            @jit
            def __eq__(self, other): return self.parts == other.parts
            @jit
            def __repr__(self): return repr(self.parts)
        @jit
        def chained(n, held):
            yield held
            yield from itertools.chain.from_iterable(chained(m, held) for m in range(n))
        @jit
        def two(n, held): return n * 5000, held
        @jit
        def fail(n, held):
            big = n * 5000
            raise KeyError
        @jit
        def walk(n, held):
            a, b = two(n, held)
            table = {a + 1: held}
            table[a, 1] = Pair(a + 2, held), [*table, a + 3] + [held], f"{a}{n}", (a, 2) in table
            next(each(9, held)), list(each(9, held)), [*zip(each(1, held))]
            repr(Node(Node(n), [n])), Node(Node(n), held) == Node(Node(n), held)
            list(chained(2, held))
            try: fail(n, held)
            except KeyError: pass
            big = n * 5000
            box, items = Box(big + 1), [big + 2, (big + 3, held), {big + 4: n / 7}]
            box.value += 2**40
            first, *rest = items
            items[0] = sum(x * 0.5 for x in range(big, big + 2)), cached(big, n), f"{big}"
            take(held, big + 5, key=big + 6), max(big + 7, 1).bit_length(), divmod(big + 8, 3)
            return n and walk(n - 1, held)
        held = object()
        for _ in range(1100):
            walk(1, held)
        sys.unraisablehook = lambda details: None  # a generator may fail to close
        references, failures = sys.getrefcount(held), 0
        for start in range(1100):
            _testcapi.set_nomemory(start, start + 1)
            try:
                walk(2, held)
            except MemoryError:
                failures += 1
            finally:
                _testcapi.remove_mem_hooks()
        gc.collect()
        print(failures > 20, sys.getrefcount(held) - references, walk(2, held))
    """)
    assert succeeded(done) == ["True", "0", "0"]


def test_finalisers_run_at_exit_and_may_recurse(run_script):
    done = run_script(
        COUNT
        + """
class Late:
    def __del__(self): print(count(50_000, lambda: 1))
late = Late()
@jit
def items(n):
    if n:
        for item in items(n - 1): yield item
    yield n
waiting = items(100_000)
next(waiting)
count(1, lambda: 1)
"""
    )
    assert succeeded(done) == ["50001"]


def test_it_pickles_by_name_and_travels_by_value(load):
    module = load(COUNT)
    assert pickle.loads(pickle.dumps(module.count)) is module.count
    del sys.modules["case"]
    worker = [
        sys.executable,
        "-c",
        f"import pickle, sys; print(pickle.load(sys.stdin.buffer)({DEEP}))",
    ]
    done = subprocess.run(worker, input=cloudpickle.dumps(module.count), capture_output=True)
    assert (done.stdout.strip(), done.stderr) == (b"%d" % DEEP, b"")


def test_it_keeps_its_signature_and_is_not_decorated_twice(load):
    module = load('''
        import inspect
        @jit
        def walk(n: int, /, step=1, *rest, key=2, **more) -> int:
            """Walks."""
            return n and walk(n - step)
        again = jit(walk)
    ''')
    assert module.again is module.walk and module.walk.__doc__ == "Walks."
    signature = "(n: int, /, step=1, *rest, key=2, **more) -> int"
    assert str(module.inspect.signature(module.walk)) == signature


def test_a_tracer_sees_the_lines_as_written(load):
    count, seen = load(COUNT).count, []

    def trace(frame, event, argument):
        seen.append((frame.f_lineno, frame.f_locals.get("n")))
        return trace

    outer = sys.gettrace()
    sys.settrace(trace)
    try:
        assert count(3000) == 3000
    finally:
        sys.settrace(outer)
    assert (5, 1500) in seen


@pytest.mark.parametrize(
    "body",
    [
        "with memoryview(b''): yield from f(n - 1) if n else [0]",
        "return [*f(n - 1)] if locals()['n'] else [0]",
        "class Inner: pass\n    return f(n - 1) if n else [0]",
        "yield from iter(f(n - 1)) if n else [0]",
        "return [x for x, in zip(f(m)[0] for m in [n - 1])] if n else [0]",
    ],
)
def test_what_is_declined_still_runs_deep(body, load):
    module = load(f"@jit\ndef f(n):\n    {body}", may_decline=True)
    assert ("f", "machine code") not in module.ways
    assert list(module.f(3000)) == [0]


def test_without_llvmlite_only_jit_fails_and_says_why(run_script):
    done = run_script(
        """
import sys
sys.modules["llvmlite"] = None
@unrecurse
def plain(n): return n and plain(n - 1)
print(plain(5000), any(name.startswith("unrecurse.jit") for name in sys.modules))
"""
        + COUNT
    )
    assert done.stdout.split() == ["0", "False"]
    assert done.stderr.splitlines()[-1].startswith("ImportError: machine code (jit=True")


def test_a_warm_start_compiles_nothing_and_an_edit_is_noticed(run_script, tmp_path):
    environment = os.environ | {"UNRECURSE_CACHE_DIR": str(tmp_path / "cache")}
    text = COUNT + "import sys\nprint(count(9), 'unrecurse.jit.build' in sys.modules)"
    assert succeeded(run_script(text, environment=environment)) == ["9", "True"]
    assert succeeded(run_script(text, environment=environment)) == ["9", "False"]
    edited = text.replace("1 + count", "2 + count")
    assert succeeded(run_script(edited, environment=environment)) == ["18", "True"]


@pytest.mark.parametrize(
    ("options", "variable", "decorator"),
    [((), "jit", "@unrecurse"), (("-m", "unrecurse", "run", "--jit"), "", "")],
)
def test_the_variable_and_the_command_ask_for_it(options, variable, decorator, run_script):
    text = COUNT.replace("@jit", decorator) + f"print(count({DEEP}), count.__code__.co_consts[-1])"
    done = run_script(text, *options, environment=os.environ | {"UNRECURSE": variable})
    assert succeeded(done)[:2] == [str(DEEP), "_ur_forwarder"]


def test_explain_prints_the_code_or_the_reason(tmp_path):
    path = tmp_path / "walk.py"
    path.write_text(
        "from unrecurse import unrecurse\n"
        "@unrecurse(jit=True)\ndef count(n): return n and count(n - 1)\n"
        "@unrecurse(jit=True)\ndef items(n):\n class Inner: pass\n items(n)\n"
        "@unrecurse(jit=True)\ndef mass(n): return fsum(mass(k) for k in range(n))\n"
        "from itertools import chain\n@unrecurse(jit=True)\nclass Tree:\n"
        " def __iter__(self): yield from chain(*self.children)\n"
    )
    command = [sys.executable, "-m", "unrecurse", "explain", path]
    brief, code = (
        subprocess.run([*command, option], capture_output=True, text=True, check=True)
        for option in ("--brief", "--stage=llvm")
    )
    assert "jit=True compiles it to machine code" in brief.stdout
    assert "leaves it to bytecode: machine code has no `ClassDef` statements" in brief.stdout
    assert "would leave this recursive call to CPython (line 9)" in brief.stdout
    assert "would leave this recursive call to CPython (line 13)" in brief.stdout
    assert code.stdout.startswith("; count\ndefine ")
    assert "`items` gets no machine code" in code.stderr


def test_errors_that_replace_a_runaways_do_not_pile_up(load):
    case = load("""
        @unrecurse(jit=True, max_depth=20_000)
        def parse(n):
            try:
                return parse(n + 1)
            except Exception as error:
                raise ValueError(n) from error
        """)
    assert case.ways == {("parse", "machine code")}
    with pytest.raises(ValueError, match="0") as caught:
        case.parse(0)
    chain = [caught.value]
    while chain[-1].__context__:
        chain.append(chain[-1].__context__)
    assert len(chain) < 1000 and type(chain[-1]) is RecursionError


def test_a_closure_that_escapes_keeps_its_makers_max_depth(load):
    module = load("""
        def make():
            def count(n): return n and count(n - 1) + 1
            return count
        counters = {limit: unrecurse(make, jit=True, max_depth=limit)() for limit in (500, 9000)}
        """)
    assert {way for _, way in module.ways} == {"machine code"}
    assert module.counters[9000](5000) == 5000
    for limit, counter in module.counters.items():
        with pytest.raises(RecursionError, match=f"max_depth={limit}"):
            counter(2 * limit)
