"""Says what to do about a RecursionError that ended `unrecurse run`."""

from unrecurse.attach.install.import_hook import finder
from unrecurse.attach.install.install import OUR_OWN
from unrecurse.runtime.runaway import is_runaway

# Fewer frames of one function than this are the way in, not the cycle.
REPEATS = 8


def advice(error: BaseException) -> str | None:
    overflow = _overflow_behind(error)
    if overflow is None or is_runaway(overflow):
        return None
    packages = _unchecked_packages(overflow)
    if not packages:
        return None
    options = " ".join(f"--package {package}" for package in packages)
    return f"the recursion is in {' and '.join(packages)}; add {options}"


def _overflow_behind(error: BaseException) -> RecursionError | None:
    """The first RecursionError in a chain of errors, as libraries often wrap it in their own."""
    chain = {}
    link: BaseException | None = error
    while link is not None and id(link) not in chain:
        chain[id(link)] = link
        link = link.__cause__ or link.__context__
    return next(
        (each for each in reversed(chain.values()) if isinstance(each, RecursionError)), None
    )


def _unchecked_packages(error: RecursionError) -> list[str]:
    activations: dict[tuple[str, int], int] = {}
    entry = error.__traceback__
    while entry is not None:
        names = entry.tb_frame.f_globals
        if names.get("__name__") != "__main__" and (spec := names.get("__spec__")):
            function = spec.name, id(entry.tb_frame.f_code)
            activations[function] = activations.get(function, 0) + 1
        entry = entry.tb_next
    packages = (
        module.partition(".")[0]
        for (module, _), count in activations.items()
        if count >= REPEATS and not finder.covers(module)
    )
    return [package for package in dict.fromkeys(packages) if package not in OUR_OWN]
