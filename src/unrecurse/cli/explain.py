"""`unrecurse explain`: what the compiler makes of a file's recursion, and why."""

import argparse
import json
import sys
from typing import get_args

from unrecurse.cli import output
from unrecurse.rewrite.saving import encode
from unrecurse.rewrite.source import Source, SourceError, check_compiles, read_source
from unrecurse.views.explain.derivation import Subject
from unrecurse.views.explain.report import as_json, as_text
from unrecurse.views.explain.stages import Stage, show_stage
from unrecurse.views.explain.summary import summarise

EXAMPLES = """\
stages:
  raw      the function as a tree, with each recursive call named
  simple   after simplification: tail calls are marked, and accumulators are in
  cps      runnable Python, in which what remains to do after a call is a closure
  defun    runnable Python, in which those closures are constructors and an apply function
  loop     runnable Python, as `unrecurse convert` prints it

examples:
  unrecurse explain walk.py                                each call, frame and stack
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
    parser.add_argument("--stage", choices=get_args(Stage), help="print the code at this stage")
    parser.add_argument("--format", choices=("text", "json"), default="text", help="default: text")


def execute(args: argparse.Namespace) -> int:
    try:
        source = read_source(args.file)
        check_compiles(source.text)
        subject = Subject(source.text, args.function)
        if unknown := subject.unknown_names():
            return output.fail(f"no function is named `{min(unknown)}` in {args.file}")
        if not subject.all_cycles() and not subject.compiled_cycles():
            named = ", ".join(f"`{name}`" for name in args.function)
            output.say(f"No recursion in {f'{named} of ' if named else ''}{args.file}.")
        if args.stage:
            return _print_stage(args, subject, source)
        summaries = summarise(subject)
    except SourceError as error:
        return output.fail_in(args.file, error)
    if args.format == "json":
        print(json.dumps(as_json(summaries), indent=2))
    else:
        for line in as_text(args.file, summaries):
            output.say(*line, stream=sys.stdout)
    return output.EXIT_CLEAN


def _print_stage(args: argparse.Namespace, subject: Subject, source: Source) -> int:
    text, remarks = show_stage(subject, args.stage)
    if args.format == "json":
        print(json.dumps({"stage": args.stage, "code": text}, indent=2))
    elif args.stage in ("raw", "simple"):
        for line in text.split("\n")[:-1]:
            output.say(line, stream=sys.stdout)
    else:
        # In the file's own encoding, which its coding line names.
        sys.stdout.buffer.write(encode(text, source))
    sys.stdout.flush()
    for remark in remarks:
        output.diagnose(args.file, *remark.place, remark.message, remark.help)
    return output.EXIT_CLEAN
