import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest
from hatchling import build

COUNT = "def count(n):\n    return count(n - 1) + 1 if n else 0\n"
EVEN = "from . import odd\n\n\ndef even(n):\n    return odd.odd(n - 1) if n else True\n"
ODD = "from . import even\n\n\ndef odd(n):\n    return even.even(n - 1) if n else False\n"
PROJECT = """\
[project]
name = "pkg"
version = "1"

[tool.unrecurse]
exclude = ["vendor/"]

[tool.hatch.build.hooks.unrecurse]
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    # Hatchling finds the hook by its entry point, also where unrecurse runs from a checkout.
    ours = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    ((name, module),) = ours["project"]["entry-points"]["hatch"].items()
    metadata = tmp_path / "site/hook-1.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: hook\n")
    (metadata / "entry_points.txt").write_text(f"[hatch]\n{name} = {module}\n")
    monkeypatch.syspath_prepend(metadata.parent)
    monkeypatch.chdir(tmp_path)

    def make(settings="", **modules):
        Path("pyproject.toml").write_text(PROJECT + settings)
        Path("src/pkg/vendor").mkdir(parents=True)
        for name, text in {"__init__": COUNT, "vendor/lib": COUNT, **modules}.items():
            Path(f"src/pkg/{name}.py").write_bytes(text.encode())

    return make


def run_in(wheel, program):
    """Without `site`, so that unrecurse cannot be imported."""
    command = [sys.executable, "-S", "-c", f"import sys; sys.path[0] = {wheel!r}; {program}"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def test_the_wheel_runs_deep_and_needs_nothing(project):
    project()
    before = sorted(Path("src").rglob("*"))
    wheel = "dist/" + build.build_wheel("dist")
    assert run_in(wheel, "import pkg; print(pkg.count(9000))") == "9000"
    assert (sorted(Path("src").rglob("*")), Path("src/pkg/__init__.py").read_text()) == (
        before,
        COUNT,
    )
    with zipfile.ZipFile(wheel) as archive:
        assert b"Requires-Dist" not in archive.read("pkg-1.dist-info/METADATA")
        assert archive.read("pkg/vendor/lib.py") == COUNT.encode()
        assert len(set(archive.namelist())) == len(archive.namelist())


@pytest.mark.parametrize("style", ["loop", "generator", "fast"])
def test_a_cycle_across_modules(project, style):
    project(f'style = "{style}"', even=EVEN, odd=ODD)
    wheel = "dist/" + build.build_wheel("dist")
    assert run_in(wheel, "import pkg.even; print(pkg.even.even(9000))") == "True"


def test_settings_narrow_the_work(project):
    project('functions = ["other"]\nmax-depth = 2000', other=COUNT.replace("count", "other"))
    wheel = "dist/" + build.build_wheel("dist")
    assert run_in(wheel, "import pkg.other as m; print(m.other(1500))") == "1500"
    for call in ("pkg.other.other(9000)", "pkg.count(1500)"):
        with pytest.raises(subprocess.CalledProcessError) as caught:
            run_in(wheel, f"import pkg.other; {call}")
        assert "RecursionError" in caught.value.stderr


def test_the_sdist_keeps_the_recursive_source(project):
    project()
    with tarfile.open("dist/" + build.build_sdist("dist")) as archive:
        assert archive.extractfile("pkg-1/src/pkg/__init__.py").read() == COUNT.encode()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('style = "quick"', "`style` must be one of"),
        ("max_depth = 5", "`max_depth` is not one of its settings"),
        ("max-depth = true", "positive whole number"),
        ('functions = "count"', "list of strings"),
        ('functions = ["gone"]', "no function is named `gone`"),
    ],
)
def test_a_bad_setting_stops_the_build(project, settings, message):
    project(settings)
    with pytest.raises(ValueError, match=message):
        build.build_wheel("dist")


def test_a_file_that_cannot_be_converted_stops_the_build(project):
    project(template="def {{ name }}(): pass")
    with pytest.raises(ValueError, match=r"template\.py: line 1: syntax error.*`exclude`"):
        build.build_wheel("dist")
