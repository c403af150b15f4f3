import sys
from textwrap import dedent

import pytest
from views.programs import PROGRAMS

from unrecurse.views.tracing import trace
from unrecurse.views.values import WIDEST, brief

FACT = "def fact(n):\n    if n == 0:\n        return 1\n    return n * fact(n - 1)\n"
DRIVEN = """
def main(n):
    try:
        return [1 // (n - 5)]
    finally:
        if n:
            main(n - 1)
"""


def traced(source, expression, limit=1000):
    return trace("program.py", dedent(source), expression, limit)


def stack(step):
    frames, frame = [], step.frame
    while frame:
        frames.insert(0, frame.values)
        frame = frame.below
    return frames


def test_the_table(command):
    assert command("trace", FACT, "fact(2)") == (
        0,
        dedent("""\
            step  line                            stack, with its top on the right
               1     1  call fact(2)              empty
               2     4  | call fact(1)            [n=2]
               3     4  | | call fact(0)          [n=2] [n=1]
               4     3  | | fact(0) returns 1     [n=2] [n=1]
               5     4  | fact(1) resumes with 1  [n=2]
               6     4  | fact(1) returns 1       [n=2]
               7     4  fact(2) resumes with 1    empty
               8     4  fact(2) returns 2         empty

            fact(2) = 2
            Greatest depth: 3 as written, 2 in the machine.
        """),
        "",
    )


def native_calls(source, expression, names):
    """The name, depth and result of each call as the interpreter makes it."""
    namespace, calls, pending = {"__name__": __name__}, [], []
    exec(source, namespace)

    def profile(frame, event, result):
        if frame.f_code.co_name in names and event == "call":
            pending.append([frame.f_code.co_name, len(pending) + 1])
            calls.append(pending[-1])
        elif frame.f_code.co_name in names and event == "return":
            pending.pop().append(brief(result))

    sys.setprofile(profile)
    try:
        eval(expression, namespace)
    finally:
        sys.setprofile(None)
    return calls


@pytest.mark.parametrize(
    "source",
    [
        *(s for name, s in PROGRAMS.items() if name not in ("generator", "coroutine", "closures")),
        DRIVEN,
        "def main(n):\n    return [] if n is None else [main(n - 1 or None), main(None)]\n",
    ],
)
def test_the_native_stack_is_the_one_that_the_interpreter_has(source):
    steps = traced(source, "main(4)").steps
    calls = dict.fromkeys(step.activation for step in steps)
    expected = native_calls(source, "main(4)", {call.callee.name for call in calls})
    assert [[call.callee.name, call.depth, call.result or "None"] for call in calls] == expected


@pytest.mark.parametrize("name", PROGRAMS)
def test_probes_change_no_result(name):
    namespace = {"__name__": __name__}
    exec(PROGRAMS[name], namespace)
    assert traced(PROGRAMS[name], "main(4)").result == brief(namespace["main"](4))


def test_a_tail_call_leaves_no_frame():
    steps = traced("def down(n):\n    return n and down(n - 1)\n", "down(3)").steps
    assert [step.event for step in steps] == ["call", "tail", "tail", "tail", "return"]
    assert not any(step.frame for step in steps)


def test_an_exception_drops_frames_down_to_its_handler():
    source = """
        def dive(n):
            if n == 0:
                raise KeyError
            if n < 3:
                return [n, dive(n - 1)]
            try:
                return [n, dive(n - 1)]
            except KeyError:
                return "caught"
    """
    steps = traced(source, "dive(4)").steps
    seen = [(step.event, step.activation.text, len(stack(step))) for step in steps[4:8]]
    assert seen == [
        ("call", "dive(0)", 4),
        ("raise", "dive(0)", 4),
        ("catch", "dive(3)", 1),
        ("return", "dive(3)", 1),
    ]


