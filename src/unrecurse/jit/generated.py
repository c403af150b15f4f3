"""Recognises the methods that `dataclasses` and `namedtuple` generate, which have no file.

Each is guessed from its code, and the guess only counts if it compiles to the same instructions.
"""

from __future__ import annotations

import itertools
from types import CodeType, FunctionType

from unrecurse.jit.forwarders import signature_of
from unrecurse.jit.layout import MINOR
from unrecurse.jit.places import function_code
from unrecurse.runtime.depth_check import inner_code


def is_tuple_maker(function: FunctionType) -> bool:
    code = function.__code__
    if code.co_names != ("_tuple_new",) or function.__globals__.get("_tuple_new") is not _TUPLE_NEW:
        return False
    fields = "".join(f"{name}, " for name in code.co_varnames[1:])
    guess = function_code(f"lambda _cls, {fields}: _tuple_new(_cls, ({fields}))")
    return bool(fields) and _is_same(guess, code)


_TUPLE_NEW = tuple.__new__


def initialiser_source(code: CodeType) -> str | None:
    """A text whose only inner function is this `__init__`, on the same lines."""
    if code.co_name != "__init__" or not code.co_argcount or code.co_firstlineno != 2:
        return None
    import dis  # which is slow to import

    owner, lines = code.co_varnames[0], [f"def maker({', '.join(code.co_freevars)}):"]
    lines.append(f" def __init__({', '.join(signature_of(code))}):")
    steps = (s for s in dis.get_instructions(code) if s.positions and (s.positions.lineno or 0) > 2)
    for _, line in itertools.groupby(steps, lambda step: step.positions and step.positions.lineno):
        lines.append("  " + _statement(owner, [step.argval for step in line], code))
    text = "\n".join(lines)
    try:
        guess = inner_code(function_code(text))
    except SyntaxError:
        return None
    return text if _is_same(guess, code) else None


def equality_source(code: CodeType) -> str | None:
    """A text whose only inner function is this `__eq__` of a dataclass, on the same lines."""
    if (code.co_filename, code.co_qualname) != ("<string>", "__create_fn__.<locals>.__eq__"):
        return None
    fields = [name for name in code.co_names if name not in ("__class__", "NotImplemented")]
    if MINOR >= 13:
        start = ["  if self is other:", "   return True"]
        test = " and ".join(f"self.{name}==other.{name}" for name in fields) or "True"
    else:
        sides = ("".join(f"{side}.{name}," for name in fields) for side in ("self", "other"))
        start, test = [], "({})==({})".format(*sides)
    lines = [
        "def __create_fn__():" + "\n" * (code.co_firstlineno - 2),
        " def __eq__(self,other):",
        *start,
        "  if other.__class__ is self.__class__:",
        f"   return {test}",
        "  return NotImplemented",
    ]
    return "\n".join(lines)


def _statement(owner: str, operands: list[object], code: CodeType) -> str:
    names = [name for name in operands if isinstance(name, str) and name != owner]
    if "__post_init__" in names:
        return f"{owner}.__post_init__({', '.join(names[1:])})"
    field = next((n for n in names if n not in (*code.co_freevars, "__setattr__")), "")
    cells = [name for name in names if name in code.co_freevars]
    setter = cells.pop(0) if "__setattr__" in names and cells else None
    match cells:
        case [marker, factory]:
            value = f"{factory}() if {field} is {marker} else {field}"
        case [factory]:
            value = f"{factory}()"
        case _:
            value = field
    if setter:
        return f"{setter}.__setattr__({owner}, {field!r}, {value})"
    return f"{owner}.{field} = {value}"


def _is_same(guess: CodeType, code: CodeType) -> bool:
    parts = "code", "names", "consts", "varnames", "freevars", "argcount", "exceptiontable"
    return all(getattr(guess, f"co_{part}") == getattr(code, f"co_{part}") for part in parts)
