"""`%load_ext unrecurse`."""

import sys
from typing import Any

from unrecurse.attach.install.install import install
from unrecurse.runtime.large_stack import overflows
from unrecurse.runtime.options import is_off


def load(shell: Any) -> None:
    install()
    if is_off() or shell.showtraceback.__module__ == __name__:
        return
    show = shell.showtraceback

    def show_briefly(*args: Any, **kwargs: Any) -> Any:
        """IPython reads every frame of a traceback, which for a runaway takes minutes."""
        if error := sys.exception():
            overflows.explain(error)
        return show(*args, **kwargs)

    shell.showtraceback = show_briefly
