"""Test runners, debuggers, profilers, shells and type checkers, each run for real."""

import json
import re
import sys
import zipfile
from pathlib import Path

import pytest
from faults.shapes import COMPILED, SHAPES, text_of

import unrecurse

RUN_ALL = "import everything; print([module.run(3000) for module in everything.modules])"
ALL_RIGHT = str([3000] * len(SHAPES))
COUNT = """\
from unrecurse import unrecurse
@unrecurse
def count(n):
    assert n != -5, "below zero"
    return n and count(n - 1) + 1

"""
EARLIER_IMPORTS = """\
import math
@unrecurse
@functools.cache
def count(n):
    return n and count(math.floor(n - 1)) + 1
print(count(600_000))
"""
TOO_DEEP_FOR_SEGMENTS = 600_000


def test_pytest_explains_assertions_in_decorated_functions(project):
    tests = """
@unrecurse
def length(n):
    return n and length(n - 1) + 1

def test_compiled():
    assert length(600_000) == 600_000

def test_rewritten():
    assert count(3000) == 3000

def test_assertion():
    count(-1)

def test_failure():
    length(2.5 + len([] + 1))

def test_deep_failure():
    import the_mutual
    the_mutual.bottom = None
    the_mutual.run(3000)
"""
    project.write("test_it.py", COUNT + tests)
    report = project.python("-m", "pytest", "-q", "-p", "no:hypothesispytest", "test_it.py").stdout
    assert "3 failed, 2 passed" in report and "INTERNALERROR" not in report
    assert "assert -5 != -5" in report
    assert re.search(r">\s+return bottom\(\)", report)


@pytest.mark.parametrize("branch", [[], ["--branch"]])
def test_coverage_counts_the_lines_that_plain_python_would(branch, project):

    def missing(depths, **environment):
        program = f"import everything\nfor m in everything.modules: [*map(m.run, {depths})]\n"
        project.write("program.py", program)
        done = project.python("-m", "coverage", "run", *branch, "program.py", **environment)
        assert (done.returncode, done.stderr) == (0, "")
        done = project.python("-m", "coverage", "json", "-o", "-")
        files = json.loads(done.stdout)["files"]
        keys = "missing_lines", "missing_branches"
        return {s: [files[f"the_{s}.py"].get(key) for key in keys] for s in SHAPES}

    assert missing([6]) == missing([6], UNRECURSE="off")
    deep, plain = missing([3001]), missing([7], UNRECURSE="off")
    for cycle in ("mutual", "class"):  # their machine has the user's lines, but not their jumps
        del deep[cycle][1], plain[cycle][1]
    assert deep == plain


@pytest.mark.parametrize("shape", COMPILED)
def test_pdb_stops_at_a_line_and_shows_its_variables(shape, project):
    text = text_of(shape)
    line = text[: text.index("bottom()\n", text.index("def walk"))].count("\n") + 1
    project.write("program.py", text + "print('result', run(6))\n")
    commands = f"break {line}\ncontinue\np ('n is', n)\nwhere\ncontinue\nquit\n"
    output = project.python("-m", "pdb", "program.py", stdin=commands).stdout
    assert f"program.py({line})walk()" in output
    assert "('n is', 0)" in output and "result 6" in output


def test_a_breakpoint_call_shows_the_variables_as_written(project):
    text = text_of("direct").replace("return bottom()", "breakpoint()\n        return bottom()")
    project.write("program.py", text + "run(6)\n")
    assert "('n is', 0)" in project.python("program.py", stdin="p ('n is', n)\ncontinue\n").stdout


def test_pdb_post_mortem(project):
    program = text_of("mutual") + "bottom = None\nrun(3001)\n"
    project.write("program.py", program)
    commands = "continue\nup\nup\nlist\nwhere\nquit\nquit\n"
    done = project.python("-m", "pdb", "program.py", stdin=commands)
    assert "partner()\n-> return bottom()" in done.stdout
    assert "walk()\n-> return partner(n - 1) + 1" in done.stdout
    assert "***" not in done.stdout


def test_cprofile_uses_the_functions_own_names(project):
    program = """
        import cProfile, pstats, everything

        for module in everything.modules[:-1]:
            with cProfile.Profile() as profile:
                assert module.run(3000) == 3000
            places = pstats.Stats(profile).stats
            names = {name for file, _, name in places if file == module.__file__}
            linking = {"_ur_maker"}
            assert {"walk"} <= names <= {"run", "finish", "walk", "partner", "bottom", *linking}
        print("done")
        """
    assert project.output(program) == "done"


