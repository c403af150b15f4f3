import gc
import inspect
import pickle
import random
import signal
import sys
import traceback
import types

import pytest
from runtime.portable.driving import load_driven, same_as_plain

from unrecurse.runtime.portable import driver_loop

DEEP = 20_000


def test_deep_calls_of_every_sort_of_callee():
    scope = load_driven(
        """
        import functools
        class Base:
            def down(self, n): return n and 1 + self.down(n - 1)
        class Child(Base):
            def down(self, n): return super().down(n)
        @functools.lru_cache(maxsize=2)
        def cached(n): return n and 1 + cached(n - 1)
        @functools.singledispatch
        def dispatched(n): return 0
        @dispatched.register(int)
        def _(n): return 1 + dispatched(n - 1 or None)
        def passing(n, k): return k(0) if n == 0 else passing(n - 1, lambda v: k(v + 1))
        def memo(function):
            @functools.wraps(function)
            def wrapper(n): return function(n)
            return wrapper
        @memo
        @memo
        def wrapped(n): return n and 1 + wrapped(n - 1)
        """
    )
    assert scope["Child"]().down(DEEP) == DEEP
    assert scope["passing"](DEEP, abs) == DEEP
    assert [scope[name](DEEP) for name in ("cached", "dispatched", "wrapped")] == [DEEP] * 3
    assert tuple(scope["cached"].cache_info()) == (0, DEEP + 1, 2, 2)


def test_entry_looks_like_the_function(monkeypatch):
    scope = load_driven(
        '''
        def f(n: int, /, a=1, *rest, k=2, **more) -> int:
            """Text."""
            return n and f(n - 1)
        '''
    )
    f = scope["f"]
    monkeypatch.setitem(sys.modules, "program", types.SimpleNamespace(f=f))
    assert str(inspect.signature(f)) == "(n: int, /, a=1, *rest, k=2, **more) -> int"
    assert (f.__name__, f.__doc__, f.__defaults__, vars(f)) == ("f", "Text.", (1,), {})
    assert not inspect.isgeneratorfunction(inspect.unwrap(f))
    assert pickle.loads(pickle.dumps(f)) is f


def test_assigned_defaults_reach_inner_calls():
    assert same_as_plain(
        """
        def f(n, a=1, *, k=1): return f(n - 1) if n else (a, k)
        def main():
            f.__defaults__, f.__kwdefaults__ = (2,), {"k": 3}
            return f(2)
        """
    ) == (2, 3)


def test_a_proxy_or_wrapper_is_really_called():
    assert same_as_plain(
        """
        import functools
        from unittest import mock
        def f(n): return n and g(n - 1) + 1
        def main():
            global g
            g = mock.Mock(spec=f, side_effect=f)
            return f(3), g.call_count
        """
    ) == (3, 3)


@pytest.mark.parametrize("last", ["stop", "lambda: stop()", "functools.cache(lambda: stop())"])
def test_stop_iteration_is_an_ordinary_exception(last):
    assert same_as_plain(
        f"""
        import functools
        def stop(): return next(iter(()))
        last = {last}
        def f(n): return f(n - 1) if n else last()
        def main():
            try: f(3)
            except StopIteration as error: return error.__context__, "stopped"
        """
    ) == (None, "stopped")


def test_a_generators_runtime_error_stays_one():
    assert (
        same_as_plain(
            """
        def gen(): yield next(iter(()))
        def f(n):
            if n: return f(n - 1)
            for _ in gen(): pass
        def main():
            try: f(3)
            except RuntimeError as error: return type(error.__cause__)
        """
        )
        is StopIteration
    )


def test_context_is_inherited_and_then_left_alone():
    assert same_as_plain(
        """
        import dataclasses, sys
        @dataclasses.dataclass(frozen=True)
        class Frozen(Exception): pass
        def f(n):
            if n == 0: raise Frozen
            if n % 2: return f(n - 1)
            try: raise KeyError(n)
            except KeyError: f(n - 1)
        def main():
            try: f(5)
            except Frozen as e: return e.__context__.args, e.__context__.__context__.args
        """
    ) == ((2,), (4,))


