"""Whole texts through the real compiler."""

import ast
from textwrap import dedent

import pytest

from unrecurse.compiler.convert import convert_cycle
from unrecurse.rewrite.convert import UnconvertedWarning, convert_source
from unrecurse.rewrite.job import convert_text

DEEP = 5000
IMPORT = "from unrecurse import unrecurse\n"


def counter(name, decorator=""):
    return f"{decorator}def {name}(n):\n    return [{name}(n - 1)[0] + 1] if n else [0]\n"


PRYING = "def pry(n):\n    return pry(n - 1) if n else locals()\n"


def load(text):
    exec(text, names := {})
    return names


@pytest.mark.parametrize("style", ["loop", "fast", "generator"])
def test_only_the_function_changes_and_only_once(style):
    head, tail = '"""Doc."""\nimport  os\n', "\n\nx  =  {'a':1}  # odd\n"
    text = convert_source(f"{head}\n\n{counter('f')}{tail}", style)
    assert text.startswith(head) and text.endswith(tail)
    assert "def f(n):  # unrecurse: converted\n" in text
    assert load(text)["f"](DEEP) == [DEEP]
    assert convert_source(text, style) == text


@pytest.mark.parametrize("style", ["loop", "fast", "generator"])
def test_every_comment_survives_once(style):
    before = dedent('''\
        def size(tree):  # c1
            """Doc."""
            # c2
            total = 0x1  # c3
            for child in tree:  # c4
                total += size(  # c5
                    child  # c6
                )  # c7
                # c8
            else:  # c9
                total += 0
            return total  # c0
        ''')
    text = convert_source(before, style)
    assert [text.count(f"# c{n}") for n in range(10)] == [1] * 10
    assert "0x1" in text
    size = load(text)["size"]
    assert (size([[], [[]]]), size.__doc__) == (4, "Doc.")


def test_nested_cycles_and_positions_in_the_users_text():
    before = dedent("""\
        from unrecurse import unrecurse
        @unrecurse
        def outer(n):
            def inner(k):
                return 1 + inner(k - 1) if k else 0
            return outer(n - 1) + 1 if n else inner(5000)
        def second(n):
            def third(k):
                return 1 + third(k - 1) if k else 0
            return second(n - 1) if n else ("é", locals())
        """)
    outcome = convert_text(before, "loop")
    assert sorted(outcome.converted) == [(3, 1), (4, 5), (8, 5)]
    assert [remark.place for remark in outcome.remarks] == [(10, 42)]
    assert load(outcome.text)["outer"](DEEP) == 2 * DEEP
    assert convert_text(outcome.text, "loop").text == outcome.text


@pytest.mark.parametrize("style", ["loop", "fast", "generator"])
def test_each_cycle_keeps_its_own_limit(style):
    before = IMPORT + counter("f", "@unrecurse(max_depth=10**4)\n") + counter("g")
    text = convert_source(before, style, max_depth=2000)
    later = load(convert_source(text + counter("h"), style, max_depth=20_000))
    for name, limit in ("f", 10_000), ("g", 2000), ("h", 20_000):
        assert later[name](limit - 600) == [limit - 600]
        with pytest.raises(RecursionError):
            later[name](limit + 600)


def test_function_leaves_the_others_and_their_decorators():
    other = counter("g", "@unrecurse\n")
    text = convert_source(IMPORT + counter("f", "@unrecurse\n") + other, functions="f")
    assert IMPORT in text and text.endswith(other)
    assert text.count("@unrecurse") == 1
    rest = convert_source(text)
    assert "import unrecurse" not in rest and rest.count("import sys") == 1
    assert load(rest)["g"](DEEP) == [DEEP]


@pytest.mark.parametrize("style", ["loop", "generator"])
def test_lambdas_that_share_a_line(style):
    before = "f = lambda n: 1 + f(n - 1) if n else 0; g = lambda n: 2 + g(n - 1) if n else 0\n"
    text = convert_source(before, style)
    names = load(text)
    assert (names["f"](DEEP), names["g"](DEEP)) == (DEEP, 2 * DEEP)
    again = convert_text(text, style)
    assert (again.text, again.remarks) == (text, [])


