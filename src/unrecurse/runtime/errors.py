"""Passes an exception on from one stack to another."""


def raise_unchanged(box: list[BaseException]) -> None:
    """Raise the error in `box` as if it had never stopped: `raise` alone replaces its context."""
    error = box.pop()
    context = error.__context__
    try:
        raise error
    finally:
        BaseException.__setattr__(error, "__context__", context)  # it may be frozen
        del error
