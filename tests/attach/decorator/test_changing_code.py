"""Code, defaults and partners that change after decoration take effect at every depth."""

import sys
from unittest import mock

import pytest
from ways import load

from unrecurse.attach.decorator.ways import recorded

DEEP = 3000
each_depth = pytest.mark.parametrize("depth", [4, DEEP])

CYCLES = {
    "machine": "return n and {callee}(n - 1) + {step}",
    "driver": "try: raise KeyError\n    except KeyError: return n and {callee}(n - 1) + {step}",
}


def pair(body, step, decorator="@unrecurse"):
    return (
        f"@unrecurse\ndef even(n):\n    {body.format(callee='odd', step=step)}\n"
        f"{decorator}\ndef odd(n):\n    {body.format(callee='even', step=step)}\n"
    )


@each_depth
@pytest.mark.parametrize("way", CYCLES)
@pytest.mark.parametrize("decorator", ["@unrecurse", ""])
def test_a_partners_code_is_replaced(decorator, way, depth, tmp_path, small_c_stack):
    module = load(pair(CYCLES[way], 1, decorator), "decorator", tmp_path)
    with recorded() as ways:
        assert module.even(DEEP) == DEEP
    assert way in {taken for _, taken in ways}
    module.odd.__code__ = load(pair(CYCLES[way], 3), "plain", tmp_path).odd.__code__
    assert module.even(depth) == 2 * depth


@pytest.mark.parametrize(
    "body",
    [
        "return 0 if n == 0 else f(n - 1) + 1",
        "return n and f(n - 1) + len([n])",
        "yield n\n    if n: yield from f(n - 1)",
    ],
    ids=["ints", "objects", "generator"],
)
def test_any_code_may_take_the_place_of_a_decorated_functions(body, tmp_path):
    f = load(f"@unrecurse\ndef f(n):\n    {body}\n", "decorator", tmp_path).f
    other = load(f"def f(n):\n    {body.replace('n - 1', 'n - 2')}\n", "plain", tmp_path).f
    f.__code__ = other.__code__
    assert list(f(4)) == [4, 2, 0] if "yield" in body else f(4) == 2


def test_a_cycle_that_starts_in_its_machine_follows_changes(tmp_path):
    text = """
        @unrecurse(tail=True)
        def even(n): return odd(n - 1) if n else "even"
        def odd(n): return even(n - 1) if n else "odd"
        """
    module = load(text, "decorator", tmp_path)
    assert [module.even(3), module.even(3)] == ["odd", "odd"]
    with mock.patch.object(module, "odd", str):
        assert module.even(3) == "2"
    assert module.even(3) == "odd"
    module.odd.__code__ = (lambda n: "new").__code__
    assert module.even(3) == "new"


@each_depth
def test_a_patched_partner_is_called(depth, tmp_path):
    module = load(pair(CYCLES["machine"], 1), "decorator", tmp_path)
    with mock.patch.object(module, "odd", wraps=module.odd) as patched:
        assert module.even(depth) == depth
    assert patched.call_count == depth // 2


@pytest.mark.parametrize("removal", ["f.__defaults__ = None", "f.__kwdefaults__ = {}"])
@pytest.mark.parametrize("suspends", [False, True])
def test_a_default_that_is_removed_is_missed(suspends, removal, tmp_path):
    call = "f(n - 1, 1, b=2) if n > 1 else f(0)"
    result = f"(yield from ({call}))" if suspends else call
    text = f"""
        @unrecurse
        def f(n, a=1, *, b=2):
            return n and ({result})

        {removal}
        """
    messages = set()
    for way, depth in ("plain", 4), ("decorator", 4), ("decorator", DEEP):
        with pytest.raises(TypeError, match="missing 1 required") as caught:
            list(load(text, way, tmp_path).f(depth, 1, b=2))
        messages.add(str(caught.value))
    assert len(messages) == 1


@pytest.mark.parametrize("mode", ["2", "2 --full"])
def test_autoreload(mode, project):
    versions = ["from unrecurse import unrecurse\n" + pair(CYCLES["machine"], n) for n in (1, 2, 3)]
    cells = "%load_ext autoreload", f"%autoreload {mode}", "import lib\nfrom lib import even, odd"
    program = f"""
        import os, pathlib
        from IPython.core.interactiveshell import InteractiveShell

        shell = InteractiveShell.instance()
        for number, text in enumerate({versions!r}):
            pathlib.Path("lib.py").write_text(text)
            os.utime("lib.py", (2e9 + 10 * number,) * 2)
            for cell in () if number else {cells!r}:
                shell.run_cell(cell).raise_error()
            shell.run_cell("print(even(4), odd({DEEP}), lib.even({DEEP}))").raise_error()
        """
    project.write("program.py", program)
    done = project.python("program.py", IPYTHONDIR=str(project.root / "ipython"))
    expected = [f"{4 * n} {DEEP * n} {DEEP * n}" for n in (1, 2, 3)]
    assert (done.stdout.splitlines(), done.stderr) == (expected, "")


@each_depth
def test_a_generator_that_another_file_makes_a_coroutine(depth, tmp_path):
    import types

    text = """
        async def leaf(): return 1

        @unrecurse
        def f(n):
            if n: return (yield from f(n - 1)) + 1
            return (yield from leaf())
        """
    f = types.coroutine(load(text, "decorator", tmp_path).f)
    with pytest.raises(StopIteration) as stop:
        next(f(depth))
    assert stop.value.value == depth + 1


@pytest.mark.parametrize("above", ["", "kept = unrecurse(f)"])
def test_annotations_that_a_lower_decorator_has_edited(above, tmp_path):
    text = f"""
        def typed(function):
            function.__annotations__["return"] = str
            return function

        {"" if above else "@unrecurse"}
        @typed
        def f(n: int): return n and f(n - 1)
        {above or "kept = f"}
        """
    assert load(text, "decorator", tmp_path).kept.__annotations__ == {"n": int, "return": str}


@pytest.mark.skipif(sys.version_info < (3, 14), reason="needs 3.14")
@pytest.mark.parametrize("spelling", ["@unrecurse\ndef f{}", "def f{}\nf = unrecurse(f)"])
def test_annotations_are_not_evaluated_early(spelling, tmp_path):
    text = spelling.format("(n: Later): return n and f(n - 1)") + "\nclass Later: pass"
    module = load(text, "decorator", tmp_path)
    assert module.f.__annotations__ == {"n": module.Later}
