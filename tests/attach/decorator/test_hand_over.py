"""The first levels run as written, and nothing but the depth tells where the machine starts."""

import gc
import logging
import sys
import traceback
import weakref
from functools import partial

import pytest
from ways import load

from unrecurse import unrecurse
from unrecurse.attach.decorator.ways import recorded

DEEP = 3000


def ways_of(job):
    with recorded() as ways:
        result = job()
    return result, {way for _, way in ways}


def test_a_shallow_run_is_as_written_and_a_deep_one_is_compiled(tmp_path):
    f = load("@unrecurse\ndef f(xs): return xs and [f(xs[0])]", "decorator", tmp_path).f
    nested = []
    for depth in range(DEEP):
        nested = [nested]
        if depth == 50:
            assert ways_of(partial(f, nested))[1] == set()
    assert ways_of(lambda: f(nested))[1] == {"machine"}


def test_logging_names_the_function_that_logs(tmp_path, caplog):
    text = """
        import logging

        @unrecurse
        def outer(n):
            logging.info("outer")
            return inner(n)

        def inner(n):
            if n == 0: return logging.info("inner")
            logging.info("inner")
            return outer(n - 1)
        """
    with caplog.at_level(logging.INFO):
        load(text, "decorator", tmp_path).outer(5)
    assert [(each.funcName, each.message) for each in caplog.records] == [
        ("outer", "outer"),
        ("inner", "inner"),
    ] * 6


BASE_CASES = {
    "early return": "if log.ends(n): return 0\n    return f(n - 1, log) + 1",
    "operator": "if log[n]: return 0\n    return f(n - 1, log) + 1",
    "two": "if log[n]: return 0\n    if log[n - 1]: return 1\n    return f(n - 1, log) + 1",
    "inverted": "if not log[n]:\n        return f(n - 1, log) + 1\n    return 0",
    "conditional expression": "return 0 if log[n] else f(n - 1, log) + 1",
    "elif": "if log[n]: return 0\n    elif log[n - 1]: return 1\n    else: return f(n - 1, log)",
}


class Log(list):
    def __getitem__(self, n):
        self.append(n)
        return n == 0

    ends = __getitem__


@pytest.mark.parametrize("shape", BASE_CASES)
@pytest.mark.parametrize("kind", [int, float])
def test_no_base_case_is_tried_twice(kind, shape, tmp_path):
    text = f"@unrecurse\ndef f(n, log):\n    {BASE_CASES[shape]}\n"
    logs = Log(), Log()
    expected = load(text, "plain", tmp_path).f(kind(700), logs[0])
    f = load(text, "decorator", tmp_path).f
    assert ways_of(lambda: f(kind(700), logs[1])) == (expected, {"machine"})
    assert logs[0] == logs[1]


@pytest.mark.parametrize("shape", BASE_CASES)
def test_no_base_case_of_a_method_with_leaves_is_tried_twice(shape, tmp_path, either_stack):
    body = BASE_CASES[shape].replace("f(n - 1, log)", "self.f(n - 1, log) + self.f(0, log)")
    text = "class C:\n  @unrecurse\n  def f(self, n, log):\n    " + body
    logs = Log(), Log()
    expected = load(text, "plain", tmp_path).C().f(700, logs[0])
    f = load(text, "decorator", tmp_path).C().f
    way = either_stack.replace("small C stack", "machine")
    assert ways_of(lambda: f(700, logs[1])) == (expected, {way})
    assert logs[0] == logs[1]


COMB = """
    class Comb:
        @unrecurse
        def size(self, n, *, at_the_end=int):
            if n is None: return 1
            if n == 0: return at_the_end()
            return self.size(None) + self.size(n - 1, at_the_end=at_the_end)
    """
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="not on Windows or macOS")


@on_linux
def test_a_traceback_on_the_same_stack_shows_the_first_calls_and_the_last(tmp_path):
    comb = load(COMB, "decorator", tmp_path).Comb()
    with pytest.raises(ZeroDivisionError) as caught:
        comb.size(DEEP, at_the_end=partial(divmod, 1, 0))
    entries = traceback.walk_tb(caught.tb.tb_next)
    shown = [(frame.f_code.co_name, line) for frame, line in entries]
    assert shown == [("size", 8)] * (len(shown) - 1) + [("size", 7)]
    assert 60 < len(shown) < sys.getrecursionlimit()


def test_the_calls_that_a_traceback_leaves_out_keep_their_variables(tmp_path, either_stack):
    text = """
        class Thing:
            count = 0
            def __init__(self): Thing.count += 1
            def __del__(self): Thing.count -= 1
            @unrecurse
            def dive(self, n):
                own = Thing()
                return own.dive(n - 1) + own.dive(0) if n else 1 / n

        def counts(n):
            try: Thing().dive(n)
            except ZeroDivisionError: during = Thing.count
            return during, Thing.count
        """
    assert load(text, "decorator", tmp_path).counts(DEEP) == (DEEP + 2, 0)


