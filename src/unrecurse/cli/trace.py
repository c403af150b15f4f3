"""`unrecurse trace`: runs a call, and shows its variables and its stack at each step."""

import argparse
import os
import sys

from unrecurse.cli import output
from unrecurse.cli.numbers import positive
from unrecurse.rewrite.source import SourceError, read_source
from unrecurse.views.trace.page import as_page
from unrecurse.views.trace.run import MOST_STEPS, Trace, TraceError, trace
from unrecurse.views.trace.steps import Cut, Finished
from unrecurse.views.trace.terminal import conclusion, draw

DEFAULT_STEPS = 2_000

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
        "--helpers",
        action="store_true",
        help="also step through functions that do not recurse, which otherwise take one step",
    )
    parser.add_argument(
        "--max-steps",
        type=lambda text: positive(text, MOST_STEPS),
        default=DEFAULT_STEPS,
        metavar="N",
        help=f"stop the run after this many steps (default: {DEFAULT_STEPS}, most: {MOST_STEPS})",
    )


def execute(args: argparse.Namespace) -> int:
    def hint(line: int | None, message: str, remedy: str) -> None:
        output.diagnose(args.file, line, None, f"note: {message}", remedy)

    # Before the user's code can change the directory.
    page = None if args.html is None else os.path.abspath(args.html)
    try:
        text = read_source(args.file).text
        if page and os.path.exists(page) and os.path.samefile(page, args.file):
            return output.fail(f"the page would overwrite {args.file}: give --html another name")
        recorded = trace(args.file, text, args.expression, args.max_steps, args.helpers, hint)
    except SourceError as error:
        return output.fail_in(args.file, error)
    except TraceError as error:
        return output.fail("; ".join(error.args))
    for line in conclusion(recorded) if page else draw(recorded):
        output.say(*line, stream=sys.stdout)
    if page and not _write_page(recorded, page, args.html):
        return output.EXIT_ERROR
    return output.EXIT_CLEAN if isinstance(recorded.ending, Finished | Cut) else output.EXIT_ERROR


def _write_page(recorded: Trace, path: str, name: str) -> bool:
    content = as_page(recorded).encode("utf-8", "replace")
    try:
        with open(path, "wb") as stream:
            stream.write(content)
    except OSError as error:
        output.fail(f"{name} cannot be written: {error.strerror or error}")
        return False
    output.say(f"Wrote {output.count(len(recorded.steps), 'step')} to {name}.")
    return True