def test_results_errors_and_arguments_do_not_linger():
    gc.disable()
    try:
        log = same_as_plain(
            """
            log = []
            class Noted(Exception):
                def __del__(self): log.append(self.args[0])
            def give(): return Noted("result")
            def fail(): raise Noted("error")
            def f(argument):
                del argument
                log.append(1)
                give()
                log.append(2)
                try: fail()
                except Noted: pass
                log.append(3)
            def main():
                f(Noted("argument"))
                return log
            """
        )
    finally:
        gc.enable()
    assert log == ["argument", 1, "result", 2, "error", 3]


@pytest.mark.parametrize("cleanup", ["", "finally: abs(n)"])
def test_traceback_is_bounded_and_shows_the_users_lines(cleanup):
    call = "return f(n - 1) if n else 1 // n"
    f = load_driven(f"def f(n):\n {'try: ' * bool(cleanup)}{call}\n {cleanup}")["f"]
    with pytest.raises(ZeroDivisionError) as caught:
        f(DEEP)
    frames = traceback.extract_tb(caught.value.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == "program.py"]
    assert lines[0] == 1 and set(lines[1:]) == {2}
    assert 40 < len(frames) < 100 and len(frames) - len(lines) <= 3


def test_limit_counts_levels_and_can_be_caught():
    scope = load_driven(
        """
        import functools
        @functools.cache
        def f(n): return n and 1 + f(n - 1)
        def deepest(n):
            try: return deepest(n + 1)
            except RecursionError: return n
        """,
        limit=100,
    )
    with pytest.raises(RecursionError, match="max_depth=100"):
        scope["f"](100)
    assert scope["f"](99) == 99
    assert scope["deepest"](1) == 100


def test_adopted_function_resolves_to_the_twin():
    scope = load_driven("def f(n): return n and 1 + visible(n - 1)")

    def visible(n):
        raise AssertionError("the twin should have run")

    scope["_ur_adopt"](visible, scope["f"])
    scope["visible"] = visible
    assert scope["f"](DEEP) == DEEP


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
@pytest.mark.parametrize("call", ["f(n + 1)", "for _ in gen(n): pass"])
def test_interrupt_passes_through_every_pending_call(call, ctrl_c_raises):
    scope = load_driven(
        f"""
        def f(n):
            try:
                deepest[0] = n
                {call}
            except KeyboardInterrupt:
                seen[n] = True
                raise
        def gen(n):
            yield f(n + 1)
        """
    )
    rng = random.Random(0)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(100):
            seen, deepest = scope["seen"], scope["deepest"] = {}, [-1]
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, rng.uniform(0.0002, 0.001))
                scope["f"](0)
            assert list(seen) == list(range(len(seen)))[::-1]
            assert len(seen) > deepest[0]
    finally:
        signal.signal(signal.SIGALRM, previous)


@pytest.mark.parametrize("failing", ["empty_stack", "unwind_stack", "link_to_caller"])
def test_the_driver_ends_though_its_own_code_always_fails(failing, monkeypatch):
    attempts = []

    def exhausted(*_):
        attempts.append(1)
        if len(attempts) > 1000:
            monkeypatch.undo()  # so that the test fails, and does not hang
        raise MemoryError

    scope = load_driven("def f(n): return f(n - 1) if n else 1 // n")
    monkeypatch.setattr(driver_loop, failing, exhausted)
    with pytest.raises(MemoryError):
        scope["f"](100)
    assert len(attempts) <= 2 * 101


def test_a_dispatcher_may_lead_to_a_cache():
    text = """
        import functools
        @functools.singledispatch
        def f(n): return 0
        @f.register(int)
        @functools.cache
        def g(n): return 1 + f(n - 1 or None)
        def main(n): return f(n), f(n + 1), tuple(g.cache_info())
        """
    same_as_plain(text, 5)
    assert load_driven(text)["f"](DEEP) == DEEP
