"""Lays out new code as its project would, by way of ruff. The user's own lines keep their bytes."""

import ast
import configparser
import contextlib
import subprocess
import tomllib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ruff.__main__ import find_ruff_bin  # type: ignore[import-untyped]

from unrecurse.analysis.syntax import descendants
from unrecurse.rewrite.document import Document, Edit
from unrecurse.rewrite.markers import CONVERTED

DEFAULT_WIDTH = 88
_WIDEST = 320  # that ruff takes


def tidied(original: Document, document: Document, path: Path | None) -> str:
    """A file that ruff would not have changed stays so. In any other, long new lines are broken."""
    ruff = _Ruff(path)
    document = document.edited(_moved_markers(original, document, ruff.width))
    text = document.text
    if _imports(document) - _imports(original) and ruff.sorted(original.text) == original.text:
        text = ruff.sorted(text) or text
    if ruff.formatted(original.text) == original.text:
        return ruff.formatted(text) or text
    document = Document(text) if text != document.text else document
    return document.edited(_broken_lines(original, document, ruff)).text


class _Ruff:
    def __init__(self, path: Path | None):
        self.width = min(line_length(path), _WIDEST) if path else DEFAULT_WIDTH
        self._place = ["--stdin-filename", str(path.absolute())] if path else ["--isolated"]

    def formatted(self, text: str, *settings: str) -> str | None:
        return self._run(text, "format", *(f"--config={setting}" for setting in settings))

    def sorted(self, text: str) -> str | None:
        return self._run(text, "check", "--select=I001", "--fix-only")

    def _run(self, text: str, *arguments: str) -> str | None:
        """None if ruff cannot read the text. A configuration that it rejects is passed over."""
        options = ["--quiet", "--no-cache", "--no-force-exclude", f"--line-length={self.width}"]
        for place in dict.fromkeys((tuple(self._place), ("--isolated",))):
            command = [find_ruff_bin(), *arguments, *options, *place, "-"]
            data = text.encode(errors="surrogatepass")
            done = subprocess.run(command, input=data, capture_output=True, check=False)
            if done.returncode == 0:
                return done.stdout.decode()
        return None


def line_length(path: Path) -> int:
    """What the nearest configuration of ruff, black or flake8 asks for."""
    for folder in path.absolute().parents:
        for width in _widths_in(folder):
            if str(width).isdecimal() and int(str(width)) > 0:
                return int(str(width))
        if (folder / ".git").exists():
            break
    return DEFAULT_WIDTH


def _widths_in(folder: Path) -> Iterator[object]:
    unreadable = (OSError, ValueError, AttributeError, configparser.Error)
    for name in (".ruff.toml", "ruff.toml", "pyproject.toml"):
        with contextlib.suppress(*unreadable):
            settings = tomllib.loads((folder / name).read_text("utf-8-sig"))
            tools = settings.get("tool", {"ruff": settings})
            yield from (tools.get(tool, {}).get("line-length") for tool in ("ruff", "black"))
    for name in (".flake8", "setup.cfg", "tox.ini"):
        with contextlib.suppress(*unreadable):
            parser = configparser.RawConfigParser()
            parser.read(folder / name, "utf-8-sig")
            yield from (parser.get("flake8", f"max{s}line{s}length", fallback="") for s in "-_")


def _imports(document: Document) -> set[str]:
    nodes = (node for node in document.tree.body if isinstance(node, ast.Import | ast.ImportFrom))
    return set(map(ast.dump, nodes))


def _moved_markers(original: Document, document: Document, width: int) -> Iterator[Edit]:
    """A marker that does not fit on its header goes on the line below."""
    for comment in document.comments:
        line = document.lines[comment.line - 1]
        code = line.rstrip("\r\n").removesuffix(f"  {CONVERTED}")
        if len(line.rstrip()) > max(width, len(code)) and line not in original.lines:
            margin = document.indentation(document.logical_line(comment.line + 1).start)
            start = document.line_start(comment.line) + len(code)
            yield Edit(start, start + 2, f"\n{margin}")


def _broken_lines(original: Document, document: Document, ruff: _Ruff) -> Iterator[Edit]:
    """Ruff formats the whole text, and only its versions of the new statements are taken."""
    old = {_squeezed(original, lines) for lines in _logical_lines(original)}
    spans = _logical_lines(document)
    alone = Counter(spans)
    wanted = {
        index
        for index, lines in enumerate(spans)
        if alone[lines] == 1
        and _squeezed(document, lines) not in old
        and (len(lines) > 1 or len(document.lines[lines.start - 1].rstrip()) > ruff.width)
    }
    unit = document.indent_unit
    indent = "format.indent-style='tab'" if "\t" in unit else f"indent-width={len(unit)}"
    settings = (indent, "format.quote-style='preserve'", "target-version='py38'")
    if wanted and (text := ruff.formatted(document.text, *settings)):
        formatted = Document(text)
        pairs = enumerate(zip(spans, _logical_lines(formatted), strict=False))
        for before, after in (pair for index, pair in pairs if index in wanted):
            if document.indentation(before.start) == formatted.indentation(after.start):
                lines = (formatted.lines[number - 1].rstrip("\r\n") for number in after)
                span = document.line_start(before.start), document.line_end(before[-1])
                yield Edit(*span, "\n".join(lines))


def _logical_lines(document: Document) -> list[range]:
    """The first logical line of each statement, in an order that formatting does not change."""
    statements = (node for node in descendants(document.tree) if isinstance(node, ast.stmt))
    return [document.logical_line(node.lineno) for node in statements]


def _squeezed(document: Document, lines: range) -> str:
    return "".join("".join(document.lines[number - 1].split()) for number in lines)
