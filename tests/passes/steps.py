"""How each pass is run on a case. A step gives a program, or else text that shows its result."""

import ast
from dataclasses import dataclass

from unrecurse.ir import nodes as ir
from unrecurse.ir.exits import tidy_exits
from unrecurse.ir.printer import show_form
from unrecurse.ir.program import Program, rewrite
from unrecurse.passes.facts import arithmetic, countdown, effects, integers, mortality, values
from unrecurse.passes.machine import (
    cleanups,
    closures,
    cps,
    defunctionalize,
    iterators,
    last_reads,
    lifetimes,
    liveness,
    recovery,
    runaway,
    stop_iteration,
    structure,
    tail_calls,
    unbound,
    unwinding,
)
from unrecurse.passes.optimise import (
    accumulators,
    base_cases,
    copies,
    expansion,
    folding,
    guards,
    inline,
    late_methods,
    marks,
    moves,
    releases,
    simplify,
    temporaries,
)

STEPS = {}


@dataclass
class Given:
    program: Program
    int_names: list[str]

    def __post_init__(self):
        self.first = self.program.first
        self.ints = dict.fromkeys(self.program.procedures, frozenset(self.int_names))
        self.values = values.Values(self.program, self.ints)

    def each_body(self, change):
        return self.program.with_bodies(lambda procedure: change(procedure.body))

    def machine(self):
        program, result = defunctionalize.share_result(self.program)
        continued = cps.to_cps(program)
        return defunctionalize.defunctionalize(continued, self.values, result, True, True)

    def loops(self, machine):
        start = [ir.Exit(machine.entries[self.first.name])]
        return tidy_exits(structure.structure(machine, start))


def step(function):
    STEPS[function.__name__.removeprefix("run_")] = function
    return function


def shown(blocks):
    return "\n".join(show_form(f"block {label}", block) for label, block in blocks.items())


@step
def run_arithmetic(given):
    (name,), test = given.int_names, given.first.body[0].test
    spans = (arithmetic.narrow(arithmetic.Interval(), name, test, truth) for truth in (True, False))
    return ", else ".join(f"{span.low} to {span.high}" for span in spans)


@step
def run_countdown(given):
    return str(countdown.find_countdown(given.program, given.ints))


@step
def run_effects(given):
    is_arithmetic = effects.arithmetic_builtins(given.program, ()) is not None
    return f"only arithmetic: {is_arithmetic}; fixed: {sorted(effects.invariants(given.program))}"


@step
def run_integers(given):
    return str(
        {name: sorted(ints) for name, ints in integers.guess_integers(given.program).items()}
    )


@step
def run_mortality(given):
    return str(mortality.mortality_of(given.program, given.first, given.values))


@step
def run_values(given):
    names = sorted(given.program.locals_of(given.first))
    return ", ".join(f"{n} {given.values.of_variable(given.first, n).name}" for n in names)


@step
def run_cps(given):
    return shown(cps.to_cps(given.program).blocks)


@step
def run_defunctionalize(given):
    return shown(given.machine().blocks)


@step
def run_failure(given):
    failure = given.machine().failure
    return f"temporaries {failure.temporaries}, then {ast.unparse(failure.held())}"


@step
def run_frame_layout(given):
    layout = given.machine().layout
    saves = [frame.saves for frame in layout.frames.values()]
    return f"{layout.shape}, {'tagged' if layout.tagged else 'no tags'}: {saves}"


@step
def run_recovery(given):
    found = recovery.recoveries_of(cps.to_cps(given.program), given.values)
    return str([{name: tuple(source) for name, source in each.items()} for each in found.values()])


@step
def run_runaway(given):
    machine, limit = given.machine(), runaway.Limit.named(given.program.names, 1000)
    return show_form("machine", runaway.limit_depth(machine, given.loops(machine), limit, False))


@step
def run_structure(given):
    return show_form("machine", given.loops(given.machine()))


@step
def run_unwinding(given):
    machine = given.machine()
    return shown({"machine": given.loops(machine), "escape": unwinding.on_escape(machine, [])})


@step
def run_base_cases(given):
    procedures = given.program.procedures
    counts = {name: len(base_cases.base_cases(given.program, p)) for name, p in procedures.items()}
    return base_cases.move_base_cases(given.program, given.values, counts)


@step
def run_expansion(given):
    expanding = expansion.Expansion(given.program, given.values, lambda call, callee, body: body)
    return given.program.with_bodies(lambda p: expanding.expanded(p, {}, False))


@step
def run_guards(given):
    def as_guard(stmt):
        is_guard = isinstance(stmt, ir.If) and "MEMBER" in stmt.usage.reads
        return [stmt.but(assumes=stmt.test)] if is_guard else None

    program, tests = guards.hoist_guards(given.each_body(lambda body: rewrite(body, as_guard)))
    return shown({f"assuming {[*map(ast.unparse, tests)]}": program.first.body})


@step
def run_inline(given):
    inliner = inline.Inliner(given.program, given.values, given.first, lambda c, p, body: body)

    def copied(call):
        return inliner.copied(call, given.program.procedures[call.callee].body)

    return shown({given.first.name: inline.at_calls(given.first.body, copied)})


@step
def run_marks(given):
    (call,) = inline.calls_in(given.first.body)
    return shown({"copy": marks.marked(call, given.first, given.first.body[-1:])})


STEPS |= {
    "accumulators": lambda g: accumulators.accumulate(g.program, g.values, False),
    "cleanups": lambda g: cleanups.expand_cleanups(cleanups.return_after_cleanups(g.program)),
    "closures": lambda g: closures.close_over_values(g.program),
    "copies": lambda g: g.each_body(
        lambda _: copies.drop_copies(g.program, g.first, g.first.variables)
    ),
    "folding": lambda g: folding.fold(g.program, g.values),
    "identities": lambda g: folding.fold(g.program, g.values),
    "iterators": lambda g: iterators.name_iterators(g.program),
    "last_reads": lambda g: last_reads.move_last_reads(g.program, g.values),
    "late_methods": lambda g: late_methods.look_up_methods_late(g.program),
    "lifetimes": lambda g: lifetimes.release_values(g.program, g.values),
    "liveness": lambda g: liveness.choose_saves(g.program, g.values),
    "moves": lambda g: g.each_body(lambda body: moves.without_moves(g.values, g.first, body)),
    "releases": lambda g: g.each_body(releases.tidy_releases),
    "simplify": lambda g: simplify.simplify(g.program),
    "stop_iteration": lambda g: stop_iteration.narrow_stop_handlers(g.program),
    "tail_calls": lambda g: tail_calls.mark_tail_calls(g.program),
    "temporaries": lambda g: g.each_body(
        lambda body: temporaries.forward_temporaries(g.program, g.first, body)
    ),
    "unbound": lambda g: unbound.mark_unbound(g.program),
}
