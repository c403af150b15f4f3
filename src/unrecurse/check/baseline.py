"""The functions that an earlier report has listed."""

import json
from pathlib import Path


class BaselineError(Exception):
    """Its text is one line that names the file and the cause."""


def known_functions(path: Path) -> set[str]:
    """The ids in a report that `--format json` has printed."""
    make = f"make it with `unrecurse check --format json > {path}`"
    try:
        findings = json.loads(path.read_bytes())["findings"]
        return {member["id"] for finding in findings for member in finding["members"]}
    except OSError as error:
        raise BaselineError(f"{path}: {error.strerror}: {make}") from None
    except json.JSONDecodeError as error:
        raise BaselineError(f"{path}:{error.lineno}: not JSON ({error.msg}): {make}") from None
    except (ValueError, KeyError, TypeError):
        raise BaselineError(f"{path}: not a report of `unrecurse check`: {make}") from None
