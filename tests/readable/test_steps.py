"""Bodies that stay in place behave as they did, towards the code around them too."""

import contextlib
import doctest
import functools
import gc
import inspect
import sys
import types
import typing
from textwrap import dedent
from unittest import mock

import pytest

from unrecurse.rewrite.convert import convert_source
from unrecurse.rewrite.job import convert_text

DEEP = 5000
PARTNERS = """
    def clean(tree: list, log: list) -> int:
        return sum(clean_folder(child, log) for child in tree)

    def clean_folder(tree: list, log: list) -> int:
        log.append("real")
        return clean(tree, log) + 1
"""


def load(text, style="generator", **options):
    outcome = convert_text(dedent(text), style, **options)
    assert not outcome.remarks
    assert style == "fast" or "begin helpers" not in outcome.text
    module = types.ModuleType("converted")
    module.text = outcome.text
    exec(outcome.text, vars(module))
    return module


def nest(depth):
    tree = []
    for _ in range(depth):
        tree = [tree]
    return tree


@pytest.mark.parametrize("style", ["loop", "generator", "fast"])
def test_a_patched_partner_is_called(style):
    module, log = load(PARTNERS, style), []
    with mock.patch.object(module, "clean_folder", return_value=7) as patched:
        assert module.clean([[], [[]]], log) == 14
    assert (patched.call_count, log) == (2, [])
    with mock.patch.object(module, "clean_folder", autospec=True, return_value=1):
        assert module.clean([[[]]], log) == 1
    assert module.clean(nest(DEEP), log) == DEEP


@pytest.mark.parametrize("style", ["loop", "generator", "fast"])
def test_a_method_keeps_its_doctests_and_meets_overrides(style):
    text = """
        class Link:
            def __init__(self, rest=None):
                self.rest = rest

            def size(self):
                '''
                >>> Link(Link()).size()
                2
                '''
                return 1 + self.rest.size() if self.rest else 1
    """
    module = load(text, style)
    found = doctest.DocTestFinder().find(module)
    assert [test.name for test in found if test.examples] == ["converted.Link.size"]
    heavy = type("Heavy", (module.Link,), {"size": lambda self: 100})
    assert module.Link(module.Link(heavy())).size() == 102


@pytest.mark.parametrize("head", ["", "from __future__ import annotations\n"])
def test_signatures_show_what_a_call_returns(head):
    module = load(head + dedent(PARTNERS))
    assert typing.get_type_hints(module.clean) == {"tree": list, "log": list, "return": int}
    assert list(inspect.signature(module.clean).parameters) == ["tree", "log"]


def test_stop_iteration_passes_through_functions():
    text = """
        def read(tokens):
            return [read(tokens)] if next(tokens) == "(" else "leaf"

        def attempt(tokens):
            try:
                return read(iter(tokens))
            except StopIteration:
                return "too short"
    """
    assert load(text).attempt("(" * DEEP) == "too short"


MIXED = """
    def runs(take, n):
        yield skip(take, n, False)

    def skip(take, n, goes_on):
        take()
        return skip(take, n - 1, goes_on) if n else goes_on and list(runs(take, 3))
"""


@pytest.mark.parametrize("style", ["loop", "fast"])
def test_only_a_generator_turns_stop_iteration_into_runtime_error(style):
    module = load(MIXED, style)
    with pytest.raises(StopIteration):
        module.skip(iter(range(DEEP)).__next__, DEEP + 5, True)
    with pytest.raises(RuntimeError, match="StopIteration"):
        module.skip(iter(range(DEEP + 2)).__next__, DEEP, True)


def test_stop_iteration_can_be_caught_in_a_cycle_with_a_generator():
    text = """
        def runs(take):
            try:
                yield first(take)
            except StopIteration:
                yield "end"

        def first(take):
            take()
            return list(runs(take))
    """
    names = {}
    exec(convert_text(dedent(text), "loop").text, names)
    assert names["first"](iter("ab").__next__) == [["end"]]


def test_functions_that_differ_by_an_underscore_keep_their_own_steps():
    text = """
        def count(n):
            return count(n - 1) + 1 if n else 0

        def _count(n):
            return _count(n - 1) + 2 if n else 0
    """
    module = load(text)
    assert (module.count(DEEP), module._count(DEEP)) == (DEEP, 2 * DEEP)


