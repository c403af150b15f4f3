"""How a word stands for a Python value, and reference counts.

The low bits of a word say what it is:

    ...000   a pointer to an object, or 0 for an error
    .....1   an int of 63 bits
    ....10   a float whose exponent is between about -255 and 255
    ...100   a marker, which is no value

Only arithmetic makes the two kinds of number. One that is read from an object keeps its box, and
so its identity.
"""

from unrecurse.jit import layout as at
from unrecurse.jit import records
from unrecurse.jit.layout import MINOR
from unrecurse.jit.llvm.dialect import (
    Symbol,
    add_overflows,
    below,
    call_address,
    inline,
    likely,
    rare,
    shared,
    unoptimised,
    unsigned_shift,
)
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime.spares import free, new_float, new_int

NOTHING = 4  # in a variable that is unbound, and wherever else a value is absent
EXPECTED = 12  # in place of a callee that is the one for which there is a fast path
ENTER = 20  # from a call that has only been set up
DELEGATE = 28  # the same, where `yield from` is to start a generator
SEVERAL = 36  # in place of a tuple whose items have been left in the run

SETTINGS = Symbol(records.SETTINGS, 6)
_SMALL_INTS = Symbol("runtime:small_ints", len(at.SMALL_INTS))
_SMALL_INT_COUNT = len(at.SMALL_INTS)
_DIGIT_LIMIT = 1 << at.DIGIT_BITS
# Subtracting this from a float's bits clears the top two bits of the exponents that fit.
_FLOAT_BIAS = 0x300 << 52


@inline
def is_object(value: int) -> int:
    return value & 7 == 0


@inline
def has_type(value: int, kind: int) -> int:
    return is_object(value) and at.ob_type[value] == kind


@inline
def type_of(value: int) -> int:
    return at.ob_type[value] if is_object(value) else c.INT if value & 1 else c.FLOAT


@inline
def class_of(value: int) -> int:
    return retain_object(type_of(value))


@inline
def tagged(number: int) -> int:
    return number * 2 + 1


@inline
def boolean(truth: int) -> int:
    result = c.TRUE if truth else c.FALSE
    return result if MINOR >= 12 else retain_object(result)


@inline
def retain_object(value: int) -> int:
    count = at.ob_refcnt[value]
    if MINOR < 12 or count >= 0:
        at.new_refcnt[value] = count + 1
    return value


@inline
def retain(value: int) -> int:
    if is_object(value):
        retain_object(value)
    return value


@inline
def release_object(value: int) -> None:
    count = at.ob_refcnt[value]
    if count == 1:
        free(value)
    elif MINOR < 12 or count >= 0:
        at.new_refcnt[value] = count - 1


@inline
def release(value: int) -> None:
    if is_object(value):
        release_object(value)


@inline
def release_rarely(value: int) -> None:
    if value != NOTHING:
        drop_rarely(value)


@rare
def drop_rarely(value: int) -> None:
    release(value)


@inline
def release_if_any(value: int) -> None:
    """For an object or 0."""
    if value:
        release_object(value)


@shared
def drop(value: int) -> None:
    """`release` where size matters more than speed. It also accepts 0."""
    if value:
        release(value)


@inline
def drop_operands(left: int, right: int) -> None:
    """In CPython's order, as they may have been borrowed from what no longer holds them."""
    drop(right if MINOR >= 14 else left)
    drop(left if MINOR >= 14 else right)


@shared
def drop_all(values: int, count: int) -> None:
    for index in range(count):
        value = at.word[values + 8 * index]
        if value:
            release(value)


@inline
def release_arguments(values: int, count: int) -> None:
    """In CPython's order."""
    for index in range(count):
        release(at.word[values + 8 * (count - 1 - index if MINOR >= 14 else index)])


@inline
def release_call(callee: int, values: int, count: int) -> None:
    """The callee, which is an object, and its arguments, in CPython's order."""
    if MINOR < 14:
        release_object(callee)
    release_arguments(values, count)
    if MINOR >= 14:
        release_object(callee)


@inline
def replace(address: int, value: int) -> None:
    """Consumes `value`. A finaliser of the old value already sees the new one."""
    old = at.word[address]
    at.word[address] = value
    release(old)


@inline
def small_int(value: int) -> int:
    """The tagged form of an int of one digit, or of one that is tagged already. Otherwise 0."""
    if value & 1:
        return value
    if likely(value & 7 == 0) and likely(at.ob_type[value] == c.INT):
        size = at.long_size[value]
        if likely(
            size == at.ONE_DIGIT
        ):  # an index is then ready sooner than after a multiplication
            return tagged(at.long_digit[value])
        if MINOR >= 12 and size < 16:
            return tagged((1 - (size & 3)) * at.long_digit[value])
        if MINOR < 12 and below(size + 1, 3):
            return tagged(size * at.long_digit[value])
    return 0


