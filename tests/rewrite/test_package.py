"""Several files at once: cycles that cross them, the shared driver, and what is left."""

import ast
import re
import subprocess
import sys
from textwrap import dedent

import pytest

from unrecurse.rewrite.package import convert_files

TREES = """
    from shapes import forests

    def size(tree):
        return 1 + forests.size(tree)
"""
FORESTS = """
    def size(forest):
        from .trees import size as size_of_tree

        total = 0
        for tree in forest:
            total += size_of_tree(tree)
        return total
"""
COUNT = "def count(n):\n    return count(n - 1) + 1 if n else 0\n"


def convert(folder, files, style="loop", **options):
    texts = {folder / name: dedent(text) for name, text in files.items()}
    converted = convert_files(texts, style, **options)
    assert not converted.errors
    for path, text in (texts | converted.texts).items():
        path.parent.mkdir(exist_ok=True, parents=True)
        path.write_text(text)
    return converted


def messages(converted):
    return [remark.message for remarks in converted.remarks.values() for remark in remarks]


def output(folder, code):
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
    return done.stdout.strip() or done.stderr


def test_a_cycle_across_modules_shares_one_driver(tmp_path):
    files = {"shapes/__init__.py": "", "shapes/trees.py": TREES, "shapes/forests.py": FORESTS}
    converted = convert(tmp_path, files)
    (cycle,) = converted.cycles
    assert (cycle.form, cycle.lines_added, len(cycle.members)) == ("generator", 2, 2)
    assert [p.name for p, text in converted.texts.items() if "def _run" in text] == [
        "_unrecurse.py"
    ]
    assert "from shapes._unrecurse import" in converted.texts[tmp_path / "shapes/trees.py"]
    job = "from shapes.trees import size\nt = []\nfor _ in range(5000): t = [t]\nprint(size(t))"
    assert output(tmp_path, job) == "5001"
    again = {path: path.read_text() for path in tmp_path.rglob("*.py")}
    assert not convert_files(again, "loop").texts


def test_a_later_run_extends_the_shared_driver(tmp_path):
    files = {"shapes/__init__.py": "", "shapes/trees.py": TREES, "shapes/forests.py": FORESTS}
    convert(tmp_path, files)
    files = {path.relative_to(tmp_path): path.read_text() for path in tmp_path.rglob("*.py")}
    files["shapes/uses.py"] = "from .depths import depths\n"
    files["shapes/depths.py"] = """
        def depths(n):
            yield from [0] * (n == 0)
            for depth in depths(n - 1) if n else ():
                yield depth + 1
    """
    converted = convert(tmp_path, files)
    assert {path.name for path in converted.texts} == {"depths.py", "_unrecurse.py"}
    assert output(tmp_path, "from shapes.depths import depths; print(*depths(5000))") == "5000"


def test_a_script_in_a_package_keeps_its_own_driver(tmp_path):
    script = COUNT + 'if __name__ == "__main__":\n    print(count(5000))\n'
    files = {"p/__init__.py": "", "p/a.py": COUNT, "p/b.py": COUNT, "p/tool.py": script}
    convert(tmp_path, files, "generator")
    assert (
        output(tmp_path, "import runpy; runpy.run_path('p/tool.py', run_name='__main__')") == "5000"
    )


def test_scripts_beside_an_init_file_still_run(tmp_path):
    script = COUNT + "print(count(5000))\n"
    convert(tmp_path, {"p/__init__.py": "", "p/a.py": script, "p/b.py": script}, "generator")
    assert output(tmp_path, "import runpy; runpy.run_path('p/a.py')") == "5000"


DOWN = "def down(n):\n    yield n\n    if n:\n        yield from {}on(n - 1)\n"
ON = "def on(n):\n    yield from {}down(n)\n"


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize("style", ["loop", "fast"])
def test_generators_that_cannot_share_a_driver_are_reported(style, is_named, tmp_path):
    files = {"a.py": "import b\n" + DOWN.format("b."), "b.py": "import a\n" + ON.format("a.")}
    converted = convert(tmp_path, files, style, chosen=(lambda *_: True) if is_named else None)
    assert not converted.texts and "cannot share a driver" in messages(converted)[0]