@pytest.mark.parametrize(
    "body",
    [
        "return functools.lru_cache(None)(f)",
        "f = Memo(f); return f",
        "return functools.partial(through, f)",
        "return lambda n: through(f, n)",
    ],
)
def test_a_wrapper_that_hides_the_steps_is_reported(body):
    text = f"""
        import functools

        def memo(f):
            {body}

        @memo
        def count(n):
            return count(n - 1) + 1 if n else 0
    """
    outcome = convert_text(dedent(text), "loop")
    assert outcome.text == dedent(text) and "`@memo`" in outcome.remarks[0].message


def test_a_wrong_annotation_does_not_reorder_effects():
    text = """
        def total(tree, log) -> int:
            log.append(len(tree))
            return sum((total(child, log) for child in tree), []) if tree else log
    """
    assert load(text).total([[], []], []) == [2, 0, 2, 0, 0]


def test_a_wrong_annotation_does_not_turn_a_comparison_round():
    text = """
        def length(link, room: int) -> int:
            if room <= 0:
                return 0
            return 1 + length(link[0], room - 1) if link else 0
    """
    assert load(text, "loop").length(nest(DEEP), float("nan")) == DEEP


@pytest.mark.parametrize(
    ("keeps", "reads"), [("extend(n for _ in [0])", next), ("sort(key=lambda: n)", lambda f: f())]
)
def test_a_method_of_the_file_may_keep_a_closure_for_later(keeps, reads):
    text = f"""
        class Later(list):
            def extend(self, items):
                self.append(items)

            def sort(self, key):
                self.append(key)

        def fill(later, n):
            if n:
                later.{keeps}
                fill(later, n - 1)
    """
    module = load(text, "loop")
    module.fill(later := module.Later(), 3)
    assert [*map(reads, later)] == [3, 2, 1]


class Later(list):
    def extend(self, items):
        self.append(items)

    def sort(self, key):
        self.append(key)


@pytest.mark.parametrize(
    ("keeps", "reads"), [("extend(n for _ in [0])", next), ("sort(key=lambda: n)", lambda f: f())]
)
def test_so_may_a_method_of_another_file(keeps, reads):
    text = f"""
        def fill(later, n):
            if n:
                later.{keeps}
                fill(later, n - 1)
    """
    load(text, "loop").fill(later := Later(), 3)
    assert [*map(reads, later)] == [3, 2, 1]


@pytest.mark.parametrize("style", ["loop", "generator"])
def test_another_files_extend_gets_a_generator_that_recurses_unstarted(style):
    text = """
        def fill(later, n):
            later.extend(fill(later, n - 1) for _ in range(n))
            return n
    """
    exec(convert_source(dedent(text), style), names := {})
    names["fill"](later := Later(), 2)
    assert len(later) == 1 and list(later[0]) == [1, 1]


def test_a_parameter_may_be_named_like_the_drivers_own():
    text = """
        def even(n, _steps=0):
            return odd(n - 1, _steps=_steps + 1) if n else _steps

        def odd(n, _steps):
            return even(n - 1, _steps=_steps + 1)
    """
    names = {}
    exec(convert_text(dedent(text), "loop").text, names)
    assert names["even"](DEEP, _steps=1) == DEEP + 1


def test_a_traceback_shows_each_level_once():
    module = load("def down(n):\n    return down(n - 1) + 1 if n else 1 / n\n")
    with pytest.raises(ZeroDivisionError) as caught:
        module.down(3)
    assert [entry.name for entry in caught.traceback][1:] == ["down", *["_down_steps"] * 4]


def test_the_real_cache_stays_and_counts_as_it_did():
    text = """
        import functools

        @functools.lru_cache(maxsize=None)
        def ways(n):
            return 1 if n < 2 else (ways(n - 1) + ways(n - 2)) % 1009
    """
    ways = load(text).ways
    ways(DEEP)
    assert type(ways).__name__ == "_lru_cache_wrapper"
    assert tuple(ways.cache_info()) == (DEEP - 2, DEEP + 1, None, DEEP + 1)
    ways.cache_clear()
    assert tuple(ways.cache_info()) == (0, 0, None, 0)


