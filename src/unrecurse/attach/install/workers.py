"""Has each Python worker call `install()` as it starts. Forked workers inherit a large stack.

Each library is changed where it launches a worker. A variable in the environment would reach
every other child program too.
"""

from __future__ import annotations

import os
import sys

import unrecurse
from unrecurse.attach.install.wrapping import wrap_when_imported
from unrecurse.runtime import budget

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from unrecurse.attach.install.wrapping import Function


def include() -> None:
    for library in "multiprocessing", "loky.backend", "joblib.externals.loky.backend":
        wrap_when_imported(f"{library}.spawn", "get_preparation_data", _in_preparation_data)
    wrap_when_imported("multiprocessing.util", "spawnv_passfds", _in_fork_server)
    wrap_when_imported("execnet.gateway_io", "popen_args", _in_execnet_command)  # pytest-xdist


def _first_line() -> str:
    """Code that calls `install()`. It runs before the worker has this process's `sys.path`."""
    home = os.path.dirname(os.path.dirname(unrecurse.__file__))
    return (
        f"import sys; sys.path.append({home!a}); import unrecurse; sys.path.pop(); "
        f"unrecurse.install(max_depth={budget.process_max_depth}); del unrecurse; "
    )


class _RunsWhenUnpickled:
    def __reduce__(self) -> tuple[Any, ...]:
        return exec, (_first_line(), {})


def _in_preparation_data(get_data: Function) -> Function:
    """A worker unpickles this data before it imports the main module or reads its task."""
    return lambda *args, **kwargs: {**get_data(*args, **kwargs), "unrecurse": _RunsWhenUnpickled()}


def _in_fork_server(spawn: Function) -> Function:
    """The server imports the main module on behalf of all its workers."""

    def spawn_with_install(path: Any, args: list[Any], *rest: Any) -> Any:
        is_server = "multiprocessing.forkserver" in _code_in(args)
        return spawn(path, _with_first_line(args) if is_server else args, *rest)

    return spawn_with_install


def _in_execnet_command(get_command: Function) -> Function:
    def get_command_with_install(*args: Any) -> Any:
        command = get_command(*args)
        is_this_python = command[0] == sys.executable and _code_in(command)
        return _with_first_line(command) if is_this_python else command

    return get_command_with_install


def _code_in(command: list[Any]) -> str:
    return str(command[command.index("-c") + 1]) if "-c" in command[:-1] else ""


def _with_first_line(command: list[Any]) -> list[Any]:
    at = command.index("-c") + 1
    return [*command[:at], _first_line() + command[at], *command[at + 1 :]]
