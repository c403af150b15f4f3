"""Shallow recursion in methods, and over collections that the calls share."""

import functools
from dataclasses import dataclass

from unrecurse import unrecurse


class TreeNode:
    def __init__(self, val, left=None, right=None):
        self.val = val
        self.left = left
        self.right = right


def balanced(values):
    nodes = [TreeNode(value) for value in values]
    for index, node in enumerate(nodes[1:], 1):
        setattr(nodes[(index - 1) // 2], "left" if index % 2 else "right", node)
    return nodes[0]


class Solution:
    def __init__(self):
        self.found = []
        self.best = 0

    @unrecurse
    def collect(self, node):
        if not node:
            return
        self.collect(node.left)
        self.found.append(node.val)
        self.collect(node.right)

    @unrecurse
    def depth(self, node):
        if node is None:
            return 0
        left = self.depth(node.left)
        right = self.depth(node.right)
        self.best = max(self.best, left + right)
        return 1 + max(left, right)


def work_collect(size=30_000):
    root = balanced(range(size))

    def job():
        solution = Solution()
        solution.collect(root)
        return solution.found

    return job


def work_diameter(size=30_000):
    root = balanced(range(size))

    def job():
        solution = Solution()
        return solution.depth(root), solution.best

    return job


def subsets(numbers):
    result, path = [], []

    @unrecurse
    def choose(index):
        if index == len(numbers):
            result.append(sum(path))
            return
        choose(index + 1)
        path.append(numbers[index])
        choose(index + 1)
        path.pop()

    choose(0)
    return result


def work_subsets(size=15):
    return lambda: subsets(list(range(size)))


@unrecurse
def leaves(value):
    found = []
    for item in value:
        if isinstance(item, list):
            found.extend(leaves(item))
        else:
            found.append(item)
    return found


def work_leaves(size=6_000):
    nested = [[i, [i + 1, [i + 2]], [[], [i]]] for i in range(size)]
    return lambda: leaves(nested)


@unrecurse
def mirror(node):
    if node is None:
        return None
    node.left, node.right = mirror(node.right), mirror(node.left)
    return node


def work_mirror(size=20_000):
    root = balanced(range(size))
    return lambda: mirror(mirror(root)).left.val


@unrecurse
def depth_of(value):
    if not isinstance(value, (list, tuple)):
        return 0
    return 1 + max((depth_of(item) for item in value), default=0)


def work_nesting(size=5_000):
    nested = [(i, [i, (i, "x")], []) for i in range(size)]
    return lambda: depth_of(nested)


def count_partitions(total):
    @unrecurse
    @functools.cache
    def ways(rest, largest):
        if rest == 0:
            return 1
        if rest < 0 or largest == 0:
            return 0
        return ways(rest - largest, largest) + ways(rest, largest - 1)

    return ways(total, total)


def work_partitions(size=150):
    return lambda: count_partitions(size)


@dataclass
class Text:
    content: str


@dataclass
class Element:
    tag: str
    children: list


class Renderer:
    def __init__(self):
        self.parts = []

    @unrecurse
    def visit(self, node):
        method = getattr(self, f"visit_{type(node).__name__}", self.generic_visit)
        return method(node)

    def generic_visit(self, node):
        raise TypeError(f"cannot render {node!r}")

    def visit_Text(self, node):
        self.parts.append(node.content)

    @unrecurse
    def visit_Element(self, node):
        self.parts.append(f"<{node.tag}>")
        for child in node.children:
            self.visit(child)
        self.parts.append(f"</{node.tag}>")


def work_renderer(size=3_000):
    rows = [
        Element("tr", [Element("td", [Text(str(i)), Element("b", [Text("!")])]) for _ in "ab"])
        for i in range(size)
    ]

    def job():
        renderer = Renderer()
        renderer.visit(Element("table", rows))
        return renderer.parts

    return job
