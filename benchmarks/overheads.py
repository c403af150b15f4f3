"""The fixed costs of the decorator, each the best of several fresh processes."""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.tables import Table

PROBES = Path(__file__).with_name("probes")
SCALES = {"ms": 1e3, "µs": 1e6, "ns": 1e9}


def table(scratch: Path, rounds: int) -> Table:
    caches = [scratch / f"cache{number}" for number in range(rounds)]
    *_, cold = _best("first_call.py", caches)
    package, decorator, cached = _best("first_call.py", caches)
    redefined, redefined_and_called, base_case, one_level = _best("each_call.py", caches[:1])
    result = Table(["what", "time"])
    for label, seconds, unit in [
        ("`import unrecurse`", package, "ms"),
        ("`from unrecurse import unrecurse`", decorator, "ms"),
        ("Decorating and first calling a 20-line function, cold", cold, "ms"),
        ("The same, from the cache", cached, "ms"),
        ("Decorating a nested function again", redefined, "µs"),
        ("The same, and calling it once", redefined_and_called, "µs"),
        ("An outermost call that is a base case", base_case, "ns"),
        ("An outermost call that goes one level down", one_level, "ns"),
    ]:
        result.add(label, [seconds * SCALES[unit]], f"{{:.1f}} {unit}")
    return result


def _best(probe: str, caches: list[Path]) -> list[float]:
    """The least of each figure that the probe prints, over one run with each code cache."""
    runs = []
    for cache in caches:
        environment = os.environ | {"UNRECURSE_CACHE_DIR": str(cache)}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
        output = subprocess.check_output([sys.executable, PROBES / probe], env=environment)
        runs.append([float(word) for word in output.split()])
    return [min(figures) for figures in zip(*runs, strict=True)]
