import json
from pathlib import Path

import pytest

FACT = """
def fact(n):
    if n == 0:
        return 1
    return n * fact(n - 1)
"""


@pytest.fixture
def cycles(command):
    def explain(source, *arguments):
        status, out, _ = command("explain", source, "--format", "json", *arguments)
        assert status == 0
        return json.loads(out)["cycles"]

    return explain


def kinds(machine):
    return [(call["line"], call["kind"]) for call in machine["calls"]]


def test_the_general_machine_is_shown_and_the_variant_is_named(cycles):
    (cycle,) = cycles(FACT)
    assert cycle["functions"] == ["fact"]
    assert kinds(cycle) == [(4, "stacked")]
    assert [frame["saves"] for frame in cycle["frames"]] == [["n"]]
    assert cycle["stack"] == "values"
    variant = cycle["variant"]
    assert variant["guard"].startswith("type(n) is int")
    assert (kinds(variant), variant["frames"]) == ([(4, "accumulated")], [])


def test_the_text_says_what_the_json_does(command):
    assert command("explain", FACT, "--brief").out.split("\n")[:4] == [
        "program.py:1: fact",
        "  line 4: fact(n - 1): not a tail call: its result is used afterwards",
        "  frame AfterFact waits for fact(n - 1) and saves n",
        "  stack: a list with one kind of frame",
    ]


def test_a_sum_is_no_tail_call_although_the_compiler_can_accumulate_it(cycles):
    (cycle,) = cycles("def count(xs):\n    return 1 + count(xs[1:]) if xs else 0\n")
    assert (kinds(cycle), cycle["stack"]) == ([(2, "stacked")], "counter")
    assert (kinds(cycle["variant"]), cycle["variant"]["stack"]) == ([(2, "accumulated")], "none")


def test_a_cache_adds_nothing_to_the_frames(cycles, command):
    source = (
        "import functools\n@functools.lru_cache(64)\ndef f(n):\n    return n and f(n - 1) + n\n"
    )
    assert [frame["saves"] for frame in cycles(source)[0]["frames"]] == [["n"]]
    assert "its cache is bounded" in command("explain", source).out


def test_frames_that_save_nothing_are_a_counter(cycles):
    (cycle,) = cycles("def wrap(read):\n    return [wrap(read)] if read() else []\n")
    assert (cycle["stack"], cycle["frames"][0]["saves"]) == ("counter", [])


def test_a_method_of_another_object_is_guarded(cycles):
    (cycle,) = cycles("""
        class Tree:
            def size(self):
                return 1 + sum(child.size() for child in self.children)
    """)
    assert (cycle["functions"], kinds(cycle)) == (["Tree.size"], [(3, "guarded")])
    assert "the rest of self.children" in cycle["frames"][0]["saves"]


def test_bookkeeping_is_not_among_the_saves(cycles):
    (cycle,) = cycles("""
        def ackermann(m, n):
            if m == 0:
                return n + 1
            if n == 0:
                return ackermann(m - 1, 1)
            return ackermann(m - 1, ackermann(m, n - 1))
    """)
    assert kinds(cycle) == [(5, "tail"), (6, "tail"), (6, "stacked")]
    (frame,) = cycle["frames"]
    assert {*frame["saves"], *frame["keeps"]} <= {"m", "n", "m - 1"}


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        ("def f(n):\n    print(locals())\n    return n and f(n - 1)\n", 3, "locals"),
        ("def f(xs):\n    return sorted(xs, key=f)\n", 2, "builtin"),
        ("import x\n@x.logged\ndef f(n):\n    return n and f(n - 1)\n", 4, "decorator"),
    ],
)
def test_what_cannot_be_compiled_is_left_to_segments(cycles, source, line, words):
    (cycle,) = cycles(source)
    assert kinds(cycle) == [(line, "segments")]
    assert words in cycle["calls"][0]["reason"]


def test_a_map_that_reduce_consumes_is_explained(cycles):
    source = "import functools\ndef f(t):\n    return functools.reduce(max, map(f, t), 0)\n"
    (cycle,) = cycles(source)
    assert kinds(cycle) == [(3, "guarded")]


RETRY = """
def retry(n):
    try:
        return 1 / n
    except ZeroDivisionError:
        return retry(n + 1)
"""


def test_the_driver_is_named_with_its_cause(cycles, command):
    (cycle,) = cycles(RETRY)
    assert cycle["stack"] == "generators"
    assert "paused generator" in cycle["calls"][0]["reason"]
    for stage in ("raw", "cps"):
        assert "paused generators" in command("explain", RETRY, "--stage", stage).err


def test_machine_code_is_shown_or_refused_with_its_reason(command):
    marked = "from unrecurse import unrecurse\n@unrecurse(jit=True)"
    assert "jit=True compiles it to machine code" in command("explain", marked + FACT).out
    assert "define " in command("explain", FACT, "--stage", "llvm").out
    awaiting = marked + "\nasync def f(xs):\n    async with xs:\n        await f(xs[1:])\n"
    assert "gets no machine code" in command("explain", awaiting, "--stage", "llvm").err


def test_the_decorators_way_is_told_where_it_differs(command):
    source = (Path(__file__).parents[3] / "examples/brackets.py").read_bytes()
    assert "@unrecurse uses paused generators instead" in command("explain", source).out
    bounded = "from functools import lru_cache\n@lru_cache(maxsize=8)" + FACT
    assert "@unrecurse leaves it as written" in command("explain", bounded).out
    assert "instead" not in command("explain", FACT).out


def test_tail_true_lets_go_of_everything(cycles):
    (cycle,) = cycles("""
        from unrecurse import unrecurse

        @unrecurse(tail=True)
        def drain(n):
            tmp = open(n)
            return n and drain(n - 1)
    """)
    assert (kinds(cycle), cycle["keep_alive"]) == ([(6, "tail")], False)


def test_function_narrows_the_output(cycles, command):
    source = FACT + "def other(n):\n    return n and other(n - 1)\n"
    assert [cycle["functions"] for cycle in cycles(source, "--function", "other")] == [["other"]]
    assert FACT.strip() in command("explain", source, "--function", "other", "--stage", "cps").out


def test_an_unknown_function_is_one_message(command):
    assert command("explain", FACT, "--function", "nope") == (
        2,
        "",
        "unrecurse: error: no function is named `nope` in program.py\n",
    )


def test_no_recursion_and_bad_syntax_are_told(cycles, command):
    assert cycles("x = 1\n") == []
    assert command("explain", "x = 1\n") == (0, "", "No recursion in program.py.\n")
    status, _, err = command("explain", "def f(:\n")
    assert status == 2 and err.startswith("program.py:1:") and err.count("\n") == 1


def test_a_byte_order_mark_and_crlf_change_nothing(cycles):
    assert cycles(b"\xef\xbb\xbf" + FACT.lstrip().replace("\n", "\r\n").encode()) == cycles(FACT)
