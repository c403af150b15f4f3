"""Reads and writes without the builtin `open`, which a test may have mocked when we are called."""

import os
from _io import BufferedWriter, FileIO


def read_bytes(path: str) -> bytes:
    with FileIO(path) as file:
        return file.readall()


def user() -> int:
    """As `os.stat` gives a file's owner. On Windows that is always 0."""
    return os.geteuid() if hasattr(os, "geteuid") else 0


def read_own(path: str) -> tuple[bytes, float]:
    """A file's content and modification time, if this user owns it and nobody else may write it."""
    with FileIO(path, opener=_without_links_or_waiting) as file:
        status = os.fstat(file.fileno())
        if status.st_uid != user() or (status.st_mode & 0o022 and os.name == "posix"):
            raise PermissionError(f"another user may have written {path!r}")
        return file.readall() or b"", status.st_mtime


def _without_links_or_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0))


def create_private(path: str, content: bytes) -> None:
    """Write a new file that only this user can read. The name must be free."""
    file = FileIO(path, "x", opener=lambda path, flags: os.open(path, flags, 0o600))
    with BufferedWriter(file) as writer:
        writer.write(content)
