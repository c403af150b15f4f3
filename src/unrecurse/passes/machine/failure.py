"""The variables to release when an exception ends the activation that is running."""

import ast
from collections.abc import Mapping

from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Names
from unrecurse.ir.syntax import expression, load, pack
from unrecurse.passes.facts.mortality import Mortality


class Failure:
    """Procedures share their variables, so each list covers all procedures, in order of release.

    Where two of them would free the same variables in different orders, the machine notes which
    procedure is running.
    """

    def __init__(self, names: Names, mortality: Mapping[str, Mortality], is_exact: bool):
        self.temporaries = [name for own in mortality.values() for name in own.temporaries]
        self.variables = list(dict.fromkeys(n for own in mortality.values() for n in own.variables))
        self._orders = [own.variables for own in mortality.values()]
        self._numbers = {procedure: number for number, procedure in enumerate(mortality)}
        place = {name: index for index, name in enumerate(self.variables)}
        agree = all(sorted(order, key=place.__getitem__) == [*order] for order in self._orders)
        self._running = names.fresh("running") if is_exact and not agree else ""

    def entering(self, procedure: str) -> ir.Block:
        """Notes that this procedure is running. It goes wherever one starts or is resumed."""
        number = ast.Constant(self._numbers[procedure])
        return [ir.let(self._running, number)] if self._running else []

    def held(self) -> ast.expr:
        """A tuple of the variables' values, reversed because a tuple frees its last item first."""
        if not self._running:
            return pack(map(load, reversed(self.variables)))
        each = pack(pack(map(load, reversed(order))) for order in self._orders)
        return expression("EACH[RUNNING]", EACH=each, RUNNING=self._running)
