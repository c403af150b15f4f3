"""Says which packages to name, when a RecursionError has ended `unrecurse run`."""

from collections import Counter
from traceback import walk_tb

from unrecurse.attach.install.packages import OUR_OWN, is_covered
from unrecurse.runtime.large_stack import this_thread
from unrecurse.runtime.runaway import chain_of, is_runaway

# A function with fewer frames than this only leads to the recursion, and is no part of it.
REPEATS = 8


def advice(error: BaseException) -> str | None:
    chain = chain_of(error)
    if this_thread.is_large or any(map(is_runaway, chain)):
        return None
    packages = _unchecked_packages(chain)
    if not packages:
        return None
    options = " ".join(f"--package {package}" for package in packages)
    return f"the recursion is in {' and '.join(packages)}; add {options}"


def _unchecked_packages(chain: list[BaseException]) -> list[str]:
    """A handler may replace the error at any level, so its frames are spread over the chain."""
    frames = dict.fromkeys(frame for link in chain for frame, _ in walk_tb(link.__traceback__))
    activations = Counter(
        (spec.name, id(frame.f_code))
        for frame in frames
        if frame.f_globals.get("__name__") != "__main__"
        and (spec := frame.f_globals.get("__spec__"))
    )
    packages = (
        module.partition(".")[0]
        for (module, _), count in activations.items()
        if count >= REPEATS and not is_covered(module)
    )
    return [package for package in dict.fromkeys(packages) if package not in OUR_OWN]
