"""A generator that delegates from two loops."""

from collections.abc import Iterator


def leaves(value: object, depth: int = 0) -> Iterator[tuple[int, object]]:
    if isinstance(value, dict):
        for item in value.values():
            yield from leaves(item, depth + 1)
    elif isinstance(value, list):
        for index, entry in enumerate(value):
            yield from leaves(entry, depth + index)
    else:
        yield depth, value


def run(size: int) -> list[tuple[int, object]]:
    value: object = "leaf"
    for number in range(size):
        value = [number, value] if number % 2 else {"only": value}
    return list(leaves(value))[-3:]
