"""Text for any value, in bounded time, however large, deep or badly behaved the value is."""

import contextlib
import dataclasses
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable
from itertools import islice
from types import CoroutineType, FunctionType, GeneratorType, MemberDescriptorType, MethodType
from typing import Any

from unrecurse.views.text import clipped

LONGEST = 1_000
_BUDGET = 10_000_000  # characters; once a run's texts have taken so many, later ones are kept short
_SHORT = 100
_LONGEST_OUTPUT = 10_000
_DEEPEST = 40
_MOST_BITS = 10_000  # Python refuses to print an int much larger
_PLAIN = frozenset((int, float, bool, type(None)))
_BRACKETS: dict[type, tuple[str, str]] = {
    list: ("[", "]"),
    tuple: ("(", ")"),
    set: ("{", "}"),
    frozenset: ("frozenset({", "})"),
    deque: ("deque([", "])"),
    dict: ("{", "}"),
    defaultdict: ("defaultdict({", "})"),
    OrderedDict: ("OrderedDict({", "})"),
    Counter: ("Counter({", "})"),
}


def text_of(value: object, width: int = LONGEST) -> str:
    """As `repr`, except that a plain object shows its attributes and not its address."""
    writer = _Writer(width)
    try:
        with contextlib.suppress(_Full):
            writer.value(value)
    except Exception:  # from a `__repr__`, perhaps of an object that is only half made
        return f"<{type(value).__name__}>"
    return clipped("".join(writer.parts), width)


def error_text(error: BaseException) -> str:
    try:
        message = str(error)
    except Exception:
        message = ""
    return clipped(f"{type(error).__name__}: {message}".removesuffix(": "), LONGEST)


class Texts:
    """Makes the texts of one run, which together must stay small enough for a page."""

    def __init__(self) -> None:
        self._spent = 0

    def of_value(self, value: object) -> str:
        text = text_of(value, LONGEST if self._spent < _BUDGET else _SHORT)
        self._spent += len(text)
        return text

    def of_output(self, printed: str) -> str:
        line = printed.removesuffix("\n")
        text = clipped(line, _LONGEST_OUTPUT if self._spent < _BUDGET else _SHORT)
        self._spent += len(text)
        return text + printed[len(line) :]


def changed_names(before: dict[str, str], now: dict[str, str]) -> tuple[str, ...]:
    """A text that has only been cut shorter, as the budget ran out, is no change."""

    def is_same(old: str, new: str) -> bool:
        return old == new or (len(new) == _SHORT and old.startswith(new.removesuffix("...")))

    same = {name for name in before.keys() & now.keys() if is_same(before[name], now[name])}
    return tuple(name for name in now | before if name not in same)


class _Full(Exception):
    """The text is as long as it may be."""


class _Writer:
    def __init__(self, room: int):
        self.parts: list[str] = []
        self._room = room
        self._around: list[int] = []  # the containers that are being written

    def write(self, text: str) -> None:
        self.parts.append(text)
        self._room -= len(text)
        if self._room < 0:
            raise _Full

    def value(self, value: Any) -> None:
        kind = type(value)
        if kind is int and value.bit_length() > _MOST_BITS:
            self.write(f"<int of {value.bit_length():,} bits>")
        elif kind in _PLAIN:
            self.write(repr(value))
        elif kind is str or kind is bytes:
            self.write(repr(value[: self._room + 1]))
        elif kind in _BRACKETS and value:
            self._container(value)
        elif kind is FunctionType and value.__name__ == "<lambda>":
            self.write(f"<lambda, line {value.__code__.co_firstlineno}>")
        elif kind is FunctionType or kind is MethodType or issubclass(kind, type):
            self.write(value.__name__)
        elif kind is GeneratorType or kind is CoroutineType:
            self.write(f"<{kind.__name__} {value.__name__}>")
        elif (fields := _fields(value)) is not None:
            self._items(value, f"{kind.__name__}(", fields, ")")
        else:
            self.write(repr(value))

    def _container(self, value: Any) -> None:
        opening, closing = _BRACKETS[type(value)]
        if type(value) is tuple and len(value) == 1:
            closing = ",)"
        if isinstance(value, dict):
            pairs = (pair for key, item in value.items() for pair in ((", ", key), (": ", item)))
            self._items(value, opening, pairs, closing)
        elif set(map(type, first := [*islice(value, self._room // 3 + 1)])) == {int} and (
            max(map(abs, first)).bit_length() < 64
        ):
            self.write(opening + repr(first)[1:-1] + closing)  # many times faster
        else:
            self._items(value, opening, ((", ", item) for item in value), closing)

    def _items(
        self, owner: object, opening: str, items: Iterable[tuple[str, object]], closing: str
    ) -> None:
        """Each item comes with the text that goes before it."""
        self.write(opening)
        if id(owner) in self._around or len(self._around) >= _DEEPEST:
            self.write("...")
        else:
            self._around.append(id(owner))
            for index, (before, item) in enumerate(items):
                self.write(before if index else before.removeprefix(", "))
                self.value(item)
            self._around.pop()
        self.write(closing)


def _fields(value: Any) -> list[tuple[str, object]] | None:
    """The fields of an object whose `repr` would show only an address, or walk a whole tree."""
    kind: Any = type(value)
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return [(", ", item) for item in value]
    if dataclasses.is_dataclass(kind) and hasattr(kind.__repr__, "__wrapped__"):  # a generated one
        held = _attributes(value)
        names = (field.name for field in dataclasses.fields(kind) if field.repr)
        return [(", ", held[name]) for name in names if name in held]
    if kind.__repr__ is object.__repr__:
        return [(f", {name}=", item) for name, item in _attributes(value).items()]
    return None


def _attributes(value: object) -> dict[str, object]:
    """Read without running a `__getattr__`, which would be part of the program."""
    held = {}
    for base in reversed(type(value).__mro__):
        if "__slots__" in vars(base):
            for name, slot in vars(base).items():
                if isinstance(slot, MemberDescriptorType):
                    with contextlib.suppress(AttributeError):
                        held[name] = slot.__get__(value)
    with contextlib.suppress(AttributeError):
        held.update(object.__getattribute__(value, "__dict__"))
    return held
