"""A binary tree with methods, a generator and a function that rebuilds it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass


@dataclass
class Node:
    key: int
    left: Node | None = None
    right: Node | None = None

    def count(self) -> int:
        left = self.left.count() if self.left else 0
        return left + 1 + (self.right.count() if self.right else 0)


def insert(node: Node | None, key: int) -> Node:
    if node is None:
        return Node(key)
    if key < node.key:
        node.left = insert(node.left, key)
    else:
        node.right = insert(node.right, key)
    return node


def in_order(node: Node | None) -> Iterator[int]:
    if node is not None:
        yield from in_order(node.left)
        yield node.key
        yield from in_order(node.right)


def keys(node: Node | None, found: list[int]) -> None:
    if not node:
        return
    keys(node.left, found)
    found.append(node.key)
    keys(node.right, found)


def run(depth: int) -> object:
    tree = Node(0)
    for key in range(1, depth):
        tree = Node(key, tree)
    insert(tree, -1)
    found: list[int] = []
    keys(tree, found)
    return tree.count(), list(in_order(tree)) == found, found[:3]