def test_sum_rounds_and_adds_as_the_builtin_does():
    text = """
        def mass(parts):
            return sum(mass(part) for part in parts) if type(parts) is list else parts
    """
    parts = [1e16, 0.1, -1e16, 0.1]
    assert load(text, "loop").mass([parts]) == sum(parts)
    with pytest.raises(TypeError, match="'int' and 'str'"):
        load(text, "loop").mass([1, "a", [None]])


def test_a_deep_generator_is_dropped_in_silence(monkeypatch):
    text = """
        class Tree:
            def depths(self, n):
                yield from [0, 0] * (n == 0)
                for depth in self.depths(n - 1) if n else ():
                    yield depth + 1
    """
    complaints = []
    monkeypatch.setattr(sys, "unraisablehook", complaints.append)
    depths = load(text).Tree().depths(50_000)
    assert next(depths) == 50_000
    del depths
    gc.collect()
    assert not complaints


@pytest.mark.parametrize("failing", [None, 1])
def test_a_thrown_generator_exit_reaches_only_the_outermost_level(failing):
    text = """
        import sys
        def walk(n, log, failing):
            try:
                yield from walk(n - 1, log, failing) if n else [0]
            finally:
                log.append(repr(sys.exc_info()[1]))
                if n == failing:
                    raise KeyError(n)
    """
    exec(dedent(text), plain := {})
    logs = [], []
    for walk, log in zip((plain["walk"], load(text).walk), logs, strict=True):
        next(generator := walk(3, log, failing))
        with pytest.raises((GeneratorExit, KeyError)) as caught:
            generator.throw(GeneratorExit("thrown"))
        log.append(repr((caught.value, caught.value.__context__)))
    assert logs[0] == logs[1] and logs[0][0] == "GeneratorExit()"


def test_the_files_own_names_are_left_to_it():
    text = """
        _call = _run = _recursive = wraps = sys = type = len = Any = "taken"

        def even(n: int) -> bool:
            return n == 0 or odd(n - 1)

        def odd(n: int) -> bool:
            return n != 0 and even(n - 1)
    """
    module = load(text)
    assert module.even(DEEP)
    assert {module._call, module._run, module.wraps, module.sys, module.Any} == {"taken"}
    assert convert_text(module.text, "generator").text == module.text


@pytest.mark.parametrize("style", ["loop", "generator"])
def test_a_raised_recursion_limit_raises_the_default_limit(style):
    module = load("def down(n):\n    return down(n - 1) + 1 if n else 0\n", style)
    with pytest.raises(RecursionError):
        module.down(250_010)
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(260_000)
    try:
        assert module.down(250_010) == 250_010
    finally:
        sys.setrecursionlimit(limit)


def test_a_decorator_of_the_users_is_not_taken_for_the_drivers():
    text = "from marks import _recursive\n@_recursive\ndef f(n):\n    return n and f(n - 1)\n"
    outcome = convert_text(text, "loop")
    assert outcome.text == text
    assert outcome.remarks[0].help == "rename the decorator"


def test_an_attribute_of_a_module_is_read_before_the_call(monkeypatch):
    state = types.ModuleType("state")
    state.count, state.bump = 0, lambda: setattr(state, "count", state.count + 1)
    monkeypatch.setitem(sys.modules, "state", state)
    text = """
        import state

        def down(n):
            state.bump()
            return [state.count, *down(n - 1)] if n else []
    """
    assert load(text, "loop").down(3) == [1, 2, 3]


VISITOR = """
class Calculator:
    def visit(self, node):
        return getattr(self, "visit_" + node[0])(node)

    def visit_number(self, node):
        return node[1]

    def visit_add(self, node):
        return self.visit(node[1]) + self.visit(node[2])
"""


@pytest.mark.parametrize("style", ["loop", "generator"])
def test_a_converted_visitor_can_be_edited_and_converted_again(style):
    edited = load(VISITOR, style).text.replace(
        "(yield _call(self.visit)(node[2]))", "self.visit(node[2])"
    )
    edited += "\n    def visit_neg(self, node):\n        return -self.visit(node[1])\n"
    module = load(edited, style)
    assert module.text.count("# unrecurse: converted") == 3
    assert module.text.count("begin driver") == 1
    tree = ("number", 1)
    for _ in range(DEEP):
        tree = ("neg", ("add", ("number", 0), tree))
    assert module.Calculator().visit(tree) == 1


