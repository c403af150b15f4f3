"""A whole machine as the body of a function: its set-up, its loops, and its tracebacks."""

import ast
from collections.abc import Callable

from unrecurse.compiler.pipeline import Pipeline
from unrecurse.ir import nodes as ir
from unrecurse.ir.flow import bound_before
from unrecurse.ir.program import Procedure
from unrecurse.ir.syntax import STORE, expression, load, pack, statement, store
from unrecurse.passes.facts.effects import invariants
from unrecurse.passes.facts.values import Kind
from unrecurse.passes.machine.defunctionalize import Machine, switch
from unrecurse.passes.optimise.releases import tidy_releases


def given_params(pipeline: Pipeline, procedure: Procedure) -> list[str]:
    """The parameters that a caller from outside supplies."""
    return pipeline.source.procedures[procedure.name].params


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
    if lent:
        holder = machine.program.names.fresh("_outermost")
        start.append(ir.let(holder, pack(map(load, lent)) if len(lent) > 1 else load(lent[0])))
    return start + _machine(pipeline, [ir.Exit(machine.entries[procedure.name])], params)


def shared_machine(pipeline: Pipeline, entry: str, arguments: str) -> ir.Block:
    """For a function that is given a procedure's number and a tuple of its arguments."""
    entries = pipeline.machine.entries
    start = entered(
        pipeline, entry, arguments, lambda procedure: [ir.Exit(entries[procedure.name])]
    )
    return _machine(pipeline, start, [])


def entered(
    pipeline: Pipeline, entry: str, arguments: str, start: Callable[[Procedure], ir.Block]
) -> ir.Block:
    """Unpack the arguments for the procedure with this number, and `start` it."""
    arms: list[ir.Block] = []
    for procedure in pipeline.source.procedures.values():
        params = pack(map(store, given_params(pipeline, procedure)), STORE)
        unpack = ir.Do(statement("PARAMS = ARGUMENTS", PARAMS=params, ARGUMENTS=arguments))
        arms.append([*[unpack] * bool(params.elts), *start(procedure)])
    return switch(load(entry), arms)


def _machine(pipeline: Pipeline, start: ir.Block, bound: list[str]) -> ir.Block:
    machine = pipeline.machine
    setup: ir.Block = [ir.let(name, value) for name, value in machine.program.initial.items()]
    setup += machine.layout.create() + machine.generators.create()
    if pipeline.owned:
        setup.append(ir.let(pipeline.kept, expression("[]")))
    unbound = _read_while_unbound(machine).difference(bound, machine.program.initial)
    setup.append(ir.Release(tuple(sorted(unbound))))
    body = pipeline.loop(start)
    if pipeline.target.has_runtime and (machine.layout.frames or len(machine.entries) > 1):
        show: ir.Block = [ir.Do(ast.Expr(_show_pending(machine))), ir.Do(ast.Raise())]
        body = [ir.Try(body, [ir.Handler(expression("BaseException"), None, show)])]
    setup.append(ir.Release(_read_before_written(machine, setup + body, bound)))
    return tidy_releases(setup) + body


def _read_before_written(machine: Machine, body: ir.Block, bound: list[str]) -> tuple[str, ...]:
    """The variables whose first assignment stands below a use, which would puzzle any reader."""
    own = {machine.result}.union(
        *map(machine.program.locals_of, machine.program.procedures.values())
    )
    seen, early = set(bound), set[str]()
    for stmt in ir.walk(body):
        early |= stmt.usage.reads & own - seen
        seen |= stmt.usage.touches
    return tuple(sorted(early))


def _read_while_unbound(machine: Machine) -> set[str]:
    """The variables that are saved or kept alive on a path that has not assigned them."""
    found = set(machine.variables if machine.layout.handles else ())
    for procedure in machine.program.procedures.values():
        own = frozenset(procedure.variables)
        for stmt, bound in bound_before(procedure).items():
            found |= stmt.usage.reads & own - bound
            found |= set(stmt.saves if isinstance(stmt, ir.Call) else ()) - bound
    return found


def _show_pending(machine: Machine) -> ast.expr:
    layout = machine.layout
    frames = tuple(
        (
            layout.width_of(frame) if layout.shape == "flat" else 0,
            frame.continuation.procedure.scope.name,
            vars(frame.continuation.call.at)["lineno"],
        )
        for frame in layout.frames.values()
    )
    scopes = [procedure.scope for procedure in machine.program.procedures.values()]
    functions = tuple((vars(s.node)["lineno"], vars(s.node)["end_lineno"], s.name) for s in scopes)
    return expression(
        "_ur_show_pending(STACK, FRAMES, FUNCTIONS, MARK)",
        STACK=layout.stack if frames else 0,
        FRAMES=ast.Constant(frames),  # type: ignore[arg-type]
        FUNCTIONS=ast.Constant(functions[::-1]),  # type: ignore[arg-type]
        MARK=layout.mark or ast.Constant(None),
    )
