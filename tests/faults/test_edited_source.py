"""The code that was imported is what runs, whatever has happened to its file since."""

import gc
import os
import weakref

import pytest
from faults.shapes import COMPILED, text_of

DEEP = 1200
EDITS = {
    "changed": lambda text: text.replace("bottom()\n", "bottom() + 7\n"),
    "moved": lambda text: "\n\n" + text,
    "broken": lambda text: text + "def (",
    "emptied": lambda _: "",
}


def run_with_stale_file(load, text, edited):
    module = load("edited", text=edited if edited.endswith("\n") else "\n")
    module.path.write_text(edited)
    exec(compile(text, str(module.path), "exec"), vars(module))
    return module.run(DEEP), module.run(DEEP + 1)


@pytest.mark.parametrize(
    ("shape", "edit"),
    [*((shape, "changed") for shape in COMPILED), *(("mutual", edit) for edit in EDITS)],
)
def test_edited_before_decoration(shape, edit, load):
    text = text_of(shape)
    assert run_with_stale_file(load, text, EDITS[edit](text)) == (DEEP, DEEP + 1)


@pytest.mark.parametrize("shape", COMPILED)
def test_edited_between_decoration_and_the_first_call(shape, load):
    module = load(shape)
    module.path.write_text(EDITS["changed"](text_of(shape)))
    assert module.run(DEEP) == DEEP


@pytest.mark.parametrize("shape", ["mutual", "class"])
def test_only_the_partner_is_edited(shape, load):
    text = text_of(shape)
    assert run_with_stale_file(load, text, text.replace("return 1 +", "return 2 +")) == (
        DEEP,
        DEEP + 1,
    )


def test_only_a_helper_or_an_import_is_edited(load):
    text = text_of("direct").replace("walk(n - 1) + 1", "sum(walk(m) for m in [n - 1])")
    text += "def sum(values): return next(values) + 1\n"
    assert run_with_stale_file(load, text, text.replace("def sum", "def add")) == (DEEP, DEEP + 1)


def test_only_a_default_is_edited(load):
    text = text_of("direct").replace("walk(n):", "walk(n, step=1):").replace("+ 1", "+ step")
    assert run_with_stale_file(load, text, text.replace("step=1", "step=2")) == (DEEP, DEEP + 1)


def test_a_decorator_that_the_text_cannot_name_is_still_known(load):
    optional = "try:\n    from unrecurse import *\nexcept ImportError:\n    unrecurse = lambda f: f"
    text = text_of("cached").replace("from unrecurse import unrecurse", optional)
    assert load("optional", text=text).run(600_000) == 600_000  # too deep for segments


@pytest.mark.skipif(not os.path.exists("/dev/stdin"), reason="needs /dev/stdin")
def test_a_file_name_that_is_a_pipe_is_not_read(project):
    program = (
        f"exec(compile({text_of('direct')!r}, '/dev/stdin', 'exec')); print(run(3000), input())"
    )
    assert project.output(program, stdin="mine\n") == "3000 mine"


def test_code_that_is_gone_is_not_kept(load):
    code = weakref.ref(load("direct").walk.__code__)
    gc.collect()
    assert code() is None


def test_the_file_is_gone(load):
    module = load("nested")
    module.path.unlink()
    module.walk = module.make(2)
    assert module.run(DEEP) == 2 * DEEP
