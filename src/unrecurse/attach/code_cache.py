"""Keeps compiled and instrumented code on disk. A cache that fails only costs time.

An entry's name is a hash of its key and of all that could change its value. Its content starts
with a hash of the rest, because `marshal` may crash on damaged input.
"""

from __future__ import annotations

import marshal
import os
import sys
from _thread import get_ident

from unrecurse.attach.files import read_bytes, write_bytes
from unrecurse.version import __version__

try:
    # `hashlib` would load OpenSSL, which takes longer than all the rest of a warm start.
    from _blake2 import blake2b
except ImportError:
    from hashlib import blake2b

DIGEST_SIZE = 20

_build: bytes | None = None


def load(key: tuple[str | bytes, ...]) -> object | None:
    try:
        content = read_bytes(_path(key))
    except OSError:
        return None
    payload = content[DIGEST_SIZE:]
    if content[:DIGEST_SIZE] != _digest(payload):
        return None
    value: object = marshal.loads(payload)
    return value


def store(key: tuple[str | bytes, ...], value: object) -> None:
    payload = marshal.dumps(value)  # type: ignore[arg-type]
    try:
        _write_atomically(_path(key), _digest(payload) + payload)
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
        caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    if not os.path.isabs(caches):
        raise FileNotFoundError("there is no home directory to keep a cache in")
    return os.path.join(caches, "unrecurse")


def _write_atomically(path: str, content: bytes) -> None:
    # Entries are run as code, so nobody else may write them.
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    draft = f"{path}.{os.getpid()}.{get_ident()}.tmp"
    try:
        write_bytes(draft, content)
        os.replace(draft, path)
    finally:
        if os.path.exists(draft):
            os.unlink(draft)


def _path(key: tuple[str | bytes, ...]) -> str:
    global _build
    if _build is None:
        no_columns = sys._xoptions.get("no_debug_ranges"), os.environ.get("PYTHONNODEBUGRANGES")
        flags = sys.flags.optimize, no_columns
        _build = repr((sys.version, flags, __version__, _own_sources())).encode()
    name = blake2b(_build, digest_size=DIGEST_SIZE)
    for part in key:
        data = part if isinstance(part, bytes) else part.encode(errors="surrogatepass")
        name.update(b"%d:%b" % (len(data), data))
    return os.path.join(directory(), name.hexdigest())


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


def _digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=DIGEST_SIZE).digest()