@on_linux
def test_a_machine_takes_over_from_the_same_stack_and_passes_the_limit_of_segments(tmp_path):
    comb = load(COMB, "decorator", tmp_path).Comb()
    assert ways_of(partial(comb.size, 600_000)) == (600_000, {"same stack", "machine"})


CONTINUATIONS = """
    @unrecurse
    def total(tree, then):
        if tree is None: return then(0)
        return total(tree[0], lambda a: total(tree[2], lambda b: then(a + tree[1] + b)))

    def scaled(tree, given):
        factor = given
        @unrecurse
        def total(tree, then):
            if tree is None: return then(0)
            return total(tree[0], lambda a: total(tree[2], lambda b: then(a + factor + b)))
        return total(tree, int)
    """


def balanced(height):
    return (below := balanced(height - 1), 1, below) if height else None


def test_continuations_start_as_written(tmp_path, either_stack):
    total = load(CONTINUATIONS, "decorator", tmp_path).total
    assert ways_of(lambda: total(balanced(4), int)) == (15, set())
    result, ways = ways_of(lambda: total(balanced(11), int))
    assert result == 2047 and either_stack.replace("small C stack", "machine") in ways


@on_linux
def test_a_machine_keeps_the_continuations_once_it_has_taken_over(tmp_path, monkeypatch):
    """Else each continuation that plain code has made would start more plain levels."""
    monkeypatch.setattr("unrecurse.attach.decorator.door._MOST_FRAMES_AS_WRITTEN", 2000)
    monkeypatch.setattr("unrecurse.runtime.segment_limit.DEFAULT_LEVELS", 5000)
    module, tree = load(CONTINUATIONS, "decorator", tmp_path), balanced(14)
    assert ways_of(lambda: module.total(tree, int)) == (16_383, {"same stack", "machine"})
    assert [module.scaled(tree, factor) for factor in (2, 3)] == [32_766, 49_149]
    gc.collect()
    assert ways_of(lambda: module.total(balanced(4), int)) == (15, set())


def test_a_closure_that_only_calls_its_maker_stays_as_written(tmp_path):
    text = """
        @unrecurse
        def size(tree, seen):
            seen.append(key := lambda below: size(below, seen))
            return 1 + max(map(key, tree), default=0)
        """
    tree, keys = [], []
    for _ in range(DEEP):
        tree = [tree]
    load(text, "plain", tmp_path).size([], keys)
    assert load(text, "decorator", tmp_path).size(tree, keys) == DEEP + 1
    assert keys[0].__code__.co_code == keys[1].__code__.co_code


def test_a_base_case_that_recurses_through_a_property_is_checked(tmp_path):
    text = """
        class Node:
            def __init__(self, below): self.below = below
            @property
            def is_last(self): return self.below is None or size(self.below) > 0

        @unrecurse
        def size(node):
            if node.is_last: return 1
            return 1 + size(node.below)
        """
    module, node = load(text, "decorator", tmp_path), None
    for _ in range(DEEP):
        node = module.Node(node)
    assert module.size(node) == 1


DROPPING = {
    "machine": """def f(n, thing):
    thing = None
    return n and f(n - 1, Thing()) + Thing.count""",
    "several members": """def f(n, thing):
    del thing
    return n and g(n - 1, Thing()) + Thing.count
def g(n, thing):
    thing = None
    return f(n, Thing())""",
    "driver": """def f(n, thing):
    thing = None
    try: raise KeyError
    except KeyError: return n and f(n - 1, Thing()) + Thing.count""",
    "segments": """def f(n, thing, *, extra=None):
    thing = None
    return Thing.count + (n and eval("f")(n - 1, Thing()))""",
}


@pytest.mark.parametrize("way", DROPPING)
def test_an_argument_that_is_dropped_dies_at_once(way, tmp_path, either_stack):
    counted = """
class Thing:
    count = 0
    def __init__(self): Thing.count += 1
    def __del__(self): Thing.count -= 1
"""
    module = load(f"{counted}@unrecurse\n{DROPPING[way]}\n", "decorator", tmp_path)
    total, ways = ways_of(lambda: module.f(DEEP, module.Thing()))
    if either_stack == "same stack" and way in ("several members", "driver"):
        way = either_stack
    assert (total, ways) == (0, {way.replace("several members", "machine")})


@pytest.mark.parametrize("way", ["decorator", "fast"])
@pytest.mark.parametrize("callee", ["f", "g"])
def test_an_argument_dies_in_its_turn(callee, way, tmp_path):
    text = f"""
        log = []
        class Thing:
            def __init__(self, name): self.name = name
            def __del__(self): log.append(self.name)

        @unrecurse
        def f(n, given):
            own = Thing("own")
            return n and {callee}(n - 1, Thing("given")) + 1

        def g(n, given):
            own = Thing("partner's")
            return f(n, Thing("given"))
        """
    plain, ours = load(text, "plain", tmp_path), load(text, way, tmp_path)
    assert ours.f(400, None) == plain.f(400, None)
    assert ours.log == plain.log


