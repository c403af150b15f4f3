"""Run a program every way, and find the first difference from CPython."""

import importlib
import itertools
import pkgutil
import sys
from dataclasses import dataclass, replace

from fuzz.child import allow_time, in_child
from fuzz.observe import PLAIN, TRIAL, Way, blocks_in_use, code_of, observations
from fuzz.program import Program
from fuzz.support import ALIVE, FINALISED, HELD, LIFETIMES

import unrecurse

# Plain levels before the hand-over. None leaves the default, under which inlining shows.
BUDGETS = (1, 2, None, 3, 0, 1, 4)
DECORATOR_BUDGETS = (0, 1, None, 2, 0, 3, None, 4, 0)
MOST_REPEATS = 8


@dataclass(frozen=True)
class Fault:
    program: Program
    way: Way
    kind: str
    detail: str

    def __str__(self):
        detail = "".join(f"# {line}\n" for line in self.detail.splitlines())
        return f"# {self.way}: {self.kind}\n{detail}{self.program}"


@dataclass(frozen=True)
class Verdict:
    fault: Fault | None
    is_machine_code: bool = False  # whether all its decorated functions ran as machine code


def all_ways(turn):
    """The decorator and each style, with the hand-overs in turn."""
    decorator, fast = (budgets[turn % len(budgets)] for budgets in (DECORATOR_BUDGETS, BUDGETS))
    return [Way("decorator", decorator), Way("loop"), Way("generator"), Way("fast", fast)]


def warm_up():
    """Import the compiler and let it read its helpers once, rather than in each child."""
    for module in pkgutil.walk_packages(unrecurse.__path__, "unrecurse."):
        if not module.name.startswith(("unrecurse.cli", "unrecurse.views", "unrecurse.__")):
            importlib.import_module(module.name)
    for body in ("return n and f(n - 1)", "yield from f(n - 1)"):
        unrecurse.convert_source(f"def f(n):\n    {body}\n", style="generator")


def expectations(programs):
    """Each program without the probes that CPython cannot finish, and what CPython does on it."""

    def in_turn(folder):
        for program in programs:
            allow_time()
            yield _expectation(program, folder)

    while programs:
        found, ended = in_child(in_turn)
        if ended:
            found.append((programs[len(found)], []))
        yield from found
        programs = programs[len(found) :]


def expectation(program):
    return next(expectations([program]))


def _expectation(program, folder):
    """A trace function sees each exception, but makes some objects live longer."""
    code = code_of(program, PLAIN, folder)
    while True:
        trials = [*observations(program, TRIAL, code)]
        if all(trial.is_fair for trial in trials):
            pairs = zip(observations(program, PLAIN, code), trials, strict=True)
            return program, [replace(seen, has_order=trial.has_order) for seen, trial in pairs]
        fair = tuple(itertools.compress(program.probes, (trial.is_fair for trial in trials)))
        program = replace(program, probes=fair)


def first_fault(program, ways):
    program, expected = expectation(program)
    for way in ways if expected else ():
        found, ended = in_child(lambda folder, w=way: [_verdict(program, [w], expected, folder)])
        if ended:
            return Fault(program, way, "crash: " + ended.splitlines()[-1].split(":")[0], ended)
        if found[0].fault:
            return found[0].fault
    return None


def verdicts(trials):
    """A Verdict for each (program, ways, expected), many of them to a child.

    A fresh child is slow, until it has copied its pages and filled the compiler's caches.
    """

    def until_a_fault(folder):
        for trial in trials:
            allow_time()
            yield (verdict := _verdict(*trial, folder))
            if verdict.fault:
                return

    while trials:
        found, ended = in_child(until_a_fault)
        if ended:
            program, ways, _ = trials[len(found)]
            found.append(Verdict(Fault(program, ways[0], "crash", ended)))
        if fault := found[-1].fault:
            alone = first_fault(*trials[len(found) - 1][:2])
            fault = alone or replace(fault, kind=fault.kind + ", but only after other programs")
            found[-1] = Verdict(fault)
        yield from found
        trials = trials[len(found) :]


