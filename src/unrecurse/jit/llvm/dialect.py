"""The subset of Python in which the runtime is written, and its primitive operations.

Every value is a signed 64-bit word, and arithmetic wraps. A routine may use assignment, `if`,
`while`, `for ... in range(...)`, `return`, operators, fields, and calls of routines and primitives.
`//` and `%` truncate. A global name stands for its value at compile time, so `if MINOR >= 12` costs
nothing. As it is still Python, mypy and ruff check it.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, Literal, ParamSpec

from unrecurse.jit.llvm.writer import JUMPING, Function, Word

Parameters = ParamSpec("Parameters")
Kind = Literal["inline", "shared", "on_demand", "rare", "unoptimised", "jumping"]


if TYPE_CHECKING:
    _Address = int  # which is what a symbol, or the name of a routine, stands for in the dialect
else:
    _Address = type("Address", (), {})


class Symbol(_Address):
    """An address that the loader supplies. With `words`, the runtime reserves that much memory."""

    def __init__(self, name: str, words: int = 0):
        self.name = name
        self.words = words


class Routine(_Address, Generic[Parameters]):
    def __init__(self, source: Callable[Parameters, Any], kind: Kind):
        self.source = source
        self.kind = kind
        self.symbol = f"runtime:{source.__name__}"

    def __call__(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> int:
        raise NotImplementedError("only machine code calls routines")


def inline(source: Callable[Parameters, Any]) -> Routine[Parameters]:
    """Copied to each place that calls it, where constant arguments select among its branches."""
    return Routine(source, "inline")


def shared(source: Callable[Parameters, Any]) -> Routine[Parameters]:
    """Compiled once."""
    return Routine(source, "shared")


def on_demand(source: Callable[Parameters, Any]) -> Routine[Parameters]:
    """Compiled along with each function that calls it, as most programs never need it."""
    return Routine(source, "on_demand")


def rare(source: Callable[Parameters, Any]) -> Routine[Parameters]:
    """Compiled once, and its calls are kept out of the way of the code around them."""
    return Routine(source, "rare")


def unoptimised(source: Callable[Parameters, Any]) -> Routine[Parameters]:
    """As `rare`, but compiled in a third of the time, for what no program spends its time in."""
    return Routine(source, "unoptimised")


def jumping(source: Callable[Parameters, Any]) -> Routine[Parameters]:
    """Entered and left by `jump`, as a compiled function is."""
    return Routine(source, "jumping")


class Primitive:
    def __init__(self, write: Callable[..., Word | None]):
        self.write = write

    def __call__(self, *args: object) -> int:
        raise NotImplementedError("only machine code calls primitives")


def c_function(name: str, result: str = "i64", is_rare: bool = False) -> Primitive:
    return Primitive(lambda out, *args: out.call(f"c:{name}", [*args], result, is_rare))


def _overflows(operation: str) -> Primitive:
    def write(out: Function, a: Word, b: Word) -> Word:
        name = f"llvm.s{operation}.with.overflow.i64"
        out.module.declarations[name] = f"declare {{i64, i1}} @{name}(i64, i64)"
        pair = out.compute(f"call {{i64, i1}} @{name}(i64 {a}, i64 {b})")
        return _as_word(out, out.compute(f"extractvalue {{i64, i1}} {pair}, 1"))

    return Primitive(write)


def _prefetch(out: Function, address: Word) -> None:
    name = "llvm.prefetch.p0"
    out.module.declarations[name] = f"declare void @{name}(ptr, i32, i32, i32)"
    pointer = out.compute(f"inttoptr i64 {address} to ptr")
    out.write(f"call void @{name}(ptr {pointer}, i32 0, i32 3, i32 1)")


def _as_word(out: Function, truth: str) -> Word:
    return out.compute(f"zext i1 {truth} to i64")


def _double(out: Function, bits: Word) -> str:
    return out.compute(f"bitcast i64 {bits} to double")


def _bits(out: Function, instruction: str) -> Word:
    return out.compute(f"bitcast double {out.compute(instruction)} to i64")


def _on_floats(instruction: str) -> Primitive:
    """A float is passed around as its bits."""

    def write(out: Function, a: Word, b: Word) -> Word:
        whole = f"{instruction} double {_double(out, a)}, {_double(out, b)}"
        is_test = instruction.startswith("fcmp")
        return _as_word(out, out.compute(whole)) if is_test else _bits(out, whole)

    return Primitive(write)


def _power(out: Function, a: Word, b: Word) -> Word:
    out.module.declarations["c:pow"] = 'declare double @"c:pow"(double, double) nonlazybind'
    return _bits(out, f'call double @"c:pow"(double {_double(out, a)}, double {_double(out, b)})')


def _on_words(instruction: str) -> Primitive:
    return Primitive(lambda out, a, b: out.compute(f"{instruction} i64 {a}, {b}"))


add_overflows, subtract_overflows, multiply_overflows = map(_overflows, ("add", "sub", "mul"))
float_add, float_subtract, float_multiply = map(_on_floats, ("fadd", "fsub", "fmul"))
float_divide, float_less, float_equal = map(_on_floats, ("fdiv", "fcmp olt", "fcmp oeq"))
float_power = Primitive(_power)
int_to_float = Primitive(lambda out, a: _bits(out, f"sitofp i64 {a} to double"))
unsigned_shift = _on_words("lshr")
# `below(index, size)` compares without signs, so it also refuses a negative index.
below = Primitive(lambda out, a, b: _as_word(out, out.compute(f"icmp ult i64 {a}, {b}")))
prefetch = Primitive(_prefetch)
likely = Primitive(lambda out, truth: truth)  # `if likely(a == b)` has its body placed in line
buffer = Primitive(Function.buffer)
call_address = Primitive(lambda out, address, *args: out.call_address(address, [*args]))
jump = Primitive(lambda out, address, *args: out.jump_to_function(address, [*args]))
call_jumping = Primitive(
    lambda out, address, *args: out.call_address(address, [*args], f"call {JUMPING}")
)


def c_function_of_float(name: str) -> Primitive:
    def write(out: Function, bits: Word) -> Word:
        out.module.declarations[f"c:{name}"] = f'declare i64 @"c:{name}"(double) nonlazybind'
        return out.compute(f'call i64 @"c:{name}"(double {_double(out, bits)})')

    return Primitive(write)
