"""A compiled cycle, as the code cache keeps it."""

from __future__ import annotations

import marshal
from _weakref import ref
from types import CodeType

from unrecurse.attach.linker import link, set_key

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FunctionType
    from typing import Any

    Path = tuple[bool, tuple[str, ...]]  # whether it starts at the globals, and the names to follow
    # A free variable of the machine: its name, its role as in `lower.plan.Symbol`, the number of
    # its member, and the member's variable that it stands for, if any.
    Symbol = tuple[str, str, int, str]


class Member:
    """One function of the cycle. Its makers are described in `compiler.code_objects`.

    These are plain classes because `dataclasses` takes longer to import than a warm start does.
    """

    def __init__(
        self,
        written: CodeType | None,
        path: Path,
        front: CodeType | None,
        rest: CodeType | None,
        steps: CodeType | None,
        defaults: tuple[int, tuple[str, ...]],
        is_annotated: bool,
        is_cached: bool,
        is_innermost: bool,
        has_other_decorators: bool,
    ):
        self.written = written  # None for a closure that only the machine itself makes
        self.path = path
        self.front = front  # None if its code needs no change
        self.rest = rest  # the front's body past its check, where a call cannot just start again
        self.steps = steps  # for the driver
        self.defaults = defaults  # how many by position, and which by keyword
        self.is_annotated = is_annotated  # or it has type parameters
        self.is_cached = is_cached
        self.is_innermost = is_innermost  # no other code gets it between its `def` and `@unrecurse`
        self.has_other_decorators = has_other_decorators  # below `@unrecurse`, and they may hold it


class Blueprint:
    def __init__(
        self,
        members: list[Member],
        machine: CodeType | None,
        symbols: tuple[Symbol, ...],
        on_ints: CodeType | None,
        unchecked: tuple[int, ...],
        max_depth: int | None,
        starts_plain: bool,
        starts_compiled: bool,
        stays_as_written: bool,
        needs_wrapper: bool,
    ):
        self.members = members
        self.machine = machine  # these four are as in `compiler.decorate.Unit`
        self.symbols = symbols
        self.on_ints = on_ints
        self.unchecked = unchecked
        self.max_depth = max_depth
        self.starts_plain = starts_plain  # its limit is too high to matter to other callers
        self.starts_compiled = starts_compiled
        self.stays_as_written = stays_as_written
        self.needs_wrapper = needs_wrapper  # as a generator does, whose every step is checked

    def to_bytes(self) -> bytes:
        return marshal.dumps(vars(self) | {"members": [*map(vars, self.members)]})


class Loaded:
    """A blueprint in this process. `shift` is how many lines its source has moved down.

    `sets` are the constant sets of the live code, as `sets_in` gives them.
    """

    def __init__(self, content: bytes, filename: str, shift: int, sets: dict[str, object]):
        self._arguments = content, filename, shift, sets
        fields = marshal.loads(content)
        members = [Member(**member) for member in fields["members"]]
        self.blueprint = blueprint = Blueprint(**fields | {"members": members})
        self.written = [member.written and self.link(member.written) for member in members]
        self.machine = blueprint.machine and self.link(blueprint.machine)
        # What was last decorated as each member, for those that no name leads to.
        self.latest: list[Any] = [None] * len(members)
        self.has_closures = any(role == "closures" for _, role, _, _ in blueprint.symbols)
        self.running: ref[FunctionType] | None = None

    def note_running(self, entry: FunctionType) -> None:
        """A machine has taken over the cycle. `running` says so for as long as its entry lives."""
        self.running = ref(entry, lambda _: setattr(self, "running", None))

    def link(self, code: CodeType, **own: object) -> CodeType:
        _, filename, shift, sets = self._arguments
        return link(code, filename, {"shift": shift, **sets, **own}, shift)

    def __reduce__(self) -> Any:
        return Loaded, self._arguments


def sets_in(code: CodeType) -> dict[str, object]:
    constants = list(code.co_consts)
    for constant in constants:
        constants += constant.co_consts if type(constant) is CodeType else ()
    return {set_key(constant): constant for constant in constants if type(constant) is frozenset}


class Origin:
    """A constant of each front, which tells what it was compiled from."""

    __slots__ = ("loaded", "number")

    def __init__(self, loaded: Loaded, number: int):
        self.loaded = loaded
        self.number = number

    def __reduce__(self) -> Any:
        return type(self), (self.loaded, self.number)


def origin_of(code: CodeType) -> Origin | None:
    for constant in code.co_consts:
        if issubclass(type(constant), Origin):
            origin: Origin = constant
            return origin
    return None


def as_written(code: CodeType) -> CodeType:
    """The code that a front stands for. Any other code is its own."""
    origin = origin_of(code)
    written = origin and origin.loaded.written[origin.number]
    return written if written and written.co_flags == code.co_flags else code
