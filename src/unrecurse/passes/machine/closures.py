"""Gives each closure variables of its own, since the machine's are reused by every activation.

    lambda v: k(n * v)    =>    (lambda k, n: lambda v: k(n * v))(k, n)

That is exact only for variables that have their last value by then. A closure that is finished with
before its statement ends, such as a sort key, needs nothing.
"""

import ast
from collections import defaultdict

from unrecurse.analysis.syntax import COMPREHENSIONS, descendants, names_bound_by
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.ir import nodes as ir
from unrecurse.ir.flow import bound_before
from unrecurse.ir.program import Procedure, Program, rewrite
from unrecurse.ir.syntax import call, copy, define, load, placed, signature
from unrecurse.ir.variables import acts_on_the_function, mentions, usage
from unrecurse.passes.facts.effects import builtin_called

_EXHAUSTING = frozenset(
    "all any dict frozenset list max min next set sorted sum tuple".split()  # noqa: SIM905
)
_DEFERRED = (ast.Lambda, ast.GeneratorExp)
_INNER = (ast.Lambda, *COMPREHENSIONS)


def close_over_values(program: Program) -> Program:
    return program.with_bodies(lambda procedure: _Closures(program, procedure).run())


class _Closures:
    def __init__(self, program: Program, procedure: Procedure):
        self.program = program
        self.procedure = procedure
        self.locals = program.locals_of(procedure)

    def run(self) -> ir.Block:
        statements = list(ir.walk(self.procedure.body))
        affected: dict[tuple[ast.AST, ...], ir.Stmt] = {}
        for stmt in statements:
            if self._escaping(stmt) or _is_definition(stmt):
                affected.setdefault(tuple(stmt.syntax()), stmt)
                self._check(stmt, statements)
        if not affected:
            return self.procedure.body
        return rewrite(
            self.procedure.body,
            lambda stmt: self._lifted(stmt) if tuple(stmt.syntax()) in affected else None,
        )

    def _escaping(self, stmt: ir.Stmt) -> dict[ast.AST, set[str]]:
        """The inner scopes that may outlive the statement, with the variables that they capture."""
        captured: defaultdict[ast.AST, set[str]] = defaultdict(set)
        if _is_definition(stmt) or any(isinstance(node, _INNER) for node in stmt.parts):
            for name, holder in mentions(stmt.syntax()):
                if holder and name.id in self.locals:
                    captured[holder].add(name.id)
        if not captured:
            return {}
        brief = {operand for node in stmt.parts for operand in self._used_up(node)}
        return {
            holder: names
            for holder, names in captured.items()
            if isinstance(holder, ast.stmt)
            or any(isinstance(n, _DEFERRED) and n not in brief for n in descendants(holder))
        }

    def _used_up(self, node: ast.AST) -> list[ast.expr]:
        """The operands that this node is finished with when it has its value."""
        if isinstance(node, ast.Starred):
            return [node.value]
        if not isinstance(node, ast.Call):
            return []
        name = builtin_called(self.program, node)
        match node.func:
            case ast.Attribute(ast.Constant(), "join"):
                name = "list"
        sources = [a for a in node.args[:1] if isinstance(a, ast.GeneratorExp)]
        keys = [keyword.value for keyword in node.keywords if keyword.arg == "key"]
        return [*sources * (name in _EXHAUSTING), *keys * (name in ("min", "max", "sorted"))]

    def _check(self, stmt: ir.Stmt, statements: list[ir.Stmt]) -> None:
        escaping = self._escaping(stmt)
        if not escaping:
            return
        around = [s for s in statements if s.BLOCKS and stmt in ir.walk([s])]
        later = statements[statements.index(stmt) :]
        if isinstance(stmt, ir.Return) and not any(isinstance(s, ir.Try) for s in around):
            later = [stmt]
        else:
            later += ir.walk([s for s in around if isinstance(s, ir.Loop | ir.For)][:1])
        assigned = self.procedure.shared.union(
            *(s.usage.touches for s in later if not isinstance(s, ir.Release)),
            *(s.usage.touches for s in around if isinstance(s, ir.Handler)),
        )
        bound = bound_before(self.procedure).get(stmt, self.locals)
        for holder, names in escaping.items():
            if unsettled := (names & assigned) | ({*names, *self._needed(holder)} - bound):
                raise Unsupported(holder, f"a closure shares `{min(unsettled)}`, which changes")
            if acts_on_the_function(holder):
                raise Unsupported(holder, "a closure is made by code that assigns or suspends")

    def _lifted(self, stmt: ir.Stmt) -> ir.Block:
        escaping = self._escaping(stmt)
        replacements: dict[ast.AST, ast.AST] = {}
        for holder in escaping:
            if isinstance(holder, ast.expr):
                needed = self._needed(holder)
                factory = ast.Lambda(signature(needed), holder)
                replacements[holder] = placed(call(factory, map(load, needed)), holder)
        lifted = stmt.with_syntax(lambda node: copy(node, replacements))
        if not isinstance(lifted, ir.Do) or not _is_definition(lifted):
            return [lifted]
        node = lifted.node
        if not any(isinstance(holder, ast.stmt) for holder in escaping):
            return [ir.Do(node)]
        (name,), needed = names_bound_by(node), self._needed(node)
        maker = self.program.names.temporary(f"make_{name}")
        factory_def = define(maker, signature(needed), [node, ast.Return(load(name))])
        made = call(load(maker), map(load, needed))
        return [ir.Do(placed(factory_def, node)), ir.let(name, made, node)]

    def _needed(self, node: ast.AST) -> list[str]:
        return sorted(usage(node).reads & self.locals)


def _is_definition(stmt: ir.Stmt) -> bool:
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    return isinstance(stmt, ir.Do) and isinstance(stmt.node, kinds)
