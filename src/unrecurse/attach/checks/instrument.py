"""Adds the depth check to a module's functions, and changes nothing else about them.

    def walk(node, *, log):            def walk(node, *, log):
        ...                    ->          if <the stack is crowded>:
                                               return hop(<this function>, None, node, log=log)
                                           ...

The check stands in the function itself: a wrapper would cost three times as much, and would show
to code that looks at its caller's frame.
"""

import ast
import re
from collections.abc import Callable, Container, Iterable
from types import CodeType
from typing import TypeVar

from unrecurse.analysis.off_limits import reserved_name
from unrecurse.analysis.scopes import Module, Scope, inwards
from unrecurse.analysis.syntax import parameters
from unrecurse.attach.checks.check_sites import functions_to_check, scopes_to_leave
from unrecurse.attach.checks.checkpoint import GAUGE_PLACEHOLDER, PLACEHOLDER
from unrecurse.attach.parameters import Parameters
from unrecurse.attach.places import Codes, Place, place_of
from unrecurse.attach.quiet import without_warnings
from unrecurse.runtime import relays
from unrecurse.runtime.segments import any_depth

CHECKPOINT = repr(PLACEHOLDER)
# `in` spends one credit, as `next` does, and needs no name that the module could have taken.
TEST = f"False not in {GAUGE_PLACEHOLDER!r}.calls and {CHECKPOINT}.crowded()"

# How each kind of function goes on elsewhere, by (is_async, is_generator).
CONTINUATIONS = {
    (False, False): "return _ur_hop({function}, {max_depth}, {arguments})\n",
    (False, True): "return (yield from _ur_relay({function}({arguments}), {max_depth}))\n",
    (True, False): "return await _ur_await({function}({arguments}), {max_depth})\n",
    (True, True): "_ur_inner = {function}({arguments})\n_ur_max_depth = {max_depth}\n"
    + relays.ASYNC_GENERATOR_LOOP.format(test=True),
}

STAGE_SOURCE = (
    "{checkpoint}.source({name}) if {checkpoint}.type({name}) is {checkpoint}.GeneratorType"
    " else {name}"
)

DEEPEST_TREE = 300

Tree = TypeVar("Tree", bound=ast.AST)


class Instrumenter:
    """Gives a file's code with checks, which needs `checkpoint.link` before it can run."""

    def __init__(self, source: bytes | str, filename: str) -> None:
        self._source = source
        self._plain = compile(source, filename, "exec", dont_inherit=True)
        self._codes = Codes(self._plain)

    def module(self) -> CodeType:
        return self._rewrite_what_fits(self._check_all)

    def script(self) -> CodeType:
        return self._rewrite(lambda module: self._check_all(module, True)) or self.module()

    def functions(self, places: Container[Place], max_depth: int | None) -> CodeType:
        def check_these(module: Module) -> None:
            for function in module.functions:
                if place_of(function) in places and (code := self._codes.of_scope(function)):
                    _add_check(function, code, max_depth)

        return self._rewrite_what_fits(check_these)

    def with_checks_inside(
        self, holders: Iterable[CodeType], closures: list[Scope], max_depth: int | None
    ) -> tuple[CodeType, ...]:
        """Put checks into these closures, in code that defines them just as the file does."""
        places = set(map(place_of, closures))
        checked = Codes(self.functions(places, max_depth))

        def replacement(code: CodeType) -> CodeType | None:
            is_closure = (code.co_qualname, code.co_firstlineno) in places
            return checked.counterpart(code) if is_closure else None

        return tuple(_graft(holder, replacement) for holder in holders)

    def counterparts(self, checked: CodeType) -> dict[CodeType, CodeType]:
        """The code that should take the place of each function's, where that differs."""
        replacements = Codes(checked)
        return {
            code: new
            for code in self._codes
            if (new := replacements.counterpart(code)) and new != code
        }

    def _rewrite_what_fits(self, change: Callable[[Module], None]) -> CodeType:
        if whole := self._rewrite(change):
            return whole
        # Python compiles deeper source from text than from a tree. Rewrite the definitions that
        # are not so deep, and put their code into the plain module.
        part = self._rewrite(change, without_deep_statements=True)
        return _graft(self._plain, (self.counterparts(part) if part else {}).get)

    def _rewrite(
        self, change: Callable[[Module], None], without_deep_statements: bool = False
    ) -> CodeType | None:
        filename = self._plain.co_filename
        with without_warnings():
            try:
                tree = ast.parse(self._source, filename)
                if without_deep_statements:
                    _drop_deep_statements(tree)
                change(Module(tree))
                return compile(tree, filename, "exec", dont_inherit=True)
            except RecursionError:
                return None

    def _check_all(self, module: Module, compile_cycles: bool = False) -> None:
        chosen = functions_to_check(module)
        untouched = scopes_to_leave(module)
        if compile_cycles:
            from unrecurse.attach.checks.script import ScriptCycles

            cycles = ScriptCycles(module, chosen, untouched)
            for function, position in cycles.to_decorate.items():
                _decorate(function, position, "compile_cycle")
            chosen |= cycles.members
            untouched |= cycles.compiled
        for scope in module.scopes:
            if scope in untouched:
                continue
            if scope.kind == "class" and vars(scope.node)["decorator_list"]:
                _decorate(scope, 0, "protect_generated")
            if scope.kind == "function" and scope.is_generator:
                _check_sources(scope)
            if scope in chosen and (code := self._codes.of_scope(scope)):
                _add_check(scope, code, None)


