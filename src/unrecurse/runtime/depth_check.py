"""The depth check: its text, and what it calls when the stack is crowded.

    def walk(node, *, log):
        for () in gauge.calls:
            break
        else:
            if crowded():
                return ONWARD(node, log)
        ...

ONWARD takes every parameter by position, and continues the call in a machine or on a new segment.
The check adds no variable, global or cell to its function: its helpers are constants of the code.
Only a generator whose steps may need checks has variables for that.
"""

from __future__ import annotations

import sys
import types
from types import CodeType, FunctionType

from unrecurse.runtime import generator_loops
from unrecurse.runtime.delegation import Bridge, InPlace
from unrecurse.runtime.gauge import crowded, gauge, plain_levels
from unrecurse.runtime.hopping import is_go_between
from unrecurse.runtime.portable import HELPER, PREFIX
from unrecurse.runtime.portable.tracebacks import CALLS_SHOWN
from unrecurse.runtime.runaway import shorten
from unrecurse.runtime.segments import hop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

CO_VARARGS = 0x04
CO_VARKEYWORDS = 0x08
CO_GENERATOR = 0x20
CO_COROUTINE = 0x80
CO_ITERABLE_COROUTINE = 0x100  # `types.coroutine` sets it
CO_ASYNC_GENERATOR = 0x200
KINDS = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR

# The check as an expression. `in` spends one credit, as the `for` does, but takes a little longer.
TEST = "() not in _ur_gauge.calls and _ur_crowded()"
_STATEMENT = """\
for () in _ur_gauge.calls:
    break
else:
    if _ur_crowded():
{action}"""

_CONTINUATIONS = {
    0: "return {call}\n",
    CO_GENERATOR: "return (yield from {call})\n",
    CO_COROUTINE: "return await {call}\n",
    CO_ASYNC_GENERATOR: "_ur_inner, _ur_max_depth = {call}\n"
    + generator_loops.ASYNC_GENERATOR_LOOP.format(test=True),
}
# So few generators cannot fill the stack, however they are chained. Each holds the ticket in a
# variable, which costs no `finally`.
MOST_UNCHECKED_STAGES = 32
_STAGE = f"""\
_ur_ticket = _ur_gauge.ticket
if _ur_getrefcount(_ur_ticket) > {MOST_UNCHECKED_STAGES} or {TEST}:
    del _ur_ticket
{{stepping}}"""
_SHOWN_ONCE = (
    "try:\n{continuation}except _ur_BaseException:\n    _ur_drop_entry({{cycle}})\n    raise\n"
)


def check(action: str) -> str:
    """A statement that runs `action` if the stack is crowded."""
    return spelled(_STATEMENT).format(action=indent(action, 2))


def continuation(code: CodeType, onward: str, cycle: tuple[str, ...] = ()) -> str:
    """Statements for the start of `code` that leave the whole call to `onward`.

    `cycle` is for `drop_entry`.
    """
    call = indent(_CONTINUATIONS[code.co_flags & KINDS])
    template = _SHOWN_ONCE.format(continuation=call)
    return spelled(template).format(call=onward_call(code, onward), cycle=cycle or "")


def stage_check(code: CodeType, onward: str) -> str:
    """Statements for the start of a generator that may be a stage of a long pipeline.

    While many such are under way, it checks each step of the generator that `onward` gives.
    """
    loop = generator_loops.GENERATOR_LOOP.format(test=TEST)
    steps = indent("_ur_inner, _ur_max_depth = {call}, None\n" + loop)
    template = _STAGE.format(stepping=indent(_SHOWN_ONCE.format(continuation=steps)))
    return spelled(template).format(call=onward_call(code, onward), cycle="")


def onward_call(code: CodeType, onward: str) -> str:
    return f"{onward}({given_away([('', name) for name in parameters_of(code)])})"


def given_away(arguments: Sequence[tuple[str, str]]) -> str:
    """Arguments that clear their variables, so that only the callee keeps the values alive.

    Each is a prefix, such as `*`, and a variable. The result reads `a, (b, a := b := None)[0]`.
    """
    if not arguments:
        return ""
    *first, (prefix, last) = arguments
    # Nested, so that the frame needs no room for each. Python allows only so many brackets.
    groups = [arguments[at : at + 50] for at in range(0, len(arguments), 50)]
    clear = ", ".join(
        "".join(f"({name} := " for _, name in group) + "None" + ")" * len(group) for group in groups
    )
    return ", ".join([*map("".join, first), f"{prefix}({last}, {clear})[0]"])


def cell_holders(code: CodeType) -> str:
    """Lambdas whose closures hold the cells of `code`, which its frame does not show.

    Each holds a few, as all the cells of one lambda would take room in every frame.
    """
    free = code.co_freevars
    return ", ".join(f"lambda: [{', '.join(free[at : at + 4])}]" for at in range(0, len(free), 4))


def on_new_segment(code: CodeType, max_depth: int | None) -> str:
    """An ONWARD that calls the running function again."""
    template = spelled("_ur_moved(_ur_caller({holders}), {max_depth})")
    return template.format(holders=cell_holders(code), max_depth=max_depth)


