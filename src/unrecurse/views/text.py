"""Text as both views print it."""

Line = list[str | tuple[str, str]]  # text, or text and its style on a terminal


def clipped(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."
