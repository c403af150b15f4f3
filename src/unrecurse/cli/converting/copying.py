"""`--out`: a copy of a folder, in which some files have new contents."""

import filecmp
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from unrecurse.cli.files import SelectionError

_NOT_COPIED = frozenset((".git", ".hg", ".svn", "__pycache__"))


class Entry(NamedTuple):
    """A file, a folder or a symbolic link of the copy."""

    source: Path
    destination: Path
    link: str | None = None  # what it points to
    data: bytes | None = None  # its contents, if they are not those of the source

    def is_current(self) -> bool:
        there = self.destination
        if self.link is not None or there.is_symlink():
            return there.is_symlink() and os.readlink(there) == self.link
        if self.source.is_dir():
            return there.is_dir()
        if not there.is_file():
            return False
        if self.data is None:
            return filecmp.cmp(self.source, there, shallow=False)
        return there.read_bytes() == self.data

    def write(self) -> None:
        """A rename puts it in place, so that nothing is written through a link to another file."""
        if self.link is None and self.source.is_dir():
            if self.destination.is_symlink():
                self.destination.unlink()
            self.destination.mkdir(parents=True, exist_ok=True)
            return
        with tempfile.TemporaryDirectory(".unrecurse", dir=self.destination.parent) as folder:
            spare = Path(folder, "new")
            if self.link is not None:
                spare.symlink_to(self.link)
            elif self.data is None:
                shutil.copy(self.source, spare)
            else:
                spare.write_bytes(self.data)
                if self.source.exists():
                    shutil.copymode(self.source, spare)
            os.replace(spare, self.destination)


def entries(source: Path, out: Path) -> list[Entry]:
    """What a copy of a folder or a file holds, each folder before its contents."""
    real, real_out = source.resolve(), out.resolve()
    if not source.exists():
        raise SelectionError(f"{source}: No such file or directory")
    if real.is_relative_to(real_out) and (source.is_dir() or real.parent == real_out):
        raise SelectionError(f"--out {out} would hold {source} itself: name another folder")
    if out.exists() and not out.is_dir():
        raise SelectionError(f"--out {out} is not a folder")
    if not source.is_dir():
        return [Entry(source.parent, real_out), Entry(source, out / source.name)]
    if real_out.is_relative_to(real) and (real / "__init__.py").exists():
        raise SelectionError(f"--out {out} is inside the package {source}: name another folder")
    try:
        return [Entry(source, real_out), *_contents(source, out)]
    except OSError as error:
        raise SelectionError(f"{error.filename}: {error.strerror}") from None


def _contents(top: Path, out: Path) -> Iterator[Entry]:
    """A link within the folder stays a link. One that leads outside is replaced by its target."""
    root, real_out = top.resolve(), out.resolve()
    pending = [(top, out, {root})]
    while pending:
        folder, copy, above = pending.pop()
        for source in sorted(folder.iterdir()):
            real, destination = Path(os.path.realpath(source)), copy / source.name
            if source.name in _NOT_COPIED or real == real_out or (real / "pyvenv.cfg").exists():
                continue
            if source.is_symlink() and (real.is_relative_to(root) or not real.exists()):
                there = out / os.path.relpath(real, root)
                link = os.path.relpath(there, copy) if real.exists() else os.readlink(source)
                yield Entry(source, destination, link)
            elif source.is_file():
                yield Entry(source, destination)
            elif source.is_dir() and real not in above:
                yield Entry(source, destination)
                pending.append((source, destination, {*above, real}))


def with_contents(listed: list[Entry], contents: Mapping[Path, bytes]) -> list[Entry]:
    """`contents` is by source, and may have new files beside the listed ones."""
    copy_of = {entry.source: entry.destination for entry in listed}
    new = [Entry(p, copy_of[p.parent] / p.name) for p in contents if p not in copy_of]
    return [entry._replace(data=contents.get(entry.source)) for entry in listed + new]
