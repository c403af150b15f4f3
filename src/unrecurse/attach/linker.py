"""Makes compiled code ready to run, by putting objects in place of its placeholders.

Helpers are constants of the code that uses them, so that they cost little and nobody can patch
them. `marshal` cannot write such constants, so in cached code a string stands for each.
"""

from __future__ import annotations

import sys
from types import CodeType

from unrecurse.runtime.depth_check import HELPERS
from unrecurse.runtime.portable import HELPER
from unrecurse.runtime.segments import any_depth

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


@any_depth
def link(code: CodeType, filename: str, own: Mapping[str, object] = {}, shift: int = 0) -> CodeType:
    """A placeholder is "check:NAME", "own:NAME" for an item of `own`, or "MODULE:NAME".

    `shift` is how many lines the source has moved down since it was compiled.
    """
    constants = list(code.co_consts)
    for index, constant in enumerate(constants):
        if type(constant) is CodeType:
            constants[index] = link(constant, filename, own, shift)
        elif type(constant) is frozenset:
            constants[index] = own.get(set_key(constant), constant)
        elif type(constant) is str and constant.startswith(HELPER):
            home, _, name = constant.removeprefix(HELPER).partition(":")
            constants[index] = _find(home, name, own)
    return code.replace(
        co_consts=tuple(constants), co_filename=filename, co_firstlineno=code.co_firstlineno + shift
    )


def set_key(constant: frozenset[object]) -> str:
    """`marshal` changes the order of a constant set, so `own` has the user's under this key."""
    return repr(sorted(map(repr, constant)))


def _find(home: str, name: str, own: Mapping[str, object]) -> object:
    if home in ("check", "own"):
        return (HELPERS if home == "check" else own)[name]
    __import__(home)
    return getattr(sys.modules[home], name)
