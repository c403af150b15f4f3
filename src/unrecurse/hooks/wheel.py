"""Converts the files of a wheel, as a build hook's settings say."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from unrecurse.cli import output
from unrecurse.cli.converting import report
from unrecurse.cli.converting.batch import Settings, convert_batch, read_files
from unrecurse.cli.converting.choice import Chosen, by_name
from unrecurse.cli.files import SUFFIXES, SelectionError, is_excluded
from unrecurse.compiler.target import Style

_OURS = ("style", "max-depth", "functions")
_HATCHLINGS = (
    "dependencies",
    "enable-by-default",
    "require-runtime-dependencies",
    "require-runtime-features",
)


class BuildError(ValueError):
    def __init__(self, cause: object):
        super().__init__(f"unrecurse build hook: {cause}")


def converted_files(files: list[Path], config: Mapping[str, Any]) -> dict[Path, bytes]:
    """The files that change, and the new ones. Recursion that is left is only reported."""
    _check(config)
    try:
        batch = read_files(f for f in files if f.suffix in SUFFIXES and not is_excluded(f))
        requests = [by_name(name, batch.texts) for name in config.get("functions", ())]
    except SelectionError as error:
        raise BuildError(error) from None
    if not batch.sources and not batch.errors:
        raise BuildError("the wheel has no Python files to convert")
    convert_batch(
        batch, Settings(config.get("style", "fast"), config.get("max-depth"), Chosen.of(requests))
    )
    report.remark_on_unmet(batch, requests)
    report.tell(batch)
    output.say("unrecurse: ", report.tally(batch, "changed"))
    if batch.errors:
        path, failure = next(iter(batch.errors.items()))
        raise BuildError(f"{path}: {failure}; mend it, or list it in [tool.unrecurse] `exclude`")
    return batch.changes


def _check(config: Mapping[str, Any]) -> None:
    if unknown := sorted(config.keys() - {*_OURS, *_HATCHLINGS}):
        raise BuildError(f"`{unknown[0]}` is not one of its settings: {', '.join(_OURS)}")
    if config.get("style", "fast") not in get_args(Style):
        raise BuildError(f"`style` must be one of {', '.join(get_args(Style))}")
    if type(depth := config.get("max-depth", 1)) is not int or depth < 1:
        raise BuildError("`max-depth` must be a positive whole number")
    names = config.get("functions", [])
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise BuildError("`functions` must be a list of strings")
