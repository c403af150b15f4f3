"""Shallow recursion with many calls."""

import functools
import random
from dataclasses import dataclass

from unrecurse import unrecurse


@unrecurse
def fib(n):
    if n < 2:
        return n
    return fib(n - 1) + fib(n - 2)


def work_fib(size=26):
    return lambda: fib(size)


class Tree:
    __slots__ = ("key", "left", "right")

    def __init__(self, key):
        self.key = key
        self.left = self.right = None


def search_tree(size):
    keys = random.Random(1).sample(range(size), size)
    root = Tree(keys.pop())
    for key in keys:
        node = root
        while child := (node.left if key < node.key else node.right):
            node = child
        setattr(node, "left" if key < node.key else "right", Tree(key))
    return root


@unrecurse
def height(tree):
    if tree is None:
        return 0
    return 1 + max(height(tree.left), height(tree.right))


def work_tree_height(size=50_000):
    tree = search_tree(size)
    return lambda: height(tree)


@unrecurse
def in_order(tree):
    if tree is not None:
        yield from in_order(tree.left)
        yield tree.key
        yield from in_order(tree.right)


def work_tree_generator(size=30_000):
    tree = search_tree(size)
    return lambda: list(in_order(tree))


@unrecurse
def contains(tree, key):
    if tree is None:
        return False
    if key == tree.key:
        return True
    return contains(tree.left if key < tree.key else tree.right, key)


def work_many_small_calls(size=1_000):
    tree = search_tree(size)
    keys, searches = size * 3 // 2, size * 20
    return lambda: sum(contains(tree, key % keys) for key in range(searches))


class Folder:
    def __init__(self, size):
        self.size = size
        self.children = []

    @unrecurse
    def total(self):
        return self.size + sum(child.total() for child in self.children)


def work_method_sum(size=40_000):
    rng = random.Random(2)
    folders = [Folder(1)]
    for i in range(size):
        folder = Folder(i & 63)
        rng.choice(folders).children.append(folder)
        folders.append(folder)
    return folders[0].total


@unrecurse
def upper_keys(value):
    if isinstance(value, dict):
        return {key.upper(): upper_keys(item) for key, item in value.items()}
    if isinstance(value, list):
        return [upper_keys(item) for item in value]
    return value


def work_json_transform(size=6_000):
    document = [
        {"id": i, "tags": ["a", "b"], "owner": {"name": "n", "seen": [i, i + 1]}}
        for i in range(size)
    ]
    return lambda: upper_keys(document)


@unrecurse
def quicksort(items):
    if not items:
        return []
    pivot, *rest = items
    return (
        quicksort([x for x in rest if x < pivot])  # noqa: RUF005 - as it is taught
        + [pivot]
        + quicksort([x for x in rest if x >= pivot])
    )


def work_quicksort(size=8_000):
    items = random.Random(3).sample(range(size), size)
    return lambda: quicksort(items)


def longest_common(a, b):
    @unrecurse
    @functools.cache
    def longest(i, j):
        if i == len(a) or j == len(b):
            return 0
        if a[i] == b[j]:
            return 1 + longest(i + 1, j + 1)
        return max(longest(i + 1, j), longest(i, j + 1))

    return longest(0, 0)


def work_cached_grid(size=200):
    rng = random.Random(4)
    a, b = ("".join(rng.choices("acgt", k=size)) for _ in range(2))
    return lambda: longest_common(a, b)


@dataclass
class Num:
    value: int


@dataclass
class Neg:
    operand: object


@dataclass
class Add:
    left: object
    right: object


@dataclass
class Mul:
    left: object
    right: object


def expression(leaves):
    rng = random.Random(5)
    pool = [Num(rng.randrange(9)) for _ in range(leaves)]
    while len(pool) > 1:
        pairs = zip(pool[::2], pool[1::2])  # noqa: B905 - runs on 3.9
        merged = [rng.choice((Add, Mul))(a, b) for a, b in pairs]
        pool = [Neg(e) if rng.random() < 0.1 else e for e in merged] + pool[2 * len(merged) :]
    return pool[0]


@unrecurse
def evaluate(node):
    match node:
        case Num(value):
            return value
        case Add(left, right):
            return (evaluate(left) + evaluate(right)) % 1009
        case Mul(left, right):
            return evaluate(left) * evaluate(right) % 1009
        case Neg(operand):
            return -evaluate(operand)


def work_match_evaluator(size=30_000):
    tree = expression(size)
    return lambda: evaluate(tree)


@unrecurse
class Calculator:
    def visit(self, node):
        return getattr(self, "visit_" + type(node).__name__)(node)

    def visit_Num(self, node):
        return node.value

    def visit_Neg(self, node):
        return -self.visit(node.operand)

    def visit_Add(self, node):
        return (self.visit(node.left) + self.visit(node.right)) % 1009

    def visit_Mul(self, node):
        return self.visit(node.left) * self.visit(node.right) % 1009


def work_visitor(size=20_000):
    tree = expression(size)
    return lambda: Calculator().visit(tree)
