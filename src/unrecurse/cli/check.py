"""`unrecurse check`: finds recursion without running anything."""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from unrecurse.check import wording
from unrecurse.check.as_json import BaselineError, as_json, known_functions
from unrecurse.check.findings import examine
from unrecurse.check.report import Depth, Finding, Place, Report
from unrecurse.check.review import Review
from unrecurse.check.reviews import Revisit, revisit
from unrecurse.check.sarif import as_sarif
from unrecurse.check.survey import Survey, survey_file
from unrecurse.cli import output
from unrecurse.cli.files import SelectionError, name_in_project, nothing_in, python_files
from unrecurse.rewrite.collector import no_collections
from unrecurse.rewrite.source import SourceError

EXAMPLES = """\
examples:
  unrecurse check src/
  unrecurse check src/ --format json > recursion.json
  unrecurse check src/ --baseline recursion.json      only what is new since then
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
        "--baseline", type=Path, metavar="FILE", help="leave out the cycles in this JSON report"
    )
    parser.add_argument(
        "--context",
        action="append",
        default=[],
        metavar="PATH",
        help="also follow calls through these files, but report no cycle that lies only in them",
    )
    parser.add_argument(
        "--force-exclude", action="store_true", help="apply `exclude` to named files too"
    )


@no_collections()
def execute(args: argparse.Namespace) -> int:
    try:
        known = known_functions(args.baseline) if args.baseline else set()
        named = python_files(args.paths, force_exclude=args.force_exclude)
        if not named and (folders := list(filter(Path.is_dir, map(Path, args.paths)))):
            raise nothing_in(folders)
        files = python_files([*named, *args.context]) if named and args.context else named
    except (SelectionError, BaselineError) as error:
        return output.fail(error)
    results = dict(zip(files, output.map_files(survey_file, files, "Checking"), strict=True))
    asked_for = {*named, *map(Path, args.context)}
    errors = {
        path: error
        for path, error in results.items()
        if isinstance(error, SourceError) and path in asked_for
    }
    name_of = cache(name_in_project)
    surveys = [result for result in results.values() if isinstance(result, Survey)]
    report = _narrowed(examine(surveys, name_of, known, _revisit_all), set(named), known)

    if args.format == "text":
        _print_text(report)
    elif args.format == "json":
        print(json.dumps(as_json(report, errors), indent=2))
    else:
        print(json.dumps(as_sarif(report, errors, name_of), indent=2))
    sys.stdout.flush()
    for path, failure in errors.items():
        output.fail_in(path, failure)
    if not named:
        output.say("Nothing is checked: `exclude` in pyproject.toml covers every named file.")
    elif args.format == "text" and (report.files or not errors):
        output.say(_tally(report))
    if errors:
        return output.EXIT_ERROR
    return output.EXIT_FINDINGS if report.findings else output.EXIT_CLEAN


def _revisit_all(jobs: Sequence[Revisit]) -> list[dict[int, Review]]:
    size = sum(len(text) for job in jobs for text in job.texts.values())
    return output.map_jobs(revisit, jobs, size, "Ranking", chunk=1)


def _narrowed(report: Report, named: Container[Path], known: Container[str]) -> Report:
    """What concerns the named files, and is not in the baseline."""
    findings = [f for f in report.findings if any(m.place.path in named for m in f.members)]
    new = [finding for finding in findings if not finding.is_known]
    catches = [c for c in report.catches if c.place.path in named and c.around.id not in known]
    return replace(report, findings=new, catches=catches, known=len(findings) - len(new))


def _print_text(report: Report) -> None:
    for finding in report.findings:
        _print_finding(finding)
    for catch in report.catches:
        message = f"note: {wording.catch_text(catch)}"
        output.diagnose(*catch.place[:3], message, wording.CATCH_REMEDY, stream=sys.stdout)


def _print_finding(finding: Finding) -> None:
    first = finding.members[0]
    output.diagnose(*first.place[:3], wording.headline(finding), stream=sys.stdout)
    for step in finding.path[:SHOWN_STEPS]:
        _detail(_where(step.place), "dim", wording.step_text(step))
    if len(finding.path) > SHOWN_STEPS:
        _detail("and", "dim", f"{len(finding.path) - SHOWN_STEPS:,} more calls")
    on_path = {step.caller for step in finding.path}
    if others := [member for member in finding.members if member not in on_path]:
        _detail("also in the cycle", "dim", wording.listing(others, first))
    for note in wording.notes(finding):
        _detail(_where(note.place), "dim", note.text)
    _detail("help", "bold cyan", wording.remedy_text(finding))


def _where(place: Place) -> str:
    return f"{place.path}:{place.line}:{place.column}"


def _detail(label: str, style: str, text: str) -> None:
    output.say("  ", (label, style), ": ", text, stream=sys.stdout)


def _tally(report: Report) -> str:
    files = output.count(report.files, "file")
    known = f", besides {report.known:,} in the baseline" if report.known else ""
    if not report.findings:
        return f"No findings in {files}{known}."
    depths = Counter(finding.depth for finding in report.findings)
    names = {
        Depth.INPUT: "input-driven",
        Depth.UNKNOWN: "of unknown depth",
        Depth.SHALLOW: "shallow",
    }
    counts = ", ".join(
        f"{depths[depth]:,} {name}" for depth, name in names.items() if depths[depth]
    )
    return f"Found {output.count(len(report.findings), 'cycle')} in {files}{known}: {counts}."
