"""Writes LLVM functions as text, in which every value is a 64-bit word.

llvmlite's own builder makes an object for each instruction and its operands, which would take
longer than LLVM takes to compile them.
"""

import itertools

Word = int | str  # a constant, or LLVM's name for a value

# Compiled functions pass control on by jumps, so there is no caller whose registers need saving.
JUMPING = "preserve_nonecc"
_WEIGHTS = {None: "", True: ", !prof !0", False: ", !prof !1"}
_FOOTER = '!0 = !{!"branch_weights", i32 64, i32 1}\n!1 = !{!"branch_weights", i32 1, i32 64}\n'


class Module:
    def __init__(self) -> None:
        self.definitions: dict[str, str] = {}
        self.declarations: dict[str, str] = {}

    def address_of(self, symbol: str) -> Word:
        self.declarations.setdefault(symbol, f'@"{symbol}" = external global i8')
        return f'ptrtoint (ptr @"{symbol}" to i64)'

    def reserve(self, symbol: str, words: int) -> None:
        """Define memory that starts as zeros."""
        self.definitions[symbol] = f'@"{symbol}" = dso_local global [{words} x i64] zeroinitializer'

    def text(self) -> str:
        declared = [
            text for name, text in self.declarations.items() if name not in self.definitions
        ]
        return "\n".join([*self.definitions.values(), *declared, _FOOTER])


class Function:
    """What is written where control cannot reach is left out."""

    def __init__(self, module: Module, name: str, parameters: list[str], convention: str = ""):
        self.module = module
        self.name = name
        self.parameters: list[Word] = [f"%{parameter}" for parameter in parameters]
        self.is_reachable = True
        self._convention = convention
        self._variables: list[str] = []
        self._lines: list[str] = []
        self._targets: set[str] = set()
        self._numbers = itertools.count()
        module.definitions[name] = ""

    def finish(self, is_optimised: bool = True) -> None:
        head = f'define dso_local {self._convention} i64 @"{self.name}"({_typed(self.parameters)})'
        body = "\n  ".join([*self._variables, *self._lines])
        # A vector that is loaded from words which have just been stored has to wait for them.
        attributes = "nounwind noimplicitfloat" + " optnone noinline" * (not is_optimised)
        self.module.definitions[self.name] = f"{head} {attributes} {{\n  {body}\n}}\n"

    def write(self, line: str) -> None:
        if self.is_reachable:
            self._lines.append(line)

    def compute(self, instruction: str) -> str:
        name = f"%v{next(self._numbers)}"
        self.write(f"{name} = {instruction}")
        return name

    def variable(self) -> str:
        name = f"%m{next(self._numbers)}"
        self._variables.append(f"{name} = alloca i64")
        return name

    def settle(self, name: str, value: int) -> None:
        """Define a constant that the code above has already used."""
        self._variables.append(f"{name} = add i64 0, {value}")

    def buffer(self, words: int) -> Word:
        """The address of memory that lasts until the function returns."""
        name = f"%m{next(self._numbers)}"
        self._variables.append(f"{name} = alloca [{words} x i64]")
        return self.compute(f"ptrtoint ptr {name} to i64")

    def get(self, variable: str) -> Word:
        return self.compute(f"load i64, ptr {variable}")

    def set(self, variable: str, value: Word) -> None:
        self.write(f"store i64 {value}, ptr {variable}")

    def offset(self, address: Word, distance: int) -> Word:
        return self.compute(f"add i64 {address}, {distance}") if distance else address

    def _pointer(self, address: Word, offset: int) -> str:
        return self.compute(f"inttoptr i64 {self.offset(address, offset)} to ptr")

    def load(self, address: Word, offset: int = 0, size: int = 8, is_signed: bool = True) -> Word:
        value = self.compute(f"load i{8 * size}, ptr {self._pointer(address, offset)}")
        if size == 8:
            return value
        return self.compute(f"{'sext' if is_signed else 'zext'} i{8 * size} {value} to i64")

    def store(self, value: Word, address: Word, offset: int = 0, size: int = 8) -> None:
        if size < 8:
            value = self.compute(f"trunc i64 {value} to i{8 * size}")
        self.write(f"store i{8 * size} {value}, ptr {self._pointer(address, offset)}")

    def call(
        self, symbol: str, arguments: list[Word], result: str = "i64", rare: bool = False
    ) -> Word:
        """`result` is `void`, `i32` or `i64`."""
        types = ", ".join(["i64"] * len(arguments))
        self.module.declarations[symbol] = f'declare {result} @"{symbol}"({types}) nonlazybind'
        instruction = f'call {result} @"{symbol}"({_typed(arguments)}){" cold" * rare}'
        if result == "void":
            self.write(instruction)
            return 0
        value = self.compute(instruction)
        return value if result == "i64" else self.compute(f"sext {result} {value} to i64")

    def call_address(self, address: Word, arguments: list[Word], prefix: str = "call") -> Word:
        return self.compute(f"{prefix} i64 {self._pointer(address, 0)}({_typed(arguments)})")

    def jump_to_function(self, address: Word, arguments: list[Word]) -> None:
        self.give(self.call_address(address, arguments, f"musttail call {JUMPING}"))

    def label(self, hint: str = "b") -> str:
        return f"{hint}.{next(self._numbers)}"

    def place(self, label: str) -> None:
        """Only a jump from above, or control that runs into it, makes a label reachable."""
        self.jump(label)
        if label in self._targets:
            self.is_reachable = True
            self._lines.append(f"{label}:")

    def expect_jump(self, label: str) -> None:
        """A jump to this label will be written below it."""
        self._targets.add(label)

    def jump(self, label: str) -> None:
        self._end(f"br label %{label}", label)

    def branch(self, test: str, yes: str, no: str, expected: bool | None = None) -> None:
        self._end(f"br i1 {test}, label %{yes}, label %{no}{_WEIGHTS[expected]}", yes, no)

    def switch(self, value: Word, cases: dict[int, str], default: str) -> None:
        arms = " ".join(f"i64 {number}, label %{label}" for number, label in cases.items())
        self._end(f"switch i64 {value}, label %{default} [{arms}]", default, *cases.values())

    def give(self, value: Word) -> None:
        self._end(f"ret i64 {value}")

    def _end(self, instruction: str, *targets: str) -> None:
        if self.is_reachable:
            self._lines.append(instruction)
            self._targets.update(targets)
        self.is_reachable = False


def _typed(values: list[Word]) -> str:
    return ", ".join(f"i64 {value}" for value in values)
