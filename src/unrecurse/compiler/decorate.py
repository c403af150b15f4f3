"""A cycle as code for the decorator.

Each member gets a *front*: code that takes the place of its own, with the same parameters and
cells. A front runs the body as written. When its depth check finds the stack crowded, it asks its
*door* (see `attach.decorator.door`) for the cycle's machine or driver, and hands the call over.

A front holds compiled code itself only where that is faster from the first level on: for a
generator that delegates to itself, and for a function that only computes on ints.
"""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import CodeType

from unrecurse.analysis.assignments import is_declared_recursive
from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.cycles import without_cycles
from unrecurse.analysis.decorators import DECORATOR, decorators, wrappers
from unrecurse.analysis.scopes import Module, Scope, definition, statements_of, surroundings
from unrecurse.analysis.syntax import docstring
from unrecurse.compiler.assembly import Assembly, Function
from unrecurse.compiler.code_objects import Maker
from unrecurse.compiler.cycles import cycles_with_closures, without
from unrecurse.compiler.driving import flattened, resuming
from unrecurse.compiler.front import check_after, insert_check, parsed_at, quickened, quiet_cases
from unrecurse.compiler.strategy import may_keep_frames, prefers_frames
from unrecurse.compiler.target import Target
from unrecurse.compiler.variants import Variants
from unrecurse.compiler.walkers import with_guarded_sources
from unrecurse.emit.generator import steps
from unrecurse.ir import nodes as ir
from unrecurse.ir.syntax import bare_signature, define, load, pack, placed
from unrecurse.lower.plan import Plan, Trust
from unrecurse.runtime import depth_check
from unrecurse.runtime.portable import PREFIX

_DOOR = depth_check.placeholder("own:door")
_CHECK_PARTNERS = f"if {_DOOR}.waiting: {_DOOR}.check_partners()\n"
_IF_A_MACHINE_RUNS = f"if {_DOOR}.loaded.running is not None:\n"


@dataclass
class Unit:
    """Each code object is a maker, as `code_objects` describes."""

    fronts: dict[Scope, CodeType] = field(default_factory=dict)
    machine: CodeType | None = None  # gives a tuple with each member's entry
    steps: dict[Scope, CodeType] = field(default_factory=dict)  # for the driver
    on_ints: CodeType | None = None  # gives, by name, the functions that a front holds as constants
    starts_compiled: bool = False
    # Deep levels are faster as written too, wherever they can stay on the same stack.
    stays_as_written: bool = False
    rests: dict[Scope, CodeType] = field(default_factory=dict)  # what follows each front's check
    # The undecorated members that need a front too, or they could recurse past every check.
    unchecked: list[Scope] = field(default_factory=list)


def cycle_of(module: Module, cycles: list[Cycle], member: Scope) -> Cycle | None:
    """The member's cycle, without the functions that no guard could recognise or step into."""
    cycle = next((cycle for cycle in cycles if member in cycle.members), None)
    while cycle:
        plan = Plan(module, cycle, Trust.NOTHING)
        strangers = {
            other
            for other in cycle.members
            if wrappers(module, other)
            or (plan.is_cached(other) and not plan.has_plain_cache(other))
            or (other is not member and _is_stray_closure(plan, other, member))
        }
        if not strangers:
            break
        found = cycles_with_closures(without(cycle.sites, strangers))
        cycle = next((cycle for cycle in found if member in cycle.members), None)
    return cycle


def _is_stray_closure(plan: Plan, other: Scope, member: Scope) -> bool:
    is_decorated = DECORATOR in dict(decorators(plan.module, other)).values()
    is_elsewhere = surroundings(other)[0] not in surroundings(member)
    return is_elsewhere and not plan.is_nested(other) and not is_decorated


