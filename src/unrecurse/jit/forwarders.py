"""The code of the function that users see in place of one that has machine code.

    def f(a, *, b):
        return enter(max_depth, target, 0, a, b=b)

It is an ordinary function, so it binds, pickles and travels as one. Its closure starts with that of
the function as written, so that the machine code can find its cells in either.

Whoever calls C code holds the arguments until it returns. So one that the function may let go of is
passed in a list, which the machine code empties.
"""

from __future__ import annotations

from types import CodeType

from unrecurse.jit.layout import TAKES_MORE, TAKES_MORE_KEYWORDS
from unrecurse.jit.places import function_code, placed

TARGET = "_ur_callee"
OWN_CELLS = TARGET, "_ur_enter", "_ur_hide"  # the compiler sorts them so
_SOURCE = """
def maker({cells}):
    def forwarder({signature}):
        if 0: {cells}
        {wrapping}
        try:
            return _ur_enter({max_depth}, {target}, {in_lists}, {passed})
        except:
            _ur_hide()
            raise
"""


def forwarder_code(written: CodeType, max_depth: int | None, rebound: list[int]) -> CodeType:
    """`rebound` are the places of the positional parameters that the function assigns."""
    (signature, passed), shared = _parameters(written), written.co_freevars
    cells = [*(f"_ur_{index:05}" for index in range(len(shared))), *OWN_CELLS]
    source = _SOURCE.format(
        cells=", ".join(cells),
        signature=", ".join(signature),
        max_depth=max_depth,
        target=TARGET,
        wrapping="; ".join(f"{passed[index]} = [{passed[index]}]" for index in rebound),
        in_lists=sum(1 << index for index in rebound),
        passed=", ".join(passed),
    )
    code = next(c for c in function_code(source).co_consts if isinstance(c, CodeType))
    code = code.replace(co_freevars=(*shared, *OWN_CELLS))
    return placed(code, written, (None, None, None, None))


def _parameters(code: CodeType) -> tuple[list[str], list[str]]:
    """As the definition spells them, and as a call passes them on."""
    names = iter(code.co_varnames)
    positional = [next(names) for _ in range(code.co_argcount)]
    keywords = [next(names) for _ in range(code.co_kwonlyargcount)]
    more = [f"*{next(names)}"] if code.co_flags & TAKES_MORE else []
    more_keywords = [f"**{next(names)}"] if code.co_flags & TAKES_MORE_KEYWORDS else []
    signature = [*positional, *(more or ["*"] * bool(keywords)), *keywords, *more_keywords]
    if code.co_posonlyargcount:
        signature.insert(code.co_posonlyargcount, "/")
    return signature, [*positional, *more, *(f"{k}={k}" for k in keywords), *more_keywords]