def test_a_visitor_whose_handlers_do_not_recurse_yet_can_gain_one_that_does():
    text = """
        class Walker:
            def visit(self, node):
                if node[0] == "group":
                    return self.visit(node[1])
                return getattr(self, "visit_" + node[0])(node)

            def visit_number(self, node):
                return node[1]
    """
    added = "\n    def visit_neg(self, node):\n        return -self.visit(node[1])\n"
    walker, tree = load(load(text, "loop").text + added, "loop").Walker(), ("number", 1)
    for _ in range(DEEP):
        tree = ("neg", tree)
    assert walker.visit(tree) == 1


@pytest.mark.parametrize("style", ["loop", "generator"])
@pytest.mark.parametrize(
    "wrapping",
    [
        "Node.walk = noted(Node.walk)",
        "setattr(Node, 'walk', noted(Node.walk))",
        "from unittest import mock; mock.patch.object(Node, 'walk', noted(Node.walk)).start()",
    ],
)
def test_a_method_that_the_file_wraps_is_called_through_its_wrapper(wrapping, style):
    text = f"""
        calls = []

        def noted(method):
            return lambda self, n: calls.append(n) or method(self, n)

        class Node:
            def walk(self, n):
                return self.walk(n - 1) + 1 if n else 0

        {wrapping}
    """
    exec(convert_source(dedent(text), style), names := {})
    assert (names["Node"]().walk(3), names["calls"]) == (3, [3, 2, 1, 0])


METHODS = """
    class Node:
        rest = None

        def walk(self, n):
            return self.walk(n - 1) + 1 if n else 0

        @staticmethod
        def count(n):
            return Node.count(n - 1) + 1 if n else 0

        @property
        def depth(self):
            return self.rest.depth + 1 if self.rest else 0
"""


class Proxy:
    """A wrapper that passes for its function, down to `__code__`."""

    def __init__(self, function, calls):
        self.function, self.calls = function, calls

    def __getattr__(self, name):
        return getattr(self.function, name)

    def __get__(self, instance, owner):
        return self if instance is None else types.MethodType(self, instance)

    def __call__(self, *args):
        self.calls.append(args[-1])
        return self.function(*args)


def noted(function, calls):
    return functools.wraps(function)(lambda *args: calls.append(args[-1]) or function(*args))


@pytest.mark.parametrize("wrap", [noted, Proxy])
def test_a_loop_calls_the_wrapper_that_another_file_puts_on_its_method(wrap):
    module, calls = load(METHODS, "loop"), []
    kind = module.Node
    assert "begin driver" not in module.text
    assert kind().walk(DEEP) == kind.count(DEEP) == DEEP
    kind.walk, kind.count = wrap(kind.walk, calls), staticmethod(wrap(kind.count, calls))
    assert (kind().walk(2), kind.count(2), calls) == (2, 2, [2, 1, 0, 2, 1, 0])
    first, calls = kind(), []
    first.rest = kind()
    kind.depth = property(wrap(kind.depth.fget, calls))
    assert (first.depth, calls) == (1, [first, first.rest])


class Logged:
    def __init__(self, log):
        self.log = log

    def __radd__(self, other):
        self.log.append("operator")
        return self

    __add__ = __gt__ = __lt__ = __radd__


@pytest.mark.parametrize("style", ["loop", "generator"])
@pytest.mark.parametrize("consumer", ["sum", "min", "max"])
@pytest.mark.parametrize(
    "body",
    [
        "return {}(total(part) for part in x) if type(x) is list else x()",
        "{}(part() or total([]) for part in x); return 0",
    ],
)
def test_an_annotation_does_not_make_a_consumer_wait(body, consumer, style):
    def log_of(total):
        log = []
        with contextlib.suppress(ValueError):
            total([lambda: log.append("call") or Logged(log)] * 3)
        return log

    text = f"def total(x) -> int:\n    {body.format(consumer)}\n"
    exec(text, plain := {})
    assert log_of(load(text, style).total) == log_of(plain["total"])


