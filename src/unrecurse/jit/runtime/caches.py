"""Calls through `functools.lru_cache`, whose own table and counters are used as its C code does.

After a miss, a frame that holds the key waits under the function's, to store the result. The key
keeps the arguments alive, as a caller of C code does, so even a cache of size 0 makes one.
"""

from unrecurse.jit import layout as at
from unrecurse.jit.llvm.dialect import buffer, inline, jumping, rare, shared, unoptimised
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime import frames
from unrecurse.jit.runtime.binding import (
    call_directly,
    keyword_count,
    record_for,
    shift,
    start_function,
)
from unrecurse.jit.runtime.containers import make_tuple
from unrecurse.jit.runtime.lists import copy_items
from unrecurse.jit.runtime.operators import UNKNOWN
from unrecurse.jit.runtime.tables import (
    NO_HASH,
    find_in_dict,
    find_parts,
    hash_of_items,
    hash_of_scalar,
    is_found,
    search_dict,
    store_in_dict,
)
from unrecurse.jit.runtime.values import (
    ENTER,
    NOTHING,
    box,
    box_all,
    drop,
    has_type,
    into_box,
    release_call,
    release_object,
    retain_object,
    type_of,
)

_FRAME_WORDS = 4  # the key, its hash, and a link
_KEY_WORDS = 3 * frames.MOST_ARGUMENTS + 4


@inline
def start_cached(run: int, frame: int, cache: int, count: int, keywords: int) -> int:
    """As `start_function`, but it may also give the result. The usual counts have no loops."""
    if count == 2 and not keywords:
        return start_cached_two(run, frame, cache)
    if count == 1 and not keywords:
        return start_cached_one(run, frame, cache)
    return start_cached_any(run, frame, cache, count, keywords)


@shared
def start_cached_one(run: int, frame: int, cache: int) -> int:
    return _start(run, frame, cache, 1, 0, 1)


@shared
def start_cached_two(run: int, frame: int, cache: int) -> int:
    return _start(run, frame, cache, 2, 0, 1)


@shared
def start_cached_any(run: int, frame: int, cache: int, count: int, keywords: int) -> int:
    return _start(run, frame, cache, count, keywords, 0)


@inline
def _start(run: int, frame: int, cache: int, count: int, keywords: int, is_unrolled: int) -> int:
    function = at.cache_function[cache]
    if not has_type(function, c.FUNCTION):
        return NOTHING
    record = record_for(function)
    if not record:
        return finish_rarely(cache, frame, count, 0)
    if record == NOTHING:
        return NOTHING
    hashed = NO_HASH
    if not at.cache_maxsize[cache]:
        key = make_full_key(cache, frame, count, keywords) if box_all(frame, count) else 0
    else:
        place = UNKNOWN
        if not (keywords or at.cache_is_typed[cache]):
            is_bare = _is_own_key(frame, count)
            hashed = hash_of_scalar(at.word[frame]) if is_bare else hash_of_items(frame, count)
            if is_bare:
                place = find_in_dict(at.cache_table[cache], at.word[frame])
            elif count == 2 and is_unrolled:
                place = search_dict(at.cache_table[cache], frame, count, hashed)
            else:
                place = find_parts(at.cache_table[cache], frame, count)
        if is_found(place):
            return _finish_early(cache, frame, count, _hit(cache, at.word[place]))
        key = _make_key(cache, frame, count, keywords)
        if key and place == UNKNOWN:
            hashed = c.hash_of(key)
            entry = c.dict_get_hashed(at.cache_table[cache], key, hashed) if hashed != -1 else 0
            if entry or c.error_occurred():
                result = _hit(cache, entry) if entry else 0
                release_object(key)
                return finish_rarely(cache, frame, count, result)
    if not key:
        return finish_rarely(cache, frame, count, 0)
    at.cache_misses[cache] += 1
    inner = frame + 8 * _FRAME_WORDS
    shift(frame, count, _FRAME_WORDS)
    at.word[frame] = key
    at.word[frame + 8] = hashed
    frames.link(inner, cache, resume_cached, frames.START, _FRAME_WORDS)
    outcome = start_function(run, inner, retain_object(function), record, count, keywords)
    if outcome == ENTER:
        return ENTER
    if outcome == NOTHING:
        outcome = call_directly(function, inner, count, keywords)
    return finish_rarely(cache, frame, 0, remember(cache, key, hashed, outcome))


@jumping
def resume_cached(run: int, inner: int, cache: int, value: int, label: int) -> None:
    frame = inner - 8 * (_FRAME_WORDS - 1)
    result = _remember(cache, at.word[frame], at.word[frame + 8], value)
    frames.return_to_other(run, frame, cache, result)


@inline
def _finish_early(cache: int, values: int, count: int, result: int) -> int:
    release_call(cache, values, count)
    return result


