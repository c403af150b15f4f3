import shlex
from pathlib import Path

import pytest

from unrecurse.cli.main import main

SELF_CALL = "def walk(n):\n    return walk(n - 1)\n"


def brief(document):
    assert not document["errors"]
    return [
        (
            f["certainty"],
            f["remedy"],
            sorted(f"{m['module']}.{m['function']}" for m in f["members"]),
        )
        for f in document["findings"]
    ]


def assert_advice_works(document):
    """A recommended `convert` succeeds, and then nothing is found."""
    (finding,) = document["findings"]
    assert (finding["obstacle"] is None) == (finding["remedy"] == "convert")
    if finding["remedy"] == "convert":
        assert main(shlex.split(finding["help"].split("`")[1])[1:]) == 0
        assert main(["check", "."]) == 0


def test_a_finding_has_its_place_and_path(report):
    (finding,) = report({"a.py": "def even(n):\n  é = odd(n)\ndef odd(n): even(n)"})["findings"]
    assert (finding["file"], finding["line"], finding["column"]) == ("a.py", 1, 1)
    assert [(s["caller"], s["callee"], s["line"], s["column"]) for s in finding["path"]] == [
        ("a.even", "a.odd", 2, 7),
        ("a.odd", "a.even", 3, 13),
    ]


@pytest.mark.parametrize(
    ("source", "certainty", "remedy"),
    [
        (SELF_CALL, "certain", "convert"),
        ("def f(n): return f('{n}'.format(**locals()))", "certain", "decorate"),
        ("class T:\n def size(s): return sum(c.size() for c in s.kids)", "possible", "convert"),
        ("class T:\n def __len__(s): return 1 + len(s.rest)", "possible", "convert"),
        ("class T:\n def __getitem__(s, n): return s.rest[n]", "possible", "decorate"),
        ("async def f(n): await f(n - 1)", "certain", "convert"),
        ("from m import log\n@log\nasync def f(n): await f(n - 1)", "certain", "decorate"),
        (f"# Generated. Do not edit.\n{SELF_CALL}", "certain", "decorate"),
        (f"from m import memo\n@memo\n{SELF_CALL}", "certain", "decorate"),
        ("import warnings\ndef f(): warnings.warn('', stacklevel=2); f()", "certain", "decorate"),
        ("class T:\n def __init__(s, n): s.low = T(n - 1)", "certain", "decorate"),
        (
            "import ast\nclass V(ast.NodeVisitor):\n def visit_If(s, n): s.visit(n)",
            "possible",
            "decorate",
        ),
    ],
)
def test_certainty_and_remedy(report, source, certainty, remedy):
    assert [found[:2] for found in brief(report({"a.py": source}))] == [(certainty, remedy)]
    assert_advice_works(report({}))


@pytest.mark.parametrize(
    ("imports", "callee"),
    [
        ("from . import b", "b.g"),
        ("from .b import g", "g"),
        ("from .b import *", "g"),
        ("from . import exported", "exported"),
        ("import pkg.b", "pkg.b.g"),
        ("import pkg.b as other", "other.g"),
        ("from pkg.b import Holder", "Holder.g"),
    ],
)
def test_every_kind_of_import(report, imports, callee):
    document = report(
        {
            "src/pkg/__init__.py": "from .b import g as exported",
            "src/pkg/a.py": f"{imports}\ndef f(): {callee}()",
            "src/pkg/b.py": """
                def g():
                    from pkg.a import f
                    f()
                class Holder:
                    g = staticmethod(g)
            """,
        }
    )
    assert [found[1:] for found in brief(document)] == [("convert", ["pkg.a.f", "pkg.b.g"])]
    assert f"--write {Path('src/pkg')}`" in document["findings"][0]["help"].replace("'", "")


