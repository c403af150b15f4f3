"""A compiled function's own memory: its constants, inline caches and stubs."""

import dis
import marshal
from collections.abc import Hashable
from types import CodeType

from unrecurse.jit.places import Position

Path = tuple[int, ...]  # through `co_consts`, from the function's code to one of its constants


class Data:
    """`objects` and `constants` say what the loader puts in which word. The rest start as 0."""

    def __init__(self, code: CodeType):
        self.size = 1  # word 0 stays 0
        self.objects: dict[int, object] = {}
        self.constants: dict[int, Path] = {}
        self._reserved: dict[Hashable, int] = {}
        self._paths: dict[Hashable, Path] = {}
        self._inner: dict[Position, tuple[CodeType, Path]] = {}
        codes: list[tuple[CodeType, Path]] = [(code, ())]
        for outer, path in codes:
            for instruction in dis.get_instructions(outer):
                if instruction.opcode in dis.hasconst and instruction.arg is not None:
                    value, inner = outer.co_consts[instruction.arg], (*path, instruction.arg)
                    if isinstance(value, CodeType) and instruction.positions:
                        codes.append((value, inner))
                        self._inner[tuple(instruction.positions)] = value, inner  # type: ignore[index]
                    else:
                        self._paths.setdefault(_identity(value), inner)

    def reserve(self, words: int, key: Hashable = None) -> int:
        """The index of the first word. One key always gets the same words."""
        if key is None or key not in self._reserved:
            self._reserved[key] = self.size
            self.size += words
        return self._reserved[key]

    def has_constant(self, value: object) -> bool:
        return _identity(value) in self._paths

    def word_for(self, value: object) -> int:
        """Where the function's code has an equal constant, the word gets that very object."""
        identity = _identity(value)
        index = self.reserve(1, identity)
        if identity in self._paths:
            self.constants[index] = self._paths[identity]
        else:
            self.objects[index] = value
        return index

    def inner_code(self, position: Position) -> tuple[CodeType, int] | None:
        """The code that CPython made for the inner scope at this position, and its word."""
        if position not in self._inner:
            return None
        code, path = self._inner[position]
        index = self.reserve(1, path)
        self.constants[index] = path
        return code, index


def _identity(value: object) -> Hashable:
    """Unlike equality it tells 1 from 1.0 and True, and 0.0 from -0.0."""
    if isinstance(value, slice):
        return "slice", _identity((value.start, value.stop, value.step))
    try:
        return marshal.dumps(value, 2)  # type: ignore[arg-type]
    except ValueError:
        return repr(value)  # a tuple that holds a slice