class Decoration:
    """`codes` has the code as written of each member that is to get a front.

    Where a debugger or a coverage tool `is_watching`, fronts keep the user's lines and variables.
    """

    def __init__(
        self, module: Module, codes: Mapping[Scope, CodeType], target: Target, is_watching: bool
    ):
        self.module = module
        self.codes = codes
        self.target = target
        self.is_watching = is_watching
        self.maker = Maker(module, next(iter(codes.values())).co_filename, target)
        self.unit = Unit()

    def on_segments(self, is_checked: bool) -> Unit:
        for member in self.codes:
            body = statements_of(member) or [ast.Pass()]
            self._add_front(member, self._checked(member, body) if is_checked else body)
        return self.unit

    def as_walker(self) -> Unit:
        for member in self.codes:
            self._add_front(member, self._checked(member, with_guarded_sources(member)))
        return self.unit

    def as_stage(self) -> Unit:
        for member, code in self.codes.items():
            body = statements_of(member)
            rest = self._like_the_member(member, "rest", body)
            self.unit.rests[member] = self.maker.of_member(rest, code, keeps_flags=True)
            check = depth_check.stage_check(code, f"{_DOOR}.rest({self._holders(member)})")
            self._add_front(member, insert_check(body, check, definition(member)))
        return self.unit

    def in_driver(self, plan: Plan) -> Unit:
        self.unit.unchecked = self._unchecked(plan)
        self.unit.stays_as_written = prefers_frames(plan, self.target)
        for member, code in self.codes.items():
            node, sites = flattened(plan, member)
            assert not isinstance(node, ast.Lambda)
            twin = self._function(member, "steps", steps(node, sites).body)  # type: ignore[type-var]
            self.unit.steps[member] = self.maker.of_member(twin, code)
            if self.target.starts_with_plain_calls:
                body = self._checked(member, self._written(plan, member))
            elif member.is_async or member.is_generator:
                # To delegate would lose the value of `close()`.
                started = f"{_DOOR}.chain({self._holders(member)})"
                (call,) = parsed_at(depth_check.onward_call(code, started), node)
                assert isinstance(call, ast.Expr)
                body = self._checked(member, resuming(member, call.value))
            else:
                body = parsed_at(self._hand_over(member), node)
            self._add_front(member, body)
        return self.unit

    def in_machine(self, variants: Variants) -> Unit:
        plan, assembly = variants.plan, Assembly(variants, self.target)
        self.unit.unchecked = self._unchecked(plan)
        self.unit.stays_as_written = prefers_frames(plan, self.target, variants)
        entries: dict[Scope, Function] = {}
        for member, code in self.codes.items():
            body, passed = self._front_body(variants, member)
            self._add_front(member, body)
            entries[member] = assembly.entry(member, depth_check.parameters_of(code), passed)
        if plan.has_closures:
            self._check_machine(assembly.functions[plan.machine])
        names = [entries[m].node.name if m in entries else None for m in plan.members]
        self.unit.machine = self.maker.of_cycle(
            [*entries.values(), *assembly.functions.values()],
            pack(load(name) if name else ast.Constant(None) for name in names),
            {
                *plan.symbols,
                *(n for m in plan.members for n in m.free if n not in plan.captured(m)),
            },
        )
        return self.unit

    def _front_body(self, variants: Variants, member: Scope) -> tuple[list[ast.stmt], int]:
        """Also gives how many base cases it has tried when it hands over."""
        plan, node, starts_plain = (
            variants.plan,
            definition(member),
            self.target.starts_with_plain_calls,
        )
        itself = None if self.is_watching else self._itself(variants, member)
        if itself and (_delegates_outside_loops(variants) or not starts_plain):
            self.unit.starts_compiled = True
            machine = Assembly(variants, self.target).whole_machine(member)
            return self._checked(member, [*itself, *machine]), 0
        if not starts_plain or (plan.has_closures and not may_keep_frames(plan, self.target)):
            return parsed_at(self._hand_over(member), node), 0
        if plan.has_closures:
            # A machine steps only into closures of its own, so while one runs it makes them all.
            rejoin = _IF_A_MACHINE_RUNS + depth_check.indent(self._hand_over(member))
            return insert_check(self._written(plan, member), rejoin + self._check(member), node), 0
        heads: ir.Block = (
            [] if self.is_watching else variants.general.heads.get(plan.name(member), [])
        )
        cases = quiet_cases(self.module, member, heads)
        body, passed, rest = check_after(
            cases, self._written(plan, member), self._check(member), node
        )
        if passed and self.unit.stays_as_written:
            function = self._like_the_member(member, "rest", rest)
            self.unit.rests[member] = self.maker.of_member(
                function, self.codes[member], keeps_flags=True
            )
        if (
            itself
            and variants.special
            and variants.special.assumed.is_arithmetic
            and not member.is_async
        ):
            self.unit.starts_compiled = True
            assembly = Assembly(variants, self.target)
            body = [*itself, *assembly.on_ints(member), *body]
            names = list(assembly.functions)
            result = ast.Dict([*map(ast.Constant, names)], [*map(load, names)])
            self.unit.on_ints = self.maker.of_cycle(assembly.functions.values(), result, set())
            self.maker.constants.update(names)
        return body, passed

    def _itself(self, variants: Variants, member: Scope) -> list[ast.stmt] | None:
        """Code by which a front finds its own function, if its machine needs nothing else."""
        plan = variants.plan
        own = plan.symbol("function", member).id
        parts = (part for stmt in variants.raw.statements() for part in stmt.parts)
        if (
            len(plan.members) > 1
            or plan.symbols.keys() != {own}
            or variants.general.only_enters(member)
            or any(map(_reads_defaults, parts))
        ):
            return None
        if not (self.target.starts_with_plain_calls or is_declared_recursive(self.module, member)):
            return None  # after `g = unrecurse(f, tail=True)` its calls still name the original
        if "<locals>" not in member.qualname:
            return parsed_at(f"{own} = {_DOOR}.own() or {_DOOR}.find_own()", definition(member))
        # A variable that only this `def` assigns holds what the decorator has made.
        home = member.free.get(member.name)
        is_ours = [origin for _, origin in decorators(self.module, member)] == [DECORATOR]
        if is_ours and home and home.bindings[member.name] == [member.node]:
            return parsed_at(f"{own} = {member.name}", definition(member))
        return None

    def _unchecked(self, plan: Plan) -> list[Scope]:
        graph: dict[Scope, list[Scope]] = {
            member: [] for member in self.codes if not is_declared_recursive(self.module, member)
        }
        for site in plan.sites:
            if site.caller in graph:
                graph[site.caller] += (target.function for target in site.targets)
        acyclic = without_cycles(graph)
        chosen = [member for member in graph if member not in acyclic]
        # A front with a low limit, or with none, would change what a partner's own callers get.
        return chosen if len(self.codes) > 1 and self.target.starts_with_plain_calls else []

    def _written(self, plan: Plan, member: Scope) -> list[ast.stmt]:
        return statements_of(member) if self.is_watching else quickened(plan, member)

    def _holders(self, member: Scope) -> str:
        return depth_check.cell_holders(self.codes[member])

    def _hand_over(self, member: Scope) -> str:
        code, given = self.codes[member], [self._holders(member)]
        if member.defining_class and "<locals>" in member.qualname and code.co_argcount:
            given.append(f"receiver={code.co_varnames[0]}")
        onward = f"{_DOOR}.enter({', '.join(filter(None, given))})"
        cycle = self.codes if self.unit.stays_as_written else {}
        return depth_check.continuation(code, onward, tuple(each.qualname for each in cycle))

    def _check(self, member: Scope) -> str:
        hand_over = self._hand_over(member)
        if not self.target.shallow or not self.target.starts_with_plain_calls:
            return depth_check.check(hand_over)
        is_due = f"{_DOOR}.is_deeper_than({self.target.shallow})"
        return f"if {is_due}:\n{depth_check.indent(hand_over)}{depth_check.check(hand_over)}"

    def _checked(self, member: Scope, body: list[ast.stmt]) -> list[ast.stmt]:
        return insert_check(body, self._check(member), definition(member))

    def _check_machine(self, machine: Function) -> None:
        """The closures that a machine makes enter it directly, from any depth."""
        node = machine.node
        moved = depth_check.spelled(f"_ur_moved({{}}, {self.target.max_depth})").format(node.name)
        arguments = depth_check.given_away([("", parameter.arg) for parameter in node.args.args])
        call = f"{moved}({arguments})"
        member = machine.member
        result = "await" if member.is_async else "yield from" if member.is_generator else ""
        node.body = insert_check(node.body, depth_check.check(f"return ({result} {call})\n"), node)

    def _add_front(self, member: Scope, body: list[ast.stmt]) -> None:
        if set(self.unit.unchecked) - {member}:
            body = insert_check(body, _CHECK_PARTNERS, definition(member))
        function = self._like_the_member(member, "front", body)
        self.unit.fronts[member] = self.maker.of_front(function, self.codes[member])

    def _like_the_member(self, member: Scope, role: str, body: list[ast.stmt]) -> Function:
        """A function with this body, and the member's parameters, variables and cells."""
        node, code = definition(member), self.codes[member]
        # Variables die in the order of their first mention, which new code must not change.
        own = [name for name in code.co_varnames if name in member.bindings]
        cells = f"[{', '.join(code.co_freevars)}]"
        body = insert_check(body, f"if 0: {' = '.join([*own, cells])}", node)
        declarations = [s for s in body if isinstance(s, ast.Global | ast.Nonlocal)]
        rest = [s for s in body if s not in declarations]
        return self._function(member, role, [*docstring(node), *declarations, *rest])

    def _function(self, member: Scope, role: str, body: list[ast.stmt]) -> Function:
        node = definition(member)
        made = define(PREFIX + role, bare_signature(node.args), body, member.is_async)
        return Function(placed(made, node), member)


def _delegates_outside_loops(variants: Variants) -> bool:
    """Such a generator walks a binary tree or a list, so each item would pass through many levels.

    One that loops over its children is more often flat, and then faster as written.
    """
    loops = (s for s in variants.raw.statements() if isinstance(s, ir.For | ir.Loop) and s.calls)
    return variants.plan.members[0].is_generator and not any(loops)


def _reads_defaults(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and node.attr in ("__defaults__", "__kwdefaults__")
