"""How much memory this process uses, and how much more its limits allow. All in bytes."""

from __future__ import annotations

import os
import sys
from _io import FileIO

PROC = "/proc"
CGROUPS = "/sys/fs/cgroup"
UNLIMITED = 1 << 62


def read_text(path: str) -> str:
    """A file of the kernel's, or "" where this system has none. `open` may have been mocked."""
    try:
        with FileIO(path) as file:
            return os.fsdecode(file.readall())
    except OSError:
        return ""


def in_use() -> tuple[int, int]:
    """The process's address space, and the part of it that is resident."""
    if sys.platform != "linux":
        import psutil

        usage = psutil.Process().memory_info()
        return usage.vms, usage.rss
    mapped, resident, *_ = read_text(f"{PROC}/self/statm").split() or ["0", "0"]
    page = os.sysconf("SC_PAGE_SIZE")
    return int(mapped) * page, int(resident) * page


def address_space_limit() -> int:
    """What `ulimit -v` allows, or `ulimit -d` if that is less. Only Linux enforces them."""
    if sys.platform != "linux":
        return UNLIMITED
    import resource

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return min(limit if limit >= 0 else UNLIMITED for limit in limits)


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
