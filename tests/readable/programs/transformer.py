"""A function and a generator that call each other."""

from collections.abc import Iterator
from typing import Any


def parts(tree: list[Any]) -> Iterator[int]:
    for child in tree:
        yield total(child) if isinstance(child, list) else child


def total(tree: list[Any]) -> int:
    return sum(parts(tree))


def subsets(items: list[int]) -> Iterator[list[int]]:
    if not items:
        yield []
        return
    for rest in subsets(items[1:]):
        yield rest
        yield [items[0], *rest]


def run(depth: int) -> object:
    tree: list[Any] = []
    for value in range(depth):
        tree = [value, tree]
    return total(tree), next(subsets(list(range(depth)))), list(subsets([1, 2]))
