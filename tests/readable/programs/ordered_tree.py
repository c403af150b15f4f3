"""Calls in `and`, results in both arms of an `if`, and a method whose calls all come last."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Node:
    key: int
    left: Node | None = None
    right: Node | None = None

    def insert(self, key: int) -> None:
        if key < self.key:
            if self.left is None:
                self.left = Node(key)
            else:
                self.left.insert(key)
        elif self.right is None:
            self.right = Node(key)
        else:
            self.right.insert(key)


def is_ordered(node: Node | None, low: int, high: int) -> bool:
    if not node:
        return True
    return (
        low < node.key < high
        and is_ordered(node.left, low, node.key)
        and is_ordered(node.right, node.key, high)
    )


def power(base: int, exponent: int) -> int:
    if exponent == 0:
        return 1
    half = power(base, exponent // 2)
    if exponent % 2:
        return half * half * base % 1009
    return half * half % 1009


def run(size: int) -> tuple[bool, bool, int]:
    root = Node(0)
    for key in range(1, size):
        root = Node(key, root)
    root.insert(-1)
    return is_ordered(root, -2, size + 1), is_ordered(root, -1, size + 1), power(3, 2**size + 1)
