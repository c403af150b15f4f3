"""`unrecurse run`: a script, module or command as under `python`, with recursion of any depth."""

from __future__ import annotations

import os
import sys
from types import TracebackType

import unrecurse
from unrecurse.attach.install import launch
from unrecurse.attach.install.install import install
from unrecurse.attach.install.shadowing import make_way_for
from unrecurse.runtime import large_stack, options
from unrecurse.runtime.large_stack import overflows
from unrecurse.runtime.runaway import chain_of, shorten

TYPE_CHECKING = False
if TYPE_CHECKING:
    import argparse
    from collections.abc import Sequence

USAGE = """\
%(prog)s [-h] [--jit] [--max-depth N] [--package NAME]...
                     (SCRIPT | -m MODULE | COMMAND) [ARG...]"""
EXAMPLES = """\
examples:
  unrecurse run job.py input.txt         any depth in the whole process
  unrecurse run flake8 big.py            the same for an installed command
  unrecurse run --package lark job.py    change only lark and the script"""


def configure(parser: argparse.ArgumentParser) -> None:
    from argparse import REMAINDER

    parser.usage = USAGE
    parser.epilog = EXAMPLES
    parser.add_argument(
        "--jit", action="store_true", help="compile the script's cycles to machine code"
    )
    parser.add_argument(
        "--max-depth",
        metavar="N",
        help="where runaway recursion raises RecursionError; also lifts its limit on memory",
    )
    parser.add_argument(
        "--package",
        action="append",
        default=[],
        metavar="NAME",
        help="in place of a large stack, add depth checks to this package; may be repeated",
    )
    parser.add_argument(
        "-m", dest="is_module", action="store_true", help="run a module, as `python -m` does"
    )
    parser.add_argument(
        "script",
        nargs=REMAINDER,
        metavar="SCRIPT",
        help="a file, directory, zip file or command, or - for stdin; the rest goes to it",
    )


def execute(args: argparse.Namespace) -> int:
    from argparse import ArgumentTypeError

    from unrecurse.cli.numbers import positive

    words = args.script[1:] if args.script[:1] == ["--"] else args.script
    if not words:
        return _fail("run needs a script, a command, or -m and a module", 2)
    try:
        max_depth = None if args.max_depth is None else positive(args.max_depth)
    except ArgumentTypeError as error:
        return _fail(f"--max-depth {error}", 2)
    options.jit |= args.jit
    return start(words, args.is_module, args.package, max_depth)


def start(
    words: list[str],
    is_module: bool = False,
    packages: Sequence[str] = (),
    max_depth: int | None = None,
) -> int:
    """`words` are the program's name and its arguments."""
    try:
        target, command = (words[0], None) if is_module else launch.find_command(words[0])
    except launch.LaunchError as error:
        return _fail(error, error.status)
    if options.jit and not options.is_off():
        try:
            __import__("unrecurse.attach.decorator.machine_code")
        except ImportError as error:  # it says how to install what is missing
            return _fail(error, 2)
    sys.argv = ["-m" if is_module else target, *words[1:]]
    if not packages:
        install(max_depth=max_depth)  # before the program's folder can hide what it imports
    hidden = launch.enter_directory_of(None if is_module else target, command is not None)
    try:
        if packages:
            install(*packages, max_depth=max_depth)
    except (ImportError, ValueError) as error:
        return _fail(error, 2)
    try:
        if command:
            code, main = launch.load_source(command, target)
        else:
            code, main = launch.load_module(target) if is_module else launch.load_script(target)
        if is_module:
            sys.argv[0] = str(main.__file__)
        sys.modules["__main__"] = main
        make_way_for(hidden)
        if large_stack.is_everywhere:
            from unrecurse.runtime.large_stack.frame_room import in_large_chunk  # needs `ctypes`

            in_large_chunk(exec, code, vars(main))
        else:
            exec(code, vars(main))
    except launch.LaunchError as error:
        return _fail(error, error.status)
    except SystemExit:
        raise
    except BaseException as error:
        # The interpreter reports it, and so chooses the exit status as it always does.
        _report_as_the_programs_own(error, has_large_stack=not packages)
        raise
    return 0


def _fail(message: object, status: int) -> int:
    from unrecurse.cli.output import fail

    fail(message)
    return status


def _report_as_the_programs_own(error: BaseException, has_large_stack: bool) -> None:
    own = os.path.dirname(unrecurse.__file__) + os.sep
    way_out = None
    if not options.is_off() and any(isinstance(link, RecursionError) for link in chain_of(error)):
        from unrecurse.attach.install.advice import advice

        way_out = advice(error)
        if has_large_stack:
            overflows.explain(error)
    shorten(error)
    traceback = error.__traceback__
    while traceback and traceback.tb_frame.f_code.co_filename.startswith(own):
        traceback = traceback.tb_next
    programs_hook = sys.excepthook

    def report(kind: type[BaseException], _error: object, _traceback: TracebackType | None) -> None:
        sys.excepthook = programs_hook
        programs_hook(kind, BaseException.with_traceback(error, traceback), traceback)
        if way_out:
            from unrecurse.cli.output import say

            say(("unrecurse: help", "bold cyan"), ": ", way_out)

    sys.excepthook = report
