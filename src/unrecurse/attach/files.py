"""Reads and writes without the builtin `open`, which a test may have mocked when we are called."""

from _io import BufferedWriter, FileIO


def read_bytes(path: str) -> bytes:
    with FileIO(path) as file:
        return file.readall()


def write_bytes(path: str, content: bytes) -> None:
    with BufferedWriter(FileIO(path, "w")) as file:
        file.write(content)
