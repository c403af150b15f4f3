import ast
import builtins
import shutil
import subprocess
from importlib import import_module
from pkgutil import iter_modules

import pytest

from unrecurse.rewrite.document import Document
from unrecurse.rewrite.exact.helper_block import provide_helpers
from unrecurse.runtime import portable

BLOCK = "# unrecurse: begin helpers\n_ur_FIRST_LOOK = 1000\n# unrecurse: end helpers\n"


def provided(text):
    document = Document(text)
    return document.edited(provide_helpers(document)).text


def every_helper():
    modules = [
        import_module(f"{portable.__name__}.{m.name}") for m in iter_modules(portable.__path__)
    ]
    return [
        f"_ur_{name}"
        for module in modules
        for name, value in vars(module).items()
        if getattr(value, "__module__", None) == module.__name__
    ]


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ("", BLOCK + "\n"),
        (
            "#!/bin/sh\n# coding: ascii\n# About x.\n",
            f"#!/bin/sh\n# coding: ascii\n{BLOCK}\n# About x.\n",
        ),
        ('"""Doc."""\nimport os  # why\n\n', f'"""Doc."""\nimport os  # why\n\n{BLOCK}\n'),
        ("import os; ", BLOCK + "\nimport os; "),
        ('"""Doc."""; ', f'"""Doc."""\n\n{BLOCK}\n'),
    ],
)
def test_the_block_comes_before_any_code(head, expected):
    assert provided(head + "x = _ur_FIRST_LOOK\n") == expected + "x = _ur_FIRST_LOOK\n"


def test_names_that_the_file_defines_are_no_helpers():
    text = "def f(_ur_Cache):\n    return _ur_Cache, _ur_unknown\n"
    assert provided(text) == text


def test_a_later_run_extends_the_block():
    text = provided(provided("x = _ur_FIRST_LOOK\n") + "y = _ur_builtins.len, _ur_Cache\n")
    assert text.count("begin helpers") == text.count("_ur_FIRST_LOOK = ") == 1
    exec(text, names := {})
    assert (names["x"], names["y"][0]) == (1000, len)
    assert provided(text) == text


@pytest.mark.parametrize("name", every_helper())
def test_each_helper_comes_with_all_it_needs(name):
    document = Document(provided(f"x = {name}\n"))
    for scope in document.module.scopes:
        unbound = {used for used in scope.used if not scope.resolve(used)}
        assert unbound <= {*vars(builtins), "__builtins__"}
    assert not [node for node in ast.walk(document.tree) if getattr(node, "annotation", None)]
    exec(document.text, names := {})
    assert [key for key in names if not key.startswith("_")] == ["x"]


def test_shadowed_builtins_are_spelled_out():
    text = provided(
        "import functools\nlen = type = isinstance = None\n"
        "x = _ur_open_cache(functools.lru_cache(2)(abs))\n"
    )
    exec(text, names := {})
    assert [names["x"](-1), names["x"](-1), names["x"].cache_info().hits] == [1, 1, 1]


@pytest.mark.skipif(not shutil.which("pypy3"), reason="needs PyPy")
def test_the_whole_library_loads_on_pypy():
    text = provided(f"print(len([{', '.join(every_helper())}]))\n")
    done = subprocess.run(["pypy3", "-"], input=text, text=True, capture_output=True)
    assert (done.stdout, done.stderr) == (f"{len(every_helper())}\n", "")
