"""Code objects that stand for one place in the user's source, in a traceback or on the stack."""

from __future__ import annotations

import functools
from types import CodeType

from unrecurse.jit.genuine import BUILTINS
from unrecurse.runtime.depth_check import inner_code

globals()["__builtins__"] = BUILTINS  # which each function below takes as it is defined

Position = tuple[int | None, int | None, int | None, int | None]  # as `co_positions` gives them
_LONG_FORM = 0x80 | 14 << 3  # starts an entry of a location table that spells out all four numbers
_MOST_UNITS = 8  # that one entry can cover


@functools.lru_cache(maxsize=256)
def function_code(source: str) -> CodeType:
    """The code of the one function that `source` defines."""
    module = compile(source, "<unrecurse>", "exec", dont_inherit=True, optimize=0)
    return inner_code(module)


def placed(code: CodeType, owner: CodeType, position: Position) -> CodeType:
    """A copy of `code` with the names of `owner`, all of whose instructions are at `position`."""
    line, last_line, column, last_column = position
    line = line or owner.co_firstlineno
    columns = [0 if number is None else number + 1 for number in (column, last_column)]
    rest = b"".join(map(_varint, ((last_line or line) - line, *columns)))
    units, step, table = len(code.co_code) // 2, line - owner.co_firstlineno, b""
    for start in range(0, units, _MOST_UNITS):
        signed_step = 0 if start else abs(step) * 2 + (step < 0)
        table += bytes([_LONG_FORM | min(units - start, _MOST_UNITS) - 1])
        table += _varint(signed_step) + rest
    return code.replace(
        co_name=owner.co_name,
        co_qualname=owner.co_qualname,
        co_filename=owner.co_filename,
        co_firstlineno=owner.co_firstlineno,
        co_linetable=table,
    )


def at_same_place(code: CodeType, place: CodeType) -> CodeType:
    return placed(code, place, next(iter(place.co_positions())))


def _varint(number: int) -> bytes:
    digits = []
    while number >= 64:
        digits.append(64 | number & 63)
        number >>= 6
    return bytes([*digits, number])
