"""Releases each value where CPython would. Activations share one frame, so nothing else does.

A temporary is released after its last use, and a variable when its activation returns. A tail call
never returns to its caller, so the caller's objects go into a list that keeps them alive:

    (tail-call f [tmp.name])    =>    (if [type(tmp) not in PLAIN] (do [kept.append(tmp)]))
                                      (tail-call f [tmp.name] (release tmp))
"""

import ast
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from unrecurse.analysis.syntax import descendants, path_of
from unrecurse.ir import nodes as ir
from unrecurse.ir.exits import redirect_all
from unrecurse.ir.flow import Liveness, held_before
from unrecurse.ir.program import Names, Procedure, Program, rewrite
from unrecurse.ir.syntax import expression, load, pack, statement, store
from unrecurse.passes.facts.effects import invariants
from unrecurse.passes.facts.mortality import newest_first
from unrecurse.passes.facts.values import Kind, Values
from unrecurse.passes.machine.tail_calls import always_gives_none, stacked_calls
from unrecurse.runtime.portable.machine import PLAIN
from unrecurse.runtime.segments import any_depth


class Hold(ir.Do):
    """Keeps some temporaries alive as far as here, where they then die in this order."""

    @classmethod
    def of(cls, names: list[str]) -> "Hold":
        return cls(ast.Expr(pack(map(load, names))))

    @property
    def names(self) -> list[str]:
        return [name.id for name in descendants(self.node) if isinstance(name, ast.Name)]


def result_holder(names: Names, target: ast.Name | None) -> ast.Name:
    """A variable for an inlined callee's result, until the callee's variables have been released.

    Storing it in the user's variable at once would free that variable's old value too soon.
    """
    if target and target.id in names.temporaries:
        return target
    result = names.temporary("value")
    names.held.add(result)
    return store(result)


def delivered_after(
    names: Names, target: ast.Name | None, make: Callable[[ast.Name], ir.Stmt], ending: ir.Block
) -> ir.Block:
    """Compute a callee's result, run `ending` to release its variables, and then store it."""
    holder = result_holder(names, target)
    if holder is target:
        return [make(holder), *ending]
    last = ir.Let(target, load(holder.id)) if target else Hold.of([holder.id])
    return [make(holder), *ending, last]


def owned_at_tail_calls(program: Program, values: Values) -> dict[ir.Call, list[str]]:
    """For each tail call, the variables whose values must outlive it."""
    found = {}
    for procedure in program.procedures.values():
        owned = [v for v in procedure.variables if values.of_variable(procedure, v) == Kind.OWNED]
        for stmt, held in held_before(procedure).items() if owned else ():
            if isinstance(stmt, ir.Call) and stmt.tail:
                passed_on = any(values.hands_over(procedure, stmt, value) for value in stmt.args)
                if not passed_on and (names := [name for name in owned if name in held]):
                    found[stmt] = names
    return found


def stack_owning_calls(program: Program, values: Values) -> Program:
    """Turns a tail call that must keep objects alive into an ordinary call, if there is a stack.

    A separate list would be slower, and an exception would free list and stack out of order.
    """
    owned = owned_at_tail_calls(program, values) if stacked_calls(program) else {}
    is_silent = always_gives_none(program)

    def stacked(stmt: ir.Stmt) -> ir.Block | None:
        if not isinstance(stmt, ir.Call) or stmt not in owned:
            return None
        assert stmt.at
        held = ", ".join(f"`{program.names.spelling(name)}`" for name in sorted(owned[stmt]))
        reason = f"it holds on to {held} until the call returns, as Python would"
        program.remarks.append(ir.Remark(stmt.at, "stacked", reason))
        if is_silent:
            return [stmt.but(tail=False), ir.Return(ast.Constant(None))]
        result = program.names.temporary("value")
        return [stmt.but(tail=False, target=store(result)), ir.Return(load(result), stmt.at)]

    return program.with_bodies(lambda p: rewrite(p.body, stacked)) if owned else program


