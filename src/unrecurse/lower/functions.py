"""Whole functions and cycles to raw IR."""

import ast
import itertools

from unrecurse.analysis.calls import Cycle, Site
from unrecurse.analysis.scopes import Scope, definition, inwards, outwards
from unrecurse.analysis.syntax import Comprehension, descendants, parameters
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.ir import nodes as ir
from unrecurse.ir.flow import bound_before
from unrecurse.ir.program import Names, Procedure, Program
from unrecurse.ir.syntax import become, changed, expression
from unrecurse.legality.placement import Placement, ancestry, parents_in
from unrecurse.legality.suspension import require_simple_suspension
from unrecurse.lower.enclosed import enclose_doubtful_reads
from unrecurse.lower.frame_order import in_order_of_death, in_slot_order
from unrecurse.lower.plan import Plan
from unrecurse.lower.prepare import Prepared, prepare
from unrecurse.lower.quirks import rename_targets_like_free_variables
from unrecurse.lower.statements import Statements
from unrecurse.lower.strings import convert_fields_in_turn, spell_out_templates


def lower_cycle(plan: Plan) -> Program:
    """Raises Unsupported where the machine cannot be exact."""
    for member in plan.members:
        placement = Placement(plan.module, member)
        for site in plan.sites_in[member]:
            if reason := placement.machine_obstacle(site):
                raise Unsupported(site.node, reason)
        if plan.is_exact and (stray := placement.stray_raise()):
            raise Unsupported(stray, "it raises again an exception that its caller is handling")
    require_simple_suspension(Cycle(plan.members, plan.sites))
    names = _names_in(plan.members)
    names.taken |= plan.module.identifiers & {"_"}  # gettext's, say
    outside = {member: _outside_names(plan, member) for member in plan.members}
    clashes = set().union(*outside.values())
    _require_no_hidden_names(outside)
    procedures, remarks = {}, []
    for member in plan.members:
        prepared = prepare(plan, member, names, clashes)
        builder = Statements(plan, member, names, inline=False)
        procedure = _lower(builder, prepared, plan.sites_in[member])
        procedures[procedure.name] = procedure
        remarks += builder.remarks
    builtins = frozenset(
        name
        for name in clashes
        if all(
            plan.module.origin(ast.Name(name), member) == f"builtins.{name}"
            for member in plan.members
            if name in outside[member]
        )
    )
    declared = _declarations(plan, outside)
    return Program(procedures, names, declared, remarks, builtins)


def lower_comprehensions(
    plan: Plan, member: Scope, prepared: Prepared
) -> tuple[Program, dict[ast.AST, Site]]:
    """One function with its calls left in place, but none inside a comprehension."""
    builder = Statements(plan, member, _names_in([member]), inline=True)
    procedure = _lower(builder, prepared, plan.sites_in[member])
    declared = _declared(member.declared_global, member.declared_nonlocal)
    return Program({procedure.name: procedure}, builder.names, declared, []), builder.sites


def _lower(builder: Statements, prepared: Prepared, sites: list[Site]) -> Procedure:
    member, (body, _, renames, environment) = builder.scope, prepared
    rename_targets_like_free_variables(builder.plan.members, body, builder.names)
    spell_out_templates(body)
    convert_fields_in_turn(body, {prepared.copies[site.node] for site in sites})
    _mark_sites(builder, prepared, sites)
    params = [member.mangle(parameter.arg) for parameter in parameters(definition(member).args)]
    params = [renames.get(name, name) for name in params]
    slots = (renames.get(name, name) for name in in_slot_order(member))
    builder.variables = list(dict.fromkeys([*slots, *renames.values()]))
    builder.variables += environment
    shared = frozenset(
        renames.get(name, name)
        for name in member.bindings
        if any(name in inner.declared_nonlocal for inner in inwards(member)[1:])
    )
    walruses = {n.target.id for part in body for n in descendants(part) if type(n) is ast.NamedExpr}
    builder.stable = set(builder.variables) - shared - walruses
    block = builder.suite(body)
    if ir.falls(block):
        block.append(ir.Return(ast.Constant(None)))
    variables = in_order_of_death(builder.variables)
    name = builder.plan.name(member)
    procedure = Procedure(
        name, member, [*params, *environment], variables, block, shared | walruses
    )
    _require_bound(procedure, {new for old, new in renames.items() if new != old})
    return enclose_doubtful_reads(procedure, builder.enclosed)


