"""A cycle as a textbook would lower it: each recursive call is a statement, and that is all.

    return fib(n - 1) + fib(n - 2)    =>    first = fib(n - 1)
                                            second = fib(n - 2)
                                            return first + second

The compiler's own lowering also guards callees and follows the lifetime of every object, which
would bury the idea. Raises Unsupported for a cycle that is too irregular to be shown this way.
"""

import ast
from dataclasses import dataclass
from string import digits

from unrecurse.analysis.assignments import decorator_names
from unrecurse.analysis.calls import Cycle, Site
from unrecurse.analysis.scopes import Module, Scope, inwards
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.ir import nodes as ir
from unrecurse.ir.flow import bound_before
from unrecurse.ir.program import Names, Procedure, Program, substitute_in
from unrecurse.lower.plan import Plan, Trust
from unrecurse.passes.machine.tail_calls import mark_tail_calls
from unrecurse.passes.optimise.simplify import simplify
from unrecurse.readable.evidence import minds_lifetimes
from unrecurse.readable.tags import result_hint
from unrecurse.views.explain.by_hand import ByHand, passed_by_hand
from unrecurse.views.explain.named_calls import UNKNOWN_CALLEE, NamedCalls, calls_by_name
from unrecurse.views.explain.tags import Tags, tags_in
from unrecurse.views.spans import span_of


@dataclass(frozen=True)
class Plain:
    plan: Plan  # without the closures that have been read as continuations
    program: Program  # tail calls are marked
    tags: Tags
    by_hand: ByHand | None
    assumed: list[str]  # what has been taken for granted, as sentences


def lower_plainly(module: Module, cycle: Cycle) -> Plain:
    members = [m for m in cycle.members if m.parent not in cycle.members and m.kind == "function"]
    inner = {scope for member in members for scope in inwards(member)}
    if not inner.issuperset(cycle.members):
        outsider = next(m for m in cycle.members if m not in inner)
        raise Unsupported(outsider.node, "a lambda is part of its recursion")
    _require_apart(members)
    by_hand = passed_by_hand(members) if _makes_closures(members, cycle) else None
    sites = [s for s in cycle.sites if not (by_hand and calls_by_name(s.node, by_hand.name))]
    plan = Plan(module, Cycle(members, sites), Trust.PARTNERS.within(module, members))
    methods = [_method_of(module, site).name for site in sites if not _is_by_name(plan, site)]
    assumed = [f"`x.{name}(...)` is taken to mean `{name}(x, ...)`." for name in methods]
    if any(minds_lifetimes(module, member) for member in members):
        assumed.append("An argument is taken to be free to die as soon as nothing reads it.")
    written = {name for scope in inner for name in (*scope.used, *scope.bindings)}
    written |= module.root.bindings.keys()
    names, tags = Names(written), tags_in(Cycle(members, sites))
    procedures = [
        NamedCalls(plan, member, names, by_hand, assumed).procedure() for member in members
    ]
    program = Program({each.name: each for each in procedures}, names, _declarations(members), [])
    program = simplify(program)
    if any(map(plan.is_cached, members)):  # each result has yet to be stored
        assumed.append("The cache is left out, to keep the steps short.")
    else:
        program = mark_tail_calls(program)
    for procedure in program.procedures.values():
        _require_bound(procedure)
    return Plain(
        plan, _with_clear_names(program, tags, written), tags, by_hand, list(dict.fromkeys(assumed))
    )


def _declarations(members: list[Scope]) -> list[ast.stmt]:
    shared = ast.Global(sorted({name for m in members for name in m.declared_global}))
    enclosed = ast.Nonlocal(sorted({name for m in members for name in m.declared_nonlocal}))
    return [declaration for declaration in (shared, enclosed) if declaration.names]


def _makes_closures(members: list[Scope], cycle: Cycle) -> bool:
    """Whether a recursive call is given a function that its caller has just made."""
    made = {child.name for member in members for child in member.children}
    calls = (site.node for site in cycle.sites if isinstance(site.node, ast.Call))
    given = (each for call in calls for each in (*call.args, *(k.value for k in call.keywords)))
    return any(isinstance(each, ast.Lambda) or getattr(each, "id", "") in made for each in given)


def _is_by_name(plan: Plan, site: Site) -> bool:
    """Whether the call, or the `map` that makes it, names a member that is never replaced."""
    if site.kind == "map" and isinstance(site.node, ast.Call):
        site = site._replace(node=ast.Call(site.node.args[0], [], []), kind="call")
    return site.targets[0].function in plan.members and plan.trusts(site)


def _method_of(module: Module, site: Site) -> Scope:
    method = site.targets[0].function
    match site.node:
        case ast.Call(ast.Attribute(owner, name)) if site.kind == "call" and method.defining_class:
            namesakes = [function for function in module.functions if function.name == name]
            is_instance = not calls_by_name(owner, "super") and site.targets[0].bound
            if namesakes == [method] and is_instance and not decorator_names(method):
                return method
    raise Unsupported(site.node, UNKNOWN_CALLEE)


def _require_apart(members: list[Scope]) -> None:
    """One member's variable must not hide a global that another uses."""
    variables = {name for member in members for name in member.bindings}
    for member in members:
        if variables & (member.used | member.declared_global) - set(member.bindings):
            raise Unsupported(member.node, "its functions use one name for different things")
    if len({member.name for member in members}) < len(members):
        raise Unsupported(members[0].node, "its functions have the same name")
    if len({member.is_generator for member in members}) > 1:
        raise Unsupported(members[0].node, "only some of its functions are generators")


def _require_bound(procedure: Procedure) -> None:
    for stmt, bound in bound_before(procedure).items():
        if stmt.usage.reads.intersection(procedure.variables) - bound:
            raise Unsupported(procedure.scope.node, "a variable may be read before it is assigned")


def _with_clear_names(program: Program, tags: Tags, written: set[str]) -> Program:
    """Rename the temporaries that remain, so that a call's result is named after the call."""
    labels = {name for name in program.names.taken if name.startswith(".")}
    written = written.union(*(procedure.variables for procedure in program.procedures.values()))
    names = Names(written | labels)

    def renamed(procedure: Procedure) -> ir.Block:
        results: dict[str, set[str]] = {}  # for each temporary, the calls whose result it takes
        for stmt in ir.walk(procedure.body):
            for name in sorted(stmt.usage.touches & program.names.temporaries):
                results.setdefault(name, set())
                if isinstance(stmt, ir.Call):
                    results[name].add("result" if len(tags) == 1 else tags[span_of(stmt.at)])
        own, new = Names(written), dict[str, str]()
        for name, calls in results.items():
            hint = result_hint(min(calls), written) if len(calls) == 1 else name.rstrip(digits)
            new[name] = own.fresh(hint)
        names.taken.update(new.values())
        names.temporaries.update(new.values())
        return substitute_in(procedure.body, new)

    return program.with_bodies(renamed)._replace(names=names)
