"""IR in and IR out, for each pass. cases/ has a file for each, named and grouped as the source is.

A case is a `## title`, optionally a line `ints: NAME...` with the parameters that a guard has found
to be ints, the IR that goes in, a line `=>`, and the IR that comes out. `--update-snapshots`
rewrites the last part.
"""

import re
from pathlib import Path

import pytest
from passes.reader import read_program
from passes.steps import STEPS, Given

import unrecurse.passes
from unrecurse.ir.printer import show_program
from unrecurse.ir.verifier import verify

FOLDER = Path(__file__).with_name("cases")
CASE = re.compile(r"(?ms)^## ([^\n]+)\n(?:ints: ([^\n]+)\n)?(.*?)^=>\n(.*?)(?=^## |\Z)")
FILES = sorted(FOLDER.glob("*/*.txt"))


def outcome(path, ints, text):
    program = read_program(text)
    verify(program)
    result = STEPS[path.stem](Given(program, (ints or "").split()))
    if isinstance(result, str):
        return result
    verify(result)
    is_same = show_program(result) == show_program(read_program(text))
    return "unchanged" if is_same else show_program(result)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_pass(path, request):
    text = path.read_text()
    assert len(CASE.findall(text)) == text.count("## ") > 0

    def with_outcome(case):
        head = case[0][: case.start(4) - case.start()]
        return f"{head}{outcome(path, case[2], case[3])}\n\n"

    actual = CASE.sub(with_outcome, text).rstrip() + "\n"
    if request.config.getoption("--update-snapshots"):
        path.write_text(actual)
    assert actual == path.read_text()


def test_every_pass_has_cases():
    source = Path(unrecurse.passes.__file__).parent
    passes = {path.relative_to(source).with_suffix("") for path in source.glob("*/[a-z]*.py")}
    assert passes == {path.relative_to(FOLDER).with_suffix("") for path in FILES}
