"""Recursion through segments that never ends is stopped, and says how to allow more."""

import traceback

import pytest

from unrecurse.attach.checks.safety_net import protect
from unrecurse.runtime import segment_limit


def countdown(max_depth, at_bottom=int):
    def down(n):
        return protected(n - 1) + 1 if n else at_bottom()

    protected = protect(down, max_depth)
    return protected


def test_the_default_allows_half_a_million_levels_and_then_stops_briefly(project):
    project.write(
        "program.py",
        """
        from unrecurse.attach.checks.safety_net import protect

        def down(n):
            return down(n - 1) + 1 if n else 0

        down = protect(down, None)
        print(down(500_000))
        down(-1)
        """,
    )
    done = project.python("program.py")
    assert done.stdout == "500000\n"
    assert "max_depth" in done.stderr.splitlines()[-1]
    assert len(done.stderr.splitlines()) < 60


@pytest.mark.parametrize("max_depth", [1000, 5000])
def test_max_depth_moves_the_limit_and_the_function_stays_usable(max_depth):
    down = countdown(max_depth)
    with pytest.raises(RecursionError, match=f"max_depth={max_depth} ") as caught:
        down(max_depth + 500)
    assert len(traceback.extract_tb(caught.value.__traceback__)) < 20
    assert down(max_depth - 1) == max_depth - 1


def test_max_depth_may_exceed_the_default(monkeypatch):
    monkeypatch.setattr(segment_limit, "DEFAULT_LEVELS", 2000)
    with pytest.raises(RecursionError):
        countdown(None)(4000)
    assert countdown(10_000)(4000) == 4000


def test_a_low_limit_counts_only_its_own_function():
    def short(n):
        return limited(n - 1) + 1 if n else 0

    limited = protect(short, 900)
    assert countdown(None, lambda: limited(800))(5000) == 5800


def test_generators_and_coroutines_are_stopped():
    def items():
        yield from protected_items()

    async def wait():
        await protected_wait()

    protected_items, protected_wait = protect(items, 2000), protect(wait, 2000)
    for start in (protected_items, protected_wait):
        with pytest.raises(RecursionError, match="max_depth=2000"):
            start().send(None)


REPLACED_AT_EACH_LEVEL = """
    import time
    from unrecurse import install, unrecurse

    {prelude}
    def parse(n):
        try:
            return {call}
        except KeyError:
            return {fallback}
        except Exception as error:
            n % 500 or time.sleep(0.02 * {is_watched})
            raise ValueError(n) from error

    try:
        parse(0)
    except ValueError as error:
        chain = [error]
        while chain[-1].__context__:
            assert chain[-1].__cause__ is chain[-1].__context__
            chain.append(chain[-1].__context__)
        print(len(chain) < 10_000, chain[50].args, type(chain[-1]).__name__)
    """
DECORATOR = "@unrecurse(max_depth=20_000)"


@pytest.mark.parametrize(
    ("prelude", "call", "fallback"),
    [
        (DECORATOR, "parse(n + 1)", "0"),
        (DECORATOR, "parse(n + 1)", "parse(0)"),
        (DECORATOR, "max([n + 1], key=parse)", "0"),
        ("install(max_depth=20_000)", "globals()['parse'](n + 1)", "0"),
    ],
    ids=["machine", "driver", "segments", "large stack"],
)
def test_errors_that_replace_a_runaways_do_not_pile_up(project, prelude, call, fallback):
    program = REPLACED_AT_EACH_LEVEL.format(
        prelude=prelude, call=call, fallback=fallback, is_watched=prelude != DECORATOR
    )
    assert project.output(program) == "True (50,) RecursionError"
