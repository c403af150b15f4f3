"""Whole programs that attack what machine code caches or takes for granted.

Each logs what it sees, and the log must be the one that plain Python gives.
"""

import re
from pathlib import Path

import pytest

from unrecurse.attach.decorator import machine_code

PRELUDE = """
import builtins, functools, gc, logging, sys, traceback, types, warnings
LOG = []
def log(*items):
    LOG.append(repr(items))
def attempt(function, *args, **kwargs):
    try:
        log(function(*args, **kwargs))
    except Exception as error:
        entries = traceback.extract_tb(error.__traceback__)
        log(error, error.__context__, [(entry.name, entry.lineno) for entry in entries])
class Mortal:
    def __init__(self, name):
        self.name = name
    def __del__(self):
        log("dies", self.name)
"""
_, *PARTS = re.split(
    r"(?m)^### (.*)\n", Path(__file__).with_name("programs.txt").read_text("utf-8")
)


@pytest.mark.parametrize("program", PARTS[1::2], ids=PARTS[::2])
def test_program(program, load, monkeypatch):
    monkeypatch.setattr(machine_code, "CALLS_BEFORE_COMPILING", 3)
    expected = load(PRELUDE + program, is_compiled=False).LOG
    assert expected
    assert expected == load(PRELUDE + program).LOG


def test_nothing_is_compiled_while_a_builtin_lies(load):
    text = """
        import builtins
        def helper(n): return [n, n + 1, n + 2][n % 3]
        @jit
        def walk(n): return n and walk(n - 1) + sum([helper(i) for i in (1, 2, 3)])
        real = len
        builtins.len = lambda items: real(items) + 1
        try:
            during = walk(500)
        finally:
            builtins.len = real
        """
    module = load(text)
    assert module.during == module.walk(500) == load(text).during == 500 * 9
