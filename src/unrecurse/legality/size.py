"""How large a cycle may be. The driver compiles any size quickly, as it merges nothing."""

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.unsupported import Unsupported

MOST_CALLS = 1200
MOST_NODES = 30_000  # of syntax, apart from names and constants
# A second variant doubles the time to compile, and only pays where the bodies are short.
MOST_CALLS_TO_SPECIALISE = 100


def calls_in(cycle: Cycle) -> int:
    """A call counts once for each function that it may reach, as each gets a guard."""
    return sum(len(site.targets) for site in cycle.sites)


def require_modest_size(cycle: Cycle) -> None:
    first = cycle.members[0].node
    if (calls := calls_in(cycle)) > MOST_CALLS:
        raise Unsupported(first, f"its {calls} calls are more than one loop takes ({MOST_CALLS})")
    if sum(len(member.nodes) for member in cycle.members) > MOST_NODES:
        raise Unsupported(first, "its functions are too long to be merged into one loop")
