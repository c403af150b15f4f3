"""One program for each shape that the decorator can give a function.

In each, `run(n)` makes `n` nested calls of `walk`, calls `bottom()` there and gives `n`.
A negative `n` never reaches the base case.
"""

import textwrap

import pytest

_HEADER = """\
import functools

from unrecurse import unrecurse


def bottom():
    return 0


def run(n):
    return {start}


def finish(coroutine):
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value

"""

_PLAIN = """
    @unrecurse
    def walk(n):
        if n == 0:
            return bottom()
        return walk(n - 1) + 1
    """

SHAPES = {
    "direct": ("walk(n)", _PLAIN),
    "tree": (
        "walk(n)",
        """
        @unrecurse
        def walk(n, is_leaf=False):
            if is_leaf:
                return 1
            if n == 0:
                return bottom()
            return walk(n - 1, False) + walk(0, True)
        """,
    ),
    "tail": (
        "walk(n, 0)",
        """
        @unrecurse
        def walk(n, total):
            if n == 0:
                return total + bottom()
            return walk(n - 1, total + 1)
        """,
    ),
    "mutual": (
        "walk(n)",
        """
        @unrecurse
        def walk(n):
            if n == 0:
                return bottom()
            return partner(n - 1) + 1

        def partner(n):
            if n == 0:
                return bottom()
            return 1 + walk(n - 1)
        """,
    ),
    "method": (
        "Walker().walk(n)",
        """
        class Walker:
            @unrecurse
            def walk(self, n):
                if n == 0:
                    return bottom()
                return self.walk(n - 1) + 1
        """,
    ),
    "driver": (
        "walk(n)",
        """
        @unrecurse
        def walk(n):
            if n == 0:
                return bottom()
            try:
                return walk(n - 1) + 1
            except ZeroDivisionError:
                return walk(0)
        """,
    ),
    "cached": (
        "walk.cache_clear() or walk(n)",
        """
        @unrecurse
        @functools.cache
        def walk(n):
            if n == 0:
                return bottom()
            return walk(n - 1) + 1
        """,
    ),
    "generator": (
        "sum(walk(n))",
        """
        @unrecurse
        def walk(n):
            if n == 0:
                yield bottom()
                return
            yield from walk(n - 1)
            yield 1
        """,
    ),
    "coroutine": (
        "finish(walk(n))",
        """
        @unrecurse
        async def walk(n):
            if n == 0:
                return bottom()
            return await walk(n - 1) + 1
        """,
    ),
    "class": (
        "Walker().walk(n)",
        """
        @unrecurse
        class Walker:
            def walk(self, n):
                if n == 0:
                    return bottom()
                return self.partner(n - 1) + 1

            def partner(self, n):
                if n == 0:
                    return bottom()
                return 1 + self.walk(n - 1)
        """,
    ),
    "nested": (
        "walk(n)",
        """
        def make(step):
            @unrecurse
            def walk(n):
                if n == 0:
                    return bottom()
                return walk(n - 1) + step

            return walk

        walk = make(1)
        """,
    ),
    "sourceless": ("walk(n)", f"exec({textwrap.dedent(_PLAIN)!r})\n"),
}

COMPILED = [shape for shape in SHAPES if shape != "sourceless"]
each_shape = pytest.mark.parametrize("shape", SHAPES)


def text_of(shape, options=""):
    start, body = SHAPES[shape]
    body = textwrap.dedent(body).replace("@unrecurse", "@unrecurse" + options)
    return _HEADER.format(start=start) + body


def write_all(project):
    """Write each shape as the module `the_SHAPE`, and `everything`, which imports them."""
    for shape in SHAPES:
        project.write(f"the_{shape}.py", text_of(shape))
    names = ", ".join(f"the_{shape}" for shape in SHAPES)
    project.write("everything.py", f"import {names}\nmodules = [{names}]\n")
