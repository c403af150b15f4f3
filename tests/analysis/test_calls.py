import ast
import inspect
import random
from importlib import import_module
from textwrap import dedent

import pytest

from unrecurse.analysis.calls import call_sites, find_cycles
from unrecurse.analysis.cycles import cyclic_components
from unrecurse.analysis.scopes import Module


def sites_of(source):
    return call_sites(Module(ast.parse(dedent(source))))


def cycles_of(source):
    return [" ".join(m.name for m in cycle.members) for cycle in find_cycles(sites_of(source))]


BASE = "class A:\n def walk(self, n): self.step(n, 1)\n def step(self, n, k): pass\n"
OVERRIDE = "def step(self, n, k): self.walk(n)"

RECURSIVE = {
    "base_by_alias": (f"{BASE}Base = A if x else dict\nclass B(Base):\n {OVERRIDE}", ["walk step"]),
    "base_by_call": (f"{BASE}def pick(): return A\nclass B(pick()):\n {OVERRIDE}", ["walk step"]),
    "base_by_parameter": (f"def mix(C):\n class B(C):\n  {OVERRIDE}\n{BASE}mix(A)", ["step walk"]),
    "class_assigned": (
        f"{BASE} def change(self): self.__class__ = B\nclass B:\n {OVERRIDE}",
        ["walk step"],
    ),
    "namespace": (
        "import types\ndef f(): ns.run()\ndef g(): ns.f()\nns = types.SimpleNamespace(f=f, run=g)",
        ["f g"],
    ),
    "stored_on_an_import": ("from m import Bag\nns = Bag()\ndef f(): ns.go()\nns.go = f", ["f"]),
    "mutual": ("def a(): b()\ndef b(): a()\ndef c(): a()", ["a b"]),
    "comprehension": ("def f(x): return sum(f(c) for c in x)", ["f"]),
    "decorated": ("@memo\ndef f(x): f(x)", ["f"]),
    "alias": ("def f(x):\n again = f if x else print\n again(x)", ["f"]),
    "default": ("def f(x): g(x)\ndef g(x, again=f): again(x)", ["f g"]),
    "returned": ("def pick(): return f\ndef f(): pick()()", ["f"]),
    "star_args": ("def each(*fs):\n for f in fs: f()\ndef g(): each(print, g)", ["each g"]),
    "table_alias": (
        "table = d = {}\ndef run(x): table.get(x)(x)\ndef step(x): run(x)\nd[1] = step",
        ["run step"],
    ),
    "globals": ("def run(x): globals()['do_' + x](x)\ndef do_a(x): run(x)", ["run do_a"]),
    "continuations": (
        "def fib(n, k): return fib(n - 1, lambda a: fib(n - 2, lambda b: k(a + b))) if n else k(n)",
        ["fib <lambda> <lambda>"],
    ),
    "registry": (
        """
        HANDLERS = {}
        def handles(kind):
            def register(function):
                HANDLERS[kind] = function
                return function
            return register
        @handles("neg")
        def negate(x): return -evaluate(x[1])
        def evaluate(x): return HANDLERS[x[0]](x)
        """,
        ["negate evaluate"],
    ),
    "combinators_in_a_dataclass": (
        """
        class Parser:
            run: object
        def both(a, b): return Parser(lambda text: b.run(a.run(text)))
        """,
        ["<lambda>"],
    ),
    "double_dispatch": (
        """
        class Add:
            def accept(self, visitor): return visitor.on_add(self)
        class Printer:
            def on_add(self, node): return node.first.accept(self)
        """,
        ["accept on_add"],
    ),
    "template_method": (
        """
        class Base:
            def run(self): self.step()
        class Derived(Base):
            def step(self): self.run()
        """,
        ["run step"],
    ),
    "common_name_on_a_link": (
        "class Env:\n def get(self, key): return self.parent.get(key)",
        ["get"],
    ),
    "common_name_on_own_class": (
        "class T:\n def add(self, x):\n  self.low = T()\n  self.low.add(x)",
        ["add"],
    ),
    "common_name_with_annotation": (
        "class T:\n low: 'T | None'\n def add(self, x): self.low.add(x)",
        ["add"],
    ),
    "composite": (
        "class Group:\n def write(self, out):\n  for part in self.parts: part.write(out)",
        ["write"],
    ),
    "repr_of_what_the_file_nests": (
        """
        class Box:
            def __init__(self, thing): self.thing = thing
            def __repr__(self): return f"Box({self.thing!r})"
        def wrap(box, times):
            for _ in range(times): box = Box(box)
        """,
        ["__repr__"],
    ),
    "decorated_repr": ("class C:\n @unrecurse\n def __repr__(s): return repr(s.x)", ["__repr__"]),
    "common_name_on_parts_and_namesakes": (
        """
        class Book:
            def items(self): return [part.items() for part in self.parts]
        class Quote:
            def items(self): return [*self.book.items()]
        """,
        ["items items"],
    ),
    "stacked_wrappers": ("class C:\n def cost(self): return self.wrapped.cost()", ["cost"]),
    "decorated_forwarder": ("class C:\n @unrecurse\n def cost(s): return s.x.cost()", ["cost"]),
    "repr_through_a_function": (
        """
        def show(items): return ", ".join(repr(item) for item in items)
        class C:
            def __repr__(self): return show(self.args)
        """,
        ["show __repr__"],
    ),
    "repr_through_two_helpers": (
        """
        def field(name, value): return f"{name}={value!r}"
        def show(thing): return [field(k, v) for k, v in vars(thing).items()]
        class C:
            def __repr__(self): return str(show(self))
        """,
        ["field show __repr__"],
    ),
    "repr_through_a_method": (
        """
        class C:
            def __repr__(self): return self._show()
            def _show(self): return " ".join(map(repr, self.args))
        """,
        ["__repr__ _show"],
    ),
    "property_through_a_function": (
        """
        def above(thing): return thing.parent.depth
        class C:
            @property
            def depth(self): return 1 + above(self)
        """,
        ["above depth"],
    ),
    "property_by_a_call": (
        """
        class C:
            def _size(self): return sum(part.size for part in self.parts)
            size = property(_size)
        """,
        ["_size"],
    ),
    "alias_of_a_property": (
        "class C:\n @property\n def top(self): return self.parent.root\n root = top",
        ["top"],
    ),
    "alias_of_a_special_method": (
        "class C:\n def show(self): return f'{self.left!r}'\n __repr__ = show",
        ["show"],
    ),
    "special_method_by_name": ("class C:\n def __len__(s): return s.rest.__len__()", ["__len__"]),
    "annotated_items": (
        "class C:\n args: 'list[C]'\n def __eq__(s, o): return s.args == o.args",
        ["__eq__"],
    ),
    "annotated_pairs": (
        """
        class C:
            rows: list[tuple[str, "C"]]
            def copy(self): return [(key, value.copy()) for key, value in self.rows]
        """,
        ["copy"],
    ),
    "protocol": (
        """
        class Sized(Protocol):
            def size(self): ...
        class Pair:
            def size(self): return total(self.a, self.b)
        def total(a: Sized, b: Sized): return a.size() + b.size()
        """,
        ["size total"],
    ),
    "deepcopy_of_attributes": (
        """
        import copy
        class C:
            def __deepcopy__(self, memo): return C(copy.deepcopy(self.value, memo))
        """,
        ["__deepcopy__"],
    ),
    "inherited_append": (
        """
        from collections.abc import MutableSequence
        class C(MutableSequence):
            def insert(self, at, value):
                self.items.insert(at, wrap(value))
        def wrap(value):
            made = C()
            for item in value: made.append(item)
        """,
        ["insert wrap"],
    ),
    "inherited_update": (
        """
        import collections
        class C(collections.abc.MutableMapping):
            def __init__(self, data): self.update(data)
            def __setitem__(self, key, value): self.data[key] = C(value)
        """,
        ["__init__ __setitem__"],
    ),
    "part_through_a_helper": (
        "class C:\n def size(s): return s._of(s.a) + s._of(s.b)\n def _of(s, x): return x.size()",
        ["size _of"],
    ),
    "list_through_a_helper": (
        "def show(x): return repr(x)\nclass C:\n def __repr__(s): return show(s.children)",
        ["show __repr__"],
    ),
    "missing_key": (
        "class C(dict):\n def __missing__(self, n): return self[n - 1]",
        ["__missing__"],
    ),
    "private_method": ("class C:\n def __go(self): self.__go()", ["__go"]),
}

