import functools
import random

import pytest

from unrecurse.runtime.portable import caches
from unrecurse.runtime.portable.caches import MISSING, cache_of, implementation, open_cache

VALUES = [0, 1, 1.0, True, "a", (1,), None, [1]]


def in_steps(cached):
    """Calls it as compiled code does."""
    cache = cache_of(cached)

    def call(*args, **kwargs):
        key = cache.key(args, kwargs)
        if (value := cache.lookup(key)) is MISSING:
            cache.store(key, value := cache.function(*args, **kwargs))
        return value

    return call


@pytest.mark.parametrize("is_real", [False, True])
@pytest.mark.parametrize("maxsize", [None, 0, 1, 3])
@pytest.mark.parametrize("typed", [False, True])
def test_agrees_with_lru_cache(maxsize, typed, is_real, monkeypatch):
    if not is_real:
        monkeypatch.setattr(caches, "knows_keys", lambda typed: False)
    opened = open_cache(functools.lru_cache(maxsize, typed)(abs))
    assert (type(opened).__name__ == "_lru_cache_wrapper") is is_real

    def history(opener, stepper):
        rng, calls, seen = random.Random(0), [], []

        @opener
        @functools.lru_cache(maxsize, typed)
        def f(*args, **kwargs):
            calls.append((args, kwargs))
            if rng.random() < 0.2:
                f(*args, **kwargs)
            return len(calls)

        for _ in range(2000):
            args = rng.choices(VALUES, k=rng.randrange(3))
            kwargs = {name: rng.choice(VALUES) for name in rng.sample("xy", rng.choice((0, 0, 2)))}
            try:
                seen.append(rng.choice((f, stepper(f)))(*args, **kwargs))
            except TypeError as error:
                seen.append(str(error))
            seen.append(f.cache_info())
            if rng.random() < 0.01:
                f.cache_clear()
        return seen, f.cache_parameters()

    assert history(open_cache, in_steps) == history(lambda f: f, lambda f: f)


def test_wrappers_are_not_taken_for_what_they_wrap():
    opened, dispatcher = open_cache(functools.cache(abs)), functools.singledispatch(repr)
    dispatcher.register(int, hex)
    assert cache_of(opened).function is abs
    assert cache_of(functools.wraps(opened)(lambda: None)) is None
    assert implementation(dispatcher, 1) is hex
    wrapper = functools.wraps(dispatcher)(lambda value: None)
    assert implementation(wrapper, 1) is wrapper
