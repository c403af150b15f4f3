"""Short text for any value, however large, deep or badly behaved."""

import dataclasses
import reprlib
from collections.abc import Iterator
from types import FunctionType, MethodType

WIDEST = 60
_MOST_FIELDS = 4


class _Brief(reprlib.Repr):
    """Spells out records itself, as their own `repr` would walk a whole tree at every step."""

    def __init__(self) -> None:
        super().__init__()
        self.maxlevel = 3
        self.maxlist = self.maxtuple = 8
        self.maxstring = self.maxother = self.maxlong = WIDEST

    def repr_int(self, value: int, level: int) -> str:
        if value.bit_length() > 10_000:
            return f"<int of {value.bit_length():,} bits>"
        return super().repr_int(value, level)

    def repr_instance(self, value: object, level: int) -> str:
        kind = type(value)
        if isinstance(value, FunctionType | MethodType):
            return value.__name__
        if isinstance(value, Iterator):
            return f"<{kind.__name__}>"
        if dataclasses.is_dataclass(value):
            names = [field.name for field in dataclasses.fields(value) if field.repr]
        elif isinstance(value, tuple) and hasattr(kind, "_fields"):
            names = list(kind._fields)
        elif kind.__repr__ is object.__repr__:
            names = list(getattr(value, "__dict__", ()))
        else:
            return super().repr_instance(value, level)
        shown = names[: _MOST_FIELDS if level > 0 else 0]
        parts = [self.repr1(getattr(value, name), level - 1) for name in shown]
        return f"{kind.__name__}({', '.join(parts + ['...'] * (shown != names))})"


_BRIEF = _Brief()


def brief(value: object) -> str:
    try:
        text = _BRIEF.repr(value)
    except Exception:
        return f"<{type(value).__name__}>"
    return text if len(text) <= WIDEST else text[: WIDEST - 3] + "..."