INNOCENT = {
    "same_named_builtin": "class C:\n def sum(self): return sum(self.items)",
    "same_named_global": "def load(): pass\nclass C:\n def load(self): load()",
    "module": "import json\nclass C:\n def dumps(self, x): return json.dumps(x)",
    "delegation": "class C:\n def close(self): self._inner.close()",
    "forwarding": "class C:\n def listen(self, n): return self._socket.listen(n)",
    "new_task": "async def tick(): loop.create_task(tick())",
    "saved_method": """
        class Framer:
            def __init__(self, file): self.file_write = file.write
            def write(self, data): self.file_write(data)
        class Pickler:
            def __init__(self, file): self.write = Framer(file).write
    """,
    "own_list": "class C:\n def __init__(s): s.children = []\n def pop(s): s.children.pop()",
    "imported_class": "from a import B\nclass C:\n def go(self): B().go()",
    "other_class": "class B:\n def go(s): pass\nclass C:\n def go(s): B().go()",
    "base_by_name": "class B:\n def go(s): pass\nclass C(B):\n def go(s): B.go(s)",
    "super": "class B:\n def go(s): pass\nclass C(B):\n def go(s): super().go()",
    "wrong_arity": "class C:\n def fetch(self): self.store.fetch(1, 2)",
    "shadowed": "def f(f): return f(1)",
    "saved_builtin": "plain = open\ndef open(path): return plain(path)",
    "only_mentioned": "def f(): return f",
    "flat_repr": "class C:\n def __repr__(self): return f'C({self.name!r})'",
    "flat_property": "class C:\n @property\n def name(self): return self._file.name",
    "default_collaborator": """
        from other import DictExporter
        class JsonExporter:
            def export(self, node): return dumps(self._export(node))
            def _export(self, node):
                exporter = self.exporter or DictExporter()
                return [exporter.export(node.root)]
    """,
    "collaborator_of_this_file": """
        class Plain:
            def export(self, node): pass
        class Json:
            def __init__(self, other=None): self.other = other or Plain()
            def export(self, node): return self._export(node)
            def _export(self, node): return dumps(self.other.export(node))
    """,
    "forwarding_through_a_helper": """
        class C:
            def save(self, row): self._write(row)
            def _write(self, row): self.store.save(row)
    """,
    "collaborator_named_after_its_class": """
        class PlainFormatter:
            def failure(self): pass
        class Output:
            def failure(self): print(self._formatter.failure())
    """,
    "declared_other_class": """
        class Task:
            def size(self): pass
        class Board:
            tasks: dict[str, Task]
            def size(self): return sum(task.size() for task in self.tasks.values())
    """,
    "declared_strings": """
        class C:
            names: list[str]
            def __repr__(self): return ", ".join(repr(name) for name in self.names)
    """,
    "collection_of_links": "class C:\n def __len__(self): return len(self.children)",
    "flat_repr_through_a_function": """
        def quote(text): return repr(text)
        class C:
            def __repr__(self): return quote(self.name)
    """,
    "collaborator_from_a_factory": """
        class Api:
            def fetch(self, url): return self._fetch(url + "/")
            def _fetch(self, url): return client().fetch(url).json()
    """,
    "collaborator_as_a_parameter": """
        class Repo:
            def save(self, db): self._flush(db)
            def _flush(self, db):
                for row in self.rows: db.save(row)
    """,
    "argument_converted_once": """
        class Box:
            def __init__(self, thing): self.thing = thing
            def __repr__(self): return f"Box({self.thing!r})"
        def boxed(x): x = Box(x)
    """,
    "own_append": """
        from collections.abc import MutableSequence
        class C(MutableSequence):
            def append(self, value): pass
            def insert(self, at, value): self.append(value)
    """,
    "shared_decorator": """
        def logged(f): return lambda: f()
        @logged
        def a(): b()
        @logged
        def b(): pass
    """,
}