def keep_alive(program: Program, owned: dict[ir.Call, list[str]], kept: str) -> Program:
    """A list frees its items last first, so each activation's go in backwards."""
    mark = program.names.temporary("mark") if stacked_calls(program) else ""

    def keep(stmt: ir.Stmt) -> ir.Block | None:
        if not isinstance(stmt, ir.Call):
            return None
        if not stmt.tail:
            before = ir.let(mark, expression("len(KEPT)", KEPT=kept))
            ending: ir.Block = [ir.Do(statement("del KEPT[MARK:]", KEPT=kept, MARK=mark))]
            made = delivered_after(program.names, stmt.target, lambda t: stmt.but(target=t), ending)
            return [before, *made]
        return [*map(moved, reversed(owned.get(stmt, ()))), stmt]

    # A variable with an attribute that no plain value has must hold an object, so needs no test.
    fields = (node for stmt in program.statements() for node in stmt.parts)
    objects = {
        path_of(node.value)
        for node in fields
        if isinstance(node, ast.Attribute) and not any(hasattr(kind, node.attr) for kind in PLAIN)
    }

    def moved(name: str) -> ir.Stmt:
        move = ir.Do(statement("KEPT.append(X)", KEPT=kept, X=name))
        test = expression("type(X) not in _ur_PLAIN", X=name)
        return move if name in objects else ir.If(test, [move])

    return program.with_bodies(lambda procedure: rewrite(procedure.body, keep))


def release_values(program: Program, values: Values) -> Program:
    fixed = invariants(program)

    def released(procedure: Procedure) -> ir.Block:
        own = program.locals_of(procedure) - fixed
        mortal = frozenset(v for v in own if values.of_variable(procedure, v) > Kind.ROOTED)
        return _Releases(program, procedure, mortal, program.names.targets).run()

    return program.with_bodies(released)


def release_temporaries(program: Program) -> Program:
    """For the driver, where each activation has a real frame that releases its variables."""
    return program.with_bodies(lambda p: _Releases(program, p, program.locals_of(p), set()).run())


