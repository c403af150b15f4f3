"""Reads and parses source files, with errors of one line."""

import ast
import io
import tokenize
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from unrecurse.analysis.quiet import without_warnings

MAX_SOURCE_BYTES = 16 * 2**20


class SourceError(Exception):
    """A file that cannot be read or is not Python. Lines and columns count from 1."""

    def __init__(self, message: str, line: int | None = None, column: int | None = None):
        super().__init__(message, line, column)
        self.message = message
        self.line = line
        self.column = column

    def __str__(self) -> str:
        return f"line {self.line}: {self.message}" if self.line else self.message


class Source(NamedTuple):
    text: str  # Line endings are as in the file. A BOM is part of the encoding.
    encoding: str
    data: bytes


def read_source(path: str | Path) -> Source:
    if Path(path).suffix == ".ipynb":  # its JSON would parse as Python that has no functions
        raise SourceError("a notebook: export it first, with `jupyter nbconvert --to script`")
    try:
        with open(path, "rb") as stream:
            return read_stream(stream)
    except OSError as error:
        raise SourceError(error.strerror or str(error)) from None


def read_stream(stream: BinaryIO) -> Source:
    data = stream.read(MAX_SOURCE_BYTES + 1)
    check_size(len(data))
    try:
        encoding, _ = tokenize.detect_encoding(iter(data.splitlines(keepends=True)).__next__)
        return Source(data.decode(encoding), encoding, data)
    except SyntaxError as error:
        raise SourceError(f"{error.msg}: save the file as UTF-8") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        message = f"not valid {error.encoding}: save the file as UTF-8, or add a coding line"
        raise SourceError(message, line) from None
    except (LookupError, UnicodeError) as error:
        raise SourceError(f"bad coding line: {error}") from None


def check_size(size: int) -> None:
    if size > MAX_SOURCE_BYTES:
        raise SourceError(f"larger than the limit of {MAX_SOURCE_BYTES // 2**20} MiB")


def parse(text: str) -> ast.Module:
    with _one_line_errors():
        return ast.parse(text)


def check_compiles(text: str) -> None:
    """Also finds what the parser lets through, such as a stray `return` or too many blocks."""
    with _one_line_errors():
        compile(text, "<source>", "exec", dont_inherit=True)


@contextmanager
def _one_line_errors() -> Iterator[None]:
    try:
        with without_warnings():
            yield
    except SyntaxError as error:
        raise SourceError(f"syntax error: {error.msg}", error.lineno, error.offset) from None
    except (RecursionError, MemoryError):
        raise SourceError("nested too deeply for this version of Python to compile") from None
    except ValueError as error:
        raise SourceError(f"not Python source: {error}") from None


def split_lines(text: str) -> list[str]:
    """Lines with their endings, as the parser counts them: a form feed does not end one."""
    return io.StringIO(text, newline="").readlines()