ACROSS_FILES = {
    "namespace_package": (
        {
            "ns/a.py": "from ns.b import g\ndef f(): g()",
            "ns/b.py": "from . import a\ndef g(): a.f()",
        },
        ("certain", ["a.f", "b.g"]),
    ),
    "function_named_as_its_module": (
        {
            "p/__init__.py": "from .f import f",
            "p/f.py": "from .g import g\ndef f(): g()",
            "p/g.py": "import p\ndef g(): p.f()",
        },
        ("certain", ["p.f.f", "p.g.g"]),
    ),
    "inheritance": (
        {
            "a.py": "class Base:\n def run(self): self.step()",
            "b.py": "from a import Base\nclass Job(Base):\n def step(self): self.run()",
        },
        ("possible", ["a.Base.run", "b.Job.step"]),
    ),
    "inherited_visitor": (
        {
            "a.py": "class Base:\n def visit(self, n): getattr(self, f'on_{n}')(n)",
            "b.py": """
                import a
                class V(a.Base):
                    def on_x(self, n): self.visit(n)
                    def start(self, n): self.visit(n)
            """,
        },
        ("possible", ["a.Base.visit", "b.V.on_x"]),
    ),
    "double_dispatch": (
        {
            "a.py": "class Add:\n def accept(self, v): v.on_add(self)",
            "b.py": "import a\nclass V:\n def on_add(self, n): n.first.accept(self)",
        },
        ("possible", ["a.Add.accept", "b.V.on_add"]),
    ),
    "imported_table": (
        {
            "a.py": "from b import TABLE\ndef run(x): TABLE.get(x)(x)",
            "b.py": "import a\ndef step(x): a.run(x)\nTABLE = {1: step}",
        },
        ("possible", ["a.run", "b.step"]),
    ),
    "registry": (
        {
            "a.py": "T = {}\ndef on(k):\n return lambda f: T.setdefault(k, f)\ndef run(x): T[x](x)",
            "b.py": "from a import on, run\n@on(1)\ndef step(x): run(x)",
        },
        ("possible", ["a.run", "b.step"]),
    ),
    "singledispatch": (
        {
            "a.py": "import functools\n@functools.singledispatch\ndef size(x): return 1",
            "b.py": "from a import size\n@size.register(list)\ndef _(x): return size(x[0])",
        },
        ("possible", ["a.size", "b._"]),
    ),
    "repr_through_a_helper": (
        {
            "a.py": "from b import show\nclass C:\n def __repr__(s): return show(s.children)",
            "b.py": "def show(items): return [repr(item) for item in items]",
        },
        ("possible", ["a.C.__repr__", "b.show"]),
    ),
    "inherited_append": (
        {
            "a.py": "from collections.abc import MutableSequence as M\nclass Base(M): pass",
            "b.py": "import a, c\nclass C(a.Base):\n def insert(s, at, x): c.wrap(x)",
            "c.py": "from b import C\ndef wrap(x): C().append(x)",
        },
        ("possible", ["b.C.insert", "c.wrap"]),
    ),
    "property": (
        {
            "a.py": "import b\nclass A:\n x: b.B\n @property\n def size(s): return s.x.size",
            "b.py": "import a\nclass B:\n y: a.A\n @property\n def size(s): return s.y.size",
        },
        ("possible", ["a.A.size", "b.B.size"]),
    ),
    "constructor": (
        {
            "a.py": "import b\nclass Tree:\n def __init__(self, x): b.build(x)",
            "b.py": "from a import Tree\ndef build(x): return Tree(x)",
        },
        ("certain", ["a.Tree.__init__", "b.build"]),
    ),
}


BEYOND_CONVERT = ("registry", "singledispatch", "inherited_append", "constructor")


@pytest.mark.parametrize("name", ACROSS_FILES)
def test_across_files(report, name):
    files, (certainty, members) = ACROSS_FILES[name]
    document = report(files)
    remedy = "package" if name in BEYOND_CONVERT else "convert"
    assert brief(document) == [(certainty, remedy, members)]
    assert_advice_works(document)


INNOCENT = {
    "same_name_elsewhere": {"a.py": "import b\ndef f(): b.f()", "b.py": "def f(): pass"},
    "shadowing_the_standard_library": {
        "x/a.py": "import json\ndef f(): json.g()",
        "y/json.py": "import a\ndef g(): a.f()",
    },
    "imports_in_a_circle": {
        "a.py": "from b import f\nfrom b import *\ndef g(): f(); h()",
        "b.py": "from a import f\nfrom a import *",
    },
    "bases_in_a_circle": {
        "a.py": "import b\nclass A(b.B):\n def f(s): s.g()",
        "b.py": "import a\nclass B(a.A): pass",
    },
    "wrapper": {"a.py": "class W:\n def listen(self, n): return self._socket.listen(n)"},
    "decorated": {"a.py": "from unrecurse import unrecurse\n@unrecurse\n" + SELF_CALL},
    "decorated_with_options": {
        "a.py": "import unrecurse as u\n@u.unrecurse(tail=True)\n" + SELF_CALL
    },
    "decorated_by_a_call": {"a.py": f"from unrecurse import *\n{SELF_CALL}walk = unrecurse(walk)"},
    "decorated_class": {
        "a.py": "from unrecurse import unrecurse\n@unrecurse\nclass C:\n def f(s): s.f()"
    },
    "decorated_partner": {
        "a.py": "from unrecurse import unrecurse\n@unrecurse\ndef f(): g()\ndef g(): f()"
    },
    "converted": {"a.py": "def f():  # unrecurse: converted\n _ur_f()\ndef _ur_f(): f()"},
    "generated_closure": {
        "a.py": "def _ur_f_machine():\n def make():\n  def k(): _ur_f_machine()\n  k()\n make()"
    },
    "ignored_def": {
        "a.py": "def f(): g(); g()\ndef g():  # unrecurse: ignore\n f(); h()\ndef h(): f()"
    },
    "ignored_call": {"a.py": "def f():\n f()  # unrecurse: ignore"},
    "ignored_class": {"a.py": "class C:  # unrecurse: ignore\n def f(s): s.f()"},
    "gitignore": {".gitignore": "build/\n", "build/a.py": SELF_CALL, "b.py": ""},
    "exclude": {
        "pyproject.toml": "[tool.unrecurse]\nexclude = ['old']",
        "old/a.py": SELF_CALL,
        "b.py": "",
    },
}


