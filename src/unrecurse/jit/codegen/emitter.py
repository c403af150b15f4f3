"""The state that all parts of code generation share: operands, their lifetimes, and error paths.

As in CPython there is a stack of the temporaries that are alive, but only at compile time. The
regions that are open, such as a `try`, lie on it too. Whatever leaves early, by an error or a jump,
ends each entry on its way. Errors with the same entries left to end share that code.
"""

import abc
import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import CodeType

from unrecurse.analysis.scopes import Module, Scope
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.jit.codegen.data import Data
from unrecurse.jit.codegen.identities import needing_objects
from unrecurse.jit.codegen.slots import Slot, Slots
from unrecurse.jit.layout import MINOR, SMALL_INTS
from unrecurse.jit.llvm import translate, writer
from unrecurse.jit.llvm.dialect import Primitive, Routine, Symbol
from unrecurse.jit.llvm.writer import Word
from unrecurse.jit.places import Position, function_code, placed
from unrecurse.jit.records import CODE, DATA, PLACE_FLAGS
from unrecurse.jit.runtime import containers, cpython, errors, operators, stubs, values


@dataclass(frozen=True)
class Constant:
    value: object


@dataclass(frozen=True, eq=False)
class Temporary:
    variable: str
    is_owned: bool = True  # otherwise it is a bare word
    release: Callable[[Word], object] | None = None  # in place of dropping a reference


@dataclass(frozen=True, eq=False)
class Region:
    on_exit: Callable[[], object] | None = None  # runs when a jump or the end leaves it
    on_error: Callable[[], object] | None = None
    handler: str | None = None  # where an error goes, once it has its entry in the traceback


# A slot stands for the variable's value, borrowed. Each operand is read again where it is used, as
# no register survives a call.
Operand = Constant | Slot | Temporary
Stack = tuple[Temporary | Region, ...]
Argument = Operand | Word | Routine[...]  # a Symbol counts as a word

_SINGLETONS = {id(None): cpython.NONE, id(True): cpython.TRUE, id(False): cpython.FALSE}
# In 3.14 alone these release their operands from the left if they succeed.
_BINARY_OPERATIONS = operators.binary, operators.raise_to, containers.get_item
_TAGGED = range(-(2**62), 2**62)


