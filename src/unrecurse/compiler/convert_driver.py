"""A cycle as converted source that runs in the generator driver."""

import ast

from unrecurse.analysis.scopes import Scope, statements_of, surroundings
from unrecurse.analysis.syntax import Function, docstring, parameters
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.credit import Credit, nested_steps, never_run, passing_on
from unrecurse.compiler.driving import callees_of, flattened, resuming
from unrecurse.compiler.front import as_written
from unrecurse.compiler.respelling import anchor, decorators_of, finished, with_open_cache
from unrecurse.compiler.result import Conversion
from unrecurse.compiler.target import Target
from unrecurse.emit.generator import drive, forwarding
from unrecurse.ir.syntax import become, changed, copy, expression, helper, statement
from unrecurse.legality.placement import flavour, forwarders
from unrecurse.lower.plan import Plan

_STEPS = "_ur_steps"  # as `runtime.portable.driver_calls` looks for them


def as_generators(plan: Plan, target: Target) -> Conversion:
    conversion = Conversion()
    done: dict[Scope, ast.AST] = {}
    credit = Credit.of_plan(plan, target) if target.starts_with_plain_calls else None

    def insert_nested(copies: dict[ast.AST, ast.AST]) -> None:
        for inner in [m for m in done if m.node in copies]:
            become(copies[inner.node], _with_header(done.pop(inner), inner, copies[inner.node]))

    for member in sorted(plan.members, key=lambda member: -len(surroundings(member))):
        nested = {m.node: new for m, new in done.items() if member in surroundings(m)}
        node, sites = flattened(plan, member, insert_nested)
        if member in forwarders(plan.module):
            assert isinstance(node, ast.FunctionDef)
            steps = never_run(nested_steps(_STEPS, forwarding(node, sites)), "_ur__")
            body = [*docstring(node), steps, *_first_levels(plan, member, nested)]
            done[member] = changed(node, body=body, decorator_list=decorators_of(member.node))
            continue
        callees = callees_of(plan, member)
        if credit:  # its own name leads to the body as written
            callees = callees._replace(own_name=None)
        driven = drive(node, sites, ast.Constant(target.max_depth), callees)
        new = driven.node
        if not isinstance(node, ast.Lambda):
            written = decorators_of(member.node)
            decorators_of(new)[: len(written)] = written
        # A lambda cannot hold a second body.
        if credit and len(driven.left) < len(sites) and not isinstance(node, ast.Lambda):
            plain = _first_levels(plan, member, nested)
            new = _with_embedded_steps(member, plain, new, credit, target)
        done[member] = with_open_cache(plan, member, new)
        conversion.left += [
            Unsupported(site, "this call stands where no `yield` can") for site in driven.left
        ]
    for member, new in done.items():
        conversion.replacements[member.node] = finished(plan, new, member, None)
    if credit:
        first = plan.members[0]
        setup = [finished(plan, node, first, None) for node in credit.definition()]
        conversion.preambles[anchor(first.root, first.node)] = setup
    return conversion


def _first_levels(plan: Plan, member: Scope, nested: dict[ast.AST, ast.AST]) -> list[ast.stmt]:
    """The body as written, around the new forms of the members that are nested in it."""
    if nested:
        return copy(ast.Module(statements_of(member), []), nested).body
    return as_written(plan, member)


def _with_embedded_steps(
    member: Scope, written: list[ast.stmt], driven: ast.AST, credit: Credit, target: Target
) -> ast.AST:
    """The body as written, and inside it the steps that `driven` has under its last decorator."""
    assert isinstance(driven, ast.FunctionDef | ast.AsyncFunctionDef)
    twin = expression(
        "_ur_own_twin(STEPS, KIND)", STEPS=_STEPS, KIND=helper(flavour(member).upper())
    )
    started = passing_on(member, twin)
    run = [statement("STEPS = STARTED", STEPS=_STEPS, STARTED=started)]
    # Only the steps decide how long the arguments live.
    run += (statement(f"del {parameter.arg}") for parameter in parameters(driven.args))
    limit = ast.Constant(target.max_depth)
    if member.is_generator or member.is_async:
        chain = expression("_ur_Outermost(STEPS, LIMIT)", STEPS=_STEPS, LIMIT=limit)
        start, *loop = resuming(member, chain)
        run += start, statement(f"del {_STEPS}"), *loop
    else:
        run.append(statement("return _ur_run_steps(STEPS, LIMIT)", STEPS=_STEPS, LIMIT=limit))
    steps = nested_steps(_STEPS, driven)
    body = credit.before_driver(member, written, steps, run, "_ur__")
    return changed(
        driven, body=[*docstring(driven), *body], decorator_list=driven.decorator_list[:-1]
    )


def _with_header(new: ast.AST, member: Scope, own_copy: ast.AST) -> ast.AST:
    """Gives a nested member the defaults and decorators that its outer function evaluates."""
    assert isinstance(own_copy, Function)
    if isinstance(new, ast.Call):  # a driven lambda
        return changed(new, args=[changed(new.args[0], args=own_copy.args)])
    if isinstance(new, ast.Lambda):
        return changed(new, args=own_copy.args)
    own = dict(zip(decorators_of(member.node), decorators_of(own_copy), strict=False))
    decorators = [own.get(node, node) for node in decorators_of(new)]
    return changed(new, args=own_copy.args, decorator_list=decorators)
