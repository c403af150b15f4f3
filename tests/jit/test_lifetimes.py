"""When objects die and what a traceback shows, beside CPython; and how much code is loaded."""

import textwrap

import pytest

from unrecurse.jit import library, loader

TOKEN = """
import functools, traceback
events = []
class Token:
    def __init__(self, name): self.name = name
    def __del__(self): events.append(self.name)
    def __hash__(self): return 0
    def __eq__(self, other): return True
    def __iter__(self): return iter((1, 2))
"""


@pytest.fixture
def events_of(load):
    """Runs a text, which must note the same events as it does in CPython."""

    def events_of(text):
        plain, compiled = (
            load(TOKEN + textwrap.dedent(text), is_compiled=c) for c in (False, True)
        )
        assert compiled.events == plain.events
        return compiled.events

    return events_of


@pytest.mark.parametrize("size", [0, 5, None])
def test_a_cache_holds_its_arguments_for_the_call(size, events_of):
    events = events_of(f"""
        @jit
        @functools.lru_cache({size})
        def cached(first, second, fails):
            first = second = None
            own = Token("own")
            return 1 // (not fails)
        @jit
        def call(fails):
            cached(Token("a"), Token("b"), fails)
            cached(Token("c"), second=Token("d"), fails=fails)
        for fails in (False, False, True):
            try: call(fails)
            except ZeroDivisionError: events.append("failed")
        """)
    assert events[0] == "own" and "failed" in events


@pytest.mark.parametrize("pairs", ["enumerate(items)", "zip('a', items)", "table.items()"])
def test_an_iterator_over_pairs_holds_the_last_one(pairs, events_of):
    loops = {
        "assigned": f"for key, item in {pairs}: item = None; forget()",
        "deleted": f"for key, item in {pairs}: del item; forget()",
        "unpacked": f"for key, (one, two) in {pairs}: forget()",
        "hidden": f"[forget() for key, item in {pairs} for item in (1, 2)]",
        "shared": "def drop(): nonlocal item; item = None\n"
        f" for key, item in {pairs}: drop(); forget()",
    }
    events = events_of(
        "def forget(): items[0] = table[0] = None; events.append('turn')\n"
        + "".join(
            f"@jit\ndef {name}():\n {loop}\n"
            f"items = [Token({name!r})]; table = {{0: items[0]}}; {name}()\n"
            for name, loop in loops.items()
        )
    )
    assert events[:2] == ["turn", "assigned"] and events[-2:] == ["turn", "shared"]


def test_clearing_the_frames_of_a_handled_error_leaks_nothing(events_of):
    events = events_of("""
        @jit
        def fail(n):
            own = Token(n)
            try:
                return fail(n - 1) if n else 1 // n
            except ZeroDivisionError as error:
                traceback.clear_frames(error.__traceback__)
                raise
        try: fail(2)
        except ZeroDivisionError: events.append("caught")
        """)
    assert events == [0, 1, "caught", 2]


@pytest.mark.parametrize("depth", [0, 2])
@pytest.mark.parametrize("end", ["throw(error)", "close()"])
def test_generator_exit_shows_the_outermost_level(depth, end, events_of):
    events = events_of(f"""
        @jit
        def walk(n):
            own = Token(n)
            try:
                if n: yield from walk(n - 1)
                yield n
            finally:
                events.append("finally")
        steps, error = walk({depth}), GeneratorExit()
        next(steps)
        try: steps.{end}
        except GeneratorExit as caught: events.append(caught is error)
        events += [
            (frame.f_code.co_name, line, frame.f_locals.get("n"))
            for frame, line in traceback.walk_tb(error.__traceback__)
        ]
        del error
        """)
    assert depth in events
    assert any(type(e) is tuple and e[::2] == ("walk", depth) for e in events) == ("throw" in end)


def test_equal_code_is_loaded_once(load, monkeypatch):
    module = load("""
        import dataclasses
        @dataclasses.dataclass
        class Node:
            value: int
        def helper(n): return Node(n * SCALE)
        @jit
        def total(n): return helper(n).value + total(n - 1) if n else 0
        """)
    kept = []  # all that is never freed
    for owner in (library, loader):
        monkeypatch.setattr(owner, "kept", lambda v, keep=owner.kept: kept.append(v) or keep(v))
    counts = []
    for scale in (1, 2, 3):
        with open(module.__file__, encoding="utf-8") as file:
            code = compile(file.read(), module.__file__, "exec")
        names = {"__name__": "case", "SCALE": scale}
        exec(code, names)
        assert names["total"](3000) == scale * sum(range(3001))
        assert type(names["helper"](1)) is names["Node"]
        counts.append(len(kept))
    assert counts[0] > 0 and counts == [counts[0]] * 3


@pytest.mark.parametrize("operation", ["A // B", "A < B", "A[B]", "del A[B]", "C, A ** B"])
def test_the_operands_of_an_operation_that_fails_die_in_order(operation, events_of):
    for name in "ABC":
        operation = operation.replace(name, f"Token({name.lower()!r})")
    events = events_of(f"""
        @jit
        def fail(): {operation}
        try: fail()
        except TypeError: events.append("failed")
        """)
    assert {"a", "b"} <= set(events[:-1]) and events[-1] == "failed"
