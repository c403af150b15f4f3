"""The `unrecurse` command: picks a subcommand, and imports only that one."""

from __future__ import annotations

import os
import sys
from importlib import import_module

from unrecurse.version import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

COMMANDS = {
    "convert": "rewrite recursive functions as loops, in source that stands alone",
    "run": "run a script or module with recursion of any depth",
    "check": "find recursion without running anything",
    "explain": "show each stage of the compiler for a function",
    "trace": "step through a call and its explicit stack",
}

EXAMPLES = """\
examples:
  unrecurse check src/                   list every recursive cycle
  unrecurse convert walk.py --diff       show the file's functions as loops
  unrecurse convert src/ --write         rewrite a whole tree in place
  unrecurse run app.py                   run a program with recursion of any depth
  unrecurse explain walk.py --stage cps  see how the loop is derived
  unrecurse trace fact.py 'fact(4)'      watch the stack grow and shrink

Each command has its own --help."""

# What a shell reports for a process that a signal ended.
EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    chosen = next((word for word in arguments if not word.startswith("-")), None)
    if chosen == "run":
        # Interrupts and broken pipes belong to the user's program.
        if arguments[0] == "run" and arguments[1:] and not arguments[1].startswith("-"):
            from unrecurse.cli.run import start

            return start(arguments[1:])  # without `argparse`, which would double the delay
        return _execute(arguments, chosen)
    try:
        status = _execute(arguments, chosen)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes again at exit, and would complain there.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_BROKEN_PIPE
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    return status


def _execute(arguments: list[str], chosen: str | None) -> int:
    import argparse

    parser = argparse.ArgumentParser(
        prog="unrecurse",
        description="Recursive Python at any depth.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"unrecurse {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(
            name,
            help=summary,
            description=f"{summary.capitalize()}.",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if name == chosen:
            command = import_module(f"unrecurse.cli.{name}")
            command.configure(subparser)
    args = parser.parse_args(arguments)
    status: int = command.execute(args)
    return status
