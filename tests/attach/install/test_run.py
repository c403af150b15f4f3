"""`unrecurse run` is `python`, with recursion of any depth."""

import py_compile
import zipapp

import pytest

WALK = "def walk(n):\n    return walk(n - 1) + 1 if n else 0\n"
REPORT = """
import sys, __main__
print(sys.argv, sys.path[:2], __name__, __file__, __package__, __spec__ and __spec__.name)
print(sorted(globals()), vars(__main__) is globals(), __doc__, repr(sys.stdin.read()))
"""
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


def test_the_error_names_the_package_to_add(project):
    project.write("library/__init__.py", "")
    project.write("library/part.py", WALK)
    project.write(
        "job.py",
        """
        from library.part import walk
        try:
            print(walk(5000))
        except RecursionError as error:
            raise ValueError("too deep") from error
        """,
    )
    done = project.run("job.py")
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].endswith("add --package library")
    assert outcome(project.run("--package", "library", "job.py")) == (0, "5000\n", "")
    assert project.run("--package", "library", "job.py", UNRECURSE="off").returncode == 1


def test_a_runaway_in_a_package_is_reported_briefly(project):
    project.write("library.py", "def ping(): pong()\ndef pong(): ping()")
    project.write("job.py", "import library\nlibrary.ping()")
    lines = project.run("--package=library", "job.py").stderr.splitlines()
    assert "max_depth" in lines[-1]
    assert len(lines) < 60
