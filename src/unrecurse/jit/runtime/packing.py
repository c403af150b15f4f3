"""Packs the frames of a deep run into half their size.

The high bits of their words take few values, so a word becomes its low bits and a place in a table
of high bits. The changes to that table follow all the words, each with the index of its word.
"""

from unrecurse.jit import layout as at
from unrecurse.jit.llvm.dialect import buffer, inline, rare, unsigned_shift

_PLACES, _LOW_BITS = 256, 24
_LOW_MASK = (1 << _LOW_BITS) - 1
_MIXER = 0x9E3779B97F4A7C15 >> _LOW_BITS | 1  # the golden ratio spreads neighbours evenly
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
        place = unsigned_shift(high * _MIXER, 64 - 8)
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
    start = 0
    while True:
        stop = at.word[change] & _LOW_MASK
        for index in range(start, stop if stop < count else count):
            half = at.int32[halves + 4 * index]
            high = at.word[table + 8 * (half & _PLACES - 1)]
            at.word[words + 8 * index] = high | half >> 8 & _LOW_MASK
        if stop == MOST_WORDS:
            return
        at.word[table + 8 * at.byte[halves + 4 * stop]] = at.word[change] - stop
        start = stop
        change += 8
