"""Remembers, for one outermost call, which method a visitor's `getattr` finds for each type.

    callee = getattr(self, "visit_" + type(node).__name__)    =>    method = methods[type(node)]
                                                                    <or else as before>

An ordinary call may rebind anything, so it empties the tables. A cycle that makes other unknown
calls would be emptying them all the time, and does without.
"""

import ast
from collections import Counter

from unrecurse.analysis.calls import Cycle, Site
from unrecurse.analysis.decorators import decorators, wrappers
from unrecurse.analysis.scopes import Module, Scope, enclosing, position, statements_of
from unrecurse.analysis.syntax import descendants, path_of
from unrecurse.ir.syntax import copy, expression, load
from unrecurse.legality.introspection import reads_own_frame
from unrecurse.legality.placement import sites_of
from unrecurse.lower.plan import Plan
from unrecurse.lower.prepare import Prepared


def memo_key(module: Module, scope: Scope, callee: ast.expr) -> ast.expr | None:
    """What the look-up of a method depends on, apart from its receiver."""
    match callee:
        case ast.Attribute(ast.Name(), name):
            return ast.Constant(name)
        case ast.Call(function, [ast.Name(receiver), spelled, *default], []) if module.origin(
            function, scope
        ) == "builtins.getattr" and all(
            _is_steady_default(module, receiver, value) for value in default
        ):
            return _type_named(module, scope, spelled)
    return None


def callee_of(module: Module, site: Site) -> ast.expr:
    """What a site calls, in one expression even if it is `method = getattr(...); method(node)`."""
    scope = site.caller
    written: ast.expr = vars(site.node)["func"]
    *steps, last = statements_of(scope) or [ast.Pass()]
    if not 0 < len(steps) <= 2 or getattr(last, "value", None) is not site.node:
        return written
    uses = Counter(node.id for node in descendants(scope.node) if isinstance(node, ast.Name))
    names = [_assigned(step) for step in steps]
    if all(uses[name] == 2 and len(scope.bindings.get(name, ())) == 1 for name in names):
        callee = _joined(steps, written)
        if isinstance(callee, ast.Call) and memo_key(module, scope, callee):
            return callee
    return written


def _assigned(step: ast.stmt) -> str:
    match step:
        case ast.Assign([ast.Name(name)]):
            return name
    return ""


def _joined(steps: list[ast.stmt], callee: ast.expr) -> ast.expr | None:
    for step in reversed(steps):
        reads = [node for node in descendants(callee) if path_of(node) == _assigned(step)]
        if not reads:
            return None
        callee = copy(callee, {reads[0]: vars(step)["value"]})
    return callee


def join_steps(plan: Plan, member: Scope, prepared: Prepared) -> None:
    """Spell the member's look-up in one expression, if it takes several steps."""
    for site in plan.sites if plan.remembers else ():
        if site.caller is member and callee_of(plan.module, site) is not vars(site.node)["func"]:
            call = vars(prepared.copies[site.node])
            call["func"] = _joined(prepared.body[:-1], call["func"])
            del prepared.body[:-1]


def _is_steady_default(module: Module, receiver: str, value: ast.expr) -> bool:
    """A constant, or what can only be one of the receiver's methods."""
    match value:
        case ast.Attribute(ast.Name(owner), name) if owner == receiver:
            named = (function for function in module.functions if function.name == name)
            return name not in module.stored_attributes and not any(
                wrappers(module, f) for f in named
            )
    return isinstance(value, ast.Constant)


def calls_one_method_by_name(plan: Plan) -> bool:
    """Whether the table that such calls share can only ever hold one entry."""
    found = {
        (callee.attr, target.function)
        for site in plan.sites
        if isinstance(callee := vars(site.node)["func"], ast.Attribute)
        for target in site.targets
    }
    return len(found) == 1


def may_look_up(plan: Plan, attribute: str) -> bool:
    """Whether the tables may stand for a look-up of this attribute."""

    def finds(callee: ast.expr) -> bool:
        if not isinstance(callee, ast.Call):
            return getattr(callee, "attr", None) == attribute
        texts = (n.value for n in descendants(callee) if isinstance(n, ast.Constant))
        return any(attribute.startswith(text) for text in texts if isinstance(text, str))

    return any(finds(callee_of(plan.module, site)) for site in plan.sites)


def _type_named(module: Module, scope: Scope, spelled: ast.expr) -> ast.expr | None:
    match spelled:
        case ast.BinOp(ast.Constant(), ast.Add(), name) | ast.JoinedStr(
            [ast.Constant(), ast.FormattedValue(name, -1, None)]
        ):
            match name:
                case ast.Attribute(ast.Call(function, [ast.Name(value)], []), "__name__") if (
                    module.origin(function, scope) == "builtins.type"
                ):
                    return expression("type(X)", X=value)
                case ast.Attribute(ast.Attribute(ast.Name(value), "__class__"), "__name__"):
                    return expression("X.__class__", X=load(value))
    return None


def with_leaves(module: Module, cycle: Cycle) -> Cycle | None:
    """The cycle with the visitor's handlers that make no call, or None if it is no visitor."""
    callees = [(site.caller, callee_of(module, site)) for site in cycle.sites]
    if not any(isinstance(c, ast.Call) and memo_key(module, scope, c) for scope, c in callees):
        return None
    all_sites = sites_of(module)
    found = {site.node: site for site in all_sites}
    others = (
        site for site in all_sites if site.kind == "call" and site.caller not in cycle.members
    )
    # Each function belongs to one cycle, so a handler that two visitors share stays out of both.
    taken = {site.caller for site in all_sites}.union(
        target.function
        for site in others
        if isinstance(callee_of(module, site), ast.Call)
        for target in site.targets
    )
    home, leaves, sites = enclosing(cycle.members[0]), set[Scope](), []
    for site in cycle.sites:
        callee = callee_of(module, site)
        if isinstance(callee, ast.Call) and memo_key(module, site.caller, callee):
            more = [
                target
                for target in found.get(site.node, site).targets
                if target.bound
                and target not in site.targets
                and _is_leaf(module, target.function, home, taken)
            ]
            leaves.update(target.function for target in more)
            site = site._replace(targets=[*more, *site.targets])
        sites.append(site)
    return Cycle(sorted({*cycle.members, *leaves}, key=lambda m: position(m.node)), sites)


def _is_leaf(module: Module, function: Scope, home: Scope, taken: set[Scope]) -> bool:
    is_plain = function.kind == "function" and not (function.is_generator or function.is_async)
    return (
        is_plain
        and function not in taken
        and enclosing(function) is home
        and not decorators(module, function)
        and not reads_own_frame(module, function, ())
    )
