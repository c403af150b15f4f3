"""Lets a test ask which way decorated functions ran.

    with recorded() as ways:
        walk(deep_tree)
    assert ways == {("walk", "machine")}

A function that stayed shallow ran as written, and leaves no record. One that starts in its machine,
or has only a wrapper, is recorded when it is decorated. "same stack" is for one that has a
machine or a driver, but went on as written because that is faster.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    Way = Literal["machine", "driver", "same stack", "segments", "machine code"]

_records: list[set[tuple[str, Way]]] = []


class recorded:
    """Gives a set, which collects each function's qualified name with the ways that it took."""

    def __enter__(self) -> set[tuple[str, Way]]:
        _records.append(set())
        return _records[-1]

    def __exit__(self, *error: object) -> None:
        _records.pop()


def note(qualname: str, way: Way) -> None:
    for record in _records:
        record.add((qualname, way))
