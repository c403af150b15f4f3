"""A decorated function's cycle as code objects, and a list of what must be linked to them.

The result is plain data that `marshal` can write; `attach.link` describes it.
"""

import __future__

import ast
import importlib
from types import CodeType

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.scopes import Module, Scope
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.assembly import Assembly, Function
from unrecurse.compiler.cycles import cycles_with_closures, without
from unrecurse.compiler.result import Options
from unrecurse.emit.finish import locate, respell
from unrecurse.ir.syntax import (
    LOAD,
    bare_signature,
    call,
    changed,
    define,
    descendants,
    expression,
    load,
    placed,
    signature,
    statement,
    store,
)
from unrecurse.lower.entries import finishing
from unrecurse.lower.plan import DECORATOR, Plan, decorators, definition, surroundings, wrappers
from unrecurse.lower.prepare import statements_of
from unrecurse.runtime.portable import PREFIX
from unrecurse.runtime.segments import ENTRY_TEST

_HELPER_MODULES = (
    "unrecurse.runtime.portable.machine",
    "unrecurse.runtime.tracebacks",
    "unrecurse.runtime.portable.caches",
    "unrecurse.runtime.portable.unwinding",
    "unrecurse.runtime.portable.consumers",
    "unrecurse.runtime.portable.driver_templates",
    "unrecurse.runtime.portable.driver",
    "unrecurse.runtime.portable.driver_loop",
    "unrecurse.runtime.portable.driver_chains",
    "unrecurse.runtime.portable.driver_generators",
)
_BUILTIN = PREFIX + "builtin_"
_SEGMENTS = PREFIX + "segments_"
_ENTRY_TEST = ENTRY_TEST.replace(PREFIX, _SEGMENTS)
FORWARD = PREFIX + "entry"


def cycle_of(module: Module, cycles: list[Cycle], member: Scope) -> Cycle | None:
    """The member's cycle, without the functions that no guard could recognise."""
    cycle = next((cycle for cycle in cycles if member in cycle.members), None)
    while cycle:
        plan = Plan(module, cycle, trusting=False)
        strangers = {
            other
            for other in cycle.members
            if wrappers(module, other)
            or _cache_is_shut(plan, other)
            or (other is not member and _is_stray_closure(plan, other, member))
        }
        if not strangers:
            break
        found = cycles_with_closures(without(cycle.sites, strangers))
        cycle = next((cycle for cycle in found if member in cycle.members), None)
    return cycle


def _cache_is_shut(plan: Plan, member: Scope) -> bool:
    origins = [origin for _, origin in decorators(plan.module, member)]
    return plan.is_cached(member) and origins[-1] == DECORATOR


def _is_stray_closure(plan: Plan, other: Scope, member: Scope) -> bool:
    is_decorated = DECORATOR in dict(decorators(plan.module, other)).values()
    is_elsewhere = surroundings(other)[0] not in surroundings(member)
    return is_elsewhere and not plan.is_nested(other) and not is_decorated


