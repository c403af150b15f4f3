"""A protected function is the same function, at any depth and through any path."""

import asyncio
import dataclasses
import functools
import gc
import inspect
import pickle
import sys
import types
import weakref

import cloudpickle
import pytest
from endings import each_ending, end

from unrecurse.attach.checks.safety_net import protect

DEEP = 5000


def safe(function):
    return protect(function, None)


@safe
def everything(a, /, b: int = 2, *rest, c, d=4, **options) -> tuple:
    """Takes every kind of parameter."""
    return a, b, rest, c, d, options


@pytest.fixture(autouse=True)
def scratch_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("UNRECURSE_CACHE_DIR", str(tmp_path))


def test_it_looks_like_the_function():
    plain = everything.__wrapped__
    for name in ("__name__", "__qualname__", "__module__", "__doc__", "__annotations__"):
        assert getattr(everything, name) == getattr(plain, name)
    assert inspect.signature(everything, follow_wrapped=False) == inspect.signature(plain)
    assert pickle.loads(pickle.dumps(everything)) is everything
    assert everything(1, c=3, a=5) == (1, 2, (), 3, 4, {"a": 5})
    assert everything(1, 0, 7, 8, c=3, d=0) == (1, 0, (7, 8), 3, 0, {})


def test_parameters_may_hide_builtins():
    def odd(next, StopIteration, BaseException, RecursionError):
        yield next + StopIteration + BaseException + RecursionError

    assert list(safe(odd)(1, 2, 3, 4)) == [10]


def plain_function(x): ...
def plain_generator(x):
    yield x


async def plain_coroutine(x): ...
async def plain_async_generator(x):
    yield x


@types.coroutine
def plain_awaitable(x):
    yield x


@pytest.mark.parametrize("plain", [v for k, v in globals().items() if k.startswith("plain_")])
def test_kind_and_bad_arguments(plain):
    protected = safe(plain)
    kinds = 0x20 | 0x80 | 0x100 | 0x200
    assert protected.__code__.co_flags & kinds == plain.__code__.co_flags & kinds
    with pytest.raises(TypeError, match=rf"{plain.__name__}\(\) missing 1 required .*'x'"):
        protected()


def test_del_ends_an_arguments_life():
    class Thing:
        pass

    @safe
    def drop(first, second):
        alive = weakref.ref(first), weakref.ref(second)
        del first, second
        return [each() for each in alive]

    result = drop(Thing(), Thing())
    assert result == [None, None]


def test_without_source():
    names = {"safe": safe, "sys": sys}
    exec("down = safe(lambda n: down(n - 1) + 1 if n and sys._getframe() else 0)", names)
    assert names["down"](DEEP) == DEEP


def test_parameters_may_have_the_names_of_the_wrappers_own_variables():
    @safe
    def down(_ur_function, _ur_max_depth=1):
        return down(_ur_function - 1) + _ur_max_depth if _ur_function else 0

    assert down(DEEP) == DEEP


def test_through_c():
    @functools.cache
    @safe
    def cached(n):
        return cached(n - 1) + 1 if n else 0

    @safe
    def key(n):
        return sorted([n - 1], key=key)[0] + 1 if n else 0

    @safe
    def summed(n):
        return sum(summed(m) for m in [n - 1]) + 1 if n else 0

    assert (cached(DEEP), key(DEEP), summed(DEEP)) == (DEEP,) * 3


def test_generated_methods():
    @dataclasses.dataclass(frozen=True)
    class Box:
        inside: object

    for name in ("__eq__", "__repr__", "__hash__"):
        setattr(Box, name, safe(vars(Box)[name]))
    one = other = 0
    for _ in range(2000):
        one, other = Box((((one,),),)), Box((((other,),),))
    results = one == other, hash(one) == hash(other), repr(one).count("inside")
    assert results == (True, True, 2000)


def test_a_returned_generator_expression():
    @safe
    def walk(n):
        return (x + 1 for m in [n - 1] for x in (walk(m) if n else [0]))

    assert list(walk(DEEP)) == [DEEP + 1]


def test_a_shared_generator_expression_keeps_its_identity():
    shared = (x for x in "ab")

    @safe
    def find(n):
        return find(n - 1) if n else shared

    assert find(DEEP) is shared