@pytest.mark.parametrize("name", RECURSIVE)
def test_finds_the_cycle(name):
    source, expected = RECURSIVE[name]
    assert cycles_of(source) == expected


@pytest.mark.parametrize("name", INNOCENT)
def test_finds_no_cycle(name):
    assert cycles_of(INNOCENT[name]) == []


@pytest.mark.parametrize(
    "name",
    ['"on_" + n.kind', 'f"on_{n.kind}"', '"on_%s" % n.kind', '"on_{}".format(n.kind)', "NAMES[n]"],
)
def test_getattr_reaches_the_methods_that_fit_the_name(name):
    source = f"""
        NAMES = {{1: "on_add"}}
        class V:
            def visit(self, n):
                name = {name}
                return getattr(self, name, self.other)(n)
            def on_add(self, n): return self.visit(n)
            def other(self, n): return self.visit(n)
            def start(self, n): return self.visit(n)
    """
    assert cycles_of(source) == ["visit on_add other"]


def test_binding_follows_the_descriptor():
    sites = sites_of("""
        class C:
            def plain(self): pass
            @classmethod
            def on_class(cls): pass
            @staticmethod
            def static(): pass
            table = {1: plain}
            alias = plain
            def caller(self):
                self.plain()
                C.plain(self)
                C.on_class()
                self.static()
                self.table[1](self)
                self.alias()
    """)
    assert [(t.bound, site.certain) for site in sites for t in site.targets] == [
        (True, True),
        (False, True),
        (True, True),
        (False, True),
        (False, False),
        (True, False),
    ]