@shared
def wide_int(value: int) -> int:
    """As `small_int`, but for any exact int that a tag has room for."""
    if value & 1:
        return value
    if not has_type(value, c.INT):
        return 0
    size = at.long_size[value]
    is_negative = size & 3 == 2 if MINOR >= 12 else size < 0
    digits = size >> 3 if MINOR >= 12 else -size if is_negative else size
    if digits > 3 or (digits == 3 and at.long_digit[value + 8] > 3):
        return 0
    number = 0
    for index in range(digits):
        number |= at.long_digit[value + 4 * index] << at.DIGIT_BITS * index
    return tagged(-number if is_negative else number)


@inline
def make_int(number: int) -> int:
    return c.new_int(number) if add_overflows(number, number) else tagged(number)


@inline
def make_float(bits: int) -> int:
    moved = bits - _FLOAT_BIAS
    if moved & 3 << 61:
        return c.new_float(bits)
    return moved << 3 | unsigned_shift(moved, 63) << 2 | 2


@inline
def is_float(value: int) -> int:
    return value & 3 == 2 or has_type(value, c.FLOAT)


@inline
def bits_of_float(value: int) -> int:
    if is_object(value):
        return at.float_bits[value]
    return (unsigned_shift(value, 3) | (value & 4) << 61) + _FLOAT_BIAS


@shared
def box_number(value: int) -> int:
    return _box_number(value)


@inline
def _box_number(value: int) -> int:
    if not value & 1:
        return new_float(bits_of_float(value))
    index = (value >> 1) - at.SMALL_INTS.start
    if below(index, _SMALL_INT_COUNT):
        return retain_object(at.word[_SMALL_INTS + 8 * index])
    return new_int(value >> 1)


@inline
def box(value: int) -> int:
    return retain_object(value) if is_object(value) else box_number(value)


@inline
def into_box(value: int) -> int:
    """Consumes `value`."""
    return value if is_object(value) else box_number(value)


@inline
def box_variable(address: int) -> int:
    """The variable keeps the box, so that each place where it is stored gets the same object."""
    value = at.word[address]
    return retain_object(value) if is_object(value) else box_in_place(address)


@shared
def box_in_place(address: int) -> int:
    value = at.word[address]
    boxed = _box_number(value)
    if boxed and not (value & 1 and below((value >> 1) - at.SMALL_INTS.start, _SMALL_INT_COUNT)):
        at.word[address] = retain_object(boxed)
    return boxed


@inline
def box_all(values: int, count: int) -> int:
    """Box an array of values where they lie. After a failure it still owns them all."""
    for index in range(count):
        value = at.word[values + 8 * index]
        if not is_object(value):
            boxed = box_number(value)
            if not boxed:
                return 0
            at.word[values + 8 * index] = boxed
    return 1


@inline
def overwrite(address: int, value: int) -> int:
    """Store in a place that holds an object. Consumes `value`."""
    if not is_object(value):
        return overwrite_with_number(address, value)
    old = at.word[address]
    at.word[address] = value
    release_object(old)
    return 1


@shared
def overwrite_with_number(address: int, value: int) -> int:
    """The old number's box is used again if nothing else has it, which saves an allocation."""
    old = at.word[address]
    if at.ob_refcnt[old] == 1:
        if value & 1:
            is_one_digit = at.ob_type[old] == c.INT and at.long_size[old] == at.ONE_DIGIT
            if is_one_digit and value >> 1 >= at.SMALL_INTS.stop and value >> 1 < _DIGIT_LIMIT:
                at.long_digit[old] = value >> 1
                return 1
        elif at.ob_type[old] == c.FLOAT:
            at.float_bits[old] = bits_of_float(value)
            return 1
    boxed = _box_number(value)
    if boxed:
        at.word[address] = boxed
        release_object(old)
    return boxed


@shared
def apply_to_one(function: int, value: int) -> int:
    """Call a C function that takes and gives objects."""
    boxed = box(value)
    if not boxed:
        return 0
    result = call_address(function, boxed)
    release_object(boxed)
    return result


@shared
def apply_to_two(function: int, left: int, right: int) -> int:
    first = box(left)
    second = box(right) if first else 0
    result = call_address(function, first, second) if second else 0
    release_if_any(second if MINOR >= 15 else first)
    release_if_any(first if MINOR >= 15 else second)
    return result


@unoptimised
def fill_small_ints() -> None:
    for index in range(_SMALL_INT_COUNT):
        at.word[_SMALL_INTS + 8 * index] = c.new_int(index + at.SMALL_INTS.start)
