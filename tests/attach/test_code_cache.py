"""The cache gives back what was stored or nothing, whatever has happened to it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from unrecurse.attach import code_cache

KEY = ("name", b"source")


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("UNRECURSE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_round_trip():
    code = compile("1 + x", "file", "eval")
    assert code_cache.load(KEY) is None
    code_cache.store(KEY, (code, "\udc80"))
    assert code_cache.load(KEY) == (code, "\udc80")
    assert code_cache.load(("names", b"ource")) is None


def test_any_damage_is_a_miss(cache):
    code_cache.store(KEY, list(range(10)))
    (entry,) = cache.iterdir()
    whole = entry.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            entry.write_bytes(damaged)
            assert code_cache.load(KEY) is None
    code_cache.store(KEY, "mended")
    assert code_cache.load(KEY) == "mended"


def test_a_cache_that_cannot_be_written_is_a_miss(cache):
    cache.write_text("a file is in the way")
    code_cache.store(KEY, 1)
    assert code_cache.load(KEY) is None


def test_writers_at_once_leave_one_whole_entry(cache):
    def job(number):
        code_cache.store(KEY, [number] * 10_000)
        return set(code_cache.load(KEY))

    with ThreadPoolExecutor(8) as pool:
        assert all(len(seen) == 1 for seen in pool.map(job, range(64)))
    assert len(list(cache.iterdir())) == 1


def test_the_optimisation_level_is_part_of_the_key(project):
    program = (
        "from unrecurse.attach import code_cache as c; print(c.load(('k',))); c.store(('k',), 1)"
    )
    seen = [project.python(*flags, "-c", program).stdout for flags in ([], ["-O"], [])]
    assert seen == ["None\n", "None\n", "1\n"]


def test_a_cold_start_imports_only_what_a_plain_function_needs(project):
    program = """
        import sys
        from unrecurse import unrecurse

        @unrecurse
        def walk(n):
            return n and walk(n - 1) + 1

        print([name for name in sys.modules if name.endswith(("inspect", "driver"))])
        """
    assert project.output(program, UNRECURSE_VERIFY="") == "[]"