def test_super_in_a_diamond_may_reach_the_sibling():
    (site,) = sites_of("""
        class Base:
            def go(self): pass
        class Left(Base):
            def go(self): super().go()
        class Right(Base):
            def go(self): pass
        class Both(Left, Right): pass
    """)
    assert [target.function.qualname for target in site.targets] == ["Base.go", "Right.go"]


def test_a_rebound_name_is_uncertain_and_a_bad_certain_call_is_kept():
    assert [site.certain for site in sites_of("def f(): f()\nf = wrap(f)")] == [False]
    assert [site.certain for site in sites_of("def f(): f(1, 2)")] == [True]


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("list(map(f, x))", "map"),
        ("sorted(x, key=f)", "implicit"),
        ("filter(f, x)", "implicit"),
        ("functools.partial(f, x)()", "implicit"),
    ],
)
def test_callbacks(body, kind):
    assert [site.kind for site in sites_of(f"import functools\ndef f(x): {body}")] == [kind]


@pytest.mark.parametrize(
    "method",
    [
        "def __repr__(self): return f'{self.rest!r}'",
        "def __str__(self): return ' '.join(map(str, self.children))",
        "def __len__(self): return 1 + len(self.rest)",
        "def __eq__(self, other): return self.children == other.children",
        "def __hash__(self): return hash((self.key, self.left))",
        "def __getitem__(self, key): return self.parent[key]",
        "def __iter__(self): yield from self.left",
        "def __getattr__(self, name): return getattr(self.parent, name)",
        "def __bool__(self): return any(self.children)",
        "def __enter__(self):\n  with self.parent: pass",
        "def __call__(self): return self.next()",
        "def __init__(self, n): self.below = C(n - 1)",
        "@property\n def root(self): return self.parent.root",
    ],
)
def test_implicit_calls(method):
    (cycle,) = find_cycles(sites_of(f"class C:\n {method}"))
    assert {site.kind for site in cycle.sites} == {"implicit"}


def test_singledispatch_reaches_every_implementation():
    (site,) = (
        site
        for site in sites_of("""
            from functools import singledispatch
            @singledispatch
            def size(x): return 1
            @size.register(list)
            def of_list(x): return size(x[0])
            def of_dict(x): return 0
            size.register(dict, of_dict)
        """)
    )
    assert site.kind == "singledispatch"
    assert [target.function.name for target in site.targets] == ["size", "of_list", "of_dict"]


@pytest.mark.parametrize(
    ("name", "members"),
    [
        ("copy", {"deepcopy", "_deepcopy_list", "_deepcopy_dict", "_reconstruct"}),
        ("pprint", {"_format", "_pprint_dict", "_format_items"}),
        ("ast", {"visit", "generic_visit"}),
        ("json.encoder", {"_iterencode", "_iterencode_list", "_iterencode_dict"}),
        ("tomllib._parser", {"parse_value", "parse_array", "parse_inline_table"}),
        ("plistlib", {"write_value", "write_dict", "write_array"}),
        ("xml.dom.minidom", {"writexml"}),
        ("dataclasses", {"_asdict_inner"}),
    ],
)
def test_standard_library(name, members):
    cycles = cycles_of(inspect.getsource(import_module(name)))
    assert any(members <= set(cycle.split()) for cycle in cycles)


def test_deep_source():
    terms = "def f(x): return (" + " + ".join(["f(x)"] * 2_000) + ")()"
    arms = "def g(x):\n if x: pass\n" + " elif x: g(x)\n" * 900
    ring = "".join(f"def h{n}(): h{(n + 1) % 3_000}()\n" for n in range(3_000))
    cycles = find_cycles(sites_of(f"{terms}\n{arms}\n{ring}"))
    assert [len(cycle.sites) for cycle in cycles] == [2_000, 900, 3_000]


def test_the_tree_is_left_alone():
    tree = ast.parse(inspect.getsource(import_module("pprint")))
    before = ast.dump(tree, include_attributes=True)
    call_sites(Module(tree))
    assert ast.dump(tree, include_attributes=True) == before


@pytest.mark.parametrize("seed", range(30))
def test_components_agree_with_reachability(seed):
    rng = random.Random(seed)
    graph = {node: rng.sample(range(14), rng.randrange(3)) for node in range(12)}
    reach = {node: set(successors) for node, successors in graph.items()}
    for _ in graph:
        for found in reach.values():
            found.update(*(reach.get(node, ()) for node in list(found)))
    expected = {frozenset(m for m in reach[n] if n in reach.get(m, ())) for n in graph}
    assert set(map(frozenset, cyclic_components(graph))) == expected - {frozenset()}