def test_one_file_does_not_get_half_of_a_second_driver(tmp_path):
    text = "from . import b\n" + DOWN.format("") + ON.format("")
    convert(tmp_path, {"p/__init__.py": "", "p/a.py": text, "p/b.py": text})
    added = """
def ranks(n):
    yield 0
    for rank in ranks(n - 1) if n else ():
        yield rank + 1
"""
    text = (tmp_path / "p/a.py").read_text()
    assert not messages(convert(tmp_path, {"p/a.py": text}))
    alone = convert(tmp_path, {"p/a.py": text + added})
    assert not alone.texts and "its package's driver" in messages(alone)[0]
    assert not messages(convert(tmp_path, {p: p.read_text() for p in tmp_path.rglob("*.py")}))
    assert output(tmp_path, "from p.a import ranks; print(max(ranks(1200)))") == "1200"


@pytest.mark.parametrize("first", ["", "from typing import cast\n"])
def test_a_star_import_does_not_replace_the_names_of_the_driver(first, tmp_path):
    typed = "def count(n: int) -> int:\n    return count(n - 1) + 1 if n else 0\n"
    files = {"a.py": f"{first}from sql import *\n{typed}", "sql.py": "cast = None\n"}
    convert(tmp_path, files, "generator")
    assert output(tmp_path, "import a; print(a.count(5000))") == "5000"


def test_new_imports_do_not_reach_a_file_that_imports_everything(tmp_path):
    user = "wraps = sys = 'mine'\nfrom pair import *\nprint(wraps, sys, even(5000))\n"
    pair = "def even(n):\n    return not n or odd(n - 1)\ndef odd(n):\n    return even(n - 1)\n"
    convert(tmp_path, {"pair.py": pair, "user.py": user})
    assert output(tmp_path, "import user") == "mine mine True"


@pytest.mark.parametrize("style", ["loop", "generator", "fast"])
@pytest.mark.parametrize(
    "wrapping", ["a.count = noted(a.count)", "mock.patch('a.count', noted(a.count)).start()"]
)
def test_a_function_that_another_file_wraps_is_called_through_it(wrapping, style, tmp_path):
    user = f"""
        import a
        from unittest import mock
        calls = []
        noted = lambda f: lambda n: calls.append(n) or f(n)
        {wrapping}
        print(a.count(2), calls)
    """
    convert(tmp_path, {"a.py": COUNT, "user.py": user}, style)
    assert output(tmp_path, "import user") == "2 [2, 1, 0]"


SIGNED = """
    def even(n, /, a=[], *rest, b, c=2, **more):
        return odd(n - 1) if n else (a, rest, b, c, more)

    def odd(n, *, d=()):
        return even(n, b=1)

    def down(n, step=1):
        yield from on(n - step) if n else [0]

    def on(n):
        yield from down(n)
"""
READER = """
    import inspect
    from . import a
    print([inspect.getfullargspec(f) for f in (a.even, a.odd, a.down)], a.even(0, 1, 2, b=3, e=4))
"""


@pytest.mark.parametrize("is_added_later", [False, True])
def test_another_file_that_asks_for_parameters_sees_them(is_added_later, tmp_path):
    files = {"p/__init__.py": "", "p/a.py": SIGNED, "p/reader.py": READER}
    convert(tmp_path, files, chosen=lambda *_: False)
    expected = output(tmp_path, "import p.reader")
    if is_added_later:
        convert(tmp_path, files | {"p/reader.py": ""})
        more = "def f(n):\n    return n and g(n)\ndef g(n):\n    return f(n - 1)\n"
        files["p/a.py"] = (tmp_path / "p/a.py").read_text() + more
    convert(tmp_path, files)
    assert output(tmp_path, "import p.reader") == expected
    assert output(tmp_path, "from p.a import *; print(even(5000, b=0)[2], *down(5000))") == "1 0"


def test_a_helper_of_the_package_is_trusted_only_if_it_cannot_stop(tmp_path):
    user = "from .b import {0}\ndef f(x):\n    return {0}(x) + sum(f(y) for y in x)\n"
    helpers = "def size(x):\n    return len(x)\ndef take(x):\n    return next(iter(x))\n"
    files = {"p/__init__.py": "", "p/b.py": helpers}
    convert(tmp_path, files | {f"p/{name}.py": user.format(name) for name in ("size", "take")})
    assert "StopIteration" not in (tmp_path / "p/size.py").read_text()
    assert "RuntimeError: generator raised" in output(tmp_path, "from p.take import f; f([[]])")


def test_a_method_with_a_common_name_is_followed_across_files(tmp_path):
    book = """
        class Book:
            def __init__(self, *parts): self.parts = parts
            def items(self): return [item for part in self.parts for item in part.items()]
    """
    quote = """
        class Quote:
            def __init__(self, book): self.book = book
            def items(self): return [len(self.book.items())]
    """
    convert(tmp_path, {"p/__init__.py": "", "p/a.py": book, "p/b.py": quote})
    job = "from p.a import *; from p.b import *\nb = Book()\n"
    job += "for _ in range(3000): b = Book(Quote(b))\nprint(b.items())"
    assert output(tmp_path, job) == "[1]"