def test_our_prefix_hides_nothing_in_a_file_that_was_never_converted(report):
    assert brief(report({"a.py": "def _ur_f(): _ur_f()"})) == [("certain", "decorate", ["a._ur_f"])]


@pytest.mark.parametrize("name", INNOCENT)
def test_no_finding(report, name):
    assert brief(report(INNOCENT[name])) == []


@pytest.mark.parametrize(
    "source",
    [
        "def f():\n f('# unrecurse: ignore')",
        "def unrecurse(f): return f\n@unrecurse\ndef f(): f()",
        "from unrecurse import unrecurse\n@unrecurse\ndef f():\n def g(): g()",
        "class C:\n def look(s, k):\n  if s.spare: return s.spare.look(k)",
        "class C:\n def depth(self): return 1 + self.inner.depth()",
    ],
)
def test_what_only_looks_settled_is_a_finding(report, source):
    assert len(brief(report({"a.py": source}))) == 1


def test_a_method_that_joins_a_converted_visitor_is_a_finding(report):
    visitor = """\
        class V:
            def visit(self, n):
                return getattr(self, "on_" + n.kind)(n)

            def on_add(self, n):
                return self.visit(n.left) + self.visit(n.right)
    """
    assert_advice_works(report({"a.py": visitor}))
    grown = (
        Path("a.py").read_text() + "\n    def on_neg(self, n):\n        return -self.visit(n.x)\n"
    )
    document = report({"a.py": grown})
    assert brief(document) == [("possible", "convert", ["a.V.on_neg", "a.V.visit"])]
    assert_advice_works(document)


def test_a_converted_function_still_recurses_through_other_files(report):
    files = {
        "a.py": "import b\ndef f():  # unrecurse: converted\n f(); b.g()",
        "b.py": "import a\ndef g(): a.f()",
    }
    assert brief(report(files)) == [("certain", "package", ["a.f", "b.g"])]


def test_cycles_that_overlap_are_one_finding(report):
    source = "class C:\n def a(s): s.a(); s.left.b()\n def b(s): s.a(); s.b()"
    assert brief(report({"m.py": source})) == [("certain", "convert", ["m.C.a", "m.C.b"])]


def test_a_guess_by_name_adds_only_the_functions_that_no_finding_has(report):
    files = {
        "p/__init__.py": "class Image:\n def save(s): pass",
        "p/a.py": "from .b import flush\nclass Page:\n def save(s): flush(s.file)",
        "p/b.py": "def flush(target): target.save(); flush(target.spare)",
    }
    assert [found[2] for found in brief(report(files))] == [["p.b.flush"], ["p.a.Page.save"]]


def test_a_tangle_does_not_swallow_the_cycles_inside_it(report):
    classes = "".join(f"class C{n}:\n def go(s): s.left.go()\n" for n in range(150))
    files = {f"p/m{n}.py": classes for n in range(3)}
    files["p/__init__.py"] = "def walk(x): walk(x.next); x.left.go()\nclass D:\n def go(s): walk(s)"
    findings = brief(report(files))
    assert [len(members) for _, _, members in findings] == [150, 150, 150, 2]


def test_handlers_are_pointed_out_but_are_not_findings(report):
    document = report(
        {
            "a.py": "from unrecurse import unrecurse\n@unrecurse\n" + SELF_CALL,
            "b.py": """\
                import a, contextlib
                def start(): a.walk(1)
                def main():
                    start()
                    try: start()
                    except (OSError, RecursionError): pass
                    try: print()
                    except RecursionError: start()
                    try: start()
                    except RecursionError: pass  # unrecurse: ignore
                with contextlib.suppress(RecursionError): main()
            """,
        }
    )
    assert not document["findings"]
    assert [(c["line"], c["function"]) for c in document["catches"]] == [(6, "walk"), (11, "walk")]
