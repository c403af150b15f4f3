"""A whole machine as the body of a function: its set-up, its loops, and its tracebacks."""

import ast
from collections.abc import Callable
from functools import partial

from unrecurse.analysis.scopes import definition, position
from unrecurse.compiler.pipeline import Pipeline
from unrecurse.ir import nodes as ir
from unrecurse.ir.flow import bound_before
from unrecurse.ir.program import Procedure
from unrecurse.ir.syntax import STORE, expression, load, pack, statement, store
from unrecurse.passes.facts.effects import invariants
from unrecurse.passes.facts.values import Kind
from unrecurse.passes.machine.defunctionalize import Machine, switch
from unrecurse.passes.machine.unwinding import on_escape
from unrecurse.passes.optimise.releases import tidy_releases


def given_params(pipeline: Pipeline, procedure: Procedure) -> list[str]:
    """The parameters that a caller from outside supplies."""
    return pipeline.source.procedures[procedure.name].params


def owned_params(pipeline: Pipeline, procedure: Procedure) -> list[str]:
    """Those whose values an activation may be the last to hold."""
    params = given_params(pipeline, procedure)
    return [name for name in params if pipeline.values.of_variable(procedure, name) is Kind.OWNED]


def own_machine(pipeline: Pipeline, procedure: Procedure) -> ir.Block:
    """For a function whose parameters are those of the procedure."""
    machine, params = pipeline.machine, given_params(pipeline, procedure)
    fixed = invariants(machine.program)
    lent = [
        name
        for name in params
        if name not in fixed
        and Kind.PLAIN < pipeline.values.of_variable(procedure, name) < Kind.OWNED
    ]
    start: ir.Block = []
    outer = [name for name in reversed(procedure.variables) if name in fixed]
    if lent:
        holder = machine.program.names.fresh("_outermost")
        start.append(ir.let(holder, pack(map(load, lent)) if len(lent) > 1 else load(lent[0])))
        outer.append(holder)
    return start + _machine(pipeline, _enter(machine, procedure), params, outer)


def shared_machine(pipeline: Pipeline, entry: str, arguments: str) -> ir.Block:
    """For a function that is given a procedure's number and a tuple of its arguments."""
    start = entered(pipeline, entry, arguments, partial(_enter, pipeline.machine))
    return _machine(pipeline, start, [], [arguments])


def _enter(machine: Machine, procedure: Procedure) -> ir.Block:
    return [*machine.failure.entering(procedure.name), ir.Exit(machine.entries[procedure.name])]


def entered(
    pipeline: Pipeline, entry: str, arguments: str, start: Callable[[Procedure], ir.Block]
) -> ir.Block:
    """Unpack the arguments for the procedure with this number, and `start` it."""
    arms: list[ir.Block] = []
    for procedure in pipeline.source.procedures.values():
        params = pack(map(store, given_params(pipeline, procedure)), STORE)
        unpack = ir.Do(statement("PARAMS = ARGUMENTS", PARAMS=params, ARGUMENTS=arguments))
        # The machine says when the arguments that it owns die. The tuple keeps only the others.
        owned, given = owned_params(pipeline, procedure), given_params(pipeline, procedure)
        others = pack(load(name) for name in given if name not in owned)
        drop: ir.Block = [ir.let(arguments, others)] if owned else []
        arms.append([*[unpack] * bool(params.elts), *drop, *start(procedure)])
    return switch(load(entry), arms)


def _machine(pipeline: Pipeline, start: ir.Block, bound: list[str], outer: list[str]) -> ir.Block:
    """`bound` are the variables that have values at the start, and `outer` those that keep them."""
    machine, target = pipeline.machine, pipeline.target
    setup: ir.Block = [ir.let(name, value) for name, value in machine.program.initial.items()]
    setup += machine.layout.create() + machine.generators.create()
    if pipeline.owned:
        setup.append(ir.let(pipeline.kept, expression("[]")))
        outer = [*outer, pipeline.kept]
    escape = on_escape(machine, outer) if target.is_exact else []
    unbound = _read_while_unbound(machine)
    if escape or machine.layout.handles:
        unbound.update(machine.failure.variables)
        setup += machine.failure.entering(machine.program.first.name)
    setup.append(ir.Release(tuple(sorted(unbound.difference(bound, machine.program.initial)))))
    body = pipeline.loop(start)
    if target.has_runtime and (machine.layout.frames or len(machine.entries) > 1):
        escape.insert(0, _show_pending(machine))
    if escape:
        escape.append(ir.Do(ast.Raise()))
        body = [ir.Try(body, [ir.Handler(expression("BaseException"), None, escape)])]
    setup.append(ir.Release(_read_before_written(machine, setup + body, bound)))
    return tidy_releases(setup) + body


def _read_before_written(machine: Machine, body: ir.Block, bound: list[str]) -> tuple[str, ...]:
    """The variables whose first assignment stands below a use, which would puzzle any reader."""
    own = {machine.result}.union(
        *map(machine.program.locals_of, machine.program.procedures.values())
    )
    seen, early = set(bound), set[str]()
    for stmt in ir.walk(body):
        early |= (stmt.usage.reads & own) - seen
        seen |= stmt.usage.touches
    return tuple(sorted(early))


def _read_while_unbound(machine: Machine) -> set[str]:
    """The variables that are saved or kept alive on a path that has not assigned them."""
    found = set[str]()
    for procedure in machine.program.procedures.values():
        own = frozenset(procedure.variables)
        for stmt, bound in bound_before(procedure).items():
            found |= (stmt.usage.reads & own) - bound
            found |= set(stmt.saves if isinstance(stmt, ir.Call) else ()) - bound
    return found


def _show_pending(machine: Machine) -> ir.Stmt:
    sequels = [frame.continuation for frame in machine.layout.frames.values()]
    places = tuple((s.procedure.scope.name, position(s.call.at or ast.Pass())[0]) for s in sequels)
    scopes = [procedure.scope for procedure in machine.program.procedures.values()]
    spans = tuple((definition(s).lineno, definition(s).end_lineno, s.name) for s in scopes)
    show = statement(
        "_ur_show_pending(STACK, WIDTHS, PLACES, FUNCTIONS, MARK)",
        PLACES=ast.Constant(places),  # type: ignore[arg-type]
        FUNCTIONS=ast.Constant(spans[::-1]),  # type: ignore[arg-type]
        **machine.layout.described(),
    )
    return ir.Do(show)