@pytest.mark.parametrize("style", ["loop", "generator"])
@pytest.mark.parametrize("take", ["take()", "helpers.take()", "source.take()"])
def test_a_stop_iteration_from_another_file_ends_a_map(take, style, monkeypatch):
    helpers = types.SimpleNamespace(take=iter("abc").__next__)
    monkeypatch.setitem(sys.modules, "helpers", helpers)
    text = f"""
        import helpers

        def label(tree):
            return [{take}, *map(label, tree)]
    """
    module = load(text, style)
    module.take, module.source = helpers.take, helpers
    assert module.label([[[], [], []], []]) == ["a", ["b", ["c"]]]


def test_a_stop_iteration_from_the_iterable_of_a_map_is_not_hidden():
    module = load("def f(rows):\n    return list(map(f, next(rows)))\n")
    with pytest.raises(StopIteration):
        module.f(iter(()))


@pytest.mark.parametrize("call", ["return down(n + 1)", "yield from down(n + 1)"])
def test_a_runaway_that_replaces_its_error_on_each_level_keeps_a_short_chain(call):
    text = f"""
        def down(n):
            try:
                {call}
            except Exception as error:
                raise ValueError(n) from error
    """
    with pytest.raises(ValueError) as caught:
        list(load(text, "loop", max_depth=20_000).down(0))
    chain = [caught.value]
    while chain[-1].__context__:
        assert chain[-1].__cause__ is chain[-1].__context__
        chain.append(chain[-1].__context__)
    assert len(chain) < 2000 and chain[50].args == (50,) and type(chain[-1]) is RecursionError


def test_a_register_that_may_wrap_is_reported():
    text = "from plugins import all\n@all.register\ndef f(n):\n    return n and f(n - 1)\n"
    assert "`@register`" in convert_text(text, "loop").remarks[0].message


def test_a_special_method_that_is_named_is_taken_to_recurse():
    text = """
        class Box:
            def __repr__(self):
                return f"<{self.thing!r}>"
    """
    kind, box = load(text, "loop", functions=["Box.__repr__"]).Box, 0
    for _ in range(DEEP):
        inner, box = box, kind()
        box.thing = inner
    assert len(repr(box)) == 2 * DEEP + 1


def test_a_method_with_two_calls_is_a_loop_that_meets_overrides():
    text = """
        class Tree:
            left = right = None

            def height(self, node, log):
                if node is None:
                    return 0
                left = node.height(node.left, log)
                log.append(left)
                right = node.height(node.right, log)
                log.append(right)
                return 1 + max(left, right)
    """
    module = load(text, "loop")
    assert "begin driver" not in module.text and module.text.count("log.append(right)") == 1
    root, log = module.Tree(), []
    root.left = type("Tall", (module.Tree,), {"height": lambda *_: 7})()
    assert (root.height(root, log), log) == (9, [7, 7, 8, 0])
    for _ in range(DEEP):
        below, root = root, module.Tree()
        root.right = below
    assert root.height(root, log) == 9 + DEEP


LOCAL_CACHE = """
    from functools import cache

    def run(start, log):
        @cache
        def down(n):
            log.append(n)
            if n < 1:
                return n
            return down(n - 1) + down(n - 1.0) * 0 if n < 3 else down(n - 1)

        return {}
"""


@pytest.mark.parametrize("style", ["loop", "generator"])
@pytest.mark.parametrize(
    ("use", "is_dict"),
    [
        ("down(start), down(True)", True),
        ("down(start), down.cache_info()", False),
        ("down(start), down(n=start)", False),
    ],
)
def test_a_cache_that_nothing_can_reach_becomes_a_dict(use, is_dict, style):
    module, logs = load(LOCAL_CACHE.format(use), style), ([], [])
    exec(dedent(LOCAL_CACHE.format(use)), plain := {})
    assert repr((module.run(5, logs[0]), logs[0])) == repr((plain["run"](5, logs[1]), logs[1]))
    assert ("functools" not in module.text) is is_dict
    assert ("driver" not in module.text) is (is_dict and style == "loop")
    assert module.run(DEEP, [])[0] == 0


