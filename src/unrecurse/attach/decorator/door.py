"""What a front calls when the stack is deep, to hand its call over to compiled code.

A door is a constant of its front's code. The garbage collector does not look inside code, so a door
holds no function and no globals: they would never be freed. It links the machine anew at each
hand-over, which is also how patches and reloads take effect.
"""

from __future__ import annotations

import builtins
import sys
from _weakref import ref
from types import CellType, CodeType, FunctionType, coroutine

from unrecurse.attach.code_table import CodeTable
from unrecurse.attach.decorator import ways
from unrecurse.attach.decorator.blueprint import Loaded, Origin, origin_of
from unrecurse.attach.decorator.live_machine import NOBODY, Kept, machine_entry
from unrecurse.attach.decorator.members import cells_of, find_members, has_lost_defaults, look_up
from unrecurse.attach.metadata import copy_annotations, copy_metadata
from unrecurse.runtime.delegation import CLOSE_GIVES_VALUE, InPlace
from unrecurse.runtime.depth_check import (
    CO_ITERABLE_COROUTINE,
    KINDS,
    by_position,
    caller,
    inner_code,
    moved,
    rebuilt,
)
from unrecurse.runtime.gauge import crowded, current_stack, gauge
from unrecurse.runtime.hopping import is_go_between, may_stay_on

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from unrecurse.attach.decorator.members import Cells

_ATTEMPTS = 16  # the calls during which a partner that is missing is looked for again
# Past this many frames a machine takes over anyway: it needs less memory, and has a higher limit.
_MOST_FRAMES_AS_WRITTEN = 250_000
_fronts = CodeTable()


class Door(Origin):
    __slots__ = ("_attempts_left", "_closures", "_kept", "_rest", "_steps", "own", "waiting")

    def __init__(self, loaded: Loaded, number: int):
        super().__init__(loaded, number)
        member = loaded.blueprint.members[number]
        self.own: Callable[[], object] = type(None)  # a weak reference, once there is a function
        self.waiting: set[ref[FunctionType]] = set()  # their partners may still lack a check
        self._attempts_left = 0
        self._closures: dict[str, object] = {}
        self._kept: Callable[[], Kept | None] = type(None)
        self._rest = member.rest and by_position(inner_code(loaded.link(member.rest)))
        self._steps = member.steps and loaded.link(member.steps)

    def welcome(self, function: FunctionType, visible: Any) -> None:
        """Take note of a function that has been given the front. Callers call `visible`."""
        self.own = self.loaded.latest[self.number] = ref(visible)
        if self.loaded.blueprint.starts_compiled:
            ways.note(function.__qualname__, "machine")
        if self.loaded.blueprint.unchecked:
            self.waiting.add(ref(function, self.waiting.discard))
            self._attempts_left = _ATTEMPTS
        if self._steps:
            from unrecurse.runtime.portable.driver_calls import adopt

            adopt(
                function,
                self._driven(_made_by(self._steps, function.__globals__, cells_of(function))),
            )

    def enter(self, *holders: FunctionType, receiver: object = None) -> Callable[..., Any]:
        """The function that finishes the caller's call. `holders` have the caller's cells.

        A method of a class that no name leads to also gives its `receiver`.
        """
        frame, blueprint = sys._getframe(1), self.loaded.blueprint
        if blueprint.stays_as_written and not self.loaded.running and _may_go_on_as_written():
            ways.note(frame.f_code.co_qualname, "same stack")
            return moved(self.rest(*holders, depth=2), None)
        is_marked = frame.f_code.co_flags & CO_ITERABLE_COROUTINE  # compiled code would not be
        entry: FunctionType | None = None
        if self.loaded.machine and not is_marked:
            kept = self._kept()
            if kept and kept.holds_in(frame.f_globals, holders):
                entry = kept.entry
            else:
                entry = self._machine(frame.f_globals, cells_of(*holders), receiver)
            if self.loaded.has_closures and not self.loaded.running:
                self.loaded.note_running(entry)
            ways.note(frame.f_code.co_qualname, "machine")
        elif self._steps and not is_marked:
            entry = self._driven(_taking_all_by_position(self._steps, frame.f_globals, holders))
            ways.note(frame.f_code.co_qualname, "driver")
        if entry and (() in gauge.calls or not crowded() or current_stack().top.make_room()):
            return entry if self.loaded.machine or not CLOSE_GIVES_VALUE else _closable(entry)
        ways.note(frame.f_code.co_qualname, "segments")
        return moved(entry or caller(*holders, depth=2), blueprint.max_depth)

    def chain(self, *holders: FunctionType) -> Any:
        """What starts the driver's chain for a generator or coroutine that runs it itself."""
        frame = sys._getframe(1)
        ways.note(frame.f_code.co_qualname, "driver")
        assert self._steps
        stepper = _taking_all_by_position(self._steps, frame.f_globals, holders)
        return vars(self._driven(stepper))["chain"]

    def rest(self, *holders: FunctionType, depth: int = 1) -> FunctionType:
        """The caller's body past its check, or all of it again if it has no such part."""
        frame = sys._getframe(depth)
        function = rebuilt(self._rest or by_position(frame.f_code), frame.f_globals, holders)
        if frame.f_code.co_flags & CO_ITERABLE_COROUTINE:  # `types.coroutine` has marked the front
            coroutine(function)
        return function

    def find_own(self) -> object:
        """For a front that has been copied to another process, or has outlived its function."""
        path = self.loaded.blueprint.members[self.number].path
        function = look_up(path, sys._getframe(1).f_globals, {})
        if type(function) is not FunctionType or origin_of(function.__code__) is not self:
            return NOBODY
        self.own = ref(function)
        return function

    def check_partners(self) -> None:
        """Give fronts to the undecorated members that need one. They exist by the first call."""
        loaded = self.loaded
        self._attempts_left -= 1
        for waiting in list(self.waiting):
            if (function := waiting()) is None:
                continue
            found = find_members(loaded, self.number, function.__globals__, cells_of(function), {})
            wanted = {number: found[number] for number in loaded.blueprint.unchecked}
            for number, live in wanted.items():
                if live and not origin_of(live[0].__code__):
                    front = front_for(live[0].__code__, loaded, number)
                    front.put_in(*live)
                    front.door.waiting.clear()
            if self._attempts_left <= 0 or all(wanted.values()):
                self.waiting.discard(waiting)

    def is_deeper_than(self, levels: int) -> bool:
        """Under UNRECURSE_SHALLOW, which lets a test see a hand-over at a small depth."""
        frame = sys._getframe(1)
        filename = frame.f_code.co_filename
        for _ in range(levels):
            while (outer := frame.f_back) and outer.f_code.co_filename != filename:
                if is_go_between(outer):
                    return False  # each segment counts from its own start
                frame = outer
            if not outer or outer.f_code.co_name == "<module>":
                return False
            frame = outer
        return True

    def _machine(self, namespace: dict[str, Any], cells: Cells, receiver: object) -> FunctionType:
        loaded, number = self.loaded, self.number
        is_global = loaded.blueprint.members[number].path[0]
        found = find_members(loaded, number, namespace, cells, self._class_of(receiver))
        # A nested cycle has other cells each time, so its machines can share nothing.
        closures = self._closures if is_global else {}
        entry = machine_entry(loaded, number, namespace, cells, found, closures)
        # These come here again and again, and linking takes several microseconds.
        if closures or (is_global and not loaded.blueprint.starts_plain):
            self._kept = ref(Kept(entry, loaded, found, {} if is_global else cells))
        return entry

    def _class_of(self, receiver: object) -> Cells:
        """A cell for the class that holds this door's method, under the name of its statement."""
        is_global, (first, *rest) = path = self.loaded.blueprint.members[self.number].path
        kind = receiver if issubclass(type(receiver), type) else type(receiver)
        for base in () if is_global or not rest else getattr(kind, "__mro__", ()):
            cells = {first: CellType(base)}
            method = look_up(path, {}, cells)
            if type(method) is FunctionType and origin_of(method.__code__) is self:
                return cells
        return {}

    def _driven(self, stepper: FunctionType) -> FunctionType:
        from unrecurse.runtime.portable.driver_generators import driven

        entry: FunctionType = driven(stepper, self.loaded.blueprint.max_depth)
        return entry


