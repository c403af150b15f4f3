"""`install`: any depth for code that cannot be edited."""

from unrecurse.runtime import budget
from unrecurse.runtime.options import is_off


def install(*packages: str, max_depth: int | None = None) -> None:
    """With no names, give this process, its new threads and its Python workers a large stack.

    With names, change only those packages, whether or not they have been imported yet. Each is a
    name that `import` takes, and covers the modules below it. Their logic stays as written; a
    function through which a cycle may pass gains a check that continues the call on a new stack
    segment when the stack is crowded.

    `max_depth` moves the limit at which a recursion is taken for a runaway, for the whole process.
    """
    if max_depth is not None and type(max_depth) is not int:
        raise TypeError(f"max_depth must be an int, not {type(max_depth).__name__!r}")
    if max_depth is not None and max_depth < 1:
        raise ValueError(f"max_depth must be at least 1, not {max_depth}")
    if is_off():
        return
    if packages:
        from unrecurse.attach.install.packages import add_checks

        add_checks(packages)
    budget.process_max_depth = max_depth or budget.process_max_depth
    if not packages:
        _enlarge_stack()


def _enlarge_stack() -> None:
    try:
        from unrecurse.runtime.large_stack import process
    except ImportError as error:  # Python was built without `ctypes`, or is one that we do not know
        import warnings

        advice = "name the packages that recurse instead"
        warnings.warn(f"unrecurse cannot enlarge the stack ({error}); {advice}", stacklevel=3)
        return
    from unrecurse.attach.install import own_limits, reporters, workers

    process.enlarge(budget.process_max_depth)
    workers.include()
    reporters.include()
    own_limits.include()
