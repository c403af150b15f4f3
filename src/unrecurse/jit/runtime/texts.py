"""Makes and reads strings of ASCII, which CPython's general routines take twice as long over."""

from unrecurse.jit import layout as at
from unrecurse.jit.llvm.dialect import below, inline, shared
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime.spares import new_text
from unrecurse.jit.runtime.values import (
    NOTHING,
    apply_to_one,
    apply_to_two,
    drop_all,
    has_type,
    retain_object,
    small_int,
    tagged,
    type_of,
)

EMPTY_TEXT = c.text("")
_ZERO = ord("0")
_MOST_DIGITS = 18


@inline
def is_ascii(text: int) -> int:
    return at.text_state[text] & at.COMPACT_ASCII == at.COMPACT_ASCII


@inline
def texts_are_equal(left: int, right: int) -> int:
    if left == right:
        return 1
    length = at.text_length[left]
    if length != at.text_length[right]:
        return 0
    if not (is_ascii(left) and is_ascii(right)):
        return c.compare_texts(left, right) == 0
    start = at.ascii_character.offset
    if at.byte[left + start] != at.byte[right + start]:
        return 0
    return length == 1 or c.compare_bytes(left + start, right + start, length) == 0


@inline
def _append(end: int, text: int) -> int:
    c.copy_bytes(end, text + at.ascii_character.offset, at.text_length[text])
    return end + at.text_length[text]


@inline
def substring(text: int, start: int, stop: int) -> int:
    if not (is_ascii(text) and stop - start > 1 and stop - start < at.text_length[text]):
        return c.substring(text, start, stop)
    made = new_text(stop - start)
    if made:
        first = at.ascii_character.offset
        c.copy_bytes(made + first, text + first + start, stop - start)
    return made


@inline
def _is_plain(value: int) -> int:
    return has_type(value, c.STR) and is_ascii(value)


@inline
def concatenate(left: int, right: int) -> int:
    if not (at.text_length[left] and at.text_length[right] and is_ascii(left) and is_ascii(right)):
        return c.concatenate(left, right)
    made = new_text(at.text_length[left] + at.text_length[right])
    if made:
        _append(_append(made + at.ascii_character.offset, left), right)
    return made


@shared
def make_text(values: int, count: int) -> int:
    """Consumes the strings."""
    size = 0
    for index in range(count):
        text = at.word[values + 8 * index]
        size = size + at.text_length[text] if _is_plain(text) and size >= 0 else -1
    if size < 2:  # CPython shares the shortest
        made = c.join_texts(EMPTY_TEXT, values, count)
    else:
        made = new_text(size)
        end = made + at.ascii_character.offset
        for index in range(count if made else 0):
            end = _append(end, at.word[values + 8 * index])
    drop_all(values, count)
    return made


@shared
def to_text(value: int) -> int:
    if has_type(value, c.STR):
        return retain_object(value)
    number = small_int(value) >> 1
    if number < 10:
        is_digit = number >= 0 and small_int(value)
        return c.new_character(_ZERO + number) if is_digit else apply_to_one(c.AS_TEXT, value)
    size = 0
    rest = number
    while rest:
        rest //= 10
        size += 1
    made = new_text(size)
    for index in range(size if made else 0):
        at.ascii_character[made + size - 1 - index] = _ZERO + number % 10
        number //= 10
    return made


@inline
def formatted(value: int, specification: int) -> int:
    is_text = specification == EMPTY_TEXT and has_type(value, c.STR)
    return retain_object(value) if is_text else format_other(value, specification)


@shared
def format_other(value: int, specification: int) -> int:
    if specification == EMPTY_TEXT and type_of(value) == c.INT:
        return to_text(value)
    return apply_to_two(c.FORMAT, value, specification)


@inline
def code_of_character(value: int) -> int:
    is_one = _is_plain(value) and at.text_length[value] == 1
    return tagged(at.ascii_character[value]) if is_one else NOTHING


@inline
def as_digits(value: int) -> int:
    """The tagged int that a string of nothing but digits stands for, or 0."""
    if not (_is_plain(value) and below(at.text_length[value] - 1, _MOST_DIGITS)):
        return 0
    number = 0
    for index in range(at.text_length[value]):
        digit = at.ascii_character[value + index] - _ZERO
        if not below(digit, 10):
            return 0
        number = number * 10 + digit
    return tagged(number)
