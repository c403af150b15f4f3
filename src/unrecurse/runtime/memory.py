"""How much memory this process uses, and how much more its limits allow. All in bytes."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PROC = "/proc"
CGROUPS = "/sys/fs/cgroup"
UNLIMITED = 1 << 62
IS_LINUX = sys.platform == "linux"

_CHUNK = 4096
_libc: Any = None
_Buffer: Any = None  # kept, as `ctypes` would make the type again after each collection
_imported: dict[str, Any] = {}


def _module(name: str) -> Any:
    """Imported at first need. None if that fails, as at shutdown; only levels are counted then."""
    if name not in _imported:
        try:
            _imported[name] = __import__(name)
        except ImportError:
            _imported[name] = None
    return _imported[name]


def read_text(path: str) -> str:
    """A file of the Linux kernel's, or "" where there is none.

    Python's own files give up the GIL five times a read, and wait 5 ms for it behind a busy thread.
    """
    if not IS_LINUX or not (ctypes := _module("ctypes")):
        return ""
    global _libc, _Buffer
    libc = _libc = _libc or ctypes.PyDLL(None)
    _Buffer = _Buffer or ctypes.c_char * _CHUNK
    descriptor = libc.open(os.fsencode(path), os.O_RDONLY | os.O_CLOEXEC)
    if descriptor < 0:
        return ""
    content, chunk = b"", _Buffer()
    try:
        while (count := libc.read(descriptor, chunk, ctypes.c_size_t(_CHUNK))) > 0:
            content += chunk.raw[:count]
    finally:
        libc.close(descriptor)
    return os.fsdecode(content)


def in_use() -> tuple[int, int]:
    """The process's address space, and the part of it that is resident."""
    if IS_LINUX:
        mapped, resident, *_ = read_text(f"{PROC}/self/statm").split() or ["0", "0"]
        page = os.sysconf("SC_PAGE_SIZE")
        return int(mapped) * page, int(resident) * page
    if psutil := _module("psutil"):
        usage = psutil.Process().memory_info()
        return usage.vms, usage.rss
    return 0, 0


def address_space_limit() -> int:
    """What `ulimit -v` allows, or `ulimit -d` if that is less. Only Linux enforces them."""
    least = UNLIMITED
    for line in read_text(f"{PROC}/self/limits").splitlines():
        if line.startswith(("Max address space", "Max data size")) and line.split()[3].isdecimal():
            least = min(least, int(line.split()[3]))
    return least


def container_limit() -> int:
    """The least limit of the process's control group and those above it, in either version."""
    least = UNLIMITED
    for line in read_text(f"{PROC}/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            root, name = CGROUPS, "memory.max"
        elif "memory" in controllers.split(","):
            root, name = f"{CGROUPS}/memory", "memory.limit_in_bytes"
        else:
            continue
        parts = group.rstrip("/").split("/")
        for length in range(1, len(parts) + 1):
            limit = read_text(f"{root}{'/'.join(parts[:length])}/{name}").strip()
            if limit.isdecimal():
                least = min(least, int(limit))
    return least
