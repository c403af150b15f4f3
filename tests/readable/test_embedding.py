"""The `fast` style on cycles that cross a package's files: as written first, then in the driver."""

import importlib
import itertools
import sys
import threading
from textwrap import dedent
from unittest import mock

import pytest

from unrecurse.rewrite.job import convert_text
from unrecurse.rewrite.package import convert_files

DEEP = 5000
_serial = itertools.count()

NODES = """
    from . import rules

    class Base:
        def size(self, scale=1):
            return scale + sum(rules.weigh(child, scale=scale) for child in self.children)

    class Node(Base):
        def __init__(self, *children):
            self.children = children

        def size(self, *scales, **named):
            return super().size(*scales, **named)

        def labels(self):
            class Label:
                pass
            return rules.labels_below(self) | {Label.__qualname__, (lambda: 0).__qualname__}

        def walk(self, depth=0):
            yield depth
            for child in self.children:
                yield from rules.descend(child, depth)

    def chain(depth):
        node = Node()
        for _ in range(depth):
            node = Node(node)
        return node
"""
RULES = """
    def weigh(node, *, scale, extra=0):
        return node.size(scale) + extra

    def labels_below(node):
        return node.children[0].labels() if node.children else set()

    def descend(node, depth):
        return node.walk(depth + 1)
"""


def converted(folder, texts, style="fast"):
    result = convert_files({folder / name: dedent(text) for name, text in texts.items()}, style)
    assert not result.errors and not any(result.remarks.values())
    return {path.name: text for path, text in result.texts.items()}


@pytest.fixture
def package(tmp_path, monkeypatch):
    folder = tmp_path / f"fast_package{next(_serial)}"
    folder.mkdir()
    texts = {"__init__.py": "", "nodes.py": NODES, "rules.py": RULES}
    texts |= converted(folder, texts)
    assert not converted(folder, texts), "a second run changes nothing"
    for name, text in texts.items():
        (folder / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module(f"{folder.name}.nodes")
    return sys.modules[folder.name]


def test_deep_input_works(package):
    tree = package.nodes.chain(DEEP)
    assert tree.size(2) == 2 * (DEEP + 1)
    assert list(tree.walk()) == list(range(DEEP + 1))


def test_shallow_input_never_meets_the_driver(package):
    for module in (package.nodes, package.rules):
        module._run = module._drive = module._run_nested = None
    tree = package.nodes.chain(40)
    assert (tree.size(), len(list(tree.walk()))) == (41, 41)


def test_what_deep_levels_define_is_named_as_written(package):
    names = {"Node.labels.<locals>.Label", "Node.labels.<locals>.<lambda>"}
    assert package.nodes.chain(DEEP).labels() == names


def test_deep_levels_see_new_defaults(package):
    package.rules.weigh.__kwdefaults__ = {"extra": 10}
    assert package.nodes.chain(DEEP).size() == 11 * DEEP + 1


def test_deep_levels_call_a_patched_partner(package):
    leaf = tree = package.nodes.Node()
    for _ in range(DEEP):
        tree = package.nodes.Node(tree)
    with mock.patch.object(leaf, "size", return_value=1000) as size:
        assert tree.size() == DEEP + 1000
    size.assert_called_once_with(1)


def test_an_error_gives_every_credit_back(package):
    def credits():
        spaces = (vars(module) for module in (package.nodes, package.rules))
        return [len(v) for space in spaces for name, v in space.items() if name.endswith("_credit")]

    before, tree = credits(), None
    for _ in range(DEEP):
        tree = package.nodes.Node(tree)
    with pytest.raises(AttributeError, match="size"):
        tree.size()
    assert credits() == before and all(before) and before


def test_threads_share_the_credit(package):
    tree, sizes = package.nodes.chain(DEEP), []
    threads = [threading.Thread(target=lambda: sizes.append(tree.size())) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sizes == [DEEP + 1] * 8


def test_a_member_that_counts_frames_leaves_the_rest_of_its_cycle_converted():
    text = dedent("""
        import warnings

        def visit(tree):
            return 0 if not tree else old_leaf(tree) if tree == "old" else 1 + visit(tree[0])

        def old_leaf(tree):
            warnings.warn("old", DeprecationWarning, 2)
            return visit(()) if tree else None
    """)
    exec(convert_text(text, "fast", ["visit"]).text, names := {})
    tree = ()
    for _ in range(DEEP):
        tree = (tree,)
    assert names["visit"](tree) == DEEP
