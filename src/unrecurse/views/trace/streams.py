"""Stand-ins for the program's standard streams, which tell us when it prints or reads."""

import codecs
import contextlib
import io
import sys
from collections.abc import Callable, Iterator
from typing import Any, TextIO


class _Output(io.RawIOBase):
    def __init__(self, real: TextIO, take: Callable[[str], bool]):
        self._real = real
        self._take = take
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._real.fileno()

    def write(self, data: Any) -> int:
        text = self._decoder.decode(bytes(data))
        if text and not self._take(text):
            self._real.write(text)
            self._real.flush()  # it may be a prompt
        return len(data)


class _Input(io.RawIOBase):
    def __init__(self, real: TextIO, before_reading: Callable[[], None]):
        self._real = real
        self._before_reading = before_reading
        self._unread = b""

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._real.fileno()

    def readinto(self, buffer: Any) -> int:
        if not self._unread:
            self._before_reading()
            self._unread = self._real.buffer.readline()
        data, self._unread = self._unread[: len(buffer)], self._unread[len(buffer) :]
        buffer[: len(data)] = data
        return len(data)


@contextlib.contextmanager
def watched_streams(
    take_output: Callable[[str], bool], before_reading: Callable[[], None]
) -> Iterator[None]:
    """Output that `take_output` turns down is printed as usual."""
    real_input, real_output = sys.stdin, sys.stdout
    output: Any = _Output(real_output, take_output)
    sys.stdout = io.TextIOWrapper(
        output, "utf-8", "backslashreplace", newline="\n", write_through=True
    )
    if real_input:
        reader = io.BufferedReader(_Input(real_input, before_reading))
        sys.stdin = io.TextIOWrapper(reader, real_input.encoding)
    try:
        yield
    finally:
        sys.stdin, sys.stdout = real_input, real_output
