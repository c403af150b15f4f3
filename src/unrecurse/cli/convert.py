"""`unrecurse convert`: prints, compares or writes files with their recursion as loops."""

import argparse
import difflib
import io
import os
import sys
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import get_args

from unrecurse.cli import output
from unrecurse.cli.files import SelectionError, python_files
from unrecurse.compiler.target import Style
from unrecurse.rewrite.job import convert_text
from unrecurse.rewrite.remarks import Remark
from unrecurse.rewrite.saving import encode, replace_file
from unrecurse.rewrite.source import SourceError, read_source, read_stream
from unrecurse.runtime.portable.limits import CONVERTED_LEVELS

STDIN = Path("-")

EXAMPLES = """\
examples:
  unrecurse convert walk.py                   print the converted file
  unrecurse convert src/ --diff               show what would change
  unrecurse convert src/ --write              change the files
  unrecurse convert walk.py --function visit  only the cycle of one function
  unrecurse convert - < walk.py               read standard input

exit status: 0 if every cycle is converted, 1 if some are left, 2 on an error"""

DIFF_COLOURS = {b"+": b"\x1b[32m", b"-": b"\x1b[31m", b"@": b"\x1b[36m"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a file, a folder, or - for stdin")
    parser.add_argument(
        "--style",
        choices=get_args(Style),
        default="loop",
        help="loop: an explicit stack (default); fast: the same, with native calls while shallow; "
        "generator: the original body and a driver",
    )
    parser.add_argument(
        "--function",
        action="append",
        default=[],
        metavar="NAME",
        help="convert only this function, Class.method or class, with its cycle; may be repeated",
    )
    parser.add_argument(
        "--max-depth",
        type=_depth,
        metavar="N",
        help="where runaway recursion raises RecursionError (default: the larger of"
        f" {CONVERTED_LEVELS:,} and the recursion limit)",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--diff", action="store_true", help="print a unified diff")
    mode.add_argument("--write", action="store_true", help="replace the files")


def _depth(text: str) -> int:
    digits = text.replace("_", "").replace(",", "")
    if not digits.isdecimal() or int(digits) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(digits)


@dataclass
class _Result:
    printed: bytes = b""
    is_changed: bool = False
    converted: int = 0
    remarks: list[Remark] = field(default_factory=list)
    names_found: set[str] = field(default_factory=set)
    error: SourceError | None = None


def execute(args: argparse.Namespace) -> int:
    if "-" in args.paths and (args.write or len(args.paths) > 1):
        return output.fail("standard input goes with neither --write nor other paths")
    try:
        files = [STDIN] if "-" in args.paths else python_files(args.paths)
    except SelectionError as error:
        return output.fail(error)
    if not files:
        return output.fail(f"no Python files in {', '.join(args.paths)}")
    if len(files) > 1 and not (args.diff or args.write):
        return output.fail(f"{len(files)} files cannot be printed as one: add --diff or --write")

    results = output.map_files(partial(_convert_file, args), files, "Converting")
    unknown = set(args.function).difference(*(result.names_found for result in results))
    status = output.EXIT_CLEAN
    if unknown and not any(result.error for result in results):
        status = output.fail(f"no function is named `{min(unknown)}` in {', '.join(args.paths)}")
        if not args.write:
            return status
    status = max(status, *map(partial(_show, args), files, results))
    if args.write or len(files) > 1:
        _print_tally(results, "changed" if args.write else "would change")
    return status


def _convert_file(args: argparse.Namespace, path: Path) -> _Result:
    try:
        source = read_stream(sys.stdin.buffer) if path == STDIN else read_source(path)
        outcome = convert_text(source.text, args.style, args.function, args.max_depth)
        data = encode(outcome.text, source)
        if args.write and data != source.data:
            replace_file(path, source.data, data)
    except SourceError as error:
        return _Result(error=error)
    except Exception as error:
        # A fault of ours in one file must not stop the others.
        return _Result(error=SourceError(f"left as it is after a fault in unrecurse: {error!r}"))
    printed = b"" if args.write else _diff(path, source.data, data) if args.diff else data
    is_changed = data != source.data
    return _Result(
        printed, is_changed, len(outcome.converted), outcome.remarks, outcome.names_found
    )


def _diff(path: Path, old: bytes, new: bytes) -> bytes:
    """In the form that `git apply` and `patch -p1` take, for which only "\\n" ends a line."""
    is_below = path.is_absolute() and path.is_relative_to(Path.cwd())
    name = os.fsencode((path.relative_to(Path.cwd()) if is_below else path).as_posix().lstrip("/"))
    name += b"\t" * (b" " in name)
    before, after = (io.BytesIO(data).readlines() for data in (old, new))
    lines = difflib.diff_bytes(difflib.unified_diff, before, after, b"a/" + name, b"b/" + name)
    unended = b"\n\\ No newline at end of file\n"
    return b"".join(line if line.endswith(b"\n") else line + unended for line in lines)


def _show(args: argparse.Namespace, path: Path, result: _Result) -> int:
    name = "<stdin>" if path == STDIN else path
    if result.error:
        return output.fail_in(name, result.error)
    printed = result.printed
    if args.diff and output.wants_colour(sys.stdout):
        printed = b"".join(map(_colour, printed.splitlines(keepends=True)))
    sys.stdout.buffer.write(printed)
    sys.stdout.buffer.flush()
    for remark in result.remarks:
        output.diagnose(name, *remark.place, remark.message, remark.help)
    is_left = any(remark.is_left for remark in result.remarks)
    return output.EXIT_FINDINGS if is_left else output.EXIT_CLEAN


def _colour(line: bytes) -> bytes:
    colour = DIFF_COLOURS.get(line[:1])
    return colour + line.rstrip(b"\r\n") + b"\x1b[0m\n" if colour else line


def _print_tally(results: list[_Result], verb: str) -> None:
    changed = sum(result.is_changed for result in results)
    converted = sum(result.converted for result in results)
    left = sum(remark.is_left for result in results for remark in result.remarks)
    errors = sum(result.error is not None for result in results)
    parts = [f"{changed} of {output.count(len(results), 'file')} {verb}"]
    parts.append(f"{output.count(converted, 'function')} converted")
    parts += [f"recursion left in {output.count(left, 'place')}"] * bool(left)
    parts += [output.count(errors, "error")] * bool(errors)
    output.say(", ".join(parts))
