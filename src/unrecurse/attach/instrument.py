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
import warnings
from collections.abc import Callable, Iterator
from types import CodeType
from typing import TypeVar

from unrecurse.analysis.scopes import Module, Scope, parameters
from unrecurse.attach.check_sites import functions_to_check, scopes_to_leave
from unrecurse.attach.checkpoint import PLACEHOLDER
from unrecurse.attach.parameters import Parameters
from unrecurse.runtime import relays

CHECKPOINT = repr(PLACEHOLDER)
# `in` spends one credit, as `next` does, and needs no name that the module could have taken.
TEST = f"False not in {CHECKPOINT}.gauge.calls and {CHECKPOINT}.crowded()"

# How each kind of function goes on elsewhere, by (is_async, is_generator).
CONTINUATIONS = {
    (False, False): "return _ur_hop({function}, {max_depth}, {arguments})\n",
    (False, True): "return (yield from _ur_relay({function}({arguments}), {max_depth}))\n",
    (True, False): "return await _ur_await({function}({arguments}), {max_depth})\n",
    (True, True): "_ur_inner = {function}({arguments})\n_ur_max_depth = {max_depth}\n"
    + relays.ASYNC_GENERATOR_LOOP.format(test=True),
}

Tree = TypeVar("Tree", bound=ast.AST)
Place = tuple[str, int]
# Takes a module, the functions chosen for a check and the scopes to leave alone. It may change the
# module, and gives more scopes to leave alone.
Preparation = Callable[[Module, set[Scope], set[Scope]], set[Scope]]


def instrument(
    source: bytes, filename: str, max_depth: int | None = None, prepare: Preparation | None = None
) -> tuple[CodeType, CodeType]:
    """A module's code as it is written, and with checks. The latter needs `checkpoint.link`."""
    plain = compile(source, filename, "exec", dont_inherit=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they have just been given
        try:
            module = Module(ast.parse(source, filename))
            chosen = functions_to_check(module)
            untouched = scopes_to_leave(module)
            if prepare:
                untouched |= prepare(module, chosen, untouched)
            _add_checks(module, chosen, untouched, _by_place(plain), max_depth)
            return plain, compile(module.tree, filename, "exec", dont_inherit=True)
        except RecursionError:
            # Python compiles deeper expressions from text than from a tree.
            return plain, plain


def counterparts(plain: CodeType, checked: CodeType) -> dict[CodeType, CodeType]:
    """The code that should take the place of each function's, where that differs."""
    replacements = _by_place(checked)
    return {
        code: replacements[place]
        for place, code in _by_place(plain).items()
        if place in replacements
        and replacements[place] != code
        and replacements[place].co_freevars == code.co_freevars
    }


def _checkpoint_member(name: str, at: ast.AST) -> ast.expr:
    return _placed(ast.parse(f"{CHECKPOINT}.{name}", mode="eval"), at).body


def decorate(
    definition: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, index: int, name: str
) -> None:
    # The first decorator's line is the code's first line, which must not move.
    first = [*definition.decorator_list, definition][0]
    definition.decorator_list.insert(index, _checkpoint_member(name, first))


def _add_checks(
    module: Module,
    chosen: set[Scope],
    untouched: set[Scope],
    codes: dict[Place, CodeType],
    max_depth: int | None,
) -> None:
    for scope in module.scopes:
        if scope in untouched:
            continue
        if isinstance(scope.node, ast.ClassDef) and scope.node.decorator_list:
            decorate(scope.node, 0, "protect_generated")
        if scope.kind == "function" and scope.is_generator:
            _check_sources(scope)
        if scope in chosen and (code := codes.get(_place_of(scope))):
            _add_check(scope, code, max_depth)


def _add_check(scope: Scope, code: CodeType, max_depth: int | None) -> None:
    cells = f"lambda: [{', '.join(code.co_freevars)}]" if code.co_freevars else "None"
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
        choice = _placed(ast.parse(text, mode="eval"), node.body).body
        assert isinstance(choice, ast.IfExp)
        choice.orelse, node.body = node.body, choice


def _check_sources(generator: Scope) -> None:
    given = [parameter.arg for parameter in parameters(vars(generator.node)["args"])]
    for loop in generator.nodes:
        if isinstance(loop, ast.For) and getattr(loop.iter, "id", None) in given:
            call = ast.Call(_checkpoint_member("source", loop.iter), [loop.iter], [])
            loop.iter = ast.copy_location(call, loop.iter)


def _from_checkpoint(name: re.Match[str]) -> str:
    return f"{CHECKPOINT}.NAMES[{name[0]!r}]" if name[0] in relays.NAMES else name[0]


def _placed(tree: Tree, at: ast.AST) -> Tree:
    """Put new syntax on a line that would run next anyway, so that tracers see no new one."""
    line, column = vars(at)["lineno"], vars(at)["col_offset"]
    for node in ast.walk(tree):
        vars(node).update(lineno=line, end_lineno=line, col_offset=column, end_col_offset=column)
    return tree


def _place_of(scope: Scope) -> Place:
    first = [*getattr(scope.node, "decorator_list", ()), scope.node][0]
    return scope.qualname, first.lineno


def _by_place(module: CodeType) -> dict[Place, CodeType]:
    """Each code object by its name and line, leaving out lambdas that share a line."""
    found: dict[Place, list[CodeType]] = {}
    for code in _nested(module):
        found.setdefault((code.co_qualname, code.co_firstlineno), []).append(code)
    return {place: codes[0] for place, codes in found.items() if len(codes) == 1}


def _nested(module: CodeType) -> Iterator[CodeType]:
    pending = [module]
    while pending:
        inner = [constant for constant in pending.pop().co_consts if type(constant) is CodeType]
        pending += inner
        yield from inner