def _require_bound(procedure: Procedure, renamed: set[str]) -> None:
    """Refuse a renamed variable that may be unbound: the error would show its new name."""
    for stmt, bound in bound_before(procedure).items() if renamed else ():
        if (stmt.usage.reads & renamed) - bound:
            reason = "a variable that may be unbound also names one outside the cycle"
            raise Unsupported(procedure.scope.node, reason)


def _mark_sites(builder: Statements, prepared: Prepared, sites: list[Site]) -> None:
    placement, copies = Placement(builder.plan.module, builder.scope), prepared.copies
    for site in sites:
        node = copies[site.node]
        if placement.is_drained(site):  # `sum(walk(x))` is `sum(item for item in walk(x))`
            assert isinstance(node, ast.Call)
            looped, node = node, changed(node)
            become(looped, expression("(X for X in XS)", X=builder.names.fresh("item"), XS=node))
            builder.drained[looped] = node
        builder.sites[node] = site
    for written, own in copies.items():
        if isinstance(written, Comprehension):
            inner = (copies[closure] for closure in placement.closures_in(written))
            builder.closures[own] = [node for node in inner if isinstance(node, ast.expr)]
    parents = parents_in(ast.Module(prepared.body, []))
    for node, site in builder.sites.items():
        if not builder.inline or placement.is_in_comprehension(site):
            above = (parent for _, parent in ancestry(node, parents))
            builder.spine.update(
                [node, *itertools.takewhile(lambda n: n not in builder.spine, above)]
            )


def _names_in(members: list[Scope]) -> Names:
    scopes = [scope for member in members for scope in inwards(member)]
    return Names(
        name
        for scope in scopes
        for name in (*scope.used, *scope.bindings, *scope.declared_global, *scope.free)
    )


def _outside_names(plan: Plan, member: Scope) -> set[str]:
    """The names by which a member, or a scope inside it, reaches out of the cycle."""
    inside = inwards(member)
    found = {
        name
        for scope in inside
        for name in scope.used | scope.declared_global | scope.declared_nonlocal
        if scope.resolve(name) not in inside
    }
    return found.difference(plan.captured(member))


def _require_no_hidden_names(outside: dict[Scope, set[str]]) -> None:
    """Refuse a name that another member's type parameter would hide once they are merged."""
    generic = {s for member in outside for s in outwards(member) if s.kind == "type_parameters"}
    for scope, (member, names) in itertools.product(generic, outside.items()):
        if scope not in outwards(member) and (hidden := names & scope.bindings.keys()):
            owners = {member.resolve(name) for name in hidden}
            if not all(owner and owner.kind == "type_parameters" for owner in owners):
                raise Unsupported(member.node, f"`{min(hidden)}` is also a type parameter")


def _declarations(plan: Plan, outside: dict[Scope, set[str]]) -> list[ast.stmt]:
    globals_ = set().union(*(member.declared_global for member in plan.members))
    nonlocals = set().union(*(m.declared_nonlocal & outside[m] for m in plan.members))
    for member in plan.members:
        if clash := globals_ & outside[member] & member.free.keys():
            raise Unsupported(member.node, f"`{min(clash)}` is global in only part of the cycle")
    return _declared(globals_, nonlocals)


def _declared(globals_: set[str], nonlocals: set[str]) -> list[ast.stmt]:
    statements = ast.Global(sorted(globals_)), ast.Nonlocal(sorted(nonlocals))
    return [statement for statement in statements if statement.names]
