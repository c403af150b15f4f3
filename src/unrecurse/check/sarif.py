"""A report as SARIF 2.1.0, with all that GitHub's code scanning requires."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote_from_bytes

from unrecurse.check import wording
from unrecurse.check.as_json import Errors, Json
from unrecurse.check.report import Catch, Depth, Finding, Place, Report
from unrecurse.version import __version__

SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
MAX_STEPS = 1_000  # GitHub shows no more of one code flow.


class Rule(NamedTuple):
    level: str
    title: str
    description: str
    help: str


_OVERFLOW = (
    "Python raises RecursionError at about 1,000 levels, so deep input can stop the program."
)
_FIX = (
    "Rewrite the cycle as a loop with `unrecurse convert`, decorate it with `@unrecurse`, or mark "
    "it with `# unrecurse: ignore` if it stays shallow."
)
RULES = {
    "certain-recursion": Rule(
        "warning",
        "Functions call one another by name in a cycle",
        f"These functions call one another by name. {_OVERFLOW}",
        _FIX,
    ),
    "possible-recursion": Rule(
        "note",
        "Calls that are resolved at run time may form a cycle",
        f"These functions may reach one another through methods, tables or operators. {_OVERFLOW}",
        _FIX,
    ),
    "caught-recursion-error": Rule(
        "note",
        "RecursionError is caught around a cycle",
        "This handler relies on the recursion limit, which no longer applies to a cycle once it is "
        "converted or decorated.",
        "If the limit guards against bad input, set it with `max_depth` or `--max-depth`.",
    ),
}


def as_sarif(report: Report, errors: Errors, name_of: Callable[[Path], str]) -> Json:
    """`name_of` gives the path of a file from the root of the repository."""
    log = _Log(name_of)
    notifications = []
    for path, error in errors.items():
        line, column = error.line or 1, max(error.column or 1, 1)
        location = log.location(Place(path, line, column, line, column + 1))
        notifications.append(
            {"level": "error", "message": _message(error.message), "locations": [location]}
        )
    rules = [_rule(name, rule) for name, rule in RULES.items()]
    run = {
        "tool": {"driver": {"name": "unrecurse", "version": __version__, "rules": rules}},
        "invocations": [
            {"executionSuccessful": not errors, "toolExecutionNotifications": notifications}
        ],
        "columnKind": "unicodeCodePoints",
        "results": [*map(log.finding, report.findings), *map(log.catch, report.catches)],
    }
    return {"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(name: str, rule: Rule) -> Json:
    return {
        "id": name,
        "name": name.title().replace("-", ""),
        "shortDescription": {"text": rule.title},
        "fullDescription": {"text": rule.description},
        "help": {"text": rule.help, "markdown": rule.help},
        "defaultConfiguration": {"level": rule.level},
    }


class _Log:
    def __init__(self, name_of: Callable[[Path], str]):
        self.name_of = name_of
        self.seen: Counter[str] = Counter()

    def finding(self, finding: Finding) -> Json:
        first = finding.members[0]
        rule = "certain-recursion" if finding.certain else "possible-recursion"
        level = "warning" if finding.depth is Depth.INPUT else "note"
        notes = "".join(f" {note.text}." for note in wording.notes(finding))
        text = f"{wording.headline(finding)}.{notes} Help: {wording.remedy_text(finding)}."
        logical = [{"fullyQualifiedName": wording.full_name(first), "kind": "function"}]
        steps = [
            {"location": {**self.location(s.place), "message": _message(wording.step_text(s))}}
            for s in finding.path[:MAX_STEPS]
        ]
        return {
            **self._result(rule, level, text, first.id),
            "locations": [{**self.location(first.place), "logicalLocations": logical}],
            "codeFlows": [{"threadFlows": [{"locations": steps}]}],
            "properties": {"remedy": finding.remedy, "depth": finding.depth.name.lower()},
        }

    def catch(self, catch: Catch) -> Json:
        text = f"{wording.catch_text(catch)}: {wording.CATCH_REMEDY}."
        identity = f"{self.name_of(catch.place.path)} catches {catch.around.id}"
        result = self._result("caught-recursion-error", "note", text, identity)
        return {**result, "locations": [self.location(catch.place)]}

    def _result(self, rule: str, level: str, text: str, identity: str) -> Json:
        # GitHub matches the alerts of two runs by this key, so it must not depend on line numbers.
        self.seen[identity] += 1
        digest = hashlib.sha256(os.fsencode(identity)).hexdigest()[:16]
        return {
            "ruleId": rule,
            "ruleIndex": list(RULES).index(rule),
            "level": level,
            "message": _message(text),
            "partialFingerprints": {"primaryLocationLineHash": f"{digest}:{self.seen[identity]}"},
        }

    def location(self, place: Place) -> Json:
        name = self.name_of(place.path)
        uri = Path(name).as_uri() if os.path.isabs(name) else quote_from_bytes(os.fsencode(name))
        region = {
            "startLine": place.line,
            "startColumn": place.column,
            "endLine": place.end_line,
            "endColumn": place.end_column,
        }
        return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def _message(text: str) -> Json:
    # In SARIF, square brackets make links and braces make placeholders.
    escapes = {"[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
    return {"text": text.translate(str.maketrans(escapes))}
