"""The command, and what its steps say."""

import io
import re
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from unrecurse.views.trace.run import trace
from unrecurse.views.trace.wording import describe, plain

EXAMPLES = Path(__file__).parents[3] / "examples"
FACT = "def fact(n):\n    if n == 0:\n        return 1\n    return n * fact(n - 1)\n"


def example(name):
    return (EXAMPLES / f"{name}.py").read_text("utf-8")


def traced(source, expression, limit=2000, **options):
    return trace("program.py", dedent(source).lstrip("\n"), expression, limit, **options)


def said(source, expression, *events, **options):
    """The line and the sentence of each step, or of those of some kinds."""
    run = traced(source, expression, **options)
    chosen = (step for step in run.steps if step.event in events or not events)
    return [f"{s.line}: {plain(describe(run, s), 100).removeprefix('tail ')}" for s in chosen]


def test_the_table(command):
    assert command("trace", FACT, "fact(2)") == (
        0,
        dedent("""\
            step  line                    left for the caller  the loop's stack
               1     1  call fact(2)                           empty
               2     1  | call fact(1)    return 2 * _         [n=2]
               3     1  | | call fact(0)  return 1 * _         [n=2] [n=1]
               4     3  | | fact(0) returns 1
               5     4  | fact(1) resumes: return 1 * 1        [n=2]
               6     4  | fact(1) returns 1
               7     4  fact(2) resumes: return 2 * 1          empty
               8     4  fact(2) returns 2

            fact(2) = 2
            Greatest depth: 3 as written, 2 in the loop's stack.
        """),
        "",
    )


def test_calls_that_return_nothing_make_a_tree(command):
    out = command("trace", example("hanoi"), "hanoi(4, 'A', 'C', 'B')").out
    assert "Greatest depth: 5 as written" in out
    assert out.count("prints move disc") == 15


def test_variables_and_output_have_their_own_steps():
    source = """
        total = 0
        def add(items):
            global total
            if items:
                first = items.pop()
                print("adding", first, end="")
                print("!")
                total += first
                add(items)
    """
    assert said(source, "add([5])") == [
        "2: call add([5])",
        "5: items = [], first = 5",
        "7: prints adding 5!",
        "8: total = 5",
        "2: call add([])",
        "4: add([]) ends, returning None",
        "9: add([5]) ends, returning None",
    ]


def test_a_comprehension_changes_no_variable_of_its_function():
    source = "def f(x):\n    y = [f(x) for x in range(x)]\n    return y\n"
    assert said(source, "f(1)", "set") == ["2: y = []", "2: y = [[]]"]


def test_the_lines_of_raise_except_and_the_end():
    source = """
        def dive(n):
            if n == 0:
                raise KeyError(n)
            try:
                dive(n - 1)
            except KeyError:
                if n == 1:
                    raise
                return "caught"
            n = None
    """
    assert said(source, "dive(3)")[4:] == [
        "3: dive(0) raises KeyError: 0",
        "5: dive(1) gets KeyError from its call",
        "6: dive(1) catches KeyError",
        "8: dive(1) passes on KeyError",
        "5: dive(2) gets KeyError from its call",
        "6: dive(2) catches KeyError",
        "9: dive(2) returns 'caught'",
        "5: dive(3) resumes",
        "10: n = None",
        "10: dive(3) ends, returning None",
    ]


@pytest.mark.parametrize(
    ("body", "todos"),
    [
        ("return n * f(n - 1)", ["return 2 * _"]),
        ("return f(0) - n", ["return _ - 2"]),
        ("return f(n - 2) + f(n - 2)", ["return _ + f(0)", "return 7 + _"]),
        ("return (-n) ** f(0)", ["return (-2) ** _"]),
        ("return xs.pop() + f(0)", ["return 9 + _"]),
        ("return xs[0] if n < 0 else [xs[0]] + [f(0)]", ["return [8] + [_]"]),
        ("return n and max(len(xs), f(0)) or 3", ["return max(2, _) or 3"]),
        ("return 1 + sum(f(x - x) for x in xs[:1])", ["return 1 + sum([..., _, ...])"]),
        ("return {x: f(0) + x for x in xs[:1]}", ["return {x: _ + x, ...: ...}"]),
        ("left = f(0)", ["left = _"]),
        ("if f(0) > n: pass", ["if _ > 2:"]),
        ("for a, b in [(1, f(0))]: pass", ["for a, b in [(1, _)]:"]),
        ("for x in xs[:1]: f(0)", ["for x in xs[:1]: f(0)"]),
        ("f(0)", [""]),
    ],
)
def test_what_a_waiting_call_still_has_to_do(body, todos):
    source = f"xs = [8, 9]\ndef f(n):\n    if n <= 0: return 7\n    {body}\n"
    steps = traced(source, "f(2)").steps
    assert [step.below.left for step in steps if step.event == "call" and step.depth == 2] == todos


def test_a_tail_call_leaves_no_frame(command):
    out = command("trace", "def down(n):\n    return n and down(n - 1)\n", "down(3)").out
    assert out.count("tail call") == 3 and "4 as written, 0 in the loop's stack" in out