class Once:
    """An iterator that starts again whenever it is asked for an iterator."""

    def __iter__(self):
        self.starts, self.items = getattr(self, "starts", 0) + 1, [1, 2]
        return self

    def __next__(self):
        return self.items.pop() if self.items else next(iter(()))


@pytest.mark.parametrize("style", ["loop", "generator", "fast"])
@pytest.mark.parametrize(
    ("body", "step"),
    [
        ("yield from self.rest", 0),
        ("for item in self.rest: yield item", 0),
        ("for item in self.rest: yield item + 1", 1),
    ],
)
def test_an_iter_method_may_loop_over_its_own_kind(body, step, style):
    text = f"""
        class Link:
            def __init__(self, rest):
                self.rest = rest

            def __iter__(self):
                {body}
    """
    module = load(text, style)
    assert ("driver" not in module.text) is (style == "loop" and not step)
    assert convert_source(module.text, style) == module.text
    link = last = Once()
    for _ in range(DEEP):
        link = module.Link(link)
    assert (list(link), last.starts) == ([2 + step * DEEP, 1 + step * DEEP], 1)


def test_a_class_method_is_a_loop_that_keeps_its_class():
    text = """
        class Shape:
            @classmethod
            def names(cls, n):
                return cls.names(n - 1) + 1 if n else len(cls.__name__)
    """
    module = load(text, "loop")
    assert "driver" not in module.text
    assert type("Hexagonal", (module.Shape,), {}).names(DEEP) == DEEP + 9


@pytest.mark.parametrize(
    "body",
    [
        "return 1 + self._walk(n.type) if n else 0",
        "return 1 + self._walk(n.type) + self._walk(n.sys) if n else 0",
        "return 1 + sum([self._walk(walk) for walk in [n.type]]) if n else 0",
    ],
)
def test_a_new_variable_hides_nothing_that_the_loop_needs(body):
    module, node = load(f"class walk:\n    def _walk(self, n):\n        {body}\n", "loop"), None
    assert "driver" not in module.text
    for _ in range(DEEP):
        node = types.SimpleNamespace(type=node, sys=None)
    assert module.walk()._walk(node) == DEEP


SOURCES = """
    def generator(n):
        try:
            yield from (n - 1, n - 1)
        finally:
            log.append(n)

    def leaf():
        if fails:
            raise KeyError
        return 1

    def walk(n):
        if not n:
            return leaf()
        {body}
        log.append("done")
        return 1
"""


class Mortal:
    """An iterable from another file, whose iterator does not keep it alive."""

    def __init__(self, n, log):
        self.n, self.log = n, log

    def __iter__(self):
        return iter([self.n - 1])

    def __del__(self):
        self.log.append(self.n)


def log_of_walk(text, fails):
    exec(text, names := {"log": (log := []), "fails": fails, "Mortal": Mortal})
    try:
        names["walk"](3)
    except KeyError:
        log.append("caught")
    return log


@pytest.mark.parametrize("style", ["loop", "generator"])
@pytest.mark.parametrize("source", ["generator(n)", "Mortal(n, log)"])
@pytest.mark.parametrize(
    "body",
    [
        "sum(walk(x) for x in SOURCE)",
        "all(walk(x) for x in SOURCE)",
        "max((walk(x) for x in SOURCE), default=len(log))",
        "[walk(x) for x in SOURCE]",
        "lazy = (walk(x) for x in SOURCE)\n        tuple(lazy)",
        "lazy = (walk(x) for x in SOURCE)\n        sum(lazy)",
    ],
)
def test_an_error_frees_no_source_of_a_comprehension_early(body, source, style):
    text = dedent(SOURCES.format(body=body.replace("SOURCE", source)))
    expected, got = (log_of_walk(each, fails=True) for each in (text, convert_source(text, style)))
    assert set(got) == set(expected)
    assert set(got[: got.index("caught")]) <= set(expected[: expected.index("caught")])


def test_a_search_that_ends_early_closes_its_source():
    text = dedent(SOURCES.format(body="any(walk(x) for x in generator(n))"))
    assert log_of_walk(convert_source(text, "generator"), False) == log_of_walk(text, False)
