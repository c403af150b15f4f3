"""What instrumented code calls. It holds this module as a constant, and so gains no globals."""

from __future__ import annotations

import sys
from builtins import type
from types import CodeType, FunctionType, GeneratorType

from unrecurse.attach.checks.safety_net import (
    is_generated,
    is_generated_repr,
    protect,
    protect_inside,
)
from unrecurse.runtime import budget, relays
from unrecurse.runtime.gauge import crowded, gauge
from unrecurse.runtime.relays import NAMES
from unrecurse.runtime.segments import any_depth

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

__all__ = ["NAMES", "GeneratorType", "crowded", "type"]

# In code that is to be cached these stand for objects that `marshal` cannot write.
PLACEHOLDER = "\0unrecurse checkpoint"
GAUGE_PLACEHOLDER = "\0unrecurse gauge"
_LINKS = {PLACEHOLDER: sys.modules[__name__], GAUGE_PLACEHOLDER: gauge}

GENERATED_METHODS = ("__eq__", "__hash__", "__repr__", "__lt__", "__le__", "__gt__", "__ge__")


@any_depth
def link(code: CodeType, filename: str) -> CodeType:
    """Make instrumented code ready to run."""
    constants = list(code.co_consts)
    for index, constant in enumerate(constants):
        if type(constant) is CodeType:
            constants[index] = link(constant, filename)
        elif type(constant) is str and constant in _LINKS:
            constants[index] = _LINKS[constant]
    return code.replace(co_consts=tuple(constants), co_filename=filename)


def caller(*holders: FunctionType) -> FunctionType:
    """The function that is calling, rebuilt: its name may well mean something else by now.

    A frame does not show its cells, so they come in the closures of lambdas.
    """
    frame = sys._getframe(1)
    cells = tuple(cell for holder in holders for cell in holder.__closure__ or ())
    return FunctionType(frame.f_code, frame.f_globals, closure=cells)


def source(generator: GeneratorType[Any, Any, Any]) -> Iterable[Any]:
    """What a stage of a pipeline should loop over, given the stage before it.

    A pipeline that grows at the top, as a lazy sieve does, starts every stage on a shallow stack.
    """
    return relays.pull([generator]) if generator.gi_suspended else generator


def protect_generated(cls: Any) -> Any:
    """Check the methods that `dataclasses` or `attrs` wrote for a class: they have no source."""
    if isinstance(cls, type) and not {"__dataclass_fields__", "__attrs_attrs__"}.isdisjoint(
        vars(cls)
    ):
        for name in GENERATED_METHODS:
            method = vars(cls).get(name)
            if type(method) is FunctionType and is_generated_repr(method):
                protect_inside(method, None)
            elif type(method) is FunctionType and is_generated(method):
                setattr(cls, name, protect(method, None))
    return cls


def compile_cycle(function: Any) -> Any:
    from unrecurse.attach.decorator.decorator import unrecurse

    return unrecurse(function, max_depth=budget.process_max_depth)
