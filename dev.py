"""Project tasks. Each sets up what it needs in .venvs/, so Python is all that must be installed.

python dev.py example               convert a recursive function, and run it 100,000 deep
python dev.py test [PYTEST ARG...]
python dev.py lint                  ruff on everything, mypy --strict on the source
python dev.py bench [ARG...]        see benchmarks/README.md
python dev.py --python 3.15 test    on another interpreter; `all` means each supported one
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venvs"
SUPPORTED = ["3.11", "3.12", "3.13", "3.14", "3.15"]
EXAMPLE = "examples/deep/nested_total.py"

# For each task, the extras that it installs and the commands that it gives to Python.
TASKS = {
    "example": ("", [["-m", "unrecurse", "convert", EXAMPLE], [EXAMPLE]]),
    "test": ("[test]", [["-m", "pytest", "-q", "-n", "auto"]]),
    "lint": (
        "[lint]",
        [["-m", "ruff", "check"], ["-m", "ruff", "format", "--check"], ["-m", "mypy", "--strict"]],
    ),
    "bench": ("[bench]", [["-m", "benchmarks"]]),
}


def run(*command):
    if status := subprocess.run(command, cwd=ROOT, check=False).returncode:
        sys.exit(status)


def interpreter(version):
    """This version of Python: the one on PATH, or else one from conda-forge."""
    if version == "{}.{}".format(*sys.version_info):
        return sys.executable
    found = shutil.which(f"python{version}")
    if found and not subprocess.run([found, "-V"], capture_output=True, check=False).returncode:
        return found
    prefix = HOME / f"conda-{version}"
    python = prefix / ("python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        if not shutil.which("micromamba"):
            sys.exit(f"dev.py: put python{version} on PATH, or micromamba to install it with")
        run("micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", f"python={version}")
    return python


def environment(version, extras):
    """The Python of a virtual environment that has the project and these extras."""
    folder = HOME / version
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        run(interpreter(version), "-m", "venv", folder)
    stamp, wanted = folder / f"installed{extras}", (ROOT / "pyproject.toml").read_bytes()
    if not stamp.exists() or stamp.read_bytes() != wanted:
        run(python, "-m", "pip", "install", "-q", "--disable-pip-version-check", "-e", f".{extras}")
        stamp.write_bytes(wanted)
    return python


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--python", default="{}.{}".format(*sys.version_info))
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if options.python not in (*SUPPORTED, "all"):
        parser.error(f"unrecurse needs Python {SUPPORTED[0]} to {SUPPORTED[-1]}: pass --python")
    extras, commands = TASKS[options.task]
    for version in SUPPORTED if options.python == "all" else [options.python]:
        python = environment(version, extras)
        for command in commands:
            run(python, *command, *options.arguments)


if __name__ == "__main__":
    main()