def test_a_function_and_its_globals_can_be_freed(tmp_path):
    path = tmp_path / "script.py"
    path.write_text("@unrecurse\ndef f(n): return n and f(n - 1) + 1\nclass Held: pass")
    namespace = {"unrecurse": unrecurse}
    exec(compile(path.read_text(), str(path), "exec"), namespace)
    assert ways_of(lambda: namespace["f"](DEEP + 0.0)) == (DEEP, {"machine"})  # noqa: F821
    held = weakref.ref(namespace["Held"])
    del namespace
    gc.collect()
    assert held() is None


def test_a_nested_function_that_is_given_itself_dies_at_once(tmp_path):
    text = f"""
        import weakref

        def outer():
            @unrecurse
            def count(itself, n): return n and itself(itself, n - 1) + 1
            return count(count, {DEEP}), weakref.ref(count)
        """
    gc.disable()
    try:
        result, count = load(text, "decorator", tmp_path).outer()
    finally:
        gc.enable()
    assert (result, count()) == (DEEP, None)


PARTNERS = """
def make():
    {decorator}
    def expression(text, at):
        return factor(text, at)

    def factor(text, at):
        if text[at] == "-": return -factor(text, at + 1)
        return expression(text, at + 1) if text[at] == "(" else int(text[at])

    return expression
"""


@pytest.mark.parametrize("decorator", ["@unrecurse", "@unrecurse(max_depth=5000)"])
def test_an_undecorated_partner_may_recurse_by_itself(decorator, tmp_path, either_stack):
    way = "same stack" if (either_stack, decorator) == ("same stack", "@unrecurse") else "machine"
    make = load(PARTNERS.format(decorator=decorator), "decorator", tmp_path).make
    for expression in make(), make():
        assert ways_of(partial(expression, "(" + "-" * DEEP + "7", 0)) == (7, {way})


def test_each_class_that_a_function_makes_has_its_machine(tmp_path, small_c_stack):
    text = """
        def make():
            class Chain:
                @unrecurse
                def down(self, n): return n and self.again(n - 1) + 1
                def again(self, n): return Chain.down(self, n)
            return Chain
        """
    make = load(text, "decorator", tmp_path).make
    for chain in make()(), make()():
        assert ways_of(partial(chain.down, DEEP)) == (DEEP, {"machine"})


@pytest.mark.skipif(sys.version_info < (3, 12), reason="needs 3.12")
def test_members_with_type_parameters_share_a_machine(tmp_path):
    text = """
        @unrecurse
        def even[T](n): return odd(n - 1) if n else T
        def odd[T](n): return even(n - 1) if n else T
        """
    module = load(text, "decorator", tmp_path)
    assert ways_of(partial(module.even, 9 * DEEP + 1)) == (*module.odd.__type_params__, {"machine"})


def test_a_registry_below_the_decorator_holds_the_checked_function(tmp_path):
    text = """
        import functools

        @functools.singledispatch
        def depth(value): return 0

        @unrecurse
        @depth.register
        def of_list(value: list): return 1 + depth(value[0])
        """
    module, nested = load(text, "decorator", tmp_path), None
    for _ in range(DEEP):
        nested = [nested]
    assert module.depth.dispatch(list) is module.of_list
    assert module.depth(nested) == DEEP


def test_decorating_by_a_call_keeps_a_small_limit_to_itself(tmp_path):
    text = "def f(n): return n and f(n - 1) + 1\nsmall = unrecurse(f, max_depth=20)"
    module = load(text, "decorator", tmp_path)
    with pytest.raises(RecursionError, match="max_depth=20"):
        module.small(200)
    assert module.f(200) == 200
    assert unrecurse(module.f)(DEEP) == DEEP


CACHES = {"cache": "machine", "lru_cache(None)": "machine", "lru_cache(50)": "segments"}


@pytest.mark.parametrize("cache", CACHES)
@pytest.mark.parametrize("call", ["f(n - 1)", "f(n - 1, 'a')", "f(n - 1, tag=2)", "f(n - 1.0)"])
def test_the_real_cache_stays_and_counts_as_it_would(call, cache, tmp_path, either_stack):
    text = f"""
        import functools

        @unrecurse
        @functools.{cache}
        def f(n, tag=None):
            return f.cache_info() if n == 0 else {call} and {call}
        """
    plain, ours = (load(text, way, tmp_path).f for way in ("plain", "decorator"))
    assert type(ours) is type(plain)
    assert vars(ours).keys() == vars(plain).keys()
    way = CACHES[cache].replace("machine", either_stack).replace("small C stack", "machine")
    assert ways_of(lambda: ours(440)) == (plain(440), {way})
    assert ours(1) == plain(1)
    assert ours.cache_info() == plain.cache_info()
