"""The shallow path of a converted cycle that needs the driver, which is ten times slower.

The body stands three times, and its call `f(x)` is spelled in turn:

    f                 _ur_f__shallow(79, x)
    _ur_f__shallow    (_ur_f__shallow if budget else _ur_f__deep)(budget - 1, x)
    _ur_f__deep       (yield _ur_twin_of(_ur_f__deep)(0, x))()
"""

import ast
from collections.abc import Iterable

from unrecurse.analysis.scopes import Scope, definition
from unrecurse.analysis.syntax import Function, descendants, docstring
from unrecurse.compiler.driving import flattened
from unrecurse.emit.generator import Callees, drive
from unrecurse.ir.syntax import bare_signature, changed, copy, define, expression, placed
from unrecurse.lower.arguments import accepts, has_stars, may_patch_defaults
from unrecurse.lower.plan import Plan
from unrecurse.runtime.portable import PREFIX

_BUDGET = PREFIX + "budget"


class ShallowDriver:
    def __init__(self, plan: Plan, budget: int, max_depth: int | None):
        self.plan = plan
        self.budget = budget
        self.max_depth = max_depth
        self._named = {member.name: member for member in plan.members}

    def is_possible(self) -> bool:
        """Whether nothing could tell a member from a copy of it under another name."""
        plan = self.plan
        return all(map(self._may_be_copied, plan.members)) and all(
            plan.trusts(site)
            and isinstance(call := site.node, ast.Call)
            and not has_stars(call)
            and accepts(site.targets[0].function, call)
            for site in plan.sites
        )

    def _may_be_copied(self, member: Scope) -> bool:
        given = definition(member).args
        defaults = [value for value in (*given.defaults, *given.kw_defaults) if value]
        return (
            member.kind == "function"
            and member.parent is self.plan.home
            and self.plan.home.kind in ("module", "function")
            and not self.plan.is_cached(member)
            and "__class__" not in member.free  # `super()` takes the first parameter
            and not any(isinstance(node, Function | ast.ClassDef) for node in _inside(member))
            and all(isinstance(value, ast.Constant) for value in defaults)
            and not (defaults and may_patch_defaults(self.plan.module))
        )

    def outermost(self, member: Scope) -> Function:
        node = self._written(member, "SHALLOW", str(self.budget - 1))
        return changed(definition(member), body=node.body)

    def shallow(self, member: Scope) -> ast.stmt:
        node = self._written(member, f"SHALLOW if {_BUDGET} else DEEP", f"{_BUDGET} - 1")
        return self._private(member, "shallow", node)

    def deep(self, member: Scope) -> ast.AST | None:
        """None if the driver cannot take each of the member's calls."""
        node, sites = flattened(self.plan, member)
        if any(getattr(call.func, "id", None) not in self._named for call in sites):
            return None
        self._redirect(sites, "DEEP", "0")
        private = self._private(member, "deep", node)
        driven = drive(private, sites, ast.Constant(self.max_depth), Callees(private.name, False))
        return None if driven.left else driven.node

    def _written(self, member: Scope, callee: str, budget: str) -> Function:
        copies: dict[ast.AST, ast.AST] = {}
        node = copy(definition(member), copies=copies)
        own = (copies[site.node] for site in self.plan.sites if site.caller is member)
        self._redirect((call for call in own if isinstance(call, ast.Call)), callee, budget)
        return node

    def _redirect(self, calls: Iterable[ast.Call], callee: str, budget: str) -> None:
        for call in calls:
            target = self._named[vars(call.func)["id"]]
            shallow, deep = (self.plan.generated(target, role) for role in ("shallow", "deep"))
            call.func = expression(callee, SHALLOW=shallow, DEEP=deep)
            call.args = [expression(budget), *call.args]

    def _private(
        self, member: Scope, role: str, node: Function
    ) -> ast.FunctionDef | ast.AsyncFunctionDef:
        given, arguments = node.args, bare_signature(node.args)
        arguments.posonlyargs.insert(0, ast.arg(_BUDGET))
        arguments.defaults, arguments.kw_defaults = given.defaults, given.kw_defaults
        body = vars(node)["body"][len(docstring(node)) :]
        return placed(
            define(self.plan.generated(member, role), arguments, body, member.is_async), node
        )


def _inside(member: Scope) -> Iterable[ast.AST]:
    return (node for node in descendants(member.node) if node is not member.node)