class Unit:
    """The generated functions for one decorated member, before they are compiled."""

    def __init__(
        self, module: Module, cycle: Cycle, member: Scope, options: Options, hop_limit: int | None
    ):
        self.module = module
        self.cycle = cycle
        self.member = member
        self.options = options
        self.hop_limit = hop_limit
        self.plan = Plan(module, cycle, trusting=False)
        self.driven = ""

    def as_machine(self) -> list[Function]:
        plan, member = self.plan, self.member
        if any(plan.is_closure(m) and (m is member or not plan.is_nested(m)) for m in plan.members):
            raise Unsupported(member.node, "its cycle has closures that other code makes")
        assembly = Assembly(plan, self.options, traced=True)
        body = assembly.body(member)
        functions = list(assembly.functions.values())
        for node, _ in functions:
            if node.name == plan.machine and any(map(plan.is_closure, plan.members)):
                self._add_check(node, load(node.name))
        entry = self._entry(body)
        self._add_check(entry, plan.symbol("function", member))
        return [Function(entry, member), *functions]

    def as_generators(self) -> list[Function]:
        """The body as written, which hands over to the driver once the stack is deep."""
        from unrecurse.compiler.driving import flattened
        from unrecurse.emit.generator import steps

        member = self.member
        self.plan = plan = Plan(self.module, self.cycle, trusting=False)
        node, sites, _ = flattened(plan, member)
        assert not isinstance(node, ast.Lambda)
        twin = _bare(steps(node, sites))  # type: ignore[type-var]
        twin.name, self.driven = plan.generated(member, "steps"), plan.generated(member, "driven")
        entry = self._entry(statements_of(member))
        self._add_check(entry, load(self.driven), always=self.options.shallow <= 0)
        return [Function(entry, member), Function(twin, member)]

    def forwarder(self) -> Function:
        """For a function that is linked on its first call, when its partners exist."""
        node = self._entry([])
        node.body = [
            ast.Return(finishing(self.member, _passing_on(load(FORWARD), node.args, self.member)))
        ]
        node.name += "_forwarder"
        return Function(node, self.member)

    def _entry(self, body: list[ast.stmt]) -> ast.FunctionDef | ast.AsyncFunctionDef:
        node = definition(self.member)
        entry = define(
            self.plan.generated(self.member, "entry"), node.args, body, self.member.is_async
        )
        return _bare(placed(entry, node))

    def _add_check(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef, again: ast.expr, always: bool = False
    ) -> None:
        """A cycle may also pass through code that we cannot see, and come back in here."""
        limit, started = ast.Constant(self.hop_limit), _passing_on(again, node.args, self.member)
        if self.member.is_async or self.member.is_generator:
            relay = _SEGMENTS + ("await" if self.member.is_async else "relay")
            moved = finishing(self.member, call(load(relay), [started, limit]))
        else:
            moved = changed(
                started, func=load(_SEGMENTS + "hop"), args=[again, limit, *started.args]
            )
        test = ast.Constant(True) if always else expression(_ENTRY_TEST)
        node.body = [ast.If(test, [ast.Return(moved)], []), *node.body]

    def compiled(self, functions: list[Function], filename: str) -> list[CodeType]:
        """All that is not local to a function, or global, is a free variable of its code."""
        nodes = [self._spelled(function) for function in functions]
        used = {n.id for node in nodes for n in descendants(node) if isinstance(n, ast.Name)}
        free = {name for name in used if name.startswith(PREFIX)}
        free.update(self.member.free if self.driven else self._outside())
        cells = ast.Assign([store(name) for name in sorted(free)], ast.Constant(None))
        owner = self.member.mangle("__x").removesuffix("__x")
        wrapper: ast.stmt = define("_ur_scope", signature([]), [cells, *nodes])
        if owner:  # so that private names are mangled as before
            wrapper = changed(statement("class C: pass"), name=owner, body=[wrapper])
        locate(wrapper, self.member.node)
        annotations = "__future__.annotations" in self.module.imports.values()
        flags = __future__.annotations.compiler_flag * annotations
        code = compile(ast.Module([wrapper], []), filename, "exec", flags, dont_inherit=True)
        for _ in range(1 + bool(owner)):
            (code,) = _inner(code)
        by_name = {inner.co_name: inner for inner in _inner(code)}
        return [_renamed(by_name[f.node.name], f.member) for f in functions]

    def _outside(self) -> set[str]:
        plan = self.plan
        return {name for m in plan.members for name in m.free if name not in plan.captured(m)}

    def _spelled(self, function: Function) -> ast.stmt:
        module = self.module

        def builtin(name: str) -> ast.expr:
            # A global is read faster than a cell is copied, and nobody patches these.
            is_hidden = module.has_star_import or any(name in s.bindings for s in module.scopes)
            is_steady = name in ("type", "int", "list", "BaseException", "Exception")
            return load(name if is_steady and not is_hidden else _BUILTIN + name)

        def variable(name: str) -> ast.expr | None:
            return ast.Constant(self.options.max_depth) if name == "_ur_MAX_DEPTH" else None

        node = respell(function.node, builtin, variable)
        first = min((d.lineno for d, _ in decorators(module, function.member)), default=node.lineno)
        locate(node, function.member.node)
        node.lineno = min(first, node.lineno)
        return node


def helper_source(name: str) -> tuple[str, str] | None:
    """The module and attribute that a generated name stands for."""
    if name.startswith(_BUILTIN):
        return "builtins", name.removeprefix(_BUILTIN)
    attribute = name.removeprefix(PREFIX)
    if name.startswith(_SEGMENTS):
        return "", PREFIX + name.removeprefix(_SEGMENTS)
    for module in _HELPER_MODULES:
        if attribute in vars(importlib.import_module(module)):
            return module, attribute
    return None


def _bare(node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.FunctionDef | ast.AsyncFunctionDef:
    """Without the header's expressions, whose values the live function already has."""

    is_async = isinstance(node, ast.AsyncFunctionDef)
    return placed(define(node.name, bare_signature(node.args), node.body, is_async), node)


def _passing_on(function: ast.expr, given: ast.arguments, owner: Scope) -> ast.Call:
    args: list[ast.expr] = [load(p.arg) for p in (*given.posonlyargs, *given.args)]
    args += [ast.Starred(load(given.vararg.arg), LOAD)] if given.vararg else []
    keywords = [ast.keyword(owner.mangle(p.arg), load(p.arg)) for p in given.kwonlyargs]
    keywords += [ast.keyword(None, load(given.kwarg.arg))] if given.kwarg else []
    return ast.Call(function, args, keywords)


def _inner(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _renamed(code: CodeType, member: Scope) -> CodeType:
    """Give the code, and what it defines, the names that the user's would have."""
    old = code.co_qualname

    def renamed(inner: CodeType) -> CodeType:
        constants = [renamed(c) if isinstance(c, CodeType) else c for c in inner.co_consts]
        constants = [
            member.qualname + c[len(old) :] if type(c) is str and c.startswith(old) else c
            for c in constants
        ]
        qualname = member.qualname + inner.co_qualname.removeprefix(old)
        return inner.replace(co_consts=tuple(constants), co_qualname=qualname)

    return renamed(code).replace(co_name=member.name)
