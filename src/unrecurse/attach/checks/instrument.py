"""Adds the depth check to a module's functions, and changes nothing else about them.

The check stands in the function itself: a wrapper would cost three times as much, and would show
to code that looks at its caller's frame.
"""

import ast
from collections.abc import Callable, Container
from types import CodeType

from unrecurse.analysis.decorators import cache_decorator
from unrecurse.analysis.off_limits import reserved_name
from unrecurse.analysis.quiet import without_warnings
from unrecurse.analysis.scopes import Module, Scope, definition, inwards
from unrecurse.analysis.syntax import parameters
from unrecurse.attach.checks.check_sites import functions_to_check, scopes_to_leave
from unrecurse.attach.checks.script import ScriptCycles
from unrecurse.attach.places import Codes, Place, place_of
from unrecurse.compiler.front import insert_check, parsed_at
from unrecurse.runtime import depth_check
from unrecurse.runtime.depth_check import placeholder
from unrecurse.runtime.segments import any_depth

_PROTECT_GENERATED = placeholder("unrecurse.attach.checks.safety_net:protect_generated")
_DECORATOR = "unrecurse.attach.decorator.decorator"
_STAGE_SOURCE = "{source}({name}) if {type}({name}) is {generator} else {name}"

DEEPEST_TREE = 300


class Instrumenter:
    """Gives a file's code with checks, which needs `attach.linker.link` before it can run."""

    def __init__(self, source: bytes | str, filename: str) -> None:
        self._source = source
        self._plain = compile(source, filename, "exec", dont_inherit=True)
        self._codes = Codes(self._plain)

    def module(self) -> CodeType:
        return self._rewrite_what_fits(self._check_all)

    def script(self, checks: bool) -> CodeType:
        """With the decorator on the cycles that can be seen, and other checks only if asked."""
        if checks:
            return self._rewrite(lambda module: self._check_all(module, True)) or self.module()
        return self._rewrite(_compile_cycles) or self._plain

    def _functions(self, places: Container[Place], max_depth: int | None) -> CodeType:
        def check_these(module: Module) -> None:
            for function in module.functions:
                if place_of(function) in places and (code := self._codes.of_scope(function)):
                    _add_check(function, code, max_depth)

        return self._rewrite_what_fits(check_these)

    def with_checks_inside(
        self, holder: CodeType, closures: list[Scope], max_depth: int | None
    ) -> CodeType:
        """Put checks into these closures, in code that defines them just as the file does."""
        places = set(map(place_of, closures))
        checked = Codes(self._functions(places, max_depth))

        def replacement(code: CodeType) -> CodeType | None:
            is_closure = (code.co_qualname, code.co_firstlineno) in places
            return checked.counterpart(code) if is_closure else None

        return _graft(holder, replacement)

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
            cycles = ScriptCycles(module, chosen, untouched)
            for function, position in cycles.to_decorate.items():
                _decorate(function, position, placeholder(f"{_DECORATOR}:compile_or_check"))
            chosen |= cycles.members
            untouched |= cycles.compiled
        for scope in module.scopes:
            if scope in untouched:
                continue
            if isinstance(scope.node, ast.ClassDef) and scope.node.decorator_list:
                _decorate(scope, 0, _PROTECT_GENERATED)
            if scope.kind == "function" and scope.is_generator:
                _check_sources(scope)
            if scope in chosen and (code := self._codes.of_scope(scope)):
                _add_check(scope, code, None)


def _compile_cycles(module: Module) -> None:
    cycles = ScriptCycles(module, set(), scopes_to_leave(module))
    for function, position in cycles.to_decorate.items():
        # A local cache is decorated anew at each call around it, which costs more than it saves.
        if not (cache_decorator(module, function) and "<locals>" in function.qualname):
            _decorate(function, position, placeholder(f"{_DECORATOR}:compile_or_leave"))


def _decorate(scope: Scope, position: int, decorator: str) -> None:
    node = scope.node
    assert isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    # The first decorator's line is the code's first line, which must not move.
    first = node.decorator_list[0] if node.decorator_list else node
    node.decorator_list.insert(position, _expression(decorator, first))


def _add_check(scope: Scope, code: CodeType, max_depth: int | None) -> None:
    if scope.is_async and scope.is_generator and any(map(reserved_name, inwards(scope))):
        return  # its loop has variables of its own
    node, onward = definition(scope), depth_check.on_new_segment(code, max_depth)
    if not isinstance(node, ast.Lambda):
        check = depth_check.check(depth_check.continuation(code, onward))
        node.body = insert_check(node.body, check, node)
    elif not scope.is_generator:
        test = depth_check.spelled(depth_check.TEST)
        if any(isinstance(part, ast.NamedExpr) for part in scope.nodes):
            call = depth_check.onward_call(code, onward)
        else:  # it holds its arguments to the end anyway, and may stand where `:=` cannot
            call = f"{onward}({', '.join(depth_check.parameters_of(code))})"
        choice = _expression(f"{call} if {test} else 0", node.body)
        assert isinstance(choice, ast.IfExp)
        choice.orelse, node.body = node.body, choice


def _check_sources(generator: Scope) -> None:
    """A generator that loops over a parameter may be the last of a long chain of generators."""
    given = [parameter.arg for parameter in parameters(definition(generator).args)]
    for loop in generator.nodes:
        if isinstance(loop, ast.For) and isinstance(loop.iter, ast.Name) and loop.iter.id in given:
            text = _STAGE_SOURCE.format(
                name=loop.iter.id,
                source=placeholder("unrecurse.runtime.generator_loops:source"),
                type=placeholder("builtins:type"),
                generator=placeholder("types:GeneratorType"),
            )
            loop.iter = _expression(text, loop.iter)


def _expression(text: str, at: ast.expr | ast.stmt) -> ast.expr:
    (statement,) = parsed_at(text, at)
    assert isinstance(statement, ast.Expr)
    return statement.value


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