@rare
def finish_rarely(cache: int, values: int, count: int, result: int) -> int:
    return _finish_early(cache, values, count, result)


@inline
def _is_own_key(values: int, count: int) -> int:
    return count == 1 and (type_of(at.word[values]) == c.INT or has_type(at.word[values], c.STR))


@inline
def _make_key(cache: int, values: int, count: int, keywords: int) -> int:
    is_typed = at.cache_is_typed[cache]
    if not (keywords or is_typed) and _is_own_key(values, count):
        return box(at.word[values])
    if not box_all(values, count):
        return 0
    if keywords or is_typed or not count:
        return make_full_key(cache, values, count, keywords)
    parts = buffer(_KEY_WORDS)
    copy_items(values, count, parts)
    return make_tuple(parts, count)


@rare
def make_full_key(cache: int, values: int, count: int, keywords: int) -> int:
    is_typed = at.cache_is_typed[cache]
    given = count - keyword_count(keywords)
    parts = buffer(_KEY_WORDS)
    end = parts
    for index in range(count):
        if index == given:
            end = _add(end, at.cache_keyword_mark[cache])
        if index >= given:
            end = _add(end, at.tuple_item[keywords + 8 * (index - given)])
        end = _add(end, at.word[values + 8 * index])
    for index in range(count if is_typed else 0):
        end = _add(end, at.ob_type[at.word[values + 8 * index]])
    return make_tuple(parts, end - parts >> 3)


@inline
def _add(end: int, part: int) -> int:
    at.word[end] = retain_object(part)
    return end + 8


@inline
def _hit(cache: int, entry: int) -> int:
    at.cache_hits[cache] += 1
    if at.cache_maxsize[cache] < 0:
        return retain_object(entry)
    _unlink(entry)
    _make_newest(cache, entry)
    return retain_object(at.link_result[entry])


@inline
def _unlink(link: int) -> None:
    at.link_next[at.link_previous[link]] = at.link_next[link]
    at.link_previous[at.link_next[link]] = at.link_previous[link]


@inline
def _make_newest(cache: int, link: int) -> None:
    newest = at.link_previous[cache]
    at.link_next[newest] = link
    at.link_previous[link] = newest
    at.link_next[link] = cache
    at.link_previous[cache] = link


@rare
def remember(cache: int, key: int, hashed: int, value: int) -> int:
    return _remember(cache, key, hashed, value)


@inline
def _remember(cache: int, key: int, hashed: int, value: int) -> int:
    """Consumes `key` and `value`, which may be 0, and gives the call's result."""
    result = into_box(value) if value else 0
    if result and at.cache_maxsize[cache]:
        if at.cache_maxsize[cache] < 0:
            status = store_in_dict(at.cache_table[cache], key, hashed, result)
        else:
            status = remember_bounded(cache, key, hashed, result)
        if status:
            release_object(result)
            result = 0
    if at.MINOR < 14 and at.ob_refcnt[key] == 1 and at.ob_type[key] == c.TUPLE:
        reverse_key(key)
    release_object(key)
    return result


@unoptimised
def reverse_key(key: int) -> None:
    """A tuple's items die from the last, but before 3.14 a call's arguments die from the first."""
    last = key + 8 * (at.ob_size[key] - 1)
    for index in range(at.ob_size[key] >> 1):
        item = at.tuple_item[key + 8 * index]
        at.tuple_item[key + 8 * index] = at.tuple_item[last - 8 * index]
        at.tuple_item[last - 8 * index] = item


@shared
def remember_bounded(cache: int, key: int, hashed: int, result: int) -> int:
    """The table and the ring each hold a reference to a link."""
    table = at.cache_table[cache]
    if c.dict_get_hashed(table, key, hashed):
        return 0  # an inner call has stored this key
    link = 0 if c.error_occurred() else c.new_object(at.cache_link_type[cache])
    if not link:
        return -1
    at.link_hash[link] = hashed
    at.link_key[link] = retain_object(key)
    at.link_result[link] = retain_object(result)
    oldest = 0
    status = 0
    if at.dict_used[table] >= at.cache_maxsize[cache] and at.link_next[cache] != cache:
        oldest = at.link_next[cache]
        _unlink(oldest)
        status = c.dict_delete_hashed(table, at.link_key[oldest], at.link_hash[oldest])
        if status and c.error_matches(at.word[c.KEY_ERROR]):
            c.clear_error()  # a key's own `__eq__` has changed the cache
            status = 0
        elif status:
            _make_newest(cache, oldest)  # it is still in the table
            oldest = 0
    if not status:
        status = c.dict_set_hashed(table, key, link, hashed)
    if status:
        release_object(link)
    else:
        _make_newest(cache, link)
    drop(oldest)
    return status
