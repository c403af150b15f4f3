"""Generators that recurse through `__iter__` or `async for` are checked only as they start."""

import asyncio
import inspect
from itertools import count

import pytest
from ways import load

DEEP = 3000
NODE = """
    class Node:
        def __init__(self, value, below=()): self.value, self.below = value, below
        @unrecurse
        def __iter__(self):
            {body}
    """
WALKS = {
    "yield from": "yield self.value\n            yield from self.below",
    "loop": "yield self.value\n            for item in self.below: yield item",
    "enumerate": "yield self.value\n            for _, item in enumerate(self.below): yield item\n"
    "            if not self.below: yield from self.below",
    "variable": "yield self.value\n            for below in (self.below,): yield from below",
    "expression": "yield self.value\n            yield from (item for item in self.below)",
}


def node_class(walk, folder):
    node = load(NODE.format(body=WALKS[walk]), "decorator", folder).Node
    assert not hasattr(node.__iter__, "__wrapped__") and inspect.isgeneratorfunction(node.__iter__)
    return node


@pytest.mark.parametrize("walk", WALKS)
def test_a_deep_tree(walk, tmp_path):
    node, tree = node_class(walk, tmp_path), ()
    for value in range(1500):
        tree = node(value, tree)
    assert list(tree) == list(range(1500))[::-1]


@pytest.mark.parametrize(
    ("walk", "adapted"),
    [*((walk, iter) for walk in WALKS), ("loop", lambda stage: map(int, stage))],
)
def test_a_pipeline_that_grows_at_the_top(walk, adapted, tmp_path):
    node, stage = node_class(walk, tmp_path), count()
    for _ in range(DEEP):
        stage = iter(node(-1, adapted(stage)))
        assert next(stage) == -1
    assert [next(stage), next(stage)] == [0, 1]
    stage.close()


def test_a_stage_that_is_under_way_gets_what_is_sent_and_thrown(tmp_path):
    def echo(log):
        try:
            while True:
                try:
                    log.append((yield len(log)))
                except KeyError:
                    log.append("thrown")
        except GeneratorExit:
            log.append("closed")
            return "dropped"

    next(inner := echo(log := []))
    outer = iter(node_class("yield from", tmp_path)("first", inner))
    steps = [next(outer), next(outer), outer.send("sent"), outer.throw(KeyError), outer.close()]
    assert (steps, log) == (["first", 1, 2, 3, None], [None, "sent", "thrown", "closed"])


def test_calls_inside_a_chain(tmp_path):
    text = """
        from itertools import chain
        @unrecurse
        def walk(tree):
            yield len(tree)
            yield from chain.from_iterable(map(walk, tree))
        """
    walk, tree = load(text, "decorator", tmp_path).walk, []
    for _ in range(1500):
        tree = [tree]
    assert list(walk(tree)) == [1] * 1500 + [0] and not hasattr(walk, "__wrapped__")


@pytest.mark.parametrize(
    "rest",
    [
        "chain.from_iterable(walk(child) for child in children)",
        "chain(*[walk(child) for child in sorted(children, key=lambda child: child[0])])",
        "(item for child in children for item in walk(child))",
    ],
)
def test_a_walk_through_a_comprehension(rest, tmp_path):
    text = f"""
        from itertools import chain
        @unrecurse
        def walk(tree):
            value, children = tree
            yield value
            yield from {rest}
        """
    walk, tree = load(text, "decorator", tmp_path).walk, (0, [])
    for value in range(1, 1500):
        tree = value, [tree]
    assert list(walk(tree)) == list(range(1500))[::-1] and not hasattr(walk, "__wrapped__")


def test_an_async_generator(tmp_path):
    text = """
        @unrecurse
        async def walk(n):
            if n:
                async for item in walk(n - 1): yield item + 1
            else: yield 0
        """
    walk = load(text, "decorator", tmp_path).walk

    async def items():
        return [item async for item in walk(DEEP)]

    assert asyncio.run(items()) == [DEEP] and not hasattr(walk, "__wrapped__")