def chain_of(log):
    @safe
    def chain(n, delegate):
        try:
            if not n:
                log.append((yield "bottom"))
                yield "again"
            elif delegate:
                yield from chain(n - 1, delegate)
            else:
                for item in chain(n - 1, delegate):  # noqa: UP028
                    yield item
        finally:
            log.append(n)

    return chain


@each_ending
def test_a_delegating_chain_ends_innermost_first(ending):
    log = []
    generator = chain_of(log)(DEEP, True)
    assert (next(generator), generator.send("sent")) == ("bottom", "again")
    end(generator, ending)
    del generator
    assert log == ["sent", *range(DEEP + 1)]


@pytest.mark.parametrize("delegate", [True, False])
def test_a_chain_in_cyclic_garbage_is_closed(delegate):
    log = []
    holder = [chain_of(log)(DEEP, delegate)]
    holder.append(holder)
    next(holder[0])
    del holder
    gc.collect()
    assert sorted(log) == list(range(DEEP + 1))


@pytest.mark.parametrize("way", ["generator", "coroutine", "raise again"])
def test_an_error_that_crossed_segments_needs_no_collector(way):
    class Thrown(Exception):
        pass

    @safe
    def generator(n):
        yield from generator(n - 1) if n else [0]

    @safe
    async def coroutine(n):
        await (coroutine(n - 1) if n else asyncio.sleep(0))

    @safe
    def again(n):
        if not n:
            raise
        again(n - 1)

    gc.disable()
    try:
        try:
            if way == "raise again":
                try:
                    raise Thrown
                except Thrown:
                    again(DEEP)
            chain = (generator if way == "generator" else coroutine)(DEEP)
            chain.send(None)
            chain.throw(Thrown())
        except Thrown as error:
            alive = weakref.ref(error)
        assert alive() is None
    finally:
        gc.enable()


def test_a_chain_that_grows_at_the_top():
    @safe
    def stage(source):
        for item in source:
            yield item + 1

    numbers = iter(range(10**9))
    for _ in range(1500):
        numbers = stage(numbers)
        last = next(numbers)
    assert last == 1499 + 1500


def test_a_generator_may_answer_generator_exit_and_keeps_nothing_alive():
    class Thing:
        pass

    @safe
    def stubborn():
        try:
            yield Thing()
        except GeneratorExit:
            yield "no"

    generator = stubborn()
    alive = weakref.ref(next(generator))
    assert alive() is None
    assert generator.throw(GeneratorExit()) == "no"


def test_a_coroutine_chain_suspends_and_is_cancelled():
    log = []

    @safe
    async def wait(n):
        try:
            await (wait(n - 1) if n else asyncio.Event().wait())
        finally:
            log.append(n)

    async def main():
        task = asyncio.create_task(wait(DEEP))
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled()

    assert asyncio.run(main())
    assert log == list(range(DEEP + 1))


@pytest.mark.parametrize("ending", ["exhaust", "close", "abandon"])
def test_an_async_generator_chain(ending, caplog):
    log = []
    kept = []

    @safe
    async def stream(n):
        try:
            if n:
                async for item in stream(n - 1):
                    yield item + 1
            else:
                yield 0
        finally:
            log.append(n)
            await asyncio.sleep(0)

    async def main():
        kept.append(stream(800))
        assert await anext(kept[0]) == 800
        if ending == "exhaust":
            assert [item async for item in kept[0]] == []
        elif ending == "close":
            await kept[0].aclose()
            while len(log) <= 800:
                await asyncio.sleep(0)
            await asyncio.sleep(0.01)

    asyncio.run(main())
    assert sorted(log) == list(range(801))
    assert not caplog.records


def test_cloudpickle_carries_it_to_another_process(project):

    @safe
    def down(n):
        return down(n - 1) + 1 if n else 0

    @safe
    def looking(n):
        return looking(n - 1) + 1 if n and sys._getframe() else 0

    (project.root / "job").write_bytes(cloudpickle.dumps([down, looking]))
    program = """
        import pathlib, pickle
        print([job(5000) for job in pickle.loads(pathlib.Path("job").read_bytes())])
    """
    assert project.output(program) == "[5000, 5000]"
