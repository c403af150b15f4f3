"""What the code takes for granted about CPython and greenlet. A new release fails here first."""

import contextvars
import functools
import inspect
import sys
import typing

import greenlet
import pytest

from unrecurse import unrecurse


def code_of(text):
    space = {}
    exec(text, space)
    return space["f"].__code__


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("return 1", "return 1.0"),
        ("return 0.0", "return -0.0"),
        ("return (1, 0)", "return (True, 0)"),
        ("return lambda: 1", "return lambda: 2"),
        ("return g(x)", "return g( x)"),
        ("return g(x)", "return h(x)"),
    ],
)
def test_equal_code_means_equal_text(one, other):
    assert code_of(f"def f(x): {one}") == code_of(f"def f(x): {one}")
    assert code_of(f"def f(x): {one}") != code_of(f"def f(x): {other}")


def test_compiled_code_is_hashable_and_has_all_that_wraps_would_copy():
    def count(n: int, /, step: int = 1, *, base: int = 0) -> int:
        """Its text."""
        return count(n - 1) + step if n else base

    count.mark = "kept"
    original, count = count, unrecurse(count)
    assert {count.__code__: 1}[count.__code__]  # coverage tools and profilers key on it
    for name in (*functools.WRAPPER_ASSIGNMENTS, "__annotations__", "mark"):
        assert getattr(count, name) == getattr(original, name)
    assert inspect.signature(count) == inspect.signature(original)
    assert inspect.getsource(count) == inspect.getsource(original)


@pytest.mark.parametrize("options", [(None, False), (None, True), (2, False), (0, False)])
def test_an_opened_cache_counts_as_that_of_functools_does(options):
    def history(cached):
        calls = [(1,), (1.0,), (True,), ("1",), (1, 2), (1.0, 2), ((1, 2),), (1,), (1, 2), (), ()]
        seen = [(repr(cached(*args)), cached.cache_info()) for args in calls]
        seen += [(cached(**named), cached.cache_info()) for named in [{"a": 1, "b": 2}] * 2]
        return seen, cached(b=2, a=1), cached.cache_info(), cached.cache_parameters()

    def make():
        return functools.lru_cache(*options)(lambda *args, **kwargs: (args, [*kwargs]))

    assert history(unrecurse(make())) == history(make())


def template(n):
    return "the template's"


def renamed(calls):
    @functools.wraps(template)
    @functools.cache
    def count(n):
        calls.append(n)
        return n

    return count


def used(calls):
    count = functools.cache(lambda n: calls.append(n))
    count(1)
    return count


def around_another(calls):
    inner = functools.lru_cache(1)(lambda n: calls.append(n))
    return functools.cache(functools.wraps(inner)(lambda n: inner(n)))


@pytest.mark.parametrize("make", [renamed, used, around_another])
def test_a_cache_that_has_entries_or_borrowed_attributes_stays_itself(make):
    def history(decorate):
        calls = []
        cached = decorate(make(calls))
        return [*map(cached, (1, 2, 1, 2))], calls, cached.cache_info(), cached.__name__

    assert history(unrecurse) == history(lambda cached: cached)


def test_a_cache_that_has_entries_still_goes_deep():
    @functools.cache
    def count(n):
        return n and count(n - 1) + 1

    count(3)
    count = unrecurse(count)
    assert count(5000) == 5000 and count.cache_info().misses == 5001


def test_a_decorated_function_is_not_taken_for_the_one_whose_name_it_borrows():
    @unrecurse
    def ping(n):
        return pong(n - 1) if n else "ping"

    def pong(n):
        return ping(n - 1) if n else "pong"

    for namesake in (lambda n: "other", ping):
        pong = functools.wraps(inspect.unwrap(pong))(unrecurse(namesake))
        assert ping(1) == unrecurse(max_depth=10**6)(pong)(0) == namesake(0)


def test_two_names_for_a_method_stay_one_method():
    @unrecurse
    class Shape:
        @functools.cache  # noqa: B019
        def corners(self):
            return []

        points = corners

    shape = Shape()
    assert Shape.points is Shape.corners and shape.points() is shape.corners()


def test_a_protocol_still_lets_its_subclasses_find_their_constructor():
    @unrecurse
    class Sized(typing.Protocol):
        def size(self): ...

    class Base:
        def __init__(self):
            self.is_made = True

    class Both(Sized, Base):
        pass

    assert Both().is_made


def test_a_warning_is_not_repeated_where_contexts_have_their_own_filters(project):
    project.write("noisy.py", "def f(n):\n    return n is 0 or f(n - 1)\n")
    program = """
        import warnings
        from unrecurse import unrecurse

        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            import noisy
            unrecurse(noisy.f)
        print(len(seen))
        """
    assert project.output(program, PYTHON_CONTEXT_AWARE_WARNINGS="1") == "1"


def test_descriptors_keep_their_names_and_attributes():
    def make():
        class Shape:
            size = property(lambda self: 1)
            build = classmethod(lambda cls: cls)
            build.mark = "kept"

            @functools.cached_property
            def area(self):
                return []

            @functools.singledispatchmethod
            def show(self, value):
                return "any"

            @show.register(int)
            def _(self, value):
                return self.show(value - 1) if value else self.show("")

        return Shape

    def complaint(shape):
        with pytest.raises(AttributeError) as caught:
            shape.size = 2
        return str(caught.value)

    shape = unrecurse(make())()
    assert complaint(shape) == complaint(make()())
    assert vars(type(shape))["build"].mark == "kept"
    assert shape.area is shape.area and shape.show(3000) == "any"


def test_a_greenlet_inherits_neither_context_nor_exception_and_swallows_its_exit():
    variable = contextvars.ContextVar("variable", default="unset")
    variable.set("set")

    def leave():
        raise greenlet.GreenletExit

    try:
        raise KeyError
    except KeyError:
        assert greenlet.greenlet(sys.exception).switch() is None
    assert greenlet.greenlet(variable.get).switch() == "unset"
    assert isinstance(greenlet.greenlet(leave).switch(), greenlet.GreenletExit)


def test_a_greenlet_sees_only_its_own_frames_and_tells_how_much_stack_it_has_saved():
    outer = greenlet.getcurrent()

    def look():
        return sys._getframe().f_back, outer.gr_frame.f_code.co_name, outer._stack_saved

    below, suspended_in, saved = greenlet.greenlet(look).switch()
    assert (below, suspended_in, type(saved)) == (None, sys._getframe().f_code.co_name, int)
