"""Driven functions: the body as written, with a `yield` at each recursive call.

    @_ur_driver(limit)
    def fact(n):
        return 1 if n == 0 else n * (yield _ur_twin_of(fact)(n - 1))()

The decorator keeps that generator function as a hidden *twin*, and gives an *entry*: an ordinary
function with the same parameters, which runs the twin in the loop of `driver_loop`.

A function that calls itself by its own name, with every argument, needs only `twin_of`. Other calls
go through `driver_calls`. Inside `except` and `finally`, `_ur_in_handler` wraps the request.
"""

from __future__ import annotations

import functools
import types

from unrecurse.runtime.portable.driver_loop import MARKED_NAME, STEPS, run_steps

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# The kinds of twin, as bits.
FUNCTION = 1
GENERATOR = 2
COROUTINE = 4

# The entry lets go of its arguments, so that only the twin decides how long they live.
FUNCTION_ENTRY = "def entry({parameters}): {start}; return _ur_twin.run(_ur_steps, _ur_twin.limit)"


class Twin:
    __slots__ = ("kind", "limit", "run", "steps")

    def __init__(self, steps: Any, kind: int, limit: int | None, run: Any) -> None:
        self.steps = steps
        self.kind = kind
        self.limit = limit
        self.run = run


def driver(limit: int | None) -> Callable[[Any], Any]:
    """The decorator that makes a plain function from its twin."""
    return lambda steps: make_entry(Twin(steps, FUNCTION, limit, run_steps), FUNCTION_ENTRY, STEPS)


def make_entry(twin: Twin, template: str, mark: str) -> Any:
    """The entry of a twin, whose generators will be known by the name `mark`."""
    steps = twin.steps
    code = entry_code(steps.__code__, steps.__code__.co_filename, template)
    # A decorator that rebuilds a class with slots looks for this cell in each method's closure.
    own = dict(zip(steps.__code__.co_freevars, steps.__closure__ or ()))  # noqa: B905 - runs on 3.9
    cells = (*(own[name] for name in code.co_freevars[:-1]), types.CellType(twin))
    entry = types.FunctionType(code, steps.__globals__, None, steps.__defaults__, cells)
    entry.__kwdefaults__ = steps.__kwdefaults__
    del vars(functools.update_wrapper(entry, steps))["__wrapped__"]
    setattr(steps, MARKED_NAME, mark)
    return entry


@functools.lru_cache(1024)
def entry_code(code: types.CodeType, filename: str, template: str) -> types.CodeType:
    """Compile a function with the very parameters of `code`, which `*args` could only imitate."""
    names = iter(code.co_varnames)
    positional = [next(names) for _ in range(code.co_argcount)]
    keywords = [next(names) for _ in range(code.co_kwonlyargcount)]
    star = ["*" + next(names)] if code.co_flags & 4 else []
    stars = ["**" + next(names)] if code.co_flags & 8 else []
    passed = positional + star + [f"{name}={name}" for name in keywords] + stars
    held = [name.lstrip("*") for name in positional + star + keywords + stars]
    if code.co_posonlyargcount:
        positional.insert(code.co_posonlyargcount, "/")
    text = template.format(
        parameters=", ".join(positional + (star or (keywords and ["*"])) + keywords + stars),
        start=f"_ur_steps = _ur_twin.steps({', '.join(passed)}); del ({', '.join(held)})"
        + "; 0 and __class__" * ("__class__" in code.co_freevars),
    )
    scope: dict[str, Any] = {}
    exec(
        compile(f"def outer(_ur_twin, __class__):\n {text}\n return entry", filename, "exec"), scope
    )
    entry: types.CodeType = scope.pop("outer")(None, None).__code__
    return entry.replace(co_name=code.co_name, co_firstlineno=code.co_firstlineno)


def twin_of(callee: Any, kinds: int = FUNCTION) -> Any:
    """What to call in place of `callee`: its twin, if it is an entry of one of these kinds."""
    if type(callee) is types.FunctionType and (cells := callee.__closure__):
        try:
            twin = cells[-1].cell_contents  # where `functools.wraps` cannot lend it to another
        except ValueError:
            return callee
        if type(twin) is Twin and twin.kind & kinds:
            return twin.steps
    return callee
