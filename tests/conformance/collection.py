"""Finds the conformance cases.

A program is a file of cases/, or the text under a `## title` in programs/. Its cases are functions:

- `case(depth)` and `case_*(depth)` are compared with CPython at small depths, and must run deep;
- `shallow_*(depth)` is only compared;
- `run()` is compared, and chooses its own depth.

Under the decorator a case must run in the machine, unless a comment above its `def` lists other
ways, as `# runs in: driver, segments` does. `# needs the decorator` adds that converted source
cannot run it deep, and `# exact styles only` that `loop` and `generator` do not promise its result.
A name that ends in `_py312`, or a title that ends in `(3.12)`, needs 3.12.
"""

import ast
import re
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
PRELUDE = """
import collections, contextlib, functools
from dataclasses import dataclass

def attempt(function, *args):
    try:
        return function(*args)
    except Exception as error:
        return f"{type(error).__name__}: {error}"

def nest(depth):
    tree = []
    for _ in range(depth):
        tree = [[], tree]
    return tree

def patch(name, value):
    # As another file would, unseen by the compiler.
    vars(__import__(patch.__module__))[name] = value

"""
NOTED = """
class Noted:
    def __init__(self, log, name):
        self.log, self.name = log, name

    def __del__(self):
        self.log.append(self.name)

"""
_CASE = re.compile(r"(?m)^((?:#.*\n)*)def (case|case_\w+|shallow_\w+|run)\(")


@dataclass(frozen=True)
class Case:
    title: str
    text: str
    name: str
    ways: frozenset[str]
    needs_decorator: bool
    needs_exactness: bool

    def __str__(self):
        return self.title if self.name in ("case", "run") else f"{self.title}.{self.name}"

    def names_used(self):
        """The top-level names that the case may reach."""
        body = ast.parse(self.text).body
        uses = {getattr(node, "name", None): node for node in body}
        reached = [self.name]
        for name in reached:
            mentioned = {getattr(node, "id", None) for node in ast.walk(uses[name])}
            reached += (mentioned & uses.keys()) - {None, *reached}
        return reached if self.name not in ("case", "run") else list(uses)


def all_cases():
    for title, text in _programs():
        needs = re.search(r"(?:_py3|\(3\.)(\d+)\)?$", title)
        if needs and sys.version_info < (3, int(needs[1])):
            continue
        found = _CASE.findall(text)
        assert found, f"{title} has no case"
        for comments, name in found:
            listed = re.search(r"# runs in: (.*)", comments)
            ways = frozenset(listed[1].split(", ") if listed else ["machine"]) - {"none"}
            marks = ("# needs the decorator" in comments, "# exact styles only" in comments)
            yield Case(title, text, name, ways, *marks)


def _programs():
    for path in sorted(HERE.glob("cases/*.py")):
        yield path.stem, path.read_text("utf-8")
    for path in sorted(HERE.glob("programs/*.txt")):
        for section in re.split(r"(?m)^## ", path.read_text("utf-8"))[1:]:
            title, text = section.split("\n", 1)
            yield title, PRELUDE + NOTED * ("Noted" in text) + text
