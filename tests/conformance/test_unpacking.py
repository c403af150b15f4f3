"""Comprehensions that unpack their items, through the parts that lower them on their own."""

import sys

import pytest
from runtime.processes import Project

pytestmark = pytest.mark.skipif(sys.version_info < (3, 15), reason="needs 3.15")

PROGRAM = """
    from unrecurse import unrecurse

    @unrecurse
    def keys(tree):
        return {**keys(child) for child in tree[1:]} | {tree[0]: [*pair for pair in ("ab", "c")]}

    if __name__ == "__main__":
        print(keys([0, [1]]))
"""
RESULT = "{1: ['a', 'b', 'c'], 0: ['a', 'b', 'c']}"


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        (["run", "--jit", "keys.py"], RESULT),
        (["trace", "keys.py", "keys([0, [1]])"], RESULT),
        (["explain", "keys.py"], "its comprehension unpacks its items"),
    ],
)
def test_each_command_takes_them(arguments, shown, tmp_path):
    project = Project(tmp_path)
    project.write("keys.py", PROGRAM)
    done = project.python("-m", "unrecurse", *arguments)
    assert done.returncode == 0 and shown in " ".join(done.stdout.split()), done.stderr
