import asyncio
import gc
import inspect
import sys

import pytest
from endings import each_ending, end
from runtime.portable.driving import load_driven, same_as_plain

DEEP = 20_000
LINKS = [
    "yield from gen(n - 1)",
    "for y in gen(n - 1): yield y",
    "for y in gen(n - 1): yield y + 0",
    "yield first(n - 1)",
]
GUARDED = """
log = []
def gen(n):
    try:
        if n:
            {link}
        else:
            yield 7
    finally:
        note(n)
def note(n): log.append(abs(n))
def first(n):
    for y in gen(n): return y
"""


@pytest.mark.parametrize("link", LINKS)
@each_ending
def test_a_deep_chain_ends_innermost_first(link, ending):
    scope = load_driven(GUARDED.format(link=link))
    generator = scope["gen"](5000)
    assert next(generator) == 7
    end(generator, ending)
    del generator
    assert scope["log"] == list(range(5001))


@pytest.mark.parametrize("link", LINKS[:3])
def test_closing_needs_no_more_depth_than_starting(link):
    text = GUARDED.format(link=link).replace("note(n)\n", "log[len(log):] = [n]\n")
    scope = load_driven(text, limit=100)
    generator = scope["gen"](95)
    next(generator)
    generator.close()
    assert scope["log"] == list(range(96))
    with pytest.raises(RecursionError, match="max_depth=100"):
        next(scope["gen"](100))


@pytest.mark.parametrize("link", LINKS[:3])
def test_the_collector_may_reach_the_twins_first(link, monkeypatch):
    reports = []
    monkeypatch.setattr(sys, "unraisablehook", reports.append)
    scope = load_driven(GUARDED.format(link=link))
    gc.collect()
    cycle = [scope["gen"](5)]
    cycle.append(cycle)
    gc.collect(0)  # The entry is now older than its twins, and so is finalised after them.
    next(cycle[0])
    del cycle
    gc.collect()
    assert (scope["log"], reports) == (list(range(6)), [])


@pytest.mark.parametrize("link", LINKS[:2])
def test_an_item_resumes_only_the_level_that_makes_it(link):
    gen = load_driven(f"def gen(n):\n if n:\n  {link}\n yield n")["gen"]
    resumptions = []
    sys.setprofile(lambda frame, event, _: frame.f_code.co_name == "gen" and resumptions.append(1))
    try:
        items = list(gen(500))
    finally:
        sys.setprofile(None)
    assert items == list(range(501))
    assert len(resumptions) < 20 * 500


def test_items_yielded_again_live_as_long_as_the_loop_variable():
    log = same_as_plain(
        """
        log = []
        class Item:
            def __init__(self, name): self.name = name
            def __del__(self): log.append(self.name)
        def gen(n):
            if n == 0:
                yield Item(len(log))
                yield Item(-len(log))
                return
            for y in gen(n - 1): yield y
            log.append(f"between {y.name}")
            for y in gen(n - 1): yield y
        def main():
            generator = gen(3)
            while next(generator, None): log.append("item")
            return log
        """
    )
    assert log.count("item") == 16


@pytest.mark.parametrize("link", LINKS[:3])
@pytest.mark.parametrize("error", ["StopIteration", "GeneratorExit", "KeyError"])
def test_throw(link, error):
    assert same_as_plain(
        f"""
        log = []
        def gen(n):
            try:
                if n:
                    {link}
                else:
                    yield 0
            except BaseException as error:
                log.append((n, repr(error), repr(error.__context__)))
                if n < 2: raise
        def main():
            generator = gen(2)
            next(generator)
            try: generator.throw({error})
            except StopIteration: return log
        """
    )


def test_entry_is_a_generator_function_with_the_same_parameters():
    scope = load_driven("def gen(n):\n yield from gen(n)\nasync def co(n):\n await co(n)")
    assert inspect.isgeneratorfunction(scope["gen"]) and inspect.iscoroutinefunction(scope["co"])
    for name in ("gen", "co"):
        with pytest.raises(TypeError, match=rf"{name}\(\) missing 1 required"):
            scope[name]()


def test_ignoring_generator_exit_leaves_the_generator_usable():
    assert same_as_plain(
        """
        def gen(n):
            try: yield from gen(n - 1) if n else [0]
            except GeneratorExit:
                if n < 2: raise
                yield "ignored"
                yield "more"
        def main():
            generator = gen(2)
            next(generator)
            try: generator.close()
            except RuntimeError as error: return str(error), list(generator)
        """
    ) == ("generator ignored GeneratorExit", ["more"])


def test_deep_coroutine_is_cancelled_through_every_level():
    scope = load_driven(
        """
        import asyncio
        log = []
        async def wait(n):
            try: await (wait(n - 1) if n else asyncio.Event().wait())
            finally: await note(n)
        async def note(n):
            if n % 1000 == 0: await asyncio.sleep(0)
            log.append(n)
        """
    )

    async def main():
        task = asyncio.create_task(scope["wait"](DEEP))
        await asyncio.sleep(0)
        task.cancel("enough")
        with pytest.raises(asyncio.CancelledError, match="enough"):
            await task

    asyncio.run(main())
    assert scope["log"] == list(range(DEEP + 1))