def _decorate(definition: Scope, position: int, member: str) -> None:
    decorators = vars(definition.node)["decorator_list"]
    # The first decorator's line is the code's first line, which must not move.
    first = [*decorators, definition.node][0]
    decorators.insert(position, _expression(f"{CHECKPOINT}.{member}", first))


def _add_check(scope: Scope, code: CodeType, max_depth: int | None) -> None:
    if scope.is_async and scope.is_generator and any(map(reserved_name, inwards(scope))):
        return  # its loop has variables of its own
    # In small groups, as all the cells of one lambda would take room in every frame.
    free = code.co_freevars
    cells = ", ".join(f"lambda: [{', '.join(free[at : at + 4])}]" for at in range(0, len(free), 4))
    continuation = re.sub(
        r"_ur_\w+", _from_checkpoint, CONTINUATIONS[scope.is_async, scope.is_generator]
    ).format(
        function=f"{CHECKPOINT}.caller({cells})",
        arguments=Parameters(code).passed(),
        max_depth=max_depth,
    )
    node = scope.node
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        start = 0 if ast.get_docstring(node, clean=False) is None else 1
        # A declaration has no line of its own for a tracer.
        runs = (
            each for each in node.body[start:] if not isinstance(each, ast.Global | ast.Nonlocal)
        )
        check = ast.parse(f"if {TEST}:\n{relays.indent(continuation)}")
        node.body[start:start] = _placed(check, next(runs, node)).body
    elif isinstance(node, ast.Lambda) and not scope.is_generator:
        text = f"{continuation.removeprefix('return').strip()} if {TEST} else ..."
        choice = _expression(text, node.body)
        assert isinstance(choice, ast.IfExp)
        choice.orelse, node.body = node.body, choice


def _check_sources(generator: Scope) -> None:
    given = [parameter.arg for parameter in parameters(vars(generator.node)["args"])]
    for loop in generator.nodes:
        if isinstance(loop, ast.For) and getattr(loop.iter, "id", None) in given:
            name = vars(loop.iter)["id"]
            text = STAGE_SOURCE.format(name=name, checkpoint=CHECKPOINT)
            loop.iter = _expression(text, loop.iter)


def _from_checkpoint(name: re.Match[str]) -> str:
    return f"{CHECKPOINT}.NAMES[{name[0]!r}]" if name[0] in relays.NAMES else name[0]


def _expression(text: str, at: ast.AST) -> ast.expr:
    return _placed(ast.parse(text, mode="eval"), at).body


def _placed(tree: Tree, at: ast.AST) -> Tree:
    """Put new syntax on a line that would run next anyway, so that tracers see no new one."""
    line, column = vars(at)["lineno"], vars(at)["col_offset"]
    for node in ast.walk(tree):
        if hasattr(node, "lineno"):  # Operators and contexts are shared with every other tree.
            vars(node).update(
                lineno=line, end_lineno=line, col_offset=column, end_col_offset=column
            )
    return tree


def _drop_deep_statements(tree: ast.Module) -> None:
    holders: list[ast.Module | ast.ClassDef] = [tree]
    for holder in holders:
        for index, statement in enumerate(holder.body):
            if isinstance(statement, ast.ClassDef):
                holders.append(statement)
                continue
            level: list[ast.AST] = [statement]
            for _ in range(DEEPEST_TREE):
                level = [child for node in level for child in ast.iter_child_nodes(node)]
            if level:
                holder.body[index] = ast.copy_location(ast.Pass(), statement)


@any_depth
def _graft(code: CodeType, replacement: Callable[[CodeType], CodeType | None]) -> CodeType:
    constants = tuple(
        replacement(each) or _graft(each, replacement) if type(each) is CodeType else each
        for each in code.co_consts
    )
    return code.replace(co_consts=constants)
