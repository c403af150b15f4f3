"""Converted source also runs on Pythons that unrecurse itself does not."""

import functools
import importlib.util
import opcode
import shutil
import subprocess

import pytest

from unrecurse import convert_source
from unrecurse.runtime.portable import caches, driver_errors

PROGRAM = """
import functools

@functools.lru_cache(None, typed=True)
def cached(n):
    return n and 1 + cached(n - 1)

def handling(n):
    try:
        raise KeyError(n)
    except KeyError:
        return [handling(m) for m in (n - 1,)][0] if n else 1 // n

def waiting(n):
    return len([[n], waiting(n - 1) if n else 1 // n])

def items(n):
    if n:
        for item in items(n - 1):
            yield item
    yield n

print(cached(3000), cached(3.0), sum(items(2000)))
for function in (handling, waiting):
    try:
        function(3000)
    except ZeroDivisionError:
        print("caught")
"""


@pytest.mark.skipif(not shutil.which("pypy3"), reason="needs PyPy")
def test_fast_source_runs_on_pypy():
    text = convert_source(PROGRAM, "fast")
    done = subprocess.run(["pypy3", "-"], input=text, text=True, capture_output=True)
    assert (done.stdout, done.stderr) == ("3000 3.0 2001000\ncaught\ncaught\n", "")


def test_without_the_opcode_all_code_may_have_a_handler(monkeypatch):
    monkeypatch.setattr(opcode, "opmap", {})
    module = importlib.util.module_from_spec(driver_errors.__spec__)
    driver_errors.__spec__.loader.exec_module(module)
    assert module.HANDLER in (lambda: None).__code__.co_code


@pytest.mark.parametrize(("opener", "size"), [(caches.open_cache, 1), (caches.open_typed_cache, 2)])
def test_a_cache_that_does_not_tell_its_parameters(opener, size):
    cached = functools.lru_cache(4, typed=size == 2)(max)
    del cached.cache_parameters  # as on 3.8
    opened = opener(cached)
    assert (opened(1, 0), opened(1.0, 0)) == (1, 1)
    assert opened.cache_info() == (2 - size, size, 4, size)
