"""Packs the frames of a deep run into half their size.

The high bits of their words take few values, so a word becomes its low bits and a place in a table
of high bits. The changes to that table follow all the words, each with the index of its word.
"""

from unrecurse.jit import layout as at
from unrecurse.jit.llvm.dialect import buffer, inline, rare

_PLACES, _LOW_BITS = 256, 24
_LOW_MASK = (1 << _LOW_BITS) - 1
MOST_WORDS = _LOW_MASK  # an index has the room of the low bits


@inline
def most_bytes(count: int) -> int:
    return 12 * count + 8


@inline
def _cleared(table: int) -> int:
    for index in range(_PLACES):
        at.word[table + 8 * index] = 0
    return table


@rare
def pack(words: int, count: int, halves: int) -> int:
    """Gives the end of what it has written."""
    table = _cleared(buffer(_PLACES))
    end = halves + 4 * count
    for index in range(count):
        word = at.word[words + 8 * index]
        high = word & -1 - _LOW_MASK
        place = (word >> _LOW_BITS) + (word >> 40) + (word >> 48) * 37 & _PLACES - 1
        at.int32[halves + 4 * index] = word << 8 | place
        if at.word[table + 8 * place] != high:
            at.word[table + 8 * place] = high
            at.word[end] = high | index
            end += 8
    at.word[end] = MOST_WORDS
    return end + 8


@rare
def unpack_words(halves: int, count: int, words: int) -> None:
    table = _cleared(buffer(_PLACES))
    change = halves + 4 * count
    for index in range(count):
        half = at.int32[halves + 4 * index]
        place = table + 8 * (half & _PLACES - 1)
        if at.word[change] & _LOW_MASK == index:
            at.word[place] = at.word[change] - index
            change += 8
        at.word[words + 8 * index] = at.word[place] | half >> 8 & _LOW_MASK