def test_an_accumulated_call_is_no_tail_call_and_invents_no_variable(command):
    source = "def count(xs):\n    return 1 + count(xs[1:]) if xs else 0\n"
    out = command("trace", source, "count([1, 2])").out
    assert "return 1 + _" in out and "tail" not in out and "total" not in out


def test_del_shows_in_the_finalisers_and_in_the_loops_stack():
    def order(function):
        run = traced(example("finaliser"), f"{function}(2)")
        events = [s.event for s in run.steps if s.event in ("call", "return", "finalise")]
        return " ".join(events), max(held.depth for held in run.held.values())

    assert order("held") == ("call call call return return finalise return finalise", 2)
    assert order("freed") == ("call finalise call finalise call return return return", 0)


def test_a_helper_is_one_step_unless_its_steps_are_asked_for():
    source = example("queens")
    assert said(source, "solve(1)", "helper") == ["17: is_safe([], 0) returns True"]
    assert "5: row = 0" in said(source, "solve(1)", shows_helpers=True)
    assert said(source, "is_safe([], 0)")[:2] == ["4: call is_safe([], 0)", "5: row = 0"]


def test_a_helper_that_fails_or_recurses_unforeseen_is_shown():
    source = """
        def check(n):
            ratio = n - 1
            return 1 / ratio
        def again(n):
            return n and eval("again")(n - 1)
        def down(n):
            return again(1) + check(n) + down(n - 1)
    """
    assert said(source, "down(1)", "call", "set", "raise") == [
        "6: call down(1)",
        "4: call again(1)",
        "4: call again(0)",
        "1: call check(1)",
        "3: check(1) raises ZeroDivisionError: division by zero",
    ]
    assert traced(source, "down(1)").steps[-1].variables == {"n": "1", "ratio": "0"}


def test_a_generator_yields_and_goes_on():
    source = "def up(n):\n    if n:\n        yield from up(n - 1)\n        yield n\n"
    assert said(source, "up(1)", "yield", "wake") == ["4: up(1) yields 1", "4: up(1) goes on"]


@pytest.mark.parametrize(
    "source",
    [
        f"from unrecurse import unrecurse\n@unrecurse\n{FACT}",
        f"import unrecurse\n@unrecurse.unrecurse(max_depth=5)\n{FACT}",
        f"from unrecurse import unrecurse\n\n{FACT}fact = unrecurse(fact, max_depth=5)",
    ],
)
def test_a_decorated_function_runs_as_written(source):
    assert [step.line for step in traced(source, "fact(1)").steps] == [3, 3, 5, 6, 6]


def test_neither_the_import_nor_a_repr_is_traced(capsys):
    source = f"{FACT}fact(9)\nclass Odd(int):\n    __repr__ = lambda s: print(1) or str(fact(3))\n"
    assert said(source, "fact(Odd())") == ["1: call fact(6)", "3: fact(6) returns 1"]
    assert capsys.readouterr().out == ""


def test_an_error_shows_the_steps_down_to_it_and_writes_the_page(command, tmp_path):
    source = "def total(xs):\n    return xs[0] + total(xs[1:])\n"
    status, out, _ = command("trace", source, "total([1, 2])")
    assert status == 2
    assert out.split("\n")[4:] == [
        "   4     2  | | total([]) raises IndexError: list index out of range",
        "",
        "total([1, 2]) fails with IndexError: list index out of range",
        "It is raised in total([]), on line 2: return xs[0] + total(xs[1:])",
        "",
    ]
    assert command("trace", source, "total([1, 2])", "--html", "page.html").status == 2
    assert "IndexError" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("source", "expression", "words"),
    [
        (FACT, "fact(-1)", "fact(-1) -> fact(-2) -> fact(-3)"),
        ("def f(n):\n    a = 1; print(n)\n    b = 2\n    c = 3\n    f(n)\n", "f(1)", "same argum"),
        ("import functools\n@functools.cache\ndef f(n):\n    return f(n + 1)\n", "f(1)", "f(2)"),
        ("def f(n):\n    yield from f(n + 1)\n", "f(1)", "f(2)"),
        ("def f(n):\n    return sorted([n + 1], key=f)\n", "f(1)", "f(2)"),
    ],
)
def test_a_missing_base_case_takes_a_few_lines(command, source, expression, words):
    status, out, _ = command("trace", source, expression)
    assert status == 2 and out.count("\n") <= 6
    assert words in out and "base case" in out and "--max-steps" not in out


