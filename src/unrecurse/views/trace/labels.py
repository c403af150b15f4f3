"""Short labels for calls, which show the arguments that tell them apart."""

import re
from collections import defaultdict

from unrecurse.views.text import clipped
from unrecurse.views.trace.program import Function
from unrecurse.views.trace.steps import Call

_ROOMY = 16  # characters of arguments that need no thinning out
_WIDEST = 36
_FIRST_FIELD = re.compile(r"\w+\([^()\[\]{},]{1,16}, ")


def labels(calls: list[Call]) -> dict[Call, str]:
    by_function: dict[Function, list[Call]] = defaultdict(list)
    for call in calls:
        by_function[call.function].append(call)
    found = {}
    for function, group in by_function.items():
        params = _telling(function, group)
        for call in group:
            texts = {name: call.arguments[name] for name in params if name in call.arguments}
            width = max(12, _WIDEST // max(1, len(texts)))
            is_partial = len(texts) < len(call.arguments)
            parts = (f"{n}=" * is_partial + _short(text, width) for n, text in texts.items())
            found[call] = f"{function.name}({', '.join(parts) or '...' * is_partial})"
    return found


def _short(text: str, width: int) -> str:
    """A node of a tree is known by its first field, as in `Node(key=4, ...)`."""
    record = _FIRST_FIELD.match(text)
    return f"{record[0]}...)" if record and len(text) > _ROOMY else clipped(text, width)


def _telling(function: Function, calls: list[Call]) -> list[str]:
    def variety(params: list[str]) -> int:
        return len({tuple(map(call.arguments.get, params)) for call in calls})

    def width(*params: str) -> int:
        return max(sum(len(call.arguments.get(p, "")) + 2 for p in params) for call in calls)

    params = [param for param in function.params if variety([param]) > 1]
    if not params:
        return function.params
    # A list that all calls share and change is left out if the rest tell them apart as well.
    inner = [call for call in calls if call.parent and call.parent.function is function]
    for param in sorted(params, key=width, reverse=True):
        others = [other for other in params if other != param]
        is_shared = all(param in call.passed_on for call in inner)
        if is_shared and width(*params) > _ROOMY and variety(others) == variety(params):
            params = others
    return params
