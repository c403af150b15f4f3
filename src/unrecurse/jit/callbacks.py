"""The Python functions that machine code calls."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from types import CodeType, FunctionType

from unrecurse.jit.genuine import BUILTINS
from unrecurse.jit.places import at_same_place, function_code
from unrecurse.runtime.portable.consumers import Sum

globals()["__builtins__"] = BUILTINS  # which each function below takes as it is defined

NO_ARGUMENTS, SORT_KEYWORDS, ZIP_KEYWORDS = (), ("key", "reverse"), ("strict",)
EMPTY_DICT: dict[str, object] = {}
# Its `throw` makes an exception of its arguments as any generator's does, and raises that.
FINISHED_GENERATOR = (item for item in "")
next(FINISHED_GENERATOR, None)


def step(steps: Iterator[object]) -> object:
    return next(steps)


def take_turn() -> None:
    """To start any Python function lets signal handlers, the collector and other threads run."""


def count_collected() -> int:
    """How many objects the collector has ever freed. Like `take_turn`, this lets it run first."""
    return sum(generation["collected"] for generation in gc.get_stats())


def call_stub(place: CodeType, count: int, keywords: tuple[str, ...], gives_away: bool) -> CodeType:
    """Code that makes a call, in a frame that has the name and position of the user's.

    It takes the callee and the arguments. If it gives them away, it takes them out of a list.
    """
    names = [f"_{index}" for index in range(count + 1)]
    callee, *values = ["_0.pop(0)"] * len(names) if gives_away else names
    prefixes = [""] * (count - len(keywords)) + [f"{keyword}=" for keyword in keywords]
    passed = ", ".join(map(str.__add__, prefixes, values))
    source = f"def stub({', '.join(names[:1] if gives_away else names)}): return {callee}({passed})"
    return at_same_place(function_code(source), place)


def inherited_function(after: type, kind: type, name: str) -> FunctionType | None:
    """What `super(after, instance)` binds, if that is a plain function."""
    classes = iter(type.__dict__["__mro__"].__get__(kind))
    any(base is after for base in classes)
    tables = (type.__dict__["__dict__"].__get__(base) for base in classes)
    found = next((table[name] for table in tables if name in table), None)
    return found if type(found) is FunctionType and name != "__class__" else None


def through_builtin(name: str, owner: object, result: object) -> tuple[object, object]:
    """The builtin, and an object that is named like `owner` and whose method gives `result`."""
    kind = type(owner)
    members = {"__module__": kind.__module__, "__qualname__": kind.__qualname__}
    stand_in = type(kind.__name__, (), {**members, f"__{name}__": [result].pop})
    return {"str": str, "repr": repr, "len": len}[name], stand_in()


def running_sum(numbers: list[object]) -> Sum:
    total = Sum(numbers[0])
    total.numbers = numbers[1:]
    return total


def not_catchable(_: object) -> BaseException:
    return TypeError("catching classes that do not inherit from BaseException is not allowed")


def size_changed(_: object) -> BaseException:
    return RuntimeError("dictionary changed size during iteration")


def keys_changed(_: object) -> BaseException:
    return RuntimeError("dictionary keys changed during iteration")


def uneven(is_shorter: int) -> BaseException:
    return ValueError(
        f"zip() argument 2 is {'shorter' if is_shorter else 'longer'} than argument 1"
    )


def init_returned(value: object) -> BaseException:
    class Sample:
        def __init__(self) -> None:
            return value  # type: ignore[return-value]

    try:
        Sample()
    except TypeError as error:  # in this interpreter's own words
        return TypeError(*error.args)
    raise AssertionError("`value` is None")


def coroutine_stop_as_error(stop: StopIteration) -> BaseException:
    return stop_as_error(stop, is_coroutine=True)


def stop_as_error(stop: StopIteration, is_coroutine: bool = False) -> BaseException:
    error = RuntimeError(f"{'coroutine' if is_coroutine else 'generator'} raised StopIteration")
    error.__cause__ = error.__context__ = stop
    return error