def test_a_runaway_through_c_does_not_crash_at_the_greatest_depth(tmp_path):
    (tmp_path / "program.py").write_text("def f(n):\n    return sorted([n + 1], key=f)\n")
    command = [
        sys.executable,
        "-m",
        "unrecurse",
        "trace",
        "program.py",
        "f(1)",
        "--max-steps=50000",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 2 and "base case" in done.stdout


def test_a_forgotten_return_is_told_from_one_that_is_written():
    source = "def f(n):\n    if n == 0: return\n    f(n - 1)\n"
    assert said(source, "f(1)", "return", "end") == [
        "2: f(0) returns None",
        "3: f(1) ends, returning None",
    ]


def test_more_steps_allow_more_depth():
    source = "def down(n):\n    return n and down(n - 1)\n"
    assert traced(source, "down(1500)", limit=5000).ending.result == "0"


def test_an_endless_loop_is_named(command, monkeypatch):
    monkeypatch.setattr("unrecurse.views.trace.recorder.IDLE_LINES", 1000)
    source = "def f(n):\n    while n:\n        pass\n"
    status, out, _ = command("trace", source, "f(1)")
    assert status == 2 and re.search("endless loop, at line [23]", out)


def test_texts_get_shorter_past_their_budget_without_seeming_to_change(monkeypatch):
    monkeypatch.setattr("unrecurse.views.trace.values._BUDGET", 3000)
    source = "def f(n, xs):\n    if n:\n        f(n - 1, xs)\n    print('x' * 500)\n"
    steps = traced(source, "f(5, [*range(999)])").steps
    assert [len(steps[at].variables["xs"]) for at in (0, -1)] == [1000, 100]
    assert len(steps[-2].value) == 101 and "set" not in (step.event for step in steps)


def test_a_long_run_is_cut_and_says_so(command):
    status, out, _ = command("trace", example("fibonacci"), "fib(40)", "--max-steps", "30")
    assert status == 0 and "was cut at 30 steps" in out and "--max-steps" in out
    assert re.search(r"\(\d+ more\)", out)


def test_the_program_cannot_swallow_the_cut(command):
    source = f"{FACT}def main():\n    try:\n        fact(99)\n    except:\n        print('more')"
    out = command("trace", source, "main()", "--max-steps", "5").out
    assert "was cut at 5 steps" in out and "\nmore" not in out


@pytest.mark.parametrize("reading", ["input()", "sys.stdin.buffer.readline()"])
def test_input_at_the_top_level_gets_a_hint(command, monkeypatch, reading):
    source = f"import sys\n{FACT}def main():\n    return int({reading})\nN = main()\n"
    for data, status in ((b"", 2), (b"3\n", 0)):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        finished = command("trace", source, "fact(N)")
        assert finished.status == status and ("fact(N) = 6" in finished.out) == bool(data)
        assert finished.err.startswith("program.py:8: note: this line reads input")
        assert '`if __name__ == "__main__":`' in finished.err


@pytest.mark.parametrize(
    ("source", "expression", "message"),
    [
        (FACT, "nope(3)", "no function is named `nope` in program.py"),
        (FACT, "fact(", "`fact(` is not an expression"),
        (FACT, "x = 1", "`x = 1` is not an expression"),
        (FACT, "fact()", "`fact()` failed: TypeError: fact() missing 1 required"),
        (FACT, "abs(1)", "`abs(1)` calls no function of program.py"),
        (FACT + "raise SystemExit(3)", "fact(1)", "imported, on line 5: SystemExit: 3"),
        ("import sys\ndef f():\n    sys.settrace(None)\n", "f()", "took over"),
        ("def f(:", "f()", "syntax error"),
    ],
)
def test_with_nothing_to_show_there_is_one_message(command, source, expression, message):
    status, out, err = command("trace", source, expression)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_the_page_never_replaces_the_program(command, tmp_path):
    assert command("trace", FACT, "fact(1)", "--html", "program.py").status == 2
    assert (tmp_path / "program.py").read_text() == FACT
    assert "cannot be written" in command("trace", FACT, "fact(1)", "--html", "no/page.html").err


def test_a_file_as_windows_saves_it_gives_the_same_steps(command):
    source = "def fib(n):\n    return len('é') if n < 2 else len('ü') * fib(n - 1) + fib(n - 2)\n"
    saved = b"\xef\xbb\xbf" + source.replace("\n", "\r\n").encode()
    clean = command("trace", source, "fib(2)")
    assert command("trace", saved, "fib(2)") == clean and "return 1 * _ + fib(0)" in clean.out


def test_values_and_output_cannot_drive_the_terminal(command):
    source = f"{FACT}class Loud(int):\n    __repr__ = lambda self: '\\x1b[2J'\n"
    out = command("trace", source, "fact(Loud()), print('\\x1b[3J')").out
    assert "\x1b" not in out and "\\x1b[2J" in out and "\\x1b[3J" in out


@pytest.mark.parametrize(
    ("name", "expression", "label"),
    [
        ("fibonacci", "fib(3)", "fib(1)"),
        ("cek", "evaluate(App(FIRST, IDENTITY), {})", "evaluate(Lam('x', ...), {})"),
        ("queens", "solve(4)", "place(queens=[0])"),
        ("merge_sort", "merge_sort([5, 2, 8, 1, 9, 3])", "sort(low=0, high=3)"),
    ],
)
def test_labels_show_the_arguments_that_differ(name, expression, label):
    assert list(traced(example(name), expression).labels.values())[2] == label
