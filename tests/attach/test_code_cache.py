"""The cache gives back what was stored or nothing, whatever has happened to it."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from unrecurse.attach import code_cache, files

on_unix = pytest.mark.skipif(sys.platform == "win32", reason="not on Windows")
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


@on_unix
def test_only_the_users_own_entries_are_loaded(cache, monkeypatch):
    code_cache.store(KEY, "mine")
    (entry,) = cache.iterdir()
    assert entry.stat().st_mode & 0o777 == 0o600
    with monkeypatch.context() as patch:
        patch.setattr(files, "user", lambda: os.geteuid() + 1)
        assert code_cache.load(KEY) is None
    entry.chmod(0o666)
    assert code_cache.load(KEY) is None
    entry.chmod(0o600)
    assert code_cache.load(KEY) == "mine"
    entry.symlink_to(entry.rename(cache / "elsewhere"))
    assert code_cache.load(KEY) is None
    entry.unlink()
    os.mkfifo(entry)
    assert code_cache.load(KEY) is None


def test_an_entry_under_anothers_name_is_a_miss(cache):
    code_cache.store(KEY, 1)
    (first,) = cache.iterdir()
    code_cache.store(("other",), 2)
    (second,) = set(cache.iterdir()) - {first}
    second.replace(first)
    assert code_cache.load(KEY) is None


def test_unused_entries_are_pruned_and_nothing_else(cache, monkeypatch):
    for name in "used", "unused":
        code_cache.store((name,), name)
    (cache / ("a" * 40)).write_text("the user's own file")
    for path in cache.iterdir():
        os.utime(path, (time.time() - 40 * code_cache.DAY,) * 2)
    assert code_cache.load(("used",)) == "used"
    monkeypatch.setattr(code_cache, "_pruned", set())
    code_cache.store(("new",), "new")
    assert [code_cache.load((name,)) for name in ("used", "unused", "new")] == ["used", None, "new"]
    assert (cache / ("a" * 40)).exists()


def test_the_oldest_entries_go_when_the_cache_is_too_large(cache, monkeypatch):
    for age in 3, 2, 1:
        before = set(cache.glob("*"))
        code_cache.store((str(age),), bytes(1000))
        os.utime(*set(cache.iterdir()) - before, (time.time() - age,) * 2)
    monkeypatch.setattr(code_cache, "_pruned", set())
    monkeypatch.setattr(code_cache, "MOST_BYTES", 2500)
    code_cache.store(KEY, 1)
    assert [bool(code_cache.load((age,))) for age in "123"] == [True, True, False]


@pytest.mark.skipif(sys.platform != "linux", reason="not on Windows or macOS")
@pytest.mark.parametrize(("xdg", "folder"), [("relative", ".cache"), ("{}/a/b", "a/b")])
def test_xdg(tmp_path, monkeypatch, xdg, folder):
    monkeypatch.delenv("UNRECURSE_CACHE_DIR")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", xdg.format(tmp_path))
    monkeypatch.chdir(tmp_path)
    code_cache.store(KEY, 1)
    assert len(list((tmp_path / folder / "unrecurse").iterdir())) == 1
    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("*") if path.is_dir()} == {0o700}


def test_the_optimisation_level_is_part_of_the_key(project):
    program = (
        "from unrecurse.attach import code_cache as c; print(c.load(('k',))); c.store(('k',), 1)"
    )
    seen = [project.python(*flags, "-c", program).stdout for flags in ([], ["-O"], [])]
    assert seen == ["None\n", "None\n", "1\n"]
