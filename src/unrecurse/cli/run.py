"""`unrecurse run`: a script or module as under `python`, with recursion of any depth."""

import argparse
import os
import sys
from types import TracebackType

import unrecurse
from unrecurse.attach.install import launch
from unrecurse.attach.install.advice import advice
from unrecurse.attach.install.install import install
from unrecurse.attach.install.shadowing import make_way_for
from unrecurse.runtime.runaway import shorten

USAGE = "%(prog)s [-h] [--package NAME]... (SCRIPT | -m MODULE) [ARG...]"
EXAMPLES = """\
examples:
  unrecurse run job.py input.txt              compile the script's own recursion
  unrecurse run --package lark job.py         and make lark stack-safe
  unrecurse run --package pyflakes -m pyflakes big.py"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = USAGE
    parser.epilog = EXAMPLES
    parser.add_argument(
        "--package",
        action="append",
        default=[],
        metavar="NAME",
        help="make this package stack-safe, by the name that `import` takes; may be repeated",
    )
    parser.add_argument(
        "-m", dest="is_module", action="store_true", help="run a module, as `python -m` does"
    )
    parser.add_argument(
        "script",
        nargs=argparse.REMAINDER,
        metavar="SCRIPT",
        help="a file, directory or zip file, or - for stdin; all after it goes to the program",
    )


def execute(args: argparse.Namespace) -> int:
    is_module = args.is_module
    words = args.script[1:] if args.script[:1] == ["--"] else args.script
    if not words:
        return _fail("run needs a script, or -m and a module", 2)
    target = words[0]
    sys.argv = ["-m" if is_module else target, *words[1:]]
    hidden = launch.enter_directory_of(None if is_module else target)
    try:
        install(*args.package)
    except (ImportError, ValueError) as error:
        return _fail(error, 2)
    try:
        code, main = launch.load_module(target) if is_module else launch.load_script(target)
        if is_module:
            sys.argv[0] = str(main.__file__)
        sys.modules["__main__"] = main
        make_way_for(hidden)
        exec(code, vars(main))
    except launch.LaunchError as error:
        return _fail(error, error.status)
    except SystemExit:
        raise
    except BaseException as error:
        # The interpreter reports it, and so chooses the exit status as it always does.
        _report_as_the_programs_own(error)
        raise
    return 0


def _fail(message: object, status: int) -> int:
    from unrecurse.cli.output import fail

    fail(message)
    return status


def _report_as_the_programs_own(error: BaseException) -> None:
    own = os.path.dirname(unrecurse.__file__) + os.sep
    shorten(error)
    traceback = error.__traceback__
    while traceback and traceback.tb_frame.f_code.co_filename.startswith(own):
        traceback = traceback.tb_next
    way_out = advice(error)
    programs_hook = sys.excepthook

    def report(kind: type[BaseException], _error: object, _traceback: TracebackType | None) -> None:
        sys.excepthook = programs_hook
        programs_hook(kind, BaseException.with_traceback(error, traceback), traceback)
        if way_out:
            from unrecurse.cli.output import say

            say(("unrecurse: help", "bold cyan"), ": ", way_out)

    sys.excepthook = report