class _Releases:
    def __init__(
        self, program: Program, procedure: Procedure, mortal: frozenset[str], targets: set[str]
    ):
        """`targets` are the comprehensions' variables that a handler must release."""
        self.program = program
        self.procedure = procedure
        self.mortal = mortal
        self.targets = mortal & targets
        self.temporaries = self.mortal & program.names.temporaries
        self.live = Liveness(procedure.body)
        self.held = held_before(procedure)
        # CPython frees an operation's operands left to right, and from 3.14 right to left.
        self.newest_first = newest_first(procedure)
        order = self.newest_first[:: 1 if sys.version_info >= (3, 14) else -1]
        self.age = defaultdict(int, {name: place for place, name in enumerate(order)})
        self.caught = ir.caught(ir.walk(procedure.body))

    def run(self) -> ir.Block:
        return self.block(self.procedure.body, frozenset(), frozenset())

    def _dying(self, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted(self.temporaries.intersection(names), key=self.age.__getitem__))

    def _ending(self, stmt: ir.Stmt) -> tuple[str, ...]:
        held = self.held.get(stmt, frozenset()) | stmt.usage.touches
        variables = [v for v in self.procedure.variables if v in held and v in self.mortal]
        return (
            *self._dying(self.live.before[stmt]),
            *(v for v in variables if v not in self.caught),
        )

    @any_depth
    def block(self, block: ir.Block, arriving: frozenset[str], leaving: frozenset[str]) -> ir.Block:
        """`arriving` may hold values at the start, and `leaving` is live at the end."""
        result: ir.Block = []
        for stmt in block:
            result += self._release(arriving - self.live.before[stmt])
            after = self.live.after[stmt]
            arriving = self.live.before[stmt] | stmt.usage.touches
            if isinstance(stmt, ir.Release | Hold):
                arriving -= set(stmt.names)
                names = tuple(name for name in stmt.names if name in self.mortal)
                result += [ir.Release(names)] if names else []
            elif isinstance(stmt, ir.Return):
                result.append(stmt.but(releases=self._ending(stmt)))
            elif isinstance(stmt, ir.Call):
                passed = self.live.before[stmt] - after - stmt.usage.touches
                result.append(
                    stmt.but(releases=self._ending(stmt) if stmt.tail else self._dying(passed))
                )
                arriving -= passed
            elif stmt.BLOCKS:
                result += self._compound(stmt, arriving, after)
                arriving = self._left_behind(stmt)
            elif not stmt.falls and (spent := self._release(stmt.usage.reads - after)):
                # A temporary that still held the raised exception would form a cycle with it.
                result.append(ir.Try([stmt], [], [], spent))
            else:
                result.append(stmt)
        return result + self._release(arriving - leaving) if ir.falls(block) else result

    def _release(self, names: frozenset[str]) -> ir.Block:
        return _released(self._dying(names))

    def _compound(self, stmt: ir.Stmt, arriving: frozenset[str], after: frozenset[str]) -> ir.Block:
        live = self.live
        if isinstance(stmt, ir.Loop | ir.For):
            again = live.before[stmt] | after
            inside = frozenset() if isinstance(stmt, ir.Loop) else stmt.usage.touches
            return [stmt.but(body=self.block(stmt.body, inside, again))]
        if isinstance(stmt, ir.Try):
            return self._try(stmt, arriving, after)
        return [stmt.with_blocks(lambda inner: self.block(inner, arriving, after))]

    def _try(self, stmt: ir.Try, arriving: frozenset[str], after: frozenset[str]) -> ir.Block:
        live, names = self.live, self.program.names
        # A cleanup runs on every way out, so only what is dead on all of them may die inside it.
        after |= live.before[stmt.final[0]] if stmt.final else frozenset()
        onward = live.before[stmt.orelse[0]] if stmt.orelse else after
        interrupted = ir.touched(stmt.body) | arriving
        late: dict[str, None] = {}  # the variables of inner frames, which a traceback would hold

        def handled(body: ir.Block) -> ir.Block:
            needed = live.before[body[0]] if body else after
            dead = [n for n in self.newest_first if n in interrupted and n not in needed]
            spent = [name for name in dead if name in self.temporaries]
            targets = [n for n in dead if stmt.at and n in self.targets]
            first = [name for name in spent if name not in names.held]
            first += (name for name in targets if name in names.inlined)
            late.update(dict.fromkeys(n for n in (*spent, *targets) if n not in first))
            return [*_released(first), *self.block(body, frozenset(), after)]

        released = stmt.but(
            body=self.block(stmt.body, arriving, onward),
            handlers=[h.with_blocks(handled) for h in stmt.handlers],
            orelse=self.block(stmt.orelse, frozenset(), after),
            final=self.block(stmt.final, frozenset(), after),
        )
        return self._after_handlers(released, [name for name in late if name not in after])

    def _after_handlers(self, stmt: ir.Try, dying: list[str]) -> ir.Block:
        """Release these variables once the exception has gone, on every way out of a handler."""
        if not dying or not any(handler.falls or handler.exits for handler in stmt.handlers):
            return [stmt]
        label, release = self.program.names.label, ir.Release(tuple(dying))
        ways = sorted(ir.exits(stmt.handlers))
        done, detours = label("done"), {way: label("handled") for way in ways}
        jumps: dict[str, ir.Block] = {way: [ir.Exit(detour)] for way, detour in detours.items()}
        code: ir.Block = [stmt.but(handlers=redirect_all(stmt.handlers, jumps))]
        code += [release, ir.Exit(done)] if stmt.falls else []
        for way, detour in detours.items():
            code = [ir.Catch(detour, code), release, ir.Exit(way)]
        return [ir.Catch(done, code)] if stmt.falls else code

    def _left_behind(self, stmt: ir.Stmt) -> frozenset[str]:
        """The temporaries that a jump or a loop's end may leave unreleased."""
        if isinstance(stmt, ir.For):
            return self.live.before[stmt]
        if isinstance(stmt, ir.With):
            return ir.touched(stmt.body)
        if not isinstance(stmt, ir.Catch):
            return frozenset()
        loops = [s for s in ir.walk(stmt.body) if isinstance(s, ir.For) and stmt.label in s.exits]
        return frozenset().union(*(loop.usage.reads for loop in loops))


def _released(names: Sequence[str]) -> ir.Block:
    return [ir.Release(tuple(names))] if names else []
