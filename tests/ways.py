"""Loads source text as plain Python, under the decorator, or converted in one of the styles."""

import importlib.util
import itertools
import re
import sys
import textwrap
import warnings

from unrecurse import convert_source

COMPILED = ["decorator", "loop", "fast", "generator"]
IMPORT = "from unrecurse import unrecurse\n"

_serial = itertools.count()


def load(text, way, folder, **options):
    """`text` may use `@unrecurse` without importing it."""
    text = textwrap.dedent(text)
    if IMPORT not in text:
        text = IMPORT + text
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if way == "plain":
            text = text.replace(IMPORT, "unrecurse = lambda target: target\n")
            text = re.sub(r"@unrecurse\(.*\)", "@unrecurse", text)
        elif way != "decorator":
            text = convert_source(text, way, **options)
    return execute(text, folder)


def execute(text, folder):
    """A new module that has run this text from a file."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        path = folder / f"case{next(_serial)}.py"
        path.write_text(text, encoding="utf-8")
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    return module
