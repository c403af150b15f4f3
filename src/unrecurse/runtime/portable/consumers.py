"""The slow cases of builtins and calls that have been taken apart."""

from __future__ import annotations

import functools

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

reduce = functools.reduce


class Added:
    """Stands for an item whose addition has been made, and gives the same result again."""

    def __init__(self, result: Any) -> None:
        self.result = result

    def __radd__(self, total: Any) -> Any:
        return self.result


class Sum:
    """A running `sum` that is no longer a plain int.

    The builtin rounds floats in its own way, so plain numbers wait in a list for it. Anything else
    is added as it arrives.
    """

    __slots__ = ("numbers", "total")

    def __init__(self, start: Any) -> None:
        self.total = start
        self.numbers: list[Any] | None = [] if type(start) in (int, float, complex) else None

    def __add__(self, item: Any) -> Sum:
        kind = type(item)
        try:
            if self.numbers is None:
                self.total = self.total + item
            elif kind in (int, float, complex, bool):
                self.numbers.append(item)
            elif self._reads_as_it_is(kind):  # only its value waits, so that it can die
                value = int.__int__ if issubclass(kind, int) else float.__float__
                self.numbers.append(value(item))
            else:
                self._go_on_from(sum([*self.numbers, item], self.total), self.numbers)
        except BaseException:
            self.total = item = None  # the builtin frees both before the error goes on
            raise
        return self

    def _go_on_from(self, so_far: Any, numbers: list[Any]) -> None:
        # The builtin goes from ints to floats to complex numbers, and this may be such a step.
        if type(so_far) in (float, complex) and [*map(type, numbers)].count(Added) < 2:
            numbers.append(Added(so_far))
        else:
            self.total, self.numbers = so_far, None

    def _reads_as_it_is(self, kind: type) -> bool:
        """Whether a subclass of int or float has no say in being added, as the total is wider."""
        if not issubclass(kind, (int, float)):
            return False
        wider = (float, complex) if issubclass(kind, int) else (complex,)
        return type(self.total) in wider or any(
            type(each.result if type(each) is Added else each) in wider
            for each in self.numbers or ()
        )

    def finish(self) -> Any:
        return sum(self.numbers, self.total) if self.numbers else self.total


def start_sum(start: Any) -> Any:
    return start if type(start) is int and abs(start) < 1 << 30 else Sum(sum((), start))


def add_to_sum(total: Any, item: Any) -> Any:
    """`total` is an int, a list of an int and the plain numbers after it, or a Sum."""
    if type(total) is list:
        if type(item) is float or type(item) is int:
            total.append(item)
            return total
        start, *numbers = total
        total = Sum(start)
        total.numbers = numbers
    try:
        return Sum.__add__(Sum(total) if type(total) is int else total, item)
    finally:
        del total, item  # a traceback must not hold what the builtin would have freed


def add_pair(table: dict[Any, Any], pair: Any, index: int) -> None:
    """One step of `dict(pairs)`, whose complaints count the pairs."""
    try:
        if type(pair) is tuple and len(pair) == 2:
            table[pair[0]] = pair[1]
        else:
            table.update((pair,))
    except BaseException as error:
        del table, pair  # a traceback must not hold them
        is_ours = error.__traceback__ and not error.__traceback__.tb_next
        if is_ours and "element #0" in str(error):
            error.args = (str(error).replace("element #0", f"element #{index}"),)
        raise


class Keywords:
    """Collects keyword arguments for `callee`, in whose name the interpreter complains of them."""

    __call__ = functools.partial  # unlike a function, it takes keys that are no strings

    def __init__(self, callee: Any) -> None:
        self.callee = callee
        self.__module__ = getattr(callee, "__module__", "builtins")

    def __getattr__(self, name: str) -> Any:
        return getattr(self.callee, name)

    def __str__(self) -> str:
        return str(self.callee)