class Emitter(abc.ABC):
    def __init__(self, module: Module, function: Scope, code: CodeType):
        self.module = module
        self.function = function
        self.code = code
        self.suspends = function.is_generator or function.is_async
        self.scope = function  # or a comprehension in it
        self.frame_code = code  # of the frame that CPython would be in
        self.slots = Slots(module, function, code)
        self._needing_objects = needing_objects(function)
        self.data = Data(code)
        names = ["run", "frame", "function", "value", "label"]
        self.out = writer.Function(writer.Module(), CODE, names, writer.JUMPING)
        self.run, _, self.callee, _, _ = self.out.parameters
        self.frame = self.out.variable()
        self.result = self.out.variable()  # of the call that has just ended
        self.stack: Stack = ()
        self.bound: frozenset[Slot] = frozenset()  # the variables that are sure to have a value
        self.frame_words = self.slots.count
        self.slots_in_use = 0  # the later ones are sure to be unbound
        self.framed_calls: set[ast.AST] = set()
        self.framed_callbacks: set[ast.AST] = set()
        self.generator_calls: set[ast.AST] = set()
        self._failed_at = self.out.variable()  # the word of the data that holds the place
        self._failures: dict[tuple[int, Stack], str] = {}
        self._unwindings: dict[Stack, str] = {}

    @abc.abstractmethod
    def value(self, node: ast.expr) -> Operand: ...

    @abc.abstractmethod
    def spread_value(self, star: ast.Starred, at: ast.AST) -> Operand:
        """What is to be spread, which is a list already if it can be made in this frame."""

    @abc.abstractmethod
    def condition(self, node: ast.expr, yes: str, no: str) -> None: ...

    @abc.abstractmethod
    def store(self, target: ast.expr, value: Operand) -> None:
        """Consumes the value."""

    @abc.abstractmethod
    def unpack(self, node: ast.AST, parts: list[ast.expr], value: Operand) -> None:
        """Consumes the value, and leaves one item for each part in the scratch room."""

    def refuse(self, node: ast.AST, construct: str) -> Unsupported:
        return Unsupported(node, f"machine code has no {construct}")

    # Words

    def do(self, routine: Routine[...] | Primitive, *arguments: Argument) -> Word:
        return translate.call(self.out, routine, *map(self.read, arguments))

    def branch(self, yes: str, no: str, test: Routine[...], *arguments: Argument) -> None:
        translate.branch(self.out, yes, no, test, *map(self.read, arguments))

    def equals(self, word: Argument, other: Argument) -> str:
        return self.out.compute(f"icmp eq i64 {self.read(word)}, {self.read(other)}")

    @contextmanager
    def only_if(self, test: str, expected: bool | None = None) -> Iterator[None]:
        """Whatever the body does to the stack holds only in it, so it must end in a jump then."""
        yes, no = self.out.label(), self.out.label()
        self.out.branch(test, yes, no, expected)
        self.out.place(yes)
        with self.same_state():
            yield
        self.out.place(no)

    @contextmanager
    def same_state(self) -> Iterator[None]:
        state = self.stack, self.bound
        yield
        self.stack, self.bound = state

    def in_data(self, index: int) -> Word:
        return self.out.offset(f'ptrtoint (ptr @"{DATA}" to i64)', 8 * index)

    def in_frame(self, index: int) -> Word:
        self.frame_words = max(self.frame_words, index + 1)
        return self.out.offset(self.out.get(self.frame), 8 * index)

    def scratch(self, count: int) -> Word:
        """Room for some words, until the next call or other use. One more word lies before it."""
        self.frame_words = max(self.frame_words, self.slots.count + 1 + count)
        return self.in_frame(self.slots.count + 1)

    # Operands

    def read(self, operand: Argument) -> Word:
        match operand:
            case Constant(int(value)) if type(value) is int and value in _TAGGED:
                return value * 2 + 1
            case Constant(value) if id(value) in _SINGLETONS:
                return self.read(_SINGLETONS[id(value)])
            case Constant(value):
                return self.out.load(self.in_data(self.data.word_for(value)))
            case Slot():
                return self.out.load(self.in_frame(operand.index))
            case Temporary():
                return self.out.get(operand.variable)
            case Symbol() | Routine():
                return translate.word_for(self.out, operand)
        return operand

    def push(self, word: Argument, is_owned: bool = True) -> Temporary:
        temporary = Temporary(self.out.variable(), is_owned)
        self.out.set(temporary.variable, self.read(word))
        self.stack += (temporary,)
        return temporary

    def forget(self, *entries: Operand | Region) -> None:
        # To consume a temporary twice would free an object that is still in use.
        assert all(entry in self.stack for entry in entries if isinstance(entry, Temporary))
        self.stack = tuple(kept for kept in self.stack if all(kept is not e for e in entries))

    def put_on_top(self, operands: Sequence[Operand]) -> None:
        """An error will release these first, and in this order."""
        temporaries = [operand for operand in operands if isinstance(operand, Temporary)]
        self.forget(*temporaries)
        self.stack += tuple(reversed(temporaries))

    def copy(self, operand: Operand) -> Word:
        """A new reference."""
        word = self.read(operand)
        if isinstance(operand, Constant) and not isinstance(word, int):
            is_immortal = MINOR >= 12 and id(operand.value) in _SINGLETONS
            return word if is_immortal else self.do(values.retain_object, word)
        return self.do(values.retain, word)

    def take(self, operand: Operand) -> Word:
        """A reference of its own, in place of the operand."""
        if not isinstance(operand, Temporary):
            return self.copy(operand)
        if operand.release:
            word = self.copy(operand)
            self.release(operand)
            return word
        self.forget(operand)
        return self.read(operand)

    def owned(self, operand: Operand) -> Temporary:
        return operand if isinstance(operand, Temporary) else self.push(self.copy(operand))

    def borrowed(self, operand: Operand) -> Temporary:
        """To be consumed in place of an operand that is needed again."""
        return self.push(operand, is_owned=False)

    def reassign(self, temporary: Temporary, word: Word) -> None:
        old = self.read(temporary)
        self.out.set(temporary.variable, word)
        self.do(values.release, old)

    def boxed(self, node: ast.AST, operand: Operand) -> Temporary:
        """An object in place of the operand, for a value that is about to be stored."""
        match operand:
            case Constant(int(value)) if type(value) is int:
                word = self.out.load(self.in_data(self.data.word_for(value)))
                is_immortal = MINOR >= 12 and value in SMALL_INTS
                return self.push(word if is_immortal else self.do(values.retain_object, word))
            case Constant():
                return self.push(self.copy(operand))
            case Slot():
                return self.checked(
                    node, self.do(values.box_variable, self.in_frame(operand.index))
                )
        return self.checked(node, self.do(values.into_box, self.take(operand)))

    def with_identity(self, node: ast.AST, operand: Operand) -> Operand:
        return self.boxed(node, operand) if node in self._needing_objects else operand

    def storable(self, node: ast.AST, operand: Operand) -> Temporary:
        """For a routine that boxes what it stores, if that has no box yet."""
        return operand if isinstance(operand, Temporary) else self.boxed(node, operand)

    def release(self, *operands: Operand) -> None:
        for operand in in_order_of_release(operands):
            if isinstance(operand, Temporary):
                self.forget(operand)
                self._end(operand, values.release)

    def _end(self, temporary: Temporary, drop: Routine[...]) -> None:
        if temporary.release:
            temporary.release(self.read(temporary))
        elif temporary.is_owned:
            self.do(drop, temporary)

    def lay_out(self, operands: Sequence[Operand]) -> Word:
        """Move the operands to the scratch room, for a routine that consumes an array."""
        words = [self.take(operand) for operand in operands]
        address = self.scratch(len(words))
        for index, word in enumerate(words):
            self.out.store(word, address, 8 * index)
        return address

    def fields(self, count: int) -> list[Temporary]:
        """The values that a routine has left in the scratch room."""
        address = self.scratch(count)
        return [self.push(self.out.load(address, 8 * index)) for index in range(count)]

    def either(self, test: Callable[[str, str], None], *arms: Callable[[], Word]) -> Word:
        """The word that one of two arms gives. Both must leave the stack the same."""
        out, before, bound = self.out, self.stack, self.bound
        result, labels, end = out.variable(), (out.label(), out.label()), out.label()
        test(*labels)
        for label, arm in zip(labels, arms, strict=True):
            self.stack = before
            out.place(label)
            out.set(result, arm())
            out.jump(end)
        out.place(end)
        self.bound = bound
        return out.get(result)

    # Operations that may fail

    def check(self, node: ast.AST, word: Word, failure: int = 0) -> Word:
        fine = self.out.label()
        self.out.branch(self.equals(word, failure), self.failure(node), fine, expected=False)
        self.out.place(fine)
        return word

    def check_using(
        self, node: ast.AST, word: Word, operands: Sequence[Operand], failure: int = 0
    ) -> Word:
        """If the operation has failed, its operands go in the order that `release` has."""
        with self.same_state():
            self.put_on_top(in_order_of_release(operands))
            return self.check(node, word, failure)

    def finish(
        self, node: ast.AST, word: Word, operands: Sequence[Operand], failure: int = 0
    ) -> Word:
        """Release the operands of an operation, whether or not it has failed."""
        self.check_using(node, word, operands, failure)
        self.release(*operands)
        return word

    def checked(self, node: ast.AST, word: Word) -> Temporary:
        return self.push(self.check(node, word))

    def perform(
        self,
        node: ast.AST,
        routine: Routine[...] | Primitive,
        *arguments: Argument,
        failure: int = 0,
    ) -> Word:
        """Call a routine that borrows its arguments, and then release them."""
        used = [part for part in arguments if isinstance(part, Temporary)]
        result = self.check_using(node, self.do(routine, *arguments), used, failure)
        self.release(*used[:: -1 if MINOR == 14 and routine in _BINARY_OPERATIONS else 1])
        return result

    def compute(
        self, node: ast.AST, routine: Routine[...] | Primitive, *arguments: Argument
    ) -> Temporary:
        return self.push(self.perform(node, routine, *arguments))

    def test(self, node: ast.AST, routine: Routine[...], *arguments: Argument) -> Word:
        return self.perform(node, routine, *arguments, failure=-1)

    def go_by(self, answer: Word, yes: str, no: str) -> None:
        self.out.branch(self.equals(answer, 0), no, yes)

    def stub(self, node: ast.AST, body: str, *operands: Operand) -> Temporary:
        """Have CPython run some lines, in which the operands are `_0`, `_1` and so on."""
        index = self.data.reserve(stubs.STUB_WORDS)
        self.data.objects[index] = self.stub_code(node, body, len(operands))
        array = self.lay_out(operands)
        result = self.do(stubs.run_stub, self.in_data(index), self.callee, array, len(operands))
        return self.checked(node, result)

    def stub_code(self, node: ast.AST, body: str, count: int) -> CodeType:
        parameters = ", ".join(f"_{index}" for index in range(count))
        source = f"def stub({parameters}):\n " + body.replace("\n", "\n ")
        return placed(function_code(source), self.frame_code, position_of(node))

    def place_code(self, node: ast.AST) -> CodeType:
        """For a traceback. Its frame has room for the variables."""
        owner = self.scope
        while owner is not self.function and not (owner.is_generator or MINOR < 12):
            assert owner.parent
            owner = owner.parent  # this comprehension has no frame of its own
        names = tuple(slot.name for slot in self.slots.of(owner))
        names = names if owner is self.function else (".0", *names)
        blank = _BLANK.replace(co_varnames=names, co_nlocals=len(names))
        return placed(blank, self.frame_code, position_of(node))

    def place_word(self, node: ast.AST) -> int:
        index = self.data.reserve(errors.PLACE_WORDS, (id(self.frame_code), position_of(node)))
        if index not in self.data.objects:
            self.data.objects[index] = self.place_code(node)
        return index

    # Leaving early

    def failure(self, node: ast.AST | None) -> str:
        """Where to go with an exception set. None stands for one that is raised again."""
        key = self.place_word(node) if node else 0, self.stack
        return self._failures.setdefault(key, self.out.label("fail"))

    def fail(self, node: ast.AST | None) -> None:
        self.out.jump(self.failure(node))

    def add_to_traceback(self, outer_place: int = 0) -> None:
        """`outer_place` is the word for the next entry, where a comprehension has its own frame."""
        offset = self.out.compute(f"shl i64 {self.out.get(self._failed_at)}, 3")
        place = self.out.compute(f"add i64 {self.in_data(0)}, {offset}")
        self.do(errors.add_entry, self.run, self.callee, place)
        self.out.set(self._failed_at, outer_place)

    def abandon(self, scope: Scope, iterable: Argument = 0) -> None:
        slots = self.slots.of(scope)
        cells = sum(slot.is_cell << index for index, slot in enumerate(slots[:63]))
        first = self.in_frame(slots[0].index if slots else 0)
        self.do(errors.abandon, self.run, first, len(slots), cells, iterable)

    def leave_to(self, height: int, keeping: Stack = ()) -> None:
        """End the entries of the stack above this height, other than those that are being kept."""
        entries = [entry for entry in self.stack if entry not in keeping]
        while len(entries) > height:
            entry = entries.pop()
            self.stack = (*entries, *keeping)
            if isinstance(entry, Temporary):
                self._end(entry, values.release)
            elif entry.on_exit:
                entry.on_exit()

    def jump_out(self, height: int, label: str) -> None:
        with self.same_state():
            self.leave_to(height)
        self.out.jump(label)

    @contextmanager
    def region(self, region: Region) -> Iterator[None]:
        height = len(self.stack)
        self.stack += (region,)
        if region.handler:
            self.out.expect_jump(region.handler)
        yield
        self.leave_to(height)

    def write_failures(self, last: str) -> None:
        """An error that nothing handles goes on to the label `last`."""
        out = self.out
        self._unwindings[()] = last
        for (place, stack), label in self._failures.items():
            out.place(label)
            out.set(self._failed_at, place)
            out.jump(self._unwinding(stack))
        for height in range(max(map(len, self._unwindings)), 0, -1):
            for stack in [stack for stack in self._unwindings if len(stack) == height]:
                out.place(self._unwindings[stack])
                match stack[-1]:
                    case Temporary() as temporary:
                        self._end(temporary, values.drop)
                    case Region(handler=str(handler)):
                        self.add_to_traceback()
                        out.jump(handler)
                    case Region(on_error=action) if action:
                        action()
                out.jump(self._unwinding(stack[:-1]))

    def _unwinding(self, stack: Stack) -> str:
        return self._unwindings.setdefault(stack, self.out.label("unwind"))


_BLANK = function_code("def blank(): pass").replace(co_flags=PLACE_FLAGS)


def in_order_of_release(operands: Sequence[Operand]) -> Sequence[Operand]:
    """CPython releases an operation's operands from the left, and since 3.14 from the right."""
    return operands[:: -1 if MINOR >= 14 else 1]


def as_one_tuple(items: Sequence[Operand]) -> Sequence[Operand]:
    """Operands that stand for a tuple which is never made. Its items would die from the last."""
    return in_order_of_release(items[::-1])


def position_of(node: ast.AST) -> Position:
    line, last_line, column, last_column = (
        getattr(node, name, None)
        for name in ("lineno", "end_lineno", "col_offset", "end_col_offset")
    )
    # As CPython has it, a chain of attributes or methods over several lines fails at the name.
    attribute = node.func if isinstance(node, ast.Call) else node
    if isinstance(attribute, ast.Attribute) and attribute.end_lineno != line:
        line = attribute.end_lineno
        column = max((attribute.end_col_offset or 0) - len(attribute.attr), 0)
    return line, last_line, column, last_column