def test_a_driven_generator_shows_its_yields():
    source = """
        def orders(items):
            if not items:
                yield ""
            for item in items:
                for rest in orders(items.replace(item, "")):
                    yield item + rest
    """
    run = traced(source, "orders('ab')")
    assert run.result == "['ab', 'ba']"
    yields = [(step.value, len(stack(step))) for step in run.steps if step.event == "yield"]
    assert yields[:3] == [("''", 2), ("'b'", 1), ("'ab'", 0)]


def test_an_abandoned_generator_is_no_caller_of_the_next():
    source = """
        def climb(n):
            if n == 0:
                yield 0
                return
            for level in climb(n - 1):
                yield level + 1
    """
    run = traced(source, "next(climb(2)), next(climb(1))")
    assert run.result == "(2, 1)"
    assert [step.activation.depth for step in run.steps if step.event == "call"] == [1, 2, 3, 1, 2]


def test_lines_are_the_users_own_under_the_decorator():
    run = traced(f"from unrecurse import unrecurse\n\n@unrecurse\n{FACT}", "fact(1)")
    assert [step.line for step in run.steps] == [4, 7, 6, 7, 7]


def test_neither_the_import_nor_a_repr_is_traced():
    source = f"{FACT}fact(9)\nclass Odd(int):\n    __repr__ = lambda self: str(fact(3))\n"
    assert [step.activation.text for step in traced(source, "fact(Odd())").steps] == ["fact(6)"] * 2


@pytest.mark.parametrize("expression", ["fact(-1)", "fact(10**6)"])
def test_a_long_run_is_cut_and_says_so(command, expression):
    status, out, _ = command("trace", FACT, expression, "--max-steps", "30")
    assert status == 0 and "was cut at 30 steps" in out and "(21 more)" in out


def test_the_program_cannot_swallow_the_cut():
    source = (
        f"{FACT}def main():\n    try:\n        fact(99)\n    except BaseException:\n        pass"
    )
    assert traced(source, "main()", limit=5).result is None


@pytest.mark.parametrize(
    ("source", "expression", "message"),
    [
        (FACT, "nope(3)", "no function is named `nope` in program.py"),
        (FACT, "fact(", "`fact(` is not an expression"),
        (FACT, "x = 1", "`x = 1` is not an expression"),
        (FACT, "fact()", "`fact()` failed: TypeError: fact() missing 1 required"),
        (FACT, "fact(None)", "`fact(None)` failed in fact(None): TypeError: unsupported"),
        (FACT, "abs(1)", "`abs(1)` calls no compiled recursion in program.py"),
        (FACT + "raise SystemExit(3)", "fact(1)", "failed as it was imported: SystemExit: 3"),
        ("def f(:", "f()", "syntax error"),
    ],
)
def test_a_failure_is_one_message(command, source, expression, message):
    status, out, err = command("trace", source, expression)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_the_page_never_replaces_the_program(command, tmp_path):
    assert command("trace", FACT, "fact(1)", "--html", "program.py").status == 2
    assert (tmp_path / "program.py").read_text() == FACT
    assert "cannot be written" in command("trace", FACT, "fact(1)", "--html", "no/page.html").err


def test_values_cannot_drive_the_terminal(command):
    source = f"{FACT}class Loud(int):\n    __repr__ = lambda self: '\\x1b[2J'\n"
    out = command("trace", source, "fact(Loud())").out
    assert "\x1b" not in out and "\\x1b[2J" in out


def test_any_value_has_a_short_text():
    class Broken:
        def __repr__(self):
            raise ValueError

    class Link:
        def __init__(self, rest):
            self.rest = rest

    chain = None
    for _ in range(5000):
        chain = Link(chain)
    assert brief(chain) == "Link(Link(Link(Link(...))))"
    assert brief(10**5000) == "<int of 16,610 bits>"
    assert all(len(brief(value)) <= WIDEST for value in (Broken(), "x" * 999, [[0] * 99] * 99))
