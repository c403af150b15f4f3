"""Two kinds of node, told apart by isinstance."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Number:
    value: int


@dataclass
class Add:
    left: Add | Number
    right: Add | Number


def evaluate(tree: Add | Number) -> int:
    if isinstance(tree, Number):
        return tree.value
    left = evaluate(tree.left)
    right = evaluate(tree.right)
    return left + right


def show(tree: Add | Number) -> str:
    match tree:
        case Number(value):
            return str(value)
        case Add(left, right):
            return f"({show(left)} + {show(right)})"


def run(depth: int) -> object:
    tree: Add | Number = Number(0)
    for value in range(depth):
        tree = Add(tree, Number(value))
    return evaluate(tree), len(show(tree))
