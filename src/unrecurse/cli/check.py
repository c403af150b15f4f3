"""`unrecurse check`: finds recursion without running anything."""

import argparse
import json
import sys

from unrecurse.check import wording
from unrecurse.check.findings import Finding, Report, examine
from unrecurse.check.formats import as_json, as_sarif
from unrecurse.check.memory import one_collection
from unrecurse.check.survey import Survey, survey_file
from unrecurse.cli import output
from unrecurse.cli.files import SelectionError, python_files
from unrecurse.rewrite.source import SourceError

EXAMPLES = """\
examples:
  unrecurse check src/
  unrecurse check walk.py --format json
  unrecurse check . --format sarif > unrecurse.sarif

A `# unrecurse: ignore` comment on a def, a class or a call hides its cycle. Folders are searched
without what .gitignore and `exclude` under [tool.unrecurse] in pyproject.toml leave out.

exit status: 0 no findings, 1 findings, 2 errors"""

SHOWN_STEPS = 12


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a Python file or a folder")
    parser.add_argument(
        "--format", choices=("text", "json", "sarif"), default="text", help="default: text"
    )
    parser.add_argument(
        "--force-exclude", action="store_true", help="apply `exclude` to named files too"
    )


@one_collection()
def execute(args: argparse.Namespace) -> int:
    try:
        files = python_files(args.paths, force_exclude=args.force_exclude)
    except SelectionError as error:
        return output.fail(error)
    results = dict(zip(files, output.map_files(survey_file, files, "Checking"), strict=True))
    errors = {path: error for path, error in results.items() if isinstance(error, SourceError)}
    report = examine([result for result in results.values() if isinstance(result, Survey)])

    if args.format == "text":
        _print_text(report)
    else:
        document = (as_json if args.format == "json" else as_sarif)(report, errors)
        print(json.dumps(document, indent=2))
    sys.stdout.flush()
    for path, failure in errors.items():
        output.fail_in(path, failure)
    if args.format == "text" and (report.files or not errors):
        output.say(_tally(report))
    if errors:
        return output.EXIT_ERROR
    return output.EXIT_FINDINGS if report.findings else output.EXIT_CLEAN


def _print_text(report: Report) -> None:
    for finding in report.findings:
        _print_finding(finding)
    for catch in report.catches:
        message = f"note: {wording.catch_text(catch)}"
        output.diagnose(*catch.place, message, wording.CATCH_REMEDY, stream=sys.stdout)


def _print_finding(finding: Finding) -> None:
    first = finding.members[0]
    output.diagnose(*first.place, wording.headline(finding), stream=sys.stdout)
    for step in finding.path[:SHOWN_STEPS]:
        _detail(":".join(map(str, step.place)), "dim", wording.step_text(step))
    if len(finding.path) > SHOWN_STEPS:
        _detail("and", "dim", f"{len(finding.path) - SHOWN_STEPS:,} more calls")
    if others := finding.members[len(finding.path) :]:
        _detail("also in the cycle", "dim", wording.listing(others, first))
    _detail("help", "bold cyan", wording.remedy_text(finding))


def _detail(label: str, style: str, text: str) -> None:
    output.say("  ", (label, style), ": ", text, stream=sys.stdout)


def _tally(report: Report) -> str:
    files = output.count(report.files, "file")
    if not report.findings:
        return f"No findings in {files}."
    certain = sum(finding.certain for finding in report.findings)
    possible = len(report.findings) - certain
    cycles = output.count(len(report.findings), "cycle")
    return f"Found {cycles} in {files}: {certain:,} certain, {possible:,} possible."