def test_the_report_adds_up_to_the_diff(tmp_path):
    files = {
        "a.py": COUNT,
        "b.py": "class A:\n    def f(self, n):\n        return [self.f(m) for m in n]\n",
    }
    converted = convert(tmp_path, files, "generator")
    after = [
        line for text in converted.texts.values() for line in text.splitlines() if line.strip()
    ]
    held = sys.version_info < (3, 12)  # a comprehension's own frame would hold its iterator
    assert [cycle.lines_added for cycle in converted.cycles] == [2, 4 + held]
    assert len(after) == 5 + 6 + held + converted.helper_lines


HALF = """
    def rank(items):
        if len(items) == 1:
            return rank(items[0])
        return sorted(items, key=rank)
"""


@pytest.mark.parametrize(
    ("text", "reason"),
    [(HALF, "calls `rank` here"), (f"# Generated by bison. Do not modify.\n{COUNT}", "a tool")],
)
def test_some_cycles_are_left_unless_they_are_named(text, reason, tmp_path):
    left = convert(tmp_path, {"a.py": text})
    assert not left.texts and [cycle.form for cycle in left.cycles] == [None]
    assert reason in messages(left)[0]
    assert convert(tmp_path, {"a.py": text}, chosen=lambda path, scope: True).texts


def test_what_fast_leaves_is_reported_below_what_it_converts(tmp_path):
    text = """
        from functools import singledispatch

        @singledispatch
        def size(item):
            return 1

        @size.register(list)
        def size_of_list(items):
            return sum(size(item) for item in items)

        @size.register(tuple)
        def size_of_tuple(items):
            return sum(map(size, items))
    """
    converted = convert(tmp_path, {"a.py": text}, "fast")
    assert converted.texts and "size_of_tuple" in messages(converted)[0]


def test_a_folder_gets_no_long_form_unasked(tmp_path):
    waits = (
        "async def a(n):\n    return n and await b(n)\nasync def b(n):\n    return await a(n - 1)\n"
    )
    assert [cycle.form for cycle in convert(tmp_path, {"a.py": waits}).cycles] == ["exact"]
    in_folder = convert(tmp_path, {"a.py": waits, "b.py": ""})
    assert not in_folder.texts
    assert "--function a" in in_folder.remarks[tmp_path / "a.py"][0].help


LONG = """
    def walk(first_long_parameter, second_long_parameter):
        untouched   =   'x'
        return first_long_parameter and walk(first_long_parameter - 1, second_long_parameter) + 1
"""


@pytest.mark.parametrize(
    ("name", "settings", "width"),
    [
        ("pyproject.toml", "[tool.black]\nline-length = 74\n", 74),
        ("setup.cfg", "[flake8]\nmax-line-length = 79\n", 79),
        ("ruff.toml", "line-length = 72\nno-such-setting = 1\n", 72),
    ],
)
def test_new_lines_fit_the_project_and_old_ones_stay(name, settings, width, tmp_path):
    (tmp_path / name).write_text(settings)
    (text,) = convert(tmp_path, {"a.py": LONG}, "generator").texts.values()
    assert max(map(len, text.splitlines())) <= width
    assert "untouched   =   'x'" in text


SAVED = '''\
import os

def even(n: int) -> bool:
    """Été."""
    return n == 0 or f"{odd(n - 1)}" == "True"

def odd(n):
    return n != 0 and all(even(m) for m in [n - 1] if os.sep and "a rather long condition" and n)

def down(n):
    try:
        return down(n - 1) + 1 if n else 0
    finally:  # stays here
        pass'''


@pytest.mark.parametrize(("newline", "unit"), [("\r\n", "\t"), ("\r", "  "), ("\n", " " * 3)])
def test_new_code_follows_how_the_file_was_saved(newline, unit, tmp_path):
    path = tmp_path / "a.py"
    text = convert_files({path: SAVED.replace("    ", unit).replace("\n", newline)}, "loop").texts[
        path
    ]
    plain = convert_files({path: SAVED}, "loop").texts[path]
    assert ast.dump(ast.parse(text)) == ast.dump(ast.parse(plain))
    assert set(re.findall(r"\r\n|\r|\n", text)) == {newline}
    assert all(
        re.fullmatch(f"({unit})*", re.match(r"\s*", line)[0]) for line in text.split(newline)
    )
    assert f"{unit}finally:  # stays here" in text
