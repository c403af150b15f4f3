"""Patterns in the syntax of .gitignore, matched as git matches them.

Git asks about each folder on the way down, and a pattern matches only that one path. Libraries
that let a pattern match everything below a folder differ from git once a `!` is involved.
"""

import os
import re
import string
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

_TOKEN = re.compile(
    rb"""(?P<folders> (?<![^/]) \*\*+ / )
       | (?P<everything> (?<![^/]) \*\*+ \Z )
       | (?P<star> \*+ )
       | \[ (?P<negated> [!^]?+ ) (?P<set> \]?+ (?: \[:\w*:\] | \\. | [^\]\\] )*+ ) \]
       | \\? (?P<literal> (?<=\\). | [^\[\\] )""",
    re.VERBOSE | re.DOTALL,
)
_SET_ITEM = re.compile(rb"\[:(\w*):\]|\\?(.)(?:-\\?(.))?", re.DOTALL)
_CLASSES = {
    "alnum": string.ascii_letters + string.digits,
    "alpha": string.ascii_letters,
    "blank": " \t",
    "cntrl": "".join(map(chr, (*range(32), 127))),
    "digit": string.digits,
    "graph": string.printable.strip(),
    "lower": string.ascii_lowercase,
    "print": string.printable.strip() + " ",
    "punct": string.punctuation,
    "space": " \t\n\r",
    "upper": string.ascii_uppercase,
    "xdigit": string.hexdigits,
}


class _Pattern(NamedTuple):
    regex: re.Pattern[bytes]
    is_anchored: bool  # to the folder of the rules; otherwise it matches a name at any depth
    only_folders: bool
    ignores: bool


class Rules:
    """The patterns of one file, which are relative to `folder`."""

    def __init__(self, folder: Path, lines: Iterable[bytes]):
        self._prefix = len(os.fsencode(folder.as_posix().rstrip("/"))) + 1
        self._last_first = list(filter(None, map(_pattern, lines)))[::-1]

    def verdict(self, path: Path, is_folder: bool) -> bool | None:
        """True to leave the path out, False to keep it, None if no pattern matches."""
        relative = os.fsencode(path.as_posix())[self._prefix :]
        name = relative.rpartition(b"/")[2]
        for regex, is_anchored, only_folders, ignores in self._last_first:
            if (is_folder or not only_folders) and regex.fullmatch(
                relative if is_anchored else name
            ):
                return ignores
        return None


def _pattern(line: bytes) -> _Pattern | None:
    """None for a comment, and for a malformed pattern, which in git matches nothing."""
    text = line.rstrip(b" ")
    ends_in_an_escape = (len(text) - len(text.rstrip(b"\\"))) % 2
    text = line[: len(text) + ends_in_an_escape]
    glob = text.removeprefix(b"!").removesuffix(b"/")
    if not glob or text.startswith(b"#") or (regex := _regex(glob.removeprefix(b"/"))) is None:
        return None
    compiled = re.compile(regex, re.DOTALL)
    return _Pattern(compiled, b"/" in glob, text.endswith(b"/"), not text.startswith(b"!"))


def _regex(glob: bytes) -> bytes | None:
    parts, at = [], 0
    while at < len(glob):
        token = _TOKEN.match(glob, at)
        if token is None:
            return None
        at = token.end()
        if token["folders"]:
            parts.append(rb"(?:.*/)?")
        elif token["everything"]:
            parts.append(rb".*")
        elif token["star"]:
            parts.append(rb"[^/]*")
        elif token["literal"]:
            parts.append(rb"[^/]" if token[0] == b"?" else re.escape(token["literal"]))
        elif (members := _members(token["set"])) is not None:
            parts.append(rb"(?!/)[%s%s]" % (b"^" * len(token["negated"]), re.escape(members)))
        else:
            return None
    return b"".join(parts)


def _members(written: bytes) -> bytes | None:
    """The bytes of a set in brackets. A range that runs backwards holds only its first."""
    members = b""
    for name, first, last in _SET_ITEM.findall(written):
        if first:
            members += first + bytes(range(first[0], (last or first)[0] + 1))
        elif name.decode() in _CLASSES:
            members += _CLASSES[name.decode()].encode()
        else:
            return None
    return members