def _verdict(program, ways, expected, folder):
    is_machine_code = False
    for way in ways:
        code = code_of(program, way, folder)
        seen = [*observations(program, way, code)]
        fault = _fault_among(seen, program, way, expected)
        if not fault and seen[-1].is_all_machine_code:
            is_machine_code, fault = True, _fault_when_repeated(program, way, code, expected)
        if fault:
            return Verdict(fault)
    return Verdict(None, is_machine_code)


def _fault_when_repeated(program, way, code, expected):
    """Run the same machine code in new modules, with warm caches, until a run leaks nothing."""
    for _ in range(MOST_REPEATS):
        before = blocks_in_use()
        seen = observations(program, way, code, is_repeat=True)
        if fault := _fault_among(seen, program, way, expected):
            return replace(fault, kind=fault.kind + ", in a later run")
        del seen
        if (growth := blocks_in_use() - before - 1) <= 0:  # one is the int in `before`
            return None
    return Fault(program, way, "leak of memory", f"each run leaves blocks; the last left {growth}")


def _fault_among(seen, program, way, expected):
    # 3.13 alone frees a closed generator's variables before the generator that its loop reads.
    has_odd_order = sys.version_info[:2] == (3, 13) and {"yield", "for"} <= program.words
    for probe, wanted, got in zip(program.probes, expected, seen, strict=True):
        if found := difference(wanted, got, way.is_exact and not has_odd_order):
            return Fault(program, way, found[0], f"{probe}: {found[1]}")
        if got.is_all_machine_code and got.references != wanted.references:
            detail = f"{probe}: expected {wanted.references}, got {got.references}"
            return Fault(program, way, "reference counts", detail)
    return None


def difference(wanted, got, is_exact=True):
    """The kind of difference between two observations of a probe and its details, or None."""
    if (wanted.events, wanted.collected) == (got.events, got.collected):
        return None
    if found := _first_mismatch(_effects(wanted.events), _effects(got.events)):
        return "effects", found
    if sorted(_effects(wanted.collected)) != sorted(_effects(got.collected)):
        return "effects", f"in the collection: expected {wanted.collected}, got {got.collected}"
    due, actual = _deaths(wanted.events), _deaths(got.events)
    held = {name for event in wanted.events if event[0] == HELD for name in event[1]}
    for name, time in due.items():
        if name not in actual:
            return "leak", f"{name} outlives the call"
        may_be_late = not is_exact or name in held
        if (actual[name] < time and name not in held) or (actual[name] > time and not may_be_late):
            kind = "finalised early" if actual[name] < time else "finalised late"
            return kind, f"{name} dies after {actual[name]} effects rather than {time}"
    if not is_exact:
        return None
    if not got.is_all_machine_code:
        held |= {name for name in due if name.startswith("outermost")}
    in_order = [name for name in due if name not in held and wanted.has_order]
    if found := _first_mismatch(in_order, [name for name in actual if name in in_order]):
        return "finaliser order", found
    wanted_alive, got_alive = (
        [e[1] for e in seen.events if e[0] == ALIVE] for seen in (wanted, got)
    )
    for before, now in zip(wanted_alive, got_alive, strict=True):
        if set(now) - set(before):
            return "finalised late", f"alive after the statement: {now} rather than {before}"
    return None


def _effects(events):
    return [repr(event) for event in events if event[0] not in LIFETIMES]


def _deaths(events):
    """Each finalised object in order, with the number of effects before it."""
    deaths, time = {}, 0
    for event in events:
        if event[0] == FINALISED:
            deaths[event[1]] = time
        elif event[0] not in LIFETIMES:
            time += 1
    return deaths


def _first_mismatch(wanted, got):
    for index, pair in enumerate(zip([*wanted, None], [*got, None], strict=False)):
        if pair[0] != pair[1]:
            return f"event {index}\nexpected {str(pair[0])[:300]}\ngot      {str(pair[1])[:300]}"
    return None
