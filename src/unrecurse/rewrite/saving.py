"""Puts converted text back into bytes and files, in the form that they had."""

import contextlib
import errno
import os
import shutil
import stat
import tempfile
from pathlib import Path

from unrecurse.rewrite.source import Source, SourceError


def encode(text: str, source: Source) -> bytes:
    if text == source.text:
        return source.data
    with contextlib.suppress(UnicodeError):
        # Some encodings have two spellings of a character, and would change unrelated bytes.
        if source.text.encode(source.encoding) == source.data:
            return text.encode(source.encoding)
    raise SourceError(f"cannot be written back in {source.encoding}: save the file as UTF-8")


def replace_file(path: Path, old: bytes, new: bytes) -> None:
    """Swap in the new content at once, through symbolic links, and keep mode and owner."""
    try:
        _replace(Path(os.path.realpath(path)), old, new)
    except OSError as error:
        raise SourceError(f"cannot be written: {error.strerror or error}") from None


def create_file(path: Path, data: bytes) -> None:
    try:
        with open(path, "xb") as stream:
            stream.write(data)
    except OSError as error:
        raise SourceError(f"cannot be written: {error.strerror or error}") from None


def _replace(path: Path, old: bytes, new: bytes) -> None:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError("it is not a regular file")
    if not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    if path.read_bytes() != old:
        raise OSError("it changed while it was being converted")
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=".unrecurse-")
    spare = Path(name)
    try:
        with open(handle, "wb") as stream:
            stream.write(new)
            stream.flush()
            os.fsync(handle)
        if status.st_nlink == 1 and _copy_attributes(path, spare, status):
            os.replace(spare, path)
        else:
            _overwrite(path, old, new)
    finally:
        spare.unlink(missing_ok=True)


def _copy_attributes(path: Path, spare: Path, status: os.stat_result) -> bool:
    """False if the owner cannot be kept."""
    created = spare.stat()
    if (created.st_uid, created.st_gid) != (status.st_uid, status.st_gid):
        try:
            shutil.chown(spare, status.st_uid, status.st_gid)
        except PermissionError:
            return False
    shutil.copystat(path, spare)
    os.utime(spare)  # or cached bytecode could pass for fresh
    return True


def _overwrite(path: Path, old: bytes, new: bytes) -> None:
    """A rename would part hard links, so the file itself is written, and restored on a failure."""
    with open(path, "r+b", buffering=0) as stream:
        try:
            if stream.write(new) != len(new):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            stream.truncate()
            os.fsync(stream.fileno())
        except BaseException:
            stream.seek(0)
            stream.write(old)
            stream.truncate()
            raise
