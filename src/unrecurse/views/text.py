"""Text as both views print it."""

from collections.abc import Iterable, Sequence

Line = Sequence[str | tuple[str, str]]  # text, or text and its style on a terminal


def clipped(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def listed(words: Iterable[str]) -> str:
    """As in "a, b and c"."""
    *others, last = [*words] or [""]
    return f"{', '.join(others)} and {last}" if others else last