class Front:
    """A member's new code, linked to a door of its own."""

    __slots__ = ("_maker", "_member", "code", "door")

    def __init__(self, loaded: Loaded, number: int):
        blueprint, helpers = loaded.blueprint, {}
        if blueprint.on_ints:  # these use no globals
            helpers = FunctionType(loaded.link(blueprint.on_ints), {"__builtins__": builtins})()
        self._member = blueprint.members[number]
        assert self._member.front
        self.door = Door(loaded, number)
        self._maker = loaded.link(self._member.front, door=self.door, **helpers)
        self.code = inner_code(self._maker)

    def in_place_of(self, original: FunctionType) -> FunctionType:
        """For a function that comes straight from its `def`, and is simply dropped."""
        maker = FunctionType(self._maker, original.__globals__, None, None, original.__closure__)
        function: FunctionType = maker(original.__defaults__, original.__kwdefaults__)
        if self._member.is_annotated:
            copy_annotations(function, original)
        self.door.welcome(function, function)
        return function

    def copy_of(self, original: FunctionType) -> FunctionType:
        """For a function that other code may have changed. Its attributes are not copied."""
        maker = FunctionType(self._maker, original.__globals__, None, None, original.__closure__)
        defaults = original.__defaults__, original.__kwdefaults__
        if has_lost_defaults(original, self._member):
            count, keywords = self._member.defaults
            defaults = (None,) * count, dict.fromkeys(keywords)
        function: FunctionType = maker(*defaults)
        copy_metadata(function, original)
        return function

    def put_in(self, function: FunctionType, visible: Any) -> None:
        """Change a function in place, for the sake of other code that holds it.

        From 3.13 the interpreter then no longer specialises calls of it, which costs a little.
        """
        function.__code__ = self.code
        self.door.welcome(function, visible)


def front_for(code: CodeType, loaded: Loaded, number: int) -> Front:
    """A function that is defined again and again keeps its front, and so its warmed-up code."""
    if "<locals>" not in code.co_qualname:
        return Front(loaded, number)
    front: Front | None = _fronts.get(code, loaded)
    if front is None:
        _fronts.put(code, front := Front(loaded, number), loaded)
    return front


def _may_go_on_as_written() -> bool:
    stack = current_stack()
    return stack.top.depth_below < _MOST_FRAMES_AS_WRITTEN and may_stay_on(stack)


def _made_by(maker: CodeType, namespace: dict[str, Any], cells: Cells) -> FunctionType:
    closure = tuple([cells[name] for name in maker.co_freevars])
    function: FunctionType = FunctionType(maker, namespace, None, None, closure)()
    return function


def _taking_all_by_position(
    maker: CodeType, namespace: dict[str, Any], holders: tuple[FunctionType, ...]
) -> FunctionType:
    function = _made_by(maker, namespace, cells_of(*holders))
    function.__code__ = by_position(function.__code__)
    return function


def _closable(entry: FunctionType) -> Callable[..., Any]:
    """A generator or coroutine in the driver may return a value when it is closed."""
    if not entry.__code__.co_flags & KINDS:
        return entry
    return lambda *arguments: InPlace(entry(*arguments))
