"""The wheel, the sdist and a git URL each install into a fresh environment, and work there.

They need a package index, so they run only when UNRECURSE_TEST_INSTALLS is set.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROGRAM = """\
def count(n):
    return n and count(n - 1) + 1


if __name__ == "__main__":
    print(count(50_000))
"""

pytestmark = pytest.mark.skipif(
    not os.environ.get("UNRECURSE_TEST_INSTALLS"), reason="set UNRECURSE_TEST_INSTALLS=1"
)


def output(*command, cwd, status=0):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, encoding="utf-8")
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def distributions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    output(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)
    return folder


@pytest.mark.parametrize("source", ["*.whl", "*.tar.gz", "git"])
def test_every_subcommand_runs(source, distributions, tmp_path):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is not a checkout")
    requirement = f"git+{ROOT.as_uri()}" if source == "git" else next(distributions.glob(source))
    venv.create(tmp_path / "venv")
    scripts = tmp_path / "venv" / ("Scripts" if os.name == "nt" else "bin")
    python = scripts / "python"
    output(sys.executable, "-m", "pip", "--python", python, "install", requirement, cwd=tmp_path)
    (tmp_path / "deep.py").write_text(PROGRAM)

    def unrecurse(*arguments, status=0):
        return output(scripts / "unrecurse", *arguments, cwd=tmp_path, status=status)

    decorating = "import deep, unrecurse as u; deep.count = u.unrecurse(deep.count)\n"
    report = output(
        python, "-c", decorating + "print(deep.count(600_000)); print(u.__file__)", cwd=tmp_path
    )
    result, home = report.splitlines()
    assert result == "600000" and Path(home).is_relative_to(tmp_path)
    assert Path(home).with_name("py.typed").exists()

    assert unrecurse("run", "deep.py") == "50000\n"
    assert "count" in unrecurse("check", "deep.py", status=1)
    assert "count" in unrecurse("explain", "deep.py")
    unrecurse("trace", "deep.py", "count(3)", "--html", "trace.html")
    assert "<script" in (tmp_path / "trace.html").read_text(encoding="utf-8")
    unrecurse("convert", "deep.py", "--write")
    assert output(python, "deep.py", cwd=tmp_path) == "50000\n"
