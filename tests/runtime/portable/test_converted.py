"""What `convert --style generator` puts in a file."""

import functools
import subprocess
import sys
from unittest import mock

import pytest

FACTORIAL = "def f(n):\n    return 1 if n == 0 else n * f(n - 1)\n"


@pytest.fixture(scope="module")
def factorial(tmp_path_factory):
    path = tmp_path_factory.mktemp("converted") / "factorial.py"
    path.write_text(FACTORIAL)
    command = [sys.executable, "-m", "unrecurse", "convert", "--style", "generator", str(path)]
    return subprocess.run(command, capture_output=True, check=True, text=True).stdout


def test_a_plain_function_carries_only_the_loop(factorial):
    assert "_ur_run_steps" in factorial
    for name in ("Cache", "Storing", "is_dispatcher", "Handling", "Chain", "call("):
        assert f"_ur_{name}" not in factorial


def test_another_module_may_still_rebind_the_name(factorial):
    scope = {}
    exec(factorial, scope)
    original = scope["f"]
    scope["f"] = spy = mock.Mock(side_effect=original)
    assert (original(4), spy.call_count) == (24, 4)
    scope["f"] = functools.wraps(original)(lambda n: spy(0) + 1)
    assert original(4) == 8
