"""`unrecurse run` is `python`, with recursion of any depth."""

import py_compile
import sys
import zipapp

import pytest

WALK = "def walk(n):\n    return walk(n - 1) + 1 if n else 0\n"
REPORT = """
import sys, __main__
print(sys.argv, sys.path[:2], __name__, __file__, __package__, __spec__ and __spec__.name)
print(sorted(globals()), vars(__main__) is globals(), __doc__, repr(sys.stdin.read()))
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="not on Windows or macOS")
AWKWARD = ["-m", "x", "--", "--package", "--p", "-h", "--version", "", "a b"]


def outcome(done):
    return done.returncode, done.stdout, done.stderr


@pytest.fixture
def programs(project):
    project.write("job.py", REPORT)
    project.write("tool/__init__.py", "")
    project.write("tool/__main__.py", REPORT)
    zipapp.create_archive(project.root / "tool", project.root / "tool.pyz")
    py_compile.compile(project.root / "job.py", project.root / "compiled.pyc")
    return project


@pytest.mark.parametrize("arguments", [[], AWKWARD, ["--", "x"]])
@pytest.mark.parametrize(
    "target",
    [
        "job.py",
        "./tool/__main__.py",
        "tool",
        "tool.pyz",
        "compiled.pyc",
        "-m job",
        "-m tool",
    ],
)
def test_the_program_sees_what_it_would_under_python(programs, target, arguments):
    words = *target.split(), *arguments
    assert outcome(programs.run(*words, stdin="in")) == outcome(programs.python(*words, stdin="in"))


def test_a_script_on_stdin(project):
    program = REPORT + WALK
    assert outcome(project.run("-", "x", stdin=program)) == outcome(
        project.python("-", "x", stdin=program)
    )
    assert project.run("-", stdin=WALK + "print(walk(5000))").stdout == "5000\n"


def test_safe_path(programs):
    assert outcome(programs.run("job.py", PYTHONSAFEPATH="1")) == outcome(
        programs.python("job.py", PYTHONSAFEPATH="1")
    )


@pytest.mark.parametrize(
    "ending",
    [
        "raise SystemExit(7)",
        "raise SystemExit('why')",
        "raise KeyboardInterrupt",
        "def f(g): return g('x')\nf(int)",
        "def f(:",
        "import sys; sys.excepthook = lambda *error: print(error[1], error[2].tb_lineno); 1 / 0",
        "import atexit, threading; atexit.register(print, 1); threading.Timer(0.1, print).start()",
    ],
)
def test_the_program_ends_as_it_would_under_python(project, ending):
    project.write("job.py", ending + "\n")
    assert outcome(project.run("job.py")) == outcome(project.python("job.py"))


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "needs a script"),
        (["-m"], 2, "needs a script"),
        (["missing.py"], 2, "can't open file"),
        (["-m", "missing.part"], 1, "No module named missing.part"),
        (["-m", "json.decoder.part"], 1, "No module named json.decoder.part"),
        (["-m", "logging"], 1, "is a package and cannot be directly executed"),
        (["--max-depth", "0", "job.py"], 2, "at least 1"),
        (["python3", "job.py"], 2, "leave out `python3`"),
        (["."], 1, "can't find '__main__'"),
        (["--package", "missing", "job.py"], 2, "no package named 'missing'"),
    ],
)
def test_bad_input_is_one_clear_line(programs, arguments, status, message):
    done = programs.run(*arguments)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1


@pytest.mark.parametrize("target", [["job.py"], ["-m", "job"]])
def test_the_scripts_own_cycles(project, target):
    project.write(
        "job.py",
        """
        import dataclasses, functools

        def walk(n):
            return walk(n - 1) + 1 if n else 0

        @functools.cache
        def cached(n):
            return cached(n - 1) + 1 if n else 0

        @dataclasses.dataclass
        class Link:
            rest: object

            @property
            def size(self):
                return self.rest.size + 1 if self.rest else 1

        def build(n):
            def inner(m):
                return inner(m - 1) if m else None
            return Link(build(n - 1)) if n else inner(5000)

        down = lambda n: down(n - 1) + 1 if n else 0
        print(walk(1_000_000), cached(5000), cached.cache_info().currsize, down(5000))
        print(build(5000).size, build(5000) == build(5000))
        """,
    )
    done = project.run(*target)
    assert outcome(done) == (0, "1000000 5000 5001 5000\n5000 True\n", "")


def test_a_script_that_uses_the_decorator_itself(project):
    project.write(
        "job.py",
        f"from unrecurse import unrecurse\n@unrecurse\n{WALK}print(walk(1_000_000))",
    )
    assert outcome(project.run("job.py")) == (0, "1000000\n", "")


WRAPS = {
    "from": "raise ValueError('too deep') from error",
    "in a handler": "walk(5000)",
    "in a group": "raise ExceptionGroup('both', [error]) from None",
}


@pytest.mark.parametrize("handling", WRAPS.values(), ids=WRAPS)
def test_the_error_names_the_package_to_add(project, handling):
    project.write("library/__init__.py", "")
    project.write("library/part.py", WALK)
    project.write(
        "job.py",
        f"""
        from library.part import walk
        try:
            print(walk(5000))
        except RecursionError as error:
            {handling}
        """,
    )
    done = project.run("--package", "json", "job.py")
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].endswith("add --package library")
    assert outcome(project.run("--package", "library", "job.py")) == (0, "5000\n", "")
    assert project.run("--package", "library", "job.py", UNRECURSE="off").returncode == 1


@pytest.mark.parametrize(
    "handler",
    [
        "except Exception as error: raise RuntimeError(describe(describe(error)))",
        "except RecursionError: return describe(n, levels=2000)",
        "except KeyError: return walk(n - 1)",
    ],
)
def test_the_package_is_named_when_the_overflow_is_inside_a_handler(project, handler):
    step = "{}[n]" if "KeyError" in handler else "walk(n - 1)"
    text = f"""
        def describe(value, levels=3):
            return describe(value, levels - 1) if levels else "failed"

        def walk(n):
            try: return {step}
            {handler}
        """
    project.write("library.py", text)
    project.write("job.py", "import sys, library\nsys.tracebacklimit = 1\nlibrary.walk(5000)")
    done = project.run("--package", "json", "job.py")
    assert done.stderr.splitlines()[-1].endswith("add --package library")


@on_linux
def test_a_script_without_cycles_runs_without_the_compiler(project):
    text = """
        import sys
        class Job:
            def start(self): return [self.step(n) for n in range(3)]
            def step(self, n): return n is 1
        print([name for name in sys.modules if name.endswith(("checked_code", "gauge"))])
        """
    project.write("job.py", text)
    done = project.run("job.py")
    assert done.stdout == "[]\n" and done.stderr.count("SyntaxWarning") == 1


def test_a_scripts_warnings_come_once_whether_or_not_it_is_cached(project):
    project.write("job.py", f"{WALK}print(walk(3) is 3)")
    assert [project.run("job.py").stderr.count("SyntaxWarning") for _ in range(2)] == [1, 1]


@on_linux
def test_going_deep_again_maps_no_new_memory_for_frames(project):
    project.write("library.py", "def down(rest): return rest and down(rest[0])")
    text = """
        import functools, resource, library
        nest = functools.reduce(lambda rest, _: [rest], range(50_000), [])
        library.down(nest)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        library.down(nest)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
        """
    project.write("job.py", text)
    assert int(project.run("job.py").stdout) < 200  # Python alone takes about 1,000


def test_without_ctypes_the_scripts_own_recursion_still_works(project):
    project.write("site/ctypes.py", "raise ImportError('no ctypes')")
    project.write("job.py", f"{WALK}print(walk(500_000))")
    done = project.run("job.py", PYTHONPATH=str(project.root / "site"))
    assert done.stdout == "500000\n" and "cannot enlarge the stack (no ctypes)" in done.stderr


@pytest.mark.parametrize("options", [[], ["--jit"]])
def test_jit_is_for_this_process_alone(project, options):
    report = "walk(5000), 'unrecurse.jit' in sys.modules, os.getenv('UNRECURSE')"
    project.write("job.py", f"import os, sys\n{WALK}print({report})")
    assert outcome(project.run(*options, "job.py")) == (0, f"5000 {bool(options)} None\n", "")


def test_importlib_may_be_named(project):
    for number in range(300):
        project.write(f"part{number}.py", f"import part{number + 1}")
    project.write("part300.py", "print('reached')")
    project.write("job.py", "import part0")
    assert outcome(project.run("--package", "importlib", "job.py")) == (0, "reached\n", "")


@on_linux
def test_no_flags_are_needed_and_a_runaway_is_reported_briefly(project):
    project.write("library.py", f"{WALK}def ping(): pong()\ndef pong(): ping()")
    project.write("job.py", "import library\nprint(library.walk(20_000))\nlibrary.ping()")
    done = project.run("--max-depth", "20,000", "job.py")
    assert (done.returncode, done.stdout) == (1, "20000\n")
    assert "--max-depth" in done.stderr.splitlines()[-1]
    assert len(done.stderr.splitlines()) < 60
    assert project.run("job.py", UNRECURSE="off").stdout == ""


@pytest.mark.parametrize("options", [[], ["--package", "json"]])
def test_max_depth_holds_the_scripts_own_cycles(project, options):
    project.write("job.py", f"{WALK}print(walk(2900), flush=True)\nprint(walk(9000))")
    done = project.run("--max-depth=3000", *options, "job.py")
    assert done.stdout == "2900\n" and "max_depth" in done.stderr


@on_linux
def test_a_command_by_name(project):
    project.write("site/tool.py", f"import sys\n{WALK}def main(): print(walk(5000), sys.argv[1:])")
    project.write("site/tool-1.dist-info/METADATA", "Name: tool\nVersion: 1\n")
    project.write("site/tool-1.dist-info/entry_points.txt", "[console_scripts]\ntool = tool:main")
    project.write("tool/notes.txt", "a project's folder often has the name of its command")
    project.write("bin/old", "#!/usr/bin/env python3\nimport tool; tool.main()").chmod(0o755)
    project.write("bin/shell", "#!/bin/sh\n").chmod(0o755)
    paths = {"PYTHONPATH": str(project.root / "site"), "PATH": str(project.root / "bin")}
    for command in "tool", "old":
        assert outcome(project.run(command, "-x", **paths)) == (0, "5000 ['-x']\n", "")
    done = project.run("shell", **paths)
    assert done.returncode == 2 and "not a Python script" in done.stderr


def test_jit_without_llvmlite_is_one_line(project):
    project.write("job.py", WALK)
    program = "import sys; sys.modules['llvmlite'] = None; import unrecurse.cli.main as cli; "
    done = project.python("-c", program + "sys.exit(cli.main(['run', '--jit', 'job.py']))")
    [line] = done.stderr.splitlines()
    assert done.returncode == 2 and "pip install llvmlite" in line


@on_linux
def test_load_ext(project):
    program = f"""
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance(colors="nocolor")
        shell.run_cell("%load_ext unrecurse")
        shell.run_cell({WALK + "print(walk(100_000))"!r})
        shell.run_cell("__import__('unrecurse').install(max_depth=100_000); walk(-1)")
        """
    lines = project.output(program, IPYTHONDIR=str(project.root)).splitlines()
    assert lines[0] == "100000" and "max_depth" in lines[-1] and len(lines) < 100


def test_a_runaway_in_a_package_is_reported_briefly(project):
    project.write("library.py", "def ping(): pong()\ndef pong(): ping()")
    project.write("job.py", "import library\nlibrary.ping()")
    lines = project.run("--package=library", "job.py").stderr.splitlines()
    assert "max_depth" in lines[-1]
    assert len(lines) < 60
