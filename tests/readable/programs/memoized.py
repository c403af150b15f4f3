"""A decorator of the file's own, and a generator expression in a variable."""

from collections.abc import Callable
from functools import wraps
from typing import Any


def memoize(function: Callable[[int], int]) -> Callable[[int], int]:
    known: dict[int, int] = {}

    @wraps(function)
    def wrapper(n: int) -> int:
        if n not in known:
            known[n] = function(n)
        return known[n]

    return wrapper


@memoize
def ways(n: int) -> int:
    return 1 if n < 2 else (ways(n - 1) + ways(n - 2)) % 1009


def newick(tree: list[Any]) -> str:
    parts = (newick(child) for child in tree)
    return f"({','.join(parts)})"


def run(depth: int) -> object:
    tree: list[Any] = []
    for _ in range(depth):
        tree = [tree, []]
    return ways(depth), len(newick(tree))
