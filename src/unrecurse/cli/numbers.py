"""Reads a number on the command line, with or without separators: 10000, 10_000 or 10,000."""

from argparse import ArgumentTypeError


def positive(text: str, most: int | None = None) -> int:
    digits = text.replace("_", "").replace(",", "")
    if not digits.isdecimal() or int(digits) < 1:
        raise ArgumentTypeError(f"must be a whole number, and at least 1, not {text!r}")
    if most and int(digits) > most:
        raise ArgumentTypeError(f"must be at most {most:,}, not {text!r}")
    return int(digits)
