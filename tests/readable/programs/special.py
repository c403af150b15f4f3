"""Special methods whose calls are written out."""

from __future__ import annotations


class Box:
    def __init__(self, inner: Box | None) -> None:
        self.inner = inner

    def __repr__(self) -> str:
        return f"Box({self.inner!r})"[:30]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Box) and self.inner == other.inner

    def __len__(self) -> int:
        return 1 if self.inner is None else 1 + len(self.inner)


def run(depth: int) -> object:
    one, other = Box(None), Box(None)
    for _ in range(depth):
        one, other = Box(one), Box(other)
    return repr(one), one == other, one == Box(other), len(one)
