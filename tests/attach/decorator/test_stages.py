"""A generator that no cycle holds checks its steps only while many of its kind are under way."""

import asyncio
import inspect
import traceback
import weakref
from itertools import count

import pytest
from ways import load

from unrecurse.runtime.depth_check import MOST_UNCHECKED_STAGES

DEEP = 1200
TEXT = """
    import types

    @unrecurse
    def stage(source):
        while True:
            yield next(source) + 1

    def echoing(log):
        @unrecurse
        def echo(first, /, *rest, last="last", **others):
            try:
                log.append((yield first, rest, last, others))
                yield "second"
            except GeneratorExit:
                yield "answer"
            except KeyError:
                raise ValueError("replaced")
            return "result"
        return echo

    @unrecurse
    def dropping(argument):
        del argument
        yield

    @unrecurse
    def showing(argument):
        yield sorted(locals())

    @types.coroutine
    @unrecurse
    def waiting(awaitable):
        return (yield from awaitable)
    """


@pytest.fixture
def module(tmp_path):
    return load(TEXT, "decorator", tmp_path)


@pytest.fixture(params=["few", "many"])
def is_checked(request, module):
    others = [module.stage(count()) for _ in range(MOST_UNCHECKED_STAGES)]
    for other in others if request.param == "many" else ():
        next(other)
    yield request.param == "many"
    others.clear()


def test_only_a_generator_among_many_checks_its_steps(module, is_checked):
    assert next(generator := module.stage(count())) == 1
    assert ("_ur_inner" in inspect.getgeneratorlocals(generator)) is is_checked


@pytest.mark.parametrize("grows_at_the_top", [False, True])
def test_pipelines_that_are_made_by_turns(module, grows_at_the_top):
    pipelines = [count(), count()]
    for _ in range(DEEP):
        pipelines = list(map(module.stage, pipelines))
        for pipeline in pipelines if grows_at_the_top else ():
            next(pipeline)
    assert list(map(next, pipelines)) == [DEEP * (1 + grows_at_the_top)] * 2


def test_arguments_and_cells_and_what_is_sent(module, is_checked):
    generator = module.echoing(log := [])(1, 2, first=3)
    assert next(generator) == (1, (2,), "last", {"first": 3})
    assert (generator.send("sent"), log) == ("second", ["sent"])
    with pytest.raises(StopIteration, match="result"):
        next(generator)


def test_a_thrown_exit_gets_its_answer(module, is_checked):
    next(generator := module.echoing([])(1))
    assert generator.throw(GeneratorExit) == "answer"


def test_an_error_shows_the_generator_once(module, is_checked):
    next(generator := module.echoing([])(1))
    with pytest.raises(ValueError, match="replaced") as caught:
        generator.throw(KeyError)
    shown = [(entry.name, entry.line) for entry in traceback.extract_tb(caught.tb)[1:]]
    assert shown == [("echo", 'raise ValueError("replaced")')]


def test_an_argument_dies_when_the_body_drops_it(module, is_checked):
    alive = weakref.ref(argument := set())
    generator = module.dropping(argument)
    del argument
    next(generator)
    assert alive() is None


def test_one_that_reads_its_variables_sees_no_others(module, is_checked):
    assert next(module.showing(1)) == ["argument"]


def test_one_that_is_marked_as_a_coroutine(module, is_checked):
    async def main():
        return await module.waiting(asyncio.sleep(0, "slept"))

    assert asyncio.run(main()) == "slept"
