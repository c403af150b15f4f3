import pytest

from unrecurse.rewrite.decorators import find_uses, without_uses
from unrecurse.rewrite.document import Document

IMPORT = "from unrecurse import unrecurse\n"
DEF = "def f(): pass\n"


def stripped(text):
    document = Document(text)
    return without_uses(document, find_uses(document)).text


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"{IMPORT}\n\n@unrecurse\n{DEF}", DEF),
        (f"{IMPORT}\n# encoding: runs\n@unrecurse\n{DEF}", f"\n\n# encoding: runs\n{DEF}"),
        (f"# coding: utf-8\n{IMPORT}@unrecurse\n{DEF}", f"# coding: utf-8\n{DEF}"),
        (f"{IMPORT}'no docstring'\n@unrecurse\n{DEF}", f"pass\n'no docstring'\n{DEF}"),
        (f"import os\n\n{IMPORT}\n\n@unrecurse()\n{DEF}", f"import os\n\n\n{DEF}"),
        (f"{IMPORT}@a\n@unrecurse(  # why\n  tail=True)\n@b\n{DEF}", f"@a\n# why\n@b\n{DEF}"),
        (f"import os, unrecurse as u\n@u.unrecurse\n{DEF}", f"import os\n{DEF}"),
        ("from unrecurse import *\n@unrecurse\nclass A: pass\n", "class A: pass\n"),
        (f"from sibling import *\n@unrecurse\n{DEF}", f"from sibling import *\n{DEF}"),
        (f"a = 1; {IMPORT}@unrecurse\n{DEF}", f"a = 1\n{DEF}"),
        (f"if a:\n    {IMPORT}@unrecurse\n{DEF}", f"if a:\n    pass\n{DEF}"),
        (f"{IMPORT}{DEF}f = unrecurse(f)\n", DEF),
        (f"{IMPORT}f = unrecurse(lambda: f())\n", "f = lambda: f()\n"),
        (f"{IMPORT}unrecurse(a or b)(1)\n", "(a or b)(1)\n"),
        (
            f"from unrecurse import unrecurse, install\ninstall('a')\n@unrecurse\n{DEF}",
            f"from unrecurse import install\ninstall('a')\n{DEF}",
        ),
        (f"from other import unrecurse\n@unrecurse\n{DEF}",) * 2,
    ],
)
def test_removal(before, after):
    assert stripped(before) == after


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("max_depth=10**8, tail=True", {"max_depth": 10**8, "tail": True}),
        ("max_depth=2 * LIMIT", {"max_depth": 100}),
        ("max_depth=limit()", {}),
        ("max_depth=9**9**9", {}),
    ],
)
def test_options(options, expected):
    (use,) = find_uses(Document(f"{IMPORT}LIMIT = 50\n@unrecurse({options})\n{DEF}"))
    assert (use.options, bool(use.unreadable)) == (expected, not expected)
