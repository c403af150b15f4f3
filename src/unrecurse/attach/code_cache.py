"""Keeps compiled and instrumented code on disk. A cache that fails only costs time.

An entry's name is a hash of its key and of all that could change its value. Its content starts
with a hash of the name and the rest: `marshal` may crash on damaged input, and in a shared folder
others can rename an entry. Entries are run as code, so only the user's own are loaded.
"""

from __future__ import annotations

import marshal
import os
import sys
import time

from unrecurse.attach.files import create_private, read_own, user
from unrecurse.version import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

try:
    # `hashlib` would load OpenSSL, which takes longer than all the rest of a warm start.
    from _blake2 import blake2b
except ImportError:
    from hashlib import blake2b

DIGEST_SIZE = 20
SUFFIX = ".unrecurse"
DAY = 24 * 60 * 60
KEPT_UNUSED = 30 * DAY
MOST_BYTES = 256 << 20

_build: bytes | None = None
_pruned: set[str] = set()


def load(key: tuple[str | bytes, ...]) -> object | None:
    name = _name(key)
    try:
        path = os.path.join(directory(), name)
        content, last_used = read_own(path)
    except OSError:
        return None
    payload = content[DIGEST_SIZE:]
    if content[:DIGEST_SIZE] != _digest(name, payload):
        return None
    if time.time() - last_used > DAY:
        _try(os.utime, path)
    value: object = marshal.loads(payload)
    return value


def store(key: tuple[str | bytes, ...], value: object) -> None:
    name, payload = _name(key), marshal.dumps(value)  # type: ignore[arg-type]
    try:
        folder = directory()
        _make_private_folders(folder)
        if folder not in _pruned:
            _pruned.add(folder)
            _try(_prune, folder)
        _write_atomically(os.path.join(folder, name), _digest(name, payload) + payload)
    except OSError:
        return


def directory() -> str:
    if chosen := os.environ.get("UNRECURSE_CACHE_DIR"):
        return chosen
    if sys.platform == "win32":
        caches = os.environ.get("LOCALAPPDATA") or os.path.expanduser(r"~\AppData\Local")
    elif sys.platform == "darwin":
        caches = os.path.expanduser("~/Library/Caches")
    else:
        caches = os.environ.get("XDG_CACHE_HOME", "")
        if not os.path.isabs(caches):  # XDG says to ignore a relative path
            caches = os.path.expanduser("~/.cache")
    if not os.path.isabs(caches):
        raise FileNotFoundError("there is no home directory to keep a cache in")
    return os.path.join(caches, "unrecurse")


def _make_private_folders(folder: str) -> None:
    """XDG asks for this mode on each folder that is made. `os.makedirs` gives it to the last."""
    missing = []
    folder = os.path.abspath(folder)
    while not os.path.lexists(folder) and folder not in missing:
        missing.append(folder)
        folder = os.path.dirname(folder)
    for folder in reversed(missing):
        os.makedirs(folder, mode=0o700, exist_ok=True)


def _write_atomically(path: str, content: bytes) -> None:
    draft = f"{path}.{os.urandom(8).hex()}{SUFFIX}"
    try:
        create_private(draft, content)
        os.replace(draft, path)
    finally:
        _try(os.unlink, draft)


def _prune(folder: str) -> None:
    """Remove the user's entries that are long unused, and the oldest of those past `MOST_BYTES`."""
    # A folder that the user has chosen may hold other files.
    suffix = SUFFIX if os.environ.get("UNRECURSE_CACHE_DIR") else ""
    with os.scandir(folder) as listing:
        files = [
            (file.stat(follow_symlinks=False), file.path)
            for file in listing
            if file.name.endswith(suffix) and file.is_file(follow_symlinks=False)
        ]
    size, oldest = 0, time.time() - KEPT_UNUSED
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        if status.st_uid == user():
            size += status.st_size
            if size > MOST_BYTES or status.st_mtime < oldest:
                _try(os.unlink, path)


def _try(action: Callable[[str], object], path: str) -> None:
    try:  # noqa: SIM105 - `contextlib` is slow to import
        action(path)
    except OSError:
        pass


def _name(key: tuple[str | bytes, ...]) -> str:
    global _build
    if _build is None:
        no_columns = sys._xoptions.get("no_debug_ranges"), os.environ.get("PYTHONNODEBUGRANGES")
        flags = sys.flags.optimize, no_columns
        _build = repr((sys.version, flags, __version__, user(), _own_sources())).encode()
    name = blake2b(_build, digest_size=DIGEST_SIZE)
    for part in key:
        data = part if isinstance(part, bytes) else part.encode(errors="surrogatepass")
        name.update(b"%d:%b" % (len(data), data))
    return name.hexdigest() + SUFFIX


def _own_sources() -> list[tuple[str, int]]:
    """When each of our files last changed: in a checkout the version does not follow the code."""
    package = os.path.dirname(os.path.dirname(__file__))
    if os.path.basename(os.path.dirname(package)) != "src":
        return []
    stamps = []
    folders = [package]
    for folder in folders:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.endswith(".py"):
                    stamps.append((entry.name, entry.stat().st_mtime_ns))
                elif entry.name != "__pycache__" and entry.is_dir():
                    folders.append(entry.path)
    return sorted(stamps)


def _digest(name: str, payload: bytes) -> bytes:
    return blake2b(payload, digest_size=DIGEST_SIZE, key=name.encode()).digest()
