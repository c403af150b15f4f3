"""Writes a report as JSON, and reads one back as a baseline."""

import json
from pathlib import Path

from unrecurse.check import wording
from unrecurse.check.report import Finding, Member, Note, Place, Report
from unrecurse.rewrite.source import SourceError
from unrecurse.version import __version__

Json = dict[str, object]
Errors = dict[Path, SourceError]


class BaselineError(Exception):
    """Its text is one line that names the file and the cause."""


def known_functions(path: Path) -> set[str]:
    """The ids of all the functions in a report that `--format json` has printed."""
    try:
        findings = json.loads(path.read_bytes())["findings"]
        return {member["id"] for finding in findings for member in finding["members"]}
    except OSError as error:
        cause = f"{path}: {error.strerror}"
    except json.JSONDecodeError as error:
        cause = f"{path}:{error.lineno}: not JSON ({error.msg})"
    except (ValueError, KeyError, TypeError):
        cause = f"{path}: not a report of `unrecurse check`"
    raise BaselineError(f"{cause}: make it with `unrecurse check --format json > {path}`")


def as_json(report: Report, errors: Errors) -> Json:
    return {
        "version": __version__,
        "files": report.files,
        "lines": report.lines,
        "known": report.known,
        "findings": [_finding(finding) for finding in report.findings],
        "catches": [
            {
                **_place(catch.place),
                "function": catch.around.name,
                "message": wording.catch_text(catch),
            }
            for catch in report.catches
        ],
        "errors": [
            {"file": str(path), "line": e.line, "column": e.column, "message": e.message}
            for path, e in errors.items()
        ],
    }


def _finding(finding: Finding) -> Json:
    return {
        **_member(finding.members[0]),
        "depth": finding.depth.name.lower(),
        "sign": _note(finding.sign),
        "obstacle": _note(finding.obstacle),
        "certainty": "certain" if finding.certain else "possible",
        "message": wording.headline(finding),
        "remedy": finding.remedy,
        "help": wording.remedy_text(finding),
        "path": [
            {
                "caller": wording.full_name(step.caller),
                "callee": wording.full_name(step.callee),
                **_place(step.place),
                "certain": step.certain,
            }
            for step in finding.path
        ],
        "members": [_member(member) for member in finding.members],
    }


def _note(note: Note | None) -> Json | None:
    return {**_place(note.place), "message": note.text} if note else None


def _member(member: Member) -> Json:
    names = {"function": member.name, "module": member.module, "id": member.id}
    return {**names, **_place(member.place)}


def _place(place: Place) -> Json:
    return {"file": str(place.path), "line": place.line, "column": place.column}
