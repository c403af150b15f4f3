"""`unrecurse convert`: prints, compares, writes or copies files with their recursion as loops."""

import argparse
import sys
from pathlib import Path
from typing import get_args

from unrecurse.cli import output
from unrecurse.cli.converting import copying, report
from unrecurse.cli.converting.batch import Batch, Settings, convert_batch, read_files
from unrecurse.cli.converting.choice import (
    Chosen,
    NotFoundError,
    Request,
    by_name,
    by_traceback,
    syntax_errors,
)
from unrecurse.cli.converting.diffs import coloured, diff
from unrecurse.cli.files import SelectionError, nothing_in, python_files, walk
from unrecurse.cli.numbers import positive
from unrecurse.compiler.target import Style
from unrecurse.rewrite.driver.as_written import DRIVER_MODULE
from unrecurse.rewrite.saving import create_file, replace_file
from unrecurse.rewrite.source import SourceError, read_stream
from unrecurse.runtime.portable.limits import CONVERTED_LEVELS

STDIN = Path("<stdin>")

EXAMPLES = """\
examples:
  unrecurse convert walk.py                     print the converted file
  unrecurse convert src/ --diff                 show what would change
  unrecurse convert src/ --write                change the files
  unrecurse convert src/ --out build/src        write a converted copy
  unrecurse convert src/ --check                fail if there is anything to convert
  unrecurse convert walk.py --function visit    only the cycle of one function
  unrecurse convert src/ --traceback bug.txt --diff
                                                only the cycle that a report shows
  unrecurse convert - < walk.py                 read standard input

exit status: 0 if every cycle is converted, 1 if some are left, 2 on an error
with --check: 1 if a file would be written, and otherwise 0"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a file, a folder, or - for stdin")
    parser.add_argument(
        "--style",
        choices=get_args(Style),
        default="loop",
        help="loop: for people to read (default); generator: each body in place, and a driver; "
        "fast: exact and quick, for generated copies",
    )
    parser.add_argument(
        "--function",
        action="append",
        default=[],
        metavar="NAME",
        help="convert only this function, Class.method or class, with its cycle; may be repeated",
    )
    parser.add_argument(
        "--traceback",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="convert only the cycle that repeats in this traceback; may be repeated",
    )
    parser.add_argument(
        "--max-depth",
        type=positive,
        metavar="N",
        help="where runaway recursion raises RecursionError "
        f"(default: {CONVERTED_LEVELS:,}, or the recursion limit if that is higher)",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--diff", action="store_true", help="print a unified diff")
    mode.add_argument("--write", action="store_true", help="replace the files")
    mode.add_argument("--out", type=Path, metavar="DIR", help="write a converted copy into DIR")
    parser.add_argument(
        "--check", action="store_true", help="write nothing; exit 1 if --write or --out would"
    )


def execute(args: argparse.Namespace) -> int:
    try:
        _check_usage(args)
        copy = copying.entries(Path(args.paths[0]), args.out) if args.out else []
        batch = _read(args, copy)
        requests = _requests(args, batch)
    except SelectionError as error:
        return output.fail(error)
    convert_batch(batch, Settings(args.style, args.max_depth, Chosen.of(requests)))
    report.remark_on_unmet(batch, requests)

    is_stale = bool(batch.changes)
    if args.out:
        is_stale = _copy(args, batch, copy)
    elif args.diff:
        _print_diff(batch)
    elif args.write and not args.check:
        _write(batch)
    elif not args.check:
        _print_file(batch)

    report.tell(batch)
    if args.out and args.check:
        output.say(f"{args.out} is {'not ' * is_stale}up to date")
    elif args.write or args.out or args.check or len(batch.sources) + len(batch.errors) > 1:
        is_written = (args.out or args.write) and not args.check
        output.say(report.tally(batch, "changed" if is_written else "would change"))
    if batch.errors:
        return output.EXIT_ERROR
    is_unfinished = is_stale if args.check else report.places_left(batch)
    return output.EXIT_FINDINGS if is_unfinished else output.EXIT_CLEAN


def _check_usage(args: argparse.Namespace) -> None:
    if "-" in args.paths and (args.write or args.out or len(args.paths) > 1):
        raise SelectionError("standard input does not go with --write, --out or other paths")
    if args.out and len(args.paths) > 1:
        raise SelectionError("--out takes one folder or file")


def _read(args: argparse.Namespace, copy: list[copying.Entry]) -> Batch:
    if "-" in args.paths:
        try:
            return Batch({STDIN: read_stream(sys.stdin.buffer)}, {})
        except SourceError as error:
            return Batch({}, {STDIN: error})
    if not args.out:
        files = python_files(args.paths)
    else:
        # A file is converted where it stands in the copy, even if it is a link here.
        top, copied = Path(args.paths[0]), {entry.source for entry in copy if entry.link is None}
        files = sorted(copied.intersection(walk(top))) if top.is_dir() else [top]
    if not files:
        raise nothing_in(args.paths)
    if len(files) > 1 and not (args.diff or args.write or args.out or args.check):
        raise SelectionError(f"{len(files)} files cannot be printed as one: add --diff or --write")
    return read_files(files)


def _requests(args: argparse.Namespace, batch: Batch) -> list[Request]:
    try:
        texts = batch.texts
        return [
            *(by_name(name, texts) for name in args.function),
            *(by_traceback(file, texts) for file in args.traceback),
        ]
    except NotFoundError as error:
        if unusable := batch.errors | syntax_errors(texts):  # It may be in one of these.
            report.tell(Batch({}, unusable))
        raise SelectionError(f"{error} in {', '.join(args.paths)}") from None


def _print_file(batch: Batch) -> None:
    for path, source in batch.sources.items():
        if path not in batch.errors:
            _print(batch.changes.get(path, source.data))


def _print_diff(batch: Batch) -> None:
    for path, data in sorted(batch.changes.items()):
        patch = diff(path, batch.sources[path].data if path in batch.sources else None, data)
        _print(coloured(patch) if output.wants_colour(sys.stdout) else patch)


def _print(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def _write(batch: Batch) -> None:
    """A shared driver comes first. The others import it, so none is written without it."""
    paths = sorted(batch.changes, key=lambda path: path.stem != DRIVER_MODULE)
    for index, path in enumerate(paths):
        try:
            if path in batch.sources:
                replace_file(path, batch.sources[path].data, batch.changes[path])
            else:
                create_file(path, batch.changes[path])
        except SourceError as error:
            batch.errors[path] = error
            if path.stem == DRIVER_MODULE:
                batch.changes, batch.cycles = {p: batch.changes[p] for p in paths[:index]}, []
                return


def _copy(args: argparse.Namespace, batch: Batch, copy: list[copying.Entry]) -> bool:
    """Bring the copy up to date, unless this is a check, and tell whether it was not."""
    is_stale = False
    for entry in copying.with_contents(copy, batch.changes):
        try:
            if not entry.is_current():
                is_stale = True
                if args.check:
                    output.diagnose(entry.destination, None, None, "would be written")
                else:
                    entry.write()
        except OSError as error:
            batch.errors[entry.destination] = SourceError(f"cannot be written: {error.strerror}")
            break
    return is_stale
