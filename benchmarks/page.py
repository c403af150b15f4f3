"""Puts tables into docs/performance.md, each between the two comments that bear its name."""

import re
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
PAGE = DOCS / "performance.md"
CHART = DOCS / "speed.svg"


def write(name: str, text: str) -> None:
    start, end = f"<!-- {name} -->", f"<!-- end of {name} -->"
    place = re.compile(f"{re.escape(start)}.*?{re.escape(end)}", re.DOTALL)
    page, count = place.subn(lambda _: f"{start}\n\n{text}\n\n{end}", PAGE.read_text("utf-8"))
    if count != 1:
        raise LookupError(f"{PAGE} has no place for {name!r}")
    PAGE.write_text(page, "utf-8")
