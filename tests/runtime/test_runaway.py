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