def test_a_broken_tail_promise_is_told():
    outcome = convert_text(IMPORT + counter("f", "@unrecurse(tail=True)\n"), "loop")
    assert "is converted without tail=True" in outcome.remarks[-1].message
    assert load(outcome.text)["f"](DEEP) == [DEEP]


def test_ignored_functions_stay():
    text = counter("f").replace(":\n", ":  # unrecurse: ignore\n")
    assert convert_source(text) == text


def test_what_is_left_is_told():
    with pytest.warns(UnconvertedWarning, match="line 2: `pry` is not converted"):
        assert convert_source(PRYING) == PRYING


@pytest.mark.parametrize("wrapper", ["functools.cache", "functools.lru_cache(None)", "memoize"])
def test_a_wrapper_that_is_assigned_is_told(wrapper):
    text = f"import functools\n{counter('f')}f = {wrapper}(f)\n"
    with pytest.warns(UnconvertedWarning, match="line 4: `f` is not converted: .* this wrapper"):
        convert_source(text)


def test_style_fast_keeps_shallow_input_out_of_the_driver():
    text = dedent("""
        def paths(n, mark="."):
            if n == 0:
                yield ""
            for path in paths(n - 1) if n else ():
                yield path + mark
        """)
    names = load(convert_source(text, style="fast"))
    assert list(names["paths"](DEEP, "!")) == ["." * (DEEP - 1) + "!"]
    del names["_ur_Outermost"]
    assert list(names["paths"](50)) == ["." * 50]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("max_depth", [None, 3 * DEEP])  # the second has no plain levels
def test_style_fast_drives_a_generator_that_a_function_returns(max_depth):
    text = dedent("""
        def walk(n):
            "Doc."
            return _walk(n, []) if n >= 0 else iter(())
        def _walk(n, seen):
            yield from walk(n - 1)
            yield n + sum(walk(-1))
        """)
    converted = convert_source(text, style="fast", max_depth=max_depth)
    names = load(converted)
    assert "_ur_Outermost" in names and names["walk"].__doc__ == "Doc."
    assert list(names["walk"](DEEP)) == [*range(DEEP + 1)]
    assert convert_source(converted, style="fast", max_depth=max_depth) == converted


def test_a_dropped_decorator_is_told():
    outcome = convert_text(f"{IMPORT}@unrecurse\ndef f(x):\n    return x()\n", "loop")
    assert outcome.text == "def f(x):\n    return x()\n"
    (remark,) = outcome.remarks
    assert "`f` loses @unrecurse" in remark.message and not remark.is_left


def test_output_that_does_not_compile_is_never_accepted():
    broken = {("f", "loop"), ("g", "loop"), ("g", "generator")}

    def compiler(document, cycle, options):
        conversion = convert_cycle(document.module, cycle, options)
        member = cycle.members[0]
        if (member.name, options.style) in broken:
            conversion.replacements[member.node].body.append(ast.Break())
        return conversion

    outcome = convert_text(counter("f") + counter("g") + counter("h"), "loop", compiler=compiler)
    assert sorted(outcome.converted.values()) == ["f", "h"]
    assert counter("g") in outcome.text
    assert ["cannot compile" in remark.message for remark in outcome.remarks] == [True]
    assert load(outcome.text)["f"](DEEP) == [DEEP]


def test_a_sum_of_2000_terms():
    text = convert_source("def f(n):\n    return 0 if n == 0 else f(n - 1)" + " + 1" * 2000)
    assert load(text)["f"](1500) == 1500 * 2000


def test_1000_elif_arms():
    arms = "".join(f"    elif n == {n}:\n        return f(n - 1) + 1\n" for n in range(1, 1001))
    text = convert_source(f"def f(n):\n    if n == 0:\n        return 0\n{arms}")
    assert load(text)["f"](1000) == 1000


def test_bad_arguments():
    with pytest.raises(SyntaxError):
        convert_source("def f(:")
    with pytest.raises(ValueError, match="style must be"):
        convert_source("", "quick")
    with pytest.raises(ValueError, match="no function is named 'g'"):
        convert_source(counter("f"), functions=["g"])