def test_doctest_finds_examples_and_compiles_what_they_define(project):
    text = '''
        from unrecurse import unrecurse

        @unrecurse
        def count(n):
            """
            >>> count(3000)
            3000
            >>> @unrecurse
            ... def other(n):
            ...     return n and other(n - 1) + 1
            >>> other(600_000)
            600000
            """
            return n and count(n - 1) + 1
        '''
    project.write("documented.py", text)
    done = project.python("-m", "doctest", "-v", "documented.py")
    assert done.returncode == 0 and "3 passed" in done.stdout, done.stdout


def test_ipython_cells_are_compiled(project):
    cells = [text_of(shape) + f"print(run({TOO_DEEP_FOR_SEGMENTS}))" for shape in COMPILED]
    cells.append(EARLIER_IMPORTS)
    cells.append("import asyncio\n" + COUNT + "await asyncio.sleep(0)\nprint(count(600_000))")
    cells.append("from __future__ import annotations")
    cells.append("%env X=1\n" + COUNT + "print(count(600_000))")
    program = f"""
        from IPython.core.interactiveshell import InteractiveShell

        shell = InteractiveShell.instance()
        for cell in {cells!r}:
            shell.run_cell(cell, store_history=True).raise_error()
        """
    project.write("program.py", program)
    done = project.python("program.py", IPYTHONDIR=str(project.root / "ipython"))
    assert done.stdout.split().count("600000") == len(cells) - 1, done.stdout[-2000:]


def test_the_repl(project):
    depth = TOO_DEEP_FOR_SEGMENTS if sys.version_info >= (3, 13) else 3000  # it keeps the source
    done = project.python("-i", "-q", stdin=f"{COUNT}count({depth})\n")
    assert done.stdout.strip() == str(depth), done.stderr[-500:]


def test_optimisation_flags_share_a_cache_without_harm(project):
    project.write("program.py", COUNT + "print(count(600_000))\ncount(-1)\n")
    for flags, error in [([], "below zero"), (["-O"], "max_depth"), (["-OO"], "max_depth")]:
        done = project.python(*flags, "program.py")
        assert done.stdout == "600000\n" and error in done.stderr
    assert project.python("-OO", "-c", RUN_ALL).stdout.strip() == ALL_RIGHT


def test_a_module_in_a_zip_file_is_compiled_without_a_warning(project):
    with zipfile.ZipFile(project.root / "library.zip", "w") as archive:
        archive.writestr("zipped.py", COUNT)
    program = f"""
        import sys, warnings

        warnings.simplefilter("error")
        sys.path.append("library.zip")
        import zipped

        exec(compile({COUNT!r}, "absent.py", "exec"))
        print(zipped.count({TOO_DEEP_FOR_SEGMENTS}), count(3000))
        """
    assert project.output(program) == "600000 3000"


def test_reload_gives_the_new_code(project):
    program = """
        import importlib, pathlib, re, everything

        for module in everything.modules:
            module.run(3000)
            path = pathlib.Path(module.__file__)
            path.write_text(re.sub(r"(?<!def )bottom..", "5", path.read_text()))
            print(importlib.reload(module).run(3000), end=" ")
        """
    assert project.output(program).split() == ["3005"] * len(SHAPES)


@pytest.mark.parametrize("checker", ["mypy", "pyright"])
def test_type_checkers_see_the_signature(checker, project):
    text = """
        from unrecurse import unrecurse

        @unrecurse
        def bare(n: int) -> int:
            return n and bare(n - 1)

        @unrecurse(max_depth=10)
        def limited(n: int) -> int:
            return n and limited(n - 1)

        @unrecurse
        class Walker:
            def walk(self, n: int) -> int:
                return n and self.walk(n - 1)

        bare("")
        limited("")
        Walker().walk("")
        total: int = bare(1) + limited(1) + Walker().walk(1)
        """
    project.write("typed.py", text)
    options = ["--strict"] if checker == "mypy" else ["--pythonpath", sys.executable]
    home = str(Path(unrecurse.__file__).parents[1])
    report = project.python("-m", checker, *options, "typed.py", PYTHONPATH=home).stdout
    assert re.findall(r"typed\.py:(\d+)\S* (?:- )?error", report) == ["16", "17", "18"], report


@pytest.fixture(autouse=True)
def pyright_does_not_look_for_updates(monkeypatch):
    monkeypatch.setenv("PYRIGHT_PYTHON_IGNORE_WARNINGS", "1")