def indent(text: str, levels: int = 1) -> str:
    return "".join("    " * levels + line for line in text.splitlines(keepends=True))


def placeholder(source: str) -> str:
    """Text for a constant that the linker will replace.

    CPython folds the choice away, but only after it would have warned about calling a string.
    """
    return f"({HELPER + source!r} if 1 else 0)"


def spelled(template: str) -> str:
    """The template with a placeholder for each `_ur_NAME` that is one of the `HELPERS`."""
    text, *parts = template.split(PREFIX)
    for part in parts:
        rest = part.lstrip(_LETTERS)
        name = part.removesuffix(rest)
        text += placeholder(f"check:{name}") + rest if name in HELPERS else PREFIX + part
    return text


def caller(*holders: FunctionType, depth: int = 1) -> FunctionType:
    """The function that is calling, rebuilt: its name may well mean something else by now."""
    frame = sys._getframe(depth)
    return rebuilt(by_position(frame.f_code), frame.f_globals, holders)


def rebuilt(code: CodeType, scope: dict[str, Any], holders: Sequence[FunctionType]) -> FunctionType:
    cells: tuple[types.CellType, ...] = ()
    for holder in holders:
        cells += holder.__closure__ or ()
    return FunctionType(code, scope, None, None, cells)


def inner_code(outer: CodeType) -> CodeType:
    """The code of the first function that `outer` defines."""
    return next(each for each in outer.co_consts if type(each) is CodeType)


def by_position(code: CodeType) -> CodeType:
    """The same code, taking each parameter by position: `*args` as a tuple, and so on."""
    count = len(parameters_of(code))
    if count == code.co_argcount:
        return code
    flags = code.co_flags & ~(CO_VARARGS | CO_VARKEYWORDS)
    return code.replace(co_argcount=count, co_kwonlyargcount=0, co_flags=flags)


def parameters_of(code: CodeType) -> tuple[str, ...]:
    """In the order of their slots, in which `*args` comes after those for keywords."""
    stars = bool(code.co_flags & CO_VARARGS) + bool(code.co_flags & CO_VARKEYWORDS)
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + stars]


def moved(function: FunctionType, max_depth: int | None) -> Callable[..., Any]:
    """An ONWARD that runs `function` on a new segment, or each step of it if it suspends."""
    kind = function.__code__.co_flags & KINDS

    def onward(*arguments: Any, **keywords: Any) -> Any:
        if kind == CO_ASYNC_GENERATOR:
            return function(*arguments), max_depth
        if kind:
            return Bridge(function(*arguments), max_depth)
        if keywords or len(arguments) > function.__code__.co_argcount:
            box = [keywords, arguments]
            del arguments, keywords
            return hop(_call_with_stars, max_depth, function, box)
        box = [*arguments[::-1]]
        del arguments
        return hop(_unboxing(len(box)), max_depth, function, box)

    return onward


def _call_with_stars(function: FunctionType, box: list[Any]) -> Any:
    return function(*box.pop(), **box.pop())


_unboxers: dict[int, Callable[..., Any]] = {}


def _unboxing(count: int) -> Callable[..., Any]:
    """Calls a function with the items of a list. On 3.11 a call with `*` keeps them alive."""
    if count not in _unboxers:
        text = f"lambda function, box: function({'box.pop(), ' * count})"
        _unboxers[count] = eval(compile(text, "<unrecurse>", "eval"), {"__name__": __name__})
    return _unboxers[count]


def drop_entry(cycle: tuple[str, ...] = ()) -> None:
    """Take the caller's frame, and the hop, out of the traceback: the next frame stands for it.

    `cycle` names functions of which only the innermost calls are to be shown, as a machine shows
    them. The frames of the others stay alive, since each frame holds its caller's.
    """
    error = sys.exception()
    entry = None if error is None else error.__traceback__ and error.__traceback__.tb_next
    while entry and is_go_between(entry.tb_frame):
        entry = entry.tb_next
    ahead, calls = entry, 0
    while entry and ahead and ahead.tb_frame.f_code.co_qualname.startswith(cycle):
        ahead, calls = ahead.tb_next, calls + 1
        entry = entry.tb_next if calls > CALLS_SHOWN else entry
    if error is not None and entry:
        BaseException.with_traceback(error, entry)


_LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

# What the templates name. Even builtins are here, since the user's code could hide them.
HELPERS: dict[str, object] = {
    **{
        helper.__name__: helper
        for helper in (caller, crowded, drop_entry, hop, moved, plain_levels, shorten)
    },
    **{
        kind.__name__: kind
        for kind in (BaseException, RecursionError, StopAsyncIteration, StopIteration)
    },
    "await": Bridge,
    "coroutine": types.coroutine,
    "first_step": generator_loops.first_step,
    "gauge": gauge,
    "getframe": sys._getframe,
    "getrefcount": sys.getrefcount,
    "in_place": InPlace,
}
