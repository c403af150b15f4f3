"""Ctrl-C and MemoryError in the middle of a deep run."""

import signal
import sys

import pytest
from faults.shapes import each_shape

pytestmark = pytest.mark.usefixtures("ctrl_c_raises")

DEEP = 5000

GUARDED = """
import functools
from unrecurse import unrecurse

log = []

class Manager:
    def __init__(self, n): self.n = n
    def __enter__(self): pass
    def __exit__(self, kind, *rest): log.append(("exit", self.n, kind))

{head}
        if n == 0:
            return bottom()
        try:
            with Manager(n):
                return {call} + 1
        {handler}
        finally:
            log.append(("finally", n))

def run(n):
    return {start}
"""
# The head of the function, its recursive call, a further handler, and the outermost call.
GUARDED_SHAPES = {
    "direct": ("@unrecurse\ndef walk(n):", "walk(n - 1)", "", "walk(n)"),
    "mutual": (
        "def partner(n): return walk(n)\n@unrecurse\ndef walk(n):",
        "partner(n - 1)",
        "",
        "walk(n)",
    ),
    "method": (
        "@unrecurse\nclass Walker:\n    def walk(self, n):",
        "self.walk(n - 1)",
        "",
        "Walker().walk(n)",
    ),
    "driver": ("@unrecurse\ndef walk(n):", "walk(n - 1)", "except OSError: walk(0)", "walk(n)"),
    "cached": ("@unrecurse\n@functools.cache\ndef walk(n):", "walk(n - 1)", "", "walk(n)"),
    "generator": ("@unrecurse\ndef walk(n):", "(yield from walk(n - 1))", "", "list(walk(n))"),
    "coroutine": ("@unrecurse\nasync def walk(n):", "await walk(n - 1)", "", "walk(n).send(None)"),
    "hidden": ("@unrecurse\ndef walk(n):", "eval('walk')(n - 1)", "", "walk(n)"),
}


def interrupt():
    signal.raise_signal(signal.SIGINT)


def exhaust():
    return bytes(sys.maxsize // 2)


each_fault = pytest.mark.parametrize(
    ("fault", "kind"), [(interrupt, KeyboardInterrupt), (exhaust, MemoryError)]
)


@each_shape
@each_fault
def test_the_function_works_afterwards(shape, fault, kind, load):
    module = load(shape)
    bottom, module.bottom = module.bottom, fault
    with pytest.raises(kind):
        module.run(DEEP)
    module.bottom = bottom
    assert module.run(DEEP) == DEEP


def guarded(shape):
    head, call, handler, start = GUARDED_SHAPES[shape]
    return GUARDED.format(head=head, call=call, handler=handler, start=start)


@pytest.mark.parametrize("shape", GUARDED_SHAPES)
@each_fault
def test_every_finally_and_with_runs_in_order(shape, fault, kind, load):
    module = load(shape, text=guarded(shape))
    module.bottom = fault
    with pytest.raises(kind):
        module.run(DEEP)
    levels = range(1, DEEP + 1)
    assert module.log == [step for n in levels for step in (("exit", n, kind), ("finally", n))]


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
@pytest.mark.parametrize("shape", GUARDED_SHAPES)
def test_an_interrupt_at_any_moment_skips_no_outer_level(shape, load):
    """As in CPython, the level that it strikes may lose its own clean-up, but no other may."""
    module = load(shape, text=guarded(shape))
    previous = signal.signal(signal.SIGALRM, lambda *_: interrupt())
    try:
        for moment in range(1, 25):
            module.log.clear()
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, moment * 0.000_17)
                module.run(-1)
            levels = [step[1] for step in module.log if step[0] == "finally"]
            assert levels == list(range(-len(levels), 0))
    finally:
        signal.signal(signal.SIGALRM, previous)


def test_a_huge_stack_is_freed_while_the_memory_error_is_still_held(load):
    text = """
from unrecurse import unrecurse

class Token:
    alive = 0
    def __init__(self): Token.alive += 1
    def __del__(self): Token.alive -= 1

@unrecurse
def walk(n, token):
    return walk(n - 1, Token()) + 1 if n else bottom()
"""
    module = load("tokens", text=text)
    module.bottom = exhaust
    with pytest.raises(MemoryError) as caught:
        module.walk(200_000, None)
    assert caught.value.__traceback__ and module.Token.alive < 3000
