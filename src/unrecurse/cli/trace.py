"""`unrecurse trace`: runs a call in its machine, and shows the stack at each step."""

import argparse
import os
import sys

from unrecurse.cli import output
from unrecurse.rewrite.source import SourceError, read_source
from unrecurse.views.page import as_page
from unrecurse.views.terminal import draw, outcome
from unrecurse.views.tracing import Trace, TraceError, trace

DEFAULT_STEPS = 2_000
MOST_STEPS = 50_000

EXAMPLES = """\
examples:
  unrecurse trace factorial.py 'fact(4)'
  unrecurse trace fibonacci.py 'fib(5)' --html fib.html

The file is imported, so its top level runs, but not under `if __name__ == "__main__"`. A generator
is run to its end, and a coroutine under asyncio."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    parser.add_argument("file", metavar="FILE", help="a Python file")
    parser.add_argument("expression", metavar="EXPRESSION", help="what to evaluate in that file")
    parser.add_argument("--html", metavar="OUT", help="write a page to step through, and no table")
    parser.add_argument(
        "--max-steps",
        type=_step_count,
        default=DEFAULT_STEPS,
        metavar="N",
        help=f"stop the run after this many steps (default: {DEFAULT_STEPS}, most: {MOST_STEPS})",
    )


def _step_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= MOST_STEPS:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 to {MOST_STEPS}")
    return int(text)


def execute(args: argparse.Namespace) -> int:
    # Before the user's code can change the directory.
    page = None if args.html is None else os.path.abspath(args.html)
    try:
        text = read_source(args.file).text
        if page and os.path.exists(page) and os.path.samefile(page, args.file):
            return output.fail(f"the page would overwrite {args.file}: give --html another name")
        recorded = trace(args.file, text, args.expression, args.max_steps)
    except SourceError as error:
        return output.fail_in(args.file, error)
    except TraceError as error:
        return output.fail(error)
    for remark in recorded.remarks:
        output.diagnose(args.file, *remark.place, f"note: {remark.message}")
    if page:
        return _write_page(recorded, page, args.html)
    for line in draw(recorded):
        output.say(*line, stream=sys.stdout)
    return output.EXIT_CLEAN


def _write_page(recorded: Trace, path: str, name: str) -> int:
    content = as_page(recorded).encode("utf-8", "replace")
    try:
        with open(path, "wb") as stream:
            stream.write(content)
    except OSError as error:
        return output.fail(f"{name} cannot be written: {error.strerror or error}")
    output.say(outcome(recorded), stream=sys.stdout)
    output.say(f"Wrote {len(recorded.steps):,} steps to {name}.")
    return output.EXIT_CLEAN
