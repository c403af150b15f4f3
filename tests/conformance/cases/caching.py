"""Caches see exactly the lookups and stores that real recursion makes."""

import functools

from unrecurse import unrecurse


@unrecurse
@functools.cache
def fibonacci(n):
    return n if n < 2 else (fibonacci(n - 1) + fibonacci(n - 2)) % 1000003


def case_cache_info_and_clear(depth):
    """Hits, misses and size count inner calls, and cache_clear forgets them."""
    fibonacci.cache_clear()
    log = [fibonacci(depth), str(fibonacci.cache_info())]
    log += [fibonacci(depth // 2), str(fibonacci.cache_info())]
    fibonacci.cache_clear()
    return [*log, str(fibonacci.cache_info()), fibonacci(depth)]


# runs in: segments
def case_bounded_cache_evicts_in_order(depth):
    """Entries are stored on return, so the outermost levels survive eviction."""
    computed = []

    @unrecurse
    @functools.lru_cache(maxsize=3)
    def steps(n):
        computed.append(n)
        return 0 if n <= 0 else steps(n - 1) + steps(-(n % 2)) + 1

    results = [steps(depth), steps(depth), steps(min(depth, 2))]
    return [*results, str(steps.cache_info()), str(steps.cache_parameters()), *computed]


# runs in: segments
def case_typed_and_keyword_keys(depth):
    """Types and the spelling of arguments distinguish keys as they do in CPython."""

    @unrecurse
    @functools.lru_cache(maxsize=None, typed=True)
    def kind(n, unit=1):
        if n == 0:
            return type(unit).__name__
        return kind(n - 1, unit) if n % 2 else kind(n - 1, unit=unit)

    answers = [kind(depth), kind(depth, 1), kind(depth, 1.0), kind(n=depth, unit=True)]
    return [*answers, str(kind.cache_info())]


def case_failures_are_not_cached(depth):
    """An unhashable inner argument raises TypeError and stores nothing."""
    broken = True

    @unrecurse
    @functools.cache
    def size(n):
        if n == 0:
            return size([n]) if broken else 0
        return size(n - 1) + 1

    log = []
    for _ in range(2):
        try:
            size(depth)
        except TypeError as error:
            log += [f"TypeError: {error}", str(size.cache_info())]
    broken = False
    return [*log, size(depth), str(size.cache_info())]


def case_hand_made_memo(depth):
    """A dict memo is filled in the order in which the calls return."""
    memo = {}

    @unrecurse
    def ways(n):
        if n not in memo:
            memo[n] = 1 if n < 2 else (ways(n - 2) + ways(n - 1)) % 9973
        return memo[n]

    return [ways(2 * depth), *memo]


def case_singledispatch(depth):
    """Every inner call dispatches on its argument, including late registrations."""

    @unrecurse
    @functools.singledispatch
    def weight(item):
        return 1

    @weight.register(list)
    @unrecurse
    def _(item):
        return sum(weight(part) for part in item)

    @weight.register(dict)
    @unrecurse
    def _(item):
        return weight(item["inner"]) + 10

    nest = "core"
    for n in range(depth):
        nest = [nest, n] if n % 2 else {"inner": nest}
    before = weight(nest)
    weight.register(str, len)
    return before, weight(nest)
