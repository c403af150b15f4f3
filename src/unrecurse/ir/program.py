"""One cycle of functions as the passes see it."""

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from unrecurse.analysis.scopes import Scope
from unrecurse.ir.nodes import Block, Remark, Stmt, touched, walk
from unrecurse.runtime.segments import any_depth


class Names:
    """Gives out variables and labels that clash with nothing in the cycle."""

    def __init__(self, taken: Iterable[str]):
        self.taken = set(taken)
        self.temporaries: set[str] = set()  # stand for values that the user gave no name
        self.copies: dict[str, str] = {}  # temporaries that hold a builtin, with its name
        self.held: set[str] = set()  # temporaries that live as long as a variable would
        self.targets: set[str] = set()  # variables of comprehensions that have become loops
        self.inlined: set[str] = set()  # those whose comprehension CPython inlines too
        self._counts: dict[str, int] = {}
        self._written: dict[str, str] = {}

    def fresh(self, hint: str) -> str:
        name = hint
        while name in self.taken:
            self._counts[hint] = count = self._counts.get(hint, 1) + 1
            name = f"{hint}{count}"
        self.taken.add(name)
        return name

    def renamed(self, written: str) -> str:
        """Another name for one of the user's variables."""
        name = self.fresh(written)
        self._written[name] = self.spelling(written)
        return name

    def spelling(self, name: str) -> str:
        """What the user calls this variable."""
        return self._written.get(name, name)

    def temporary(self, hint: str) -> str:
        name = self.fresh(hint)
        self.temporaries.add(name)
        return name

    def label(self, hint: str) -> str:
        return self.fresh("." + hint)[1:]

    def copy(self) -> "Names":
        other = Names(self.taken)
        other.temporaries, other.held = set(self.temporaries), set(self.held)
        other.copies, other._written = self.copies, self._written
        other.targets, other.inlined = self.targets, self.inlined
        return other


class Procedure(NamedTuple):
    name: str
    scope: Scope
    params: list[str]
    variables: list[str]  # the user's, parameters included, in the order that CPython frees them
    body: Block
    shared: frozenset[str] = frozenset()  # variables that an inner scope assigns


class Program(NamedTuple):
    procedures: dict[str, Procedure]
    names: Names
    declarations: list[ast.stmt]  # `global` and `nonlocal`
    remarks: list[Remark]
    # The names in the user's code that the file leaves to the builtins.
    builtins: frozenset[str] = frozenset()
    # Values for the parameters that passes have added, at the outermost call.
    initial: Mapping[str, ast.expr] = {}
    # Those of `builtins` that are known not to be patched, so that `len(x)` is surely an int.
    genuine: frozenset[str] = frozenset()

    @property
    def first(self) -> Procedure:
        return next(iter(self.procedures.values()))

    @property
    def suspends(self) -> bool:
        return self.first.scope.is_generator or self.first.scope.is_async

    def statements(self) -> Iterator[Stmt]:
        for procedure in self.procedures.values():
            yield from walk(procedure.body)

    def locals_of(self, procedure: Procedure) -> frozenset[str]:
        temporaries = touched(procedure.body) & self.names.temporaries
        return temporaries.union(procedure.variables, procedure.params)

    def with_procedures(self, change: Callable[[Procedure], Procedure]) -> "Program":
        return self._replace(procedures={name: change(p) for name, p in self.procedures.items()})

    def with_bodies(self, change: Callable[[Procedure], Block]) -> "Program":
        return self.with_procedures(lambda procedure: procedure._replace(body=change(procedure)))

    def fork(self) -> "Program":
        """The same program, for a variant whose new names and remarks are its own."""
        return self._replace(names=self.names.copy(), remarks=list(self.remarks))


@any_depth
def rewrite(block: Block, change: Callable[[Stmt], Block | None]) -> Block:
    """Replace each statement, children first, by what `change` gives. None leaves it as it is."""
    result: Block = []
    for stmt in block:
        if stmt.BLOCKS:
            blocks = ((name, getattr(stmt, name)) for name in stmt.BLOCKS)
            stmt = stmt.unless_same(
                {name: rewrite(inner, change) for name, inner in blocks if inner}
            )
        replacement = change(stmt)
        result += [stmt] if replacement is None else replacement
    return result


def substitute_in(block: Block, values: Mapping[str, ast.expr | str]) -> Block:
    return rewrite(block, lambda stmt: [stmt.substituted(values)]) if values else block
