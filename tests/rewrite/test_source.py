import ast
import io
import os

import pytest

from unrecurse.analysis.scopes import Module
from unrecurse.rewrite.markers import Markers
from unrecurse.rewrite.saving import encode, replace_file
from unrecurse.rewrite.source import MAX_SOURCE_BYTES, SourceError, check_compiles, read_stream


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a\nb\nc = '\xe9'\n", "line 3: not valid utf-8"),
        (b"# coding: nonsense\n", "unknown encoding"),
        (b"# coding: hex\n", "bad coding line"),
        ("a = 1".encode("utf-16"), "save the file as UTF-8"),
        (b"a = (\n", "line 1: syntax error"),
        (b"\nreturn\n", "line 2: syntax error"),
        (b"a\0", "null bytes"),
        (b"-" * 100_000 + b"1", "nested too deeply"),
    ],
    ids=range(8),
)
def test_errors_name_their_cause(data, message):
    with pytest.raises(SourceError, match=message):
        check_compiles(read_stream(io.BytesIO(data)).text)


def test_size_limit():
    with pytest.raises(SourceError, match="limit of 16 MiB"):
        read_stream(io.BytesIO(b"#" * (MAX_SOURCE_BYTES + 1)))


def test_an_encoding_that_would_change_other_bytes_is_refused():
    source = read_stream(io.BytesIO(b"# coding: cp932\n# \x87\x90\n"))
    assert encode(source.text, source) == source.data
    with pytest.raises(SourceError, match="cannot be written back"):
        encode(source.text + "pass\n", source)


def test_markers_are_comments_on_a_header():
    text = (
        "def a(x='# unrecurse: ignore'):\n    pass  # unrecurse: ignore\n"
        "@d  # unrecurse: ignore\ndef b(): pass\n"
        "def c(\n):  # noqa  # unrecurse: converted\n    pass\n"
    )
    markers, functions = Markers(text), Module(ast.parse(text)).functions
    assert [markers.is_ignored(function.node) for function in functions] == [False, True, False]
    assert list(map(markers.is_generated, functions)) == [False, False, True]


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_replacing_keeps_mode_and_links(tmp_path, link):
    real, alias = tmp_path / "real.py", tmp_path / "alias.py"
    real.write_bytes(b"old text")
    real.chmod(0o751)
    link(real, alias)
    replace_file(alias, b"old text", b"new")
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (b"new", 0o751)
    assert real.samefile(alias)
    assert sorted(tmp_path.iterdir()) == [alias, real]


def test_a_failed_write_loses_nothing(tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    file = tmp_path / "a.py"
    file.write_bytes(b"old")
    with pytest.raises(SourceError, match="changed while"):
        replace_file(file, b"older", b"new")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(SourceError, match="No space"):
        replace_file(file, b"old", b"new")
    assert (file.read_bytes(), list(tmp_path.iterdir())) == (b"old", [file])
