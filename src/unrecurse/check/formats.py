"""A report as JSON, and as SARIF 2.1.0 for code scanning services."""

import os
from pathlib import Path
from urllib.parse import quote_from_bytes

from unrecurse.check import wording
from unrecurse.check.findings import Catch, Finding, Member, Place, Report
from unrecurse.rewrite.source import SourceError
from unrecurse.version import __version__

Json = dict[str, object]
Errors = dict[Path, SourceError]

SARIF_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
RULES = {
    "certain-recursion": ("warning", "Functions call one another by name in a cycle"),
    "possible-recursion": ("note", "Calls that are resolved at run time may form a cycle"),
    "caught-recursion-error": ("note", "RecursionError is caught around a cycle"),
}


def as_json(report: Report, errors: Errors) -> Json:
    return {
        "version": __version__,
        "files": report.files,
        "lines": report.lines,
        "findings": [_json_finding(finding) for finding in report.findings],
        "catches": [
            {
                **_json_place(catch.place),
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


def _json_finding(finding: Finding) -> Json:
    return {
        **_json_member(finding.members[0]),
        "certainty": "certain" if finding.certain else "possible",
        "message": wording.headline(finding),
        "remedy": finding.remedy,
        "help": wording.remedy_text(finding),
        "path": [
            {
                "caller": wording.full_name(step.caller),
                "callee": wording.full_name(step.callee),
                **_json_place(step.place),
                "certain": step.certain,
            }
            for step in finding.path
        ],
        "members": [_json_member(member) for member in finding.members],
    }


def _json_member(member: Member) -> Json:
    return {"function": member.name, "module": member.module, **_json_place(member.place)}


def _json_place(place: Place) -> Json:
    return {"file": str(place.path), "line": place.line, "column": place.column}


def as_sarif(report: Report, errors: Errors) -> Json:
    rules = [
        {"id": name, "shortDescription": {"text": text}, "defaultConfiguration": {"level": level}}
        for name, (level, text) in RULES.items()
    ]
    notifications = [
        {
            "level": "error",
            "message": _message(error.message),
            "locations": [_location(Place(path, error.line or 1, max(error.column or 1, 1)))],
        }
        for path, error in errors.items()
    ]
    run = {
        "tool": {"driver": {"name": "unrecurse", "version": __version__, "rules": rules}},
        "invocations": [
            {"executionSuccessful": not errors, "toolExecutionNotifications": notifications}
        ],
        "columnKind": "unicodeCodePoints",
        "results": [*map(_sarif_finding, report.findings), *map(_sarif_catch, report.catches)],
    }
    return {"$schema": SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}


def _sarif_finding(finding: Finding) -> Json:
    first = finding.members[0]
    rule = "certain-recursion" if finding.certain else "possible-recursion"
    text = f"{wording.headline(finding)}. To fix it, {wording.remedy_text(finding)}."
    logical = [{"fullyQualifiedName": wording.full_name(first), "kind": "function"}]
    steps = [
        {"location": {**_location(step.place), "message": _message(wording.step_text(step))}}
        for step in finding.path
    ]
    return {
        **_result(rule, text),
        "locations": [{**_location(first.place), "logicalLocations": logical}],
        "codeFlows": [{"threadFlows": [{"locations": steps}]}],
        "properties": {"remedy": finding.remedy},
    }


def _sarif_catch(catch: Catch) -> Json:
    text = f"{wording.catch_text(catch)}: {wording.CATCH_REMEDY}."
    return {**_result("caught-recursion-error", text), "locations": [_location(catch.place)]}


def _result(rule: str, text: str) -> Json:
    index = list(RULES).index(rule)
    return {"ruleId": rule, "ruleIndex": index, "level": RULES[rule][0], "message": _message(text)}


def _message(text: str) -> Json:
    # In SARIF, square brackets make links and braces make placeholders.
    escapes = {"[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
    return {"text": text.translate(str.maketrans(escapes))}


def _location(place: Place) -> Json:
    path = place.path
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    uri = path.as_uri() if path.is_absolute() else quote_from_bytes(os.fsencode(path.as_posix()))
    region = {"startLine": place.line, "startColumn": place.column}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}
