"""`unrecurse explain`: how a file's recursion becomes loops, and why."""

import argparse
import json
import sys
from collections.abc import Iterator
from typing import get_args

from unrecurse.cli import output
from unrecurse.rewrite.saving import encode
from unrecurse.rewrite.source import Source, SourceError, check_compiles, read_source
from unrecurse.views.explain import report, story
from unrecurse.views.explain.derivation import Subject
from unrecurse.views.explain.stages import Stage, show_stage
from unrecurse.views.explain.summary import CycleSummary, summarise
from unrecurse.views.text import Line

MOST_STORIES = 4  # a file with more cycles gets only their summaries, unless some are named

EXAMPLES = """\
stages:
  raw      the compiler's own tree, with each recursive call named and `match` as tests
  simple   that tree simplified, with its tail calls marked
  cps      the whole file, runnable: what is left to do after a call is a closure
  defun    the whole file, runnable: those closures are records, and `apply` has their code
  loop     the whole file, as `unrecurse convert` prints it
  llvm     what jit=True gives LLVM to compile, or why it leaves a function to bytecode

examples:
  unrecurse explain walk.py                     how each function becomes a loop, step by step
  unrecurse explain walk.py --brief             only what becomes of each call
  unrecurse explain walk.py --function visit --stage cps
  unrecurse explain walk.py --format json"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    parser.add_argument("file", metavar="FILE", help="a Python file, which is not run")
    parser.add_argument(
        "--function",
        action="append",
        default=[],
        metavar="NAME",
        help="only the cycles of this function or class; may be repeated",
    )
    parser.add_argument("--brief", action="store_true", help="leave out the steps to the loop")
    parser.add_argument("--stage", choices=get_args(Stage), help="print the code at this stage")
    parser.add_argument("--format", choices=("text", "json"), default="text", help="default: text")


def execute(args: argparse.Namespace) -> int:
    try:
        source = read_source(args.file)
        check_compiles(source.text)
        subject = Subject(source.text, args.function)
        if unknown := subject.unknown_names():
            return output.fail(f"no function is named `{min(unknown)}` in {args.file}")
        if args.stage:
            return _print_stage(args, subject, source)
        summaries = summarise(subject)
        if not summaries:
            _say_no_recursion(args)
        if args.format == "json":
            print(json.dumps(report.as_json(summaries), indent=2))
        else:
            for line in _as_text(args, subject, summaries):
                output.say(*line, stream=sys.stdout)
    except SourceError as error:
        return output.fail_in(args.file, error)
    return output.EXIT_CLEAN


def _say_no_recursion(args: argparse.Namespace) -> None:
    named = ", ".join(f"`{name}`" for name in args.function)
    output.say(f"No recursion in {f'{named} of ' if named else ''}{args.file}.")


def _as_text(
    args: argparse.Namespace, subject: Subject, summaries: list[CycleSummary]
) -> Iterator[Line]:
    is_long = len(summaries) > MOST_STORIES and not args.function
    for index, summary in enumerate(summaries):
        if index:
            yield []
        yield from report.as_text(args.file, summary)
        if not args.brief and not is_long:
            yield from story.as_text(subject.document, summary)
    if is_long and not args.brief:
        yield from ([], ["To see how one of these becomes a loop, add --function NAME."])


def _print_stage(args: argparse.Namespace, subject: Subject, source: Source) -> int:
    listing = show_stage(subject, args.stage)
    text = listing.text
    if not subject.all_cycles and text in ("", source.text):
        _say_no_recursion(args)
    if args.format == "json":
        print(json.dumps({"stage": args.stage, "code": text}, indent=2))
    elif args.stage in ("raw", "simple", "llvm"):
        for line in text.split("\n")[:-1]:
            output.say(line, stream=sys.stdout)
    else:
        # In the file's own encoding, which its coding line names.
        sys.stdout.buffer.write(encode(text, source))
    sys.stdout.flush()
    for remark in listing.remarks:
        output.diagnose(args.file, *remark.place, remark.message, remark.help)
    return output.EXIT_CLEAN
