"""The `cps` stage as Python: what remains to do after a call is a closure.

return n * fact(n - 1)    =>    def after_fact(result):
                                    return k(n * result)
                                return fact_cps(n - 1, after_fact)
"""

import ast
from collections.abc import Callable

from unrecurse.analysis.syntax import descendants
from unrecurse.ir import nodes as ir
from unrecurse.ir.syntax import call, load
from unrecurse.passes.machine.cps import Continuation
from unrecurse.views.explain.continuations import Continuations
from unrecurse.views.explain.cut import Cut

_DEEPEST_NESTING = 8  # a deeper closure only calls a function that is defined at the top


class AsClosures(Continuations):
    def __init__(self, cut: Cut, bounces: bool):
        super().__init__(cut, bounces)
        self._done, self._ignored = self.fresh("done"), self.fresh("_")
        self._nesting = 0

    def empty_continuation(self) -> ast.expr:
        return load(self._done)

    def give(self, value: ast.expr) -> ast.expr:
        return self.jump_to(self.k, [value])

    def throw(self, handler: ast.expr) -> ast.expr:
        return call(load(self.jump), [handler, load(self.error)])

    def definitions(self) -> ir.Block:
        return [self.function(self._done, ["result"], [self.finishing(load("result"))])]

    def continuation(self, sequel: Continuation) -> tuple[ir.Block, ast.expr]:
        tag, target = self.cut.tag(sequel), sequel.call.target
        name = self.fresh(f"after_{tag}")
        code = [self._closure(name, target.id if target else self._ignored, sequel, self.after)]
        if sequel.handlers:
            failed = self.fresh(f"failed_{tag}")
            code.append(self._closure(failed, self.error, sequel, self.failing))
            code.append(self.do("HANDLERS.append(F)", HANDLERS=self.handlers, F=failed))
        return code, load(name)

    def _closure(
        self, name: str, param: str, sequel: Continuation, write: Callable[..., ir.Block]
    ) -> ir.Stmt:
        self._nesting += 1
        body = write(sequel, outline=self._nesting > _DEEPEST_NESTING)
        self._nesting -= 1
        # Python captures a variable only if the closure reads it and never assigns it.
        uses = [stmt.usage for stmt in ir.walk(body)]
        captured = frozenset().union(*(use.reads for use in uses))
        captured = captured.difference(*(use.touches for use in uses), _loop_targets(body))
        held = [saved for saved in sequel.call.saves if saved not in captured and saved != param]
        return self.function(name, [param], body, held)


def _loop_targets(block: ir.Block) -> set[str]:
    """Since Python 3.12, a comprehension's variable hides an outer one from inner functions."""
    nodes = (n for stmt in ir.walk(block) for root in stmt.syntax() for n in descendants(root))
    targets = (node.target for node in nodes if isinstance(node, ast.comprehension))
    return {n.id for target in targets for n in descendants(target) if isinstance(n, ast.Name)}
