"""A generator or coroutine that hands its call over still gives `close` its value."""

import sys

import pytest

PROGRAM = """
import functools, types
from unrecurse import unrecurse

@types.coroutine
def pause():
    yield

@unrecurse
{kind} driven(n):
    try:
        {wait} (driven(n - 1) if n else pause())
    except GeneratorExit:
        return "closed", n

@unrecurse
{kind} on_segments(n):
    try:
        {wait} (functools.partial(eval, "on_segments")(globals())(n - 1) if n else pause())
    except GeneratorExit:
        return "closed", n

def closed_at(depth, function):
    if depth:
        return closed_at(depth - 1, function)
    started = function(3)
    started.send(None)
    return started.close()

print({{closed_at(depth, f) for f in (driven, on_segments) for depth in [0, *[600] * 200]}})
"""


@pytest.mark.skipif(sys.version_info < (3, 13), reason="needs 3.13")
@pytest.mark.parametrize(("kind", "wait"), [("def", "yield from"), ("async def", "await")])
def test_the_value_of_close_on_a_crowded_stack(project, kind, wait):
    assert project.output(PROGRAM.format(kind=kind, wait=wait)) == "{('closed', 3)}"
