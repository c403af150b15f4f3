"""Inner calls bind their arguments exactly as ordinary calls do."""

import inspect

from unrecurse import unrecurse


@unrecurse
def descend(n: int, /, total: int = 0, *rest, step: int = 1, **extra) -> str:
    """Count down to zero."""
    if n <= 0:
        return f"{total} {rest} {step} {extra}"
    if n % 2:
        return descend(n - 1, total + step, n, step=2, n=n)
    return descend(n - 1, total=total + len(rest) + len(extra) + step)


def case_every_parameter_kind(depth):
    """Omitted parameters reset, and a positional-only name can be a keyword."""
    return descend(depth), descend(depth + 1, 5, 6, 7, step=3, colour="red")


def case_metadata(depth):
    """The name, docstring, module and signature are those of the original."""
    return (
        descend(depth),
        descend.__name__,
        descend.__qualname__,
        descend.__doc__,
        descend.__module__ == __name__,
        str(inspect.signature(descend)),
        inspect.isgeneratorfunction(descend),
    )


def case_mutable_default_is_shared(depth):
    """One default object serves inner calls and later outer calls alike."""

    @unrecurse
    def collect(n, seen=[]):
        seen.append(n)
        if n % 3 == 1:
            collect(n - 1, [])
        elif n:
            collect(n - 1)
        return seen

    first = collect(depth)
    second = collect(2)
    return [first is second, *second]


def case_forwarded_kwargs_are_copied(depth):
    """Each activation owns a fresh kwargs dict and a real args tuple."""
    log = []

    @unrecurse
    def forward(n, *args, **options):
        options["level"] = n
        if n:
            forward(n - 1, *[*args[1:], args[0]], **options)
        log.append(f"{args} {options}")

    forward(depth, "a", "b", "c", mode="fast")
    return log


def case_bad_inner_call(depth):
    """A bad inner call raises CPython's TypeError in the calling activation."""

    @unrecurse
    def walk(n, mistake, *, flag=False):
        if n:
            return walk(n - 1, mistake)
        try:
            if mistake == "missing":
                return walk(0)
            if mistake == "surplus":
                return walk(0, "none", True)
            if mistake == "twice":
                return walk(0, "none", n=1)
            return walk(0, "none", flags=True)
        except TypeError as error:
            return f"TypeError: {error}"

    return [walk(depth, kind) for kind in ("missing", "surplus", "twice", "typo")]


def case_function_attribute(depth):
    """Attributes set on the decorated function are visible from its body."""

    @unrecurse
    def count(n):
        count.calls += 1
        return 0 if n == 0 else count.calls % 3 + count(n - 1)

    count.calls = 0
    return count(depth), count.calls
