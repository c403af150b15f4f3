import importlib.util
import itertools
import platform
import subprocess
import sys
import textwrap

import pytest

from unrecurse.attach.decorator.ways import recorded

IS_SUPPORTED = sys.platform == "linux" and platform.machine() == "x86_64"
collect_ignore_glob = [] if IS_SUPPORTED else ["test_*.py"]

HEADERS = {
    True: "from unrecurse import unrecurse; jit = unrecurse(jit=True)\n",
    False: "jit = lambda target: target\n",
}
_serials = itertools.count()


@pytest.fixture(scope="session")
def load(tmp_path_factory):
    """Imports a text in which `@jit` is the decorator, or does nothing. None may be declined."""
    folder = tmp_path_factory.mktemp("jit")

    def load(text, is_compiled=True, may_decline=False):
        path = folder / f"case{next(_serials)}.py"
        path.write_text(HEADERS[is_compiled] + textwrap.dedent(text), encoding="utf-8")
        spec = importlib.util.spec_from_file_location("case", path)
        module = sys.modules["case"] = importlib.util.module_from_spec(spec)
        with recorded() as module.ways:
            spec.loader.exec_module(module)
        if is_compiled and not may_decline:
            compiled = [name for name, way in module.ways if way == "machine code"]
            assert len(compiled) >= ("\n" + textwrap.dedent(text)).count("\n@jit"), compiled
        return module

    return load


@pytest.fixture
def run_script(tmp_path):
    """Runs a text in a process of its own, whose allocator looks for misuse."""

    def run_script(text, *options, environment=None):
        path = tmp_path / "script.py"
        path.write_text(HEADERS[True] + textwrap.dedent(text), encoding="utf-8")
        command = [sys.executable, "-X", "dev", *options, path]
        return subprocess.run(command, capture_output=True, text=True, timeout=120, env=environment)

    return run_script
