"""What the subcommands share: diagnostics, colour, and running jobs on all cores."""

import gc
import os
import signal
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TextIO, TypeVar

from unrecurse.rewrite.source import SourceError

Item = TypeVar("Item")
Result = TypeVar("Result")

EXIT_CLEAN = 0
EXIT_FINDINGS = 1
EXIT_ERROR = 2

# Below this, starting workers costs more than it saves.
PARALLEL_BYTES = 300_000


def wants_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def say(*parts: str | tuple[str, str], stream: TextIO | None = None) -> None:
    """Print a line, by default on stderr. A part is text, or text and its style on a terminal."""
    stream = stream or sys.stderr
    styled = [(part, "") if isinstance(part, str) else part for part in parts]
    styled = [(_printable(text, stream), style) for text, style in styled]
    if wants_colour(stream):
        from rich.console import Console
        from rich.text import Text

        Console(file=stream, soft_wrap=True).print(Text.assemble(*styled))
    else:
        print("".join(text for text, _ in styled), file=stream)


def _printable(text: str, stream: TextIO) -> str:
    """Escape what a file name or a line of source may hold: control codes, unencodable text."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in text)
    encoding = stream.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def diagnose(
    path: str | Path,
    line: int | None,
    column: int | None,
    message: str,
    help: str | None = None,
    *,
    stream: TextIO | None = None,
) -> None:
    """Print the place, the cause and the way out. Lines and columns count from 1."""
    say((_place(path, line, column), "bold"), ": ", message, stream=stream)
    if help:
        say("  ", ("help", "bold cyan"), ": ", help, stream=stream)


def fail(message: object) -> int:
    """Report an error that has no place in a source file, and give the exit status."""
    say(("unrecurse: error", "bold red"), ": ", str(message))
    return EXIT_ERROR


def fail_in(path: str | Path, error: SourceError) -> int:
    """Report a file that cannot be used, and give the exit status."""
    place = _place(path, error.line, error.column)
    say((place, "bold"), ": ", ("error", "bold red"), ": ", error.message)
    return EXIT_ERROR


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _place(path: str | Path, line: int | None, column: int | None) -> str:
    return ":".join(str(part) for part in (path, line, line and column) if part)


def map_files(job: Callable[[Path], Result], files: Sequence[Path], verb: str) -> list[Result]:
    return map_jobs(job, files, sum(map(_size, files)), verb, chunk=8)


def map_jobs(
    job: Callable[[Item], Result], items: Sequence[Item], size: int, verb: str, chunk: int
) -> list[Result]:
    """Run `job` on each item, on all cores if the `size` of their source makes that pay.

    A worker takes up to `chunk` items at once. The job, the items and the results must pickle.
    """
    workers = min(_cores(), len(items))
    if workers < 2 or size < PARALLEL_BYTES:
        return [job(item) for item in items]
    from concurrent.futures import ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, initializer=_start_worker)
    try:
        results = pool.map(job, items, chunksize=min(chunk, 1 + len(items) // (workers * 16)))
        return list(_with_progress(results, len(items), verb))
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    # Only the parent answers Ctrl-C, so that the workers print no tracebacks.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A collection would touch, and so copy, every object that a fork has shared with the parent.
    gc.freeze()


def _with_progress(results: Iterable[Result], total: int, verb: str) -> Iterable[Result]:
    if not sys.stderr.isatty():
        return results
    from rich.console import Console
    from rich.progress import track

    return track(results, verb, total=total, console=Console(stderr=True), transient=True)


def _cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return min(os.cpu_count() or 1, 61)  # Windows cannot wait on more workers.


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except OSError:
        return 0
