"""The code of the function that users see in place of one that has machine code.

    def f(a, *, b):
        return enter(plan)

It is an ordinary function, so it binds, pickles and travels as one, and has the same closure as the
function as written. `enter` takes the arguments out of the frame, so nothing else holds them.
"""

from __future__ import annotations

from types import CodeType

from unrecurse.jit.layout import COROUTINE, GENERATOR, TAKES_MORE, TAKES_MORE_KEYWORDS
from unrecurse.jit.places import function_code, placed
from unrecurse.runtime.depth_check import inner_code

_DELEGATIONS = {0: "", GENERATOR: "yield from", COROUTINE: "await"}
_STEPS = "_ur_steps"
# CPython warns about a call of a constant, but not about one that it has yet to fold.
_CALL = '(0 or "enter")("plan")'
_SOURCE = """
def maker({cells}):
    {keyword} forwarder({signature}):
        {doc}
        if 0: ({cells})
        {start}
        {body}
"""


def forwarding(call: str, hide: str, steps: str | None) -> str:
    """Lines that return `call`, which may delegate to `steps`. See `entry.hide_forwarder`."""
    return f"while True:\n try: return ({call})\n except:\n  if not {hide}({steps}): raise"


def forwarder_code(
    written: CodeType, max_depth: int | None, enter: object, hide: object, doc: str | None
) -> CodeType:
    signature = signature_of(written)
    count = sum(part not in "*/" for part in signature)
    delegation = _DELEGATIONS[written.co_flags & (GENERATOR | COROUTINE)]
    call = f"{delegation} ({_STEPS} := {_STEPS} or {_CALL})" if delegation else _CALL
    body = forwarding(call, '(0 or "hide")', _STEPS if delegation else None)
    source = _SOURCE.format(
        cells=", ".join(f"_ur_{index:05}" for index in range(len(written.co_freevars))),
        signature=", ".join(signature),
        doc="" if doc is None else '"doc"',
        keyword="async def" if written.co_flags & COROUTINE else "def",
        start=f"{_STEPS} = None" if delegation else "",
        body=body.replace("\n", "\n        "),
    )
    # For a call that has to run as written, after its arguments have been bound.
    positional = written.replace(
        co_argcount=count,
        co_kwonlyargcount=0,
        co_flags=written.co_flags & ~(TAKES_MORE | TAKES_MORE_KEYWORDS),
    )
    meanings = {"doc": doc, "enter": enter, "hide": hide, "plan": (count, max_depth, positional)}
    code = inner_code(function_code(source))
    constants = [meanings.get(constant, constant) for constant in code.co_consts]
    code = code.replace(
        co_freevars=written.co_freevars, co_consts=(*constants, written, "_ur_forwarder")
    )
    return placed(code, written, (None, None, None, None))


def signature_of(code: CodeType) -> list[str]:
    names = iter(code.co_varnames)
    positional = [next(names) for _ in range(code.co_argcount)]
    keywords = [next(names) for _ in range(code.co_kwonlyargcount)]
    more = [f"*{next(names)}"] if code.co_flags & TAKES_MORE else ["*"] * bool(keywords)
    more_keywords = [f"**{next(names)}"] if code.co_flags & TAKES_MORE_KEYWORDS else []
    if code.co_posonlyargcount:
        positional.insert(code.co_posonlyargcount, "/")
    return [*positional, *more, *keywords, *more_keywords]
