"""The user's file, prepared for recording: its functions, and code that reports its operands.

    return n * fact(n - 1)    =>    return NOTE(n, 0) * NOTE(fact(n - 1), 1)

A trace function sees variables, but not the value of `n` that is waiting to be multiplied. NOTE
shows it to the recorder and gives it back, so the program does what it would have done.
"""

import ast
from collections import defaultdict
from dataclasses import dataclass
from types import CodeType

from unrecurse.analysis.calls import call_sites, find_cycles
from unrecurse.analysis.quiet import without_warnings
from unrecurse.analysis.scopes import Module, Scope, definition, inwards
from unrecurse.analysis.syntax import COMPREHENSIONS, children, descendants, own_nodes, parameters
from unrecurse.ir.syntax import become, call, changed, copy, load, placed
from unrecurse.rewrite.decorators import find_uses
from unrecurse.rewrite.document import Document
from unrecurse.rewrite.source import SourceError
from unrecurse.views.spans import Span, span_of

NOTE = "__unrecurse_note__"  # a global of the running module
_CALLS = (ast.Call, ast.Await, ast.YieldFrom)
_HOLDERS = (ast.keyword, ast.Starred, ast.FormattedValue, ast.Slice)  # no values of their own


@dataclass(eq=False)
class Function:
    scope: Scope
    name: str
    lines: range
    params: list[str]
    names: list[str]  # all that its own code mentions, its comprehensions' variables aside
    shadowed: dict[str, list[Span]]  # where a comprehension has a variable of the same name
    comprehensions: list[Span]
    handlers: dict[int, int]  # from the first line inside each `except`, to the clause's line
    returns: list[Span]  # its `return` statements
    reaches_recursion: bool

    @property
    def is_special(self) -> bool:
        """Whether Python calls it on the program's behalf, as it does `__init__`."""
        return self.scope.name.startswith("__") and self.scope.name.endswith("__")


class Program:
    def __init__(self, document: Document, filename: str):
        self.document = document
        self.filename = filename
        self.noted: list[Span] = []  # by the number that NOTE is given
        module = document.module
        recursive = _reaching_recursion(module)
        self._functions: dict[tuple[str, int], list[Function]] = defaultdict(list)
        for scope in module.functions:
            top = [*getattr(scope.node, "decorator_list", ()), scope.node][0]
            self._functions[scope.name, span_of(top).start[0]].append(
                _function(scope, scope in recursive)
            )

    def function_of(self, code: CodeType) -> Function | None:
        if code.co_filename != self.filename:
            return None
        found = self._functions.get((code.co_name, code.co_firstlineno), [])
        if len(found) > 1:  # lambdas on one line: take the innermost that holds all of the code
            spans = [span for span in positions(code) if span.start < span.end]
            holding = [f for f in found if all(map(span_of(_body(f.scope)[0]).holds, spans))]
            found = holding or found
        return found[-1] if found else None

    def compiled(self) -> CodeType:
        copies: dict[ast.AST, ast.AST] = {}
        tree = copy(self.document.tree, copies=copies)
        for node in _worth_noting(self.document.module):
            number = placed(ast.Constant(len(self.noted)), node)
            self.noted.append(span_of(node))
            clone = copies[node]
            assert isinstance(clone, ast.expr)
            become(clone, call(placed(load(NOTE), node), [changed(clone), number]))
        for use in find_uses(self.document):
            # In place of our decorator, NOTE gives the function back as it is written.
            node = use.node
            is_applied = isinstance(node, ast.Call) and node.args
            ours = copies[node.func if isinstance(node, ast.Call) and is_applied else node]
            become(ours, load(NOTE))
        try:
            with without_warnings():
                return compile(tree, self.filename, "exec", dont_inherit=True)
        except RecursionError:
            raise SourceError("an expression is nested too deeply for `trace`") from None


def positions(code: CodeType) -> list[Span]:
    """The span of each pair of bytes in the code."""
    return [
        Span((line or 0, offset or 0), (end_line or 0, end_offset or 0))
        for line, end_line, offset, end_offset in code.co_positions()
    ]


def operands_before(parent: ast.AST, child: ast.AST) -> list[ast.expr]:
    """The parts of `parent` whose values wait while `child` is evaluated."""
    has_none = isinstance(parent, (ast.BoolOp, ast.IfExp, ast.Lambda, *COMPREHENSIONS))
    if has_none or not isinstance(parent, ast.expr):
        return []
    pending = [part for part in children(parent) if part is not getattr(parent, "func", None)]
    found, limit = [], span_of(child).start
    while pending:
        part = pending.pop()
        if part is child or not isinstance(getattr(part, "ctx", ast.Load()), ast.Load):
            continue
        if isinstance(part, _HOLDERS) or type(part).__name__ == "Interpolation":
            pending += [p for p in children(part) if p is not getattr(part, "format_spec", None)]
        elif isinstance(part, ast.expr) and span_of(part).end <= limit:
            is_slices = any(isinstance(item, ast.Slice) for item in getattr(part, "elts", ()))
            if not isinstance(part, ast.Constant) and not is_slices:
                found.append(part)
    return found


def _worth_noting(module: Module) -> list[ast.expr]:
    """Each call in a function, and the operands that wait for it."""
    nodes = [node for scope in module.functions for node in own_nodes(_body(scope))]
    # An annotation may be kept as text, which must stay as written.
    annotations = (getattr(n, field, None) for n in nodes for field in ("annotation", "returns"))
    left = {part for root in annotations if root for part in descendants(root)}
    calling: set[ast.AST] = set()
    found: dict[ast.expr, None] = {}
    for node in reversed(nodes):
        parts = [child for child in children(node) if child in calling]
        if node not in left and (parts or isinstance(node, _CALLS)):
            calling.add(node)
            if parts:
                found |= dict.fromkeys(operands_before(node, max(parts, key=span_of)))
            if isinstance(node, _CALLS):
                found[node] = None
    return list(found)


def _body(scope: Scope) -> list[ast.AST]:
    body = definition(scope).body
    return [*body] if isinstance(body, list) else [body]


def _reaching_recursion(module: Module) -> set[Scope]:
    sites = call_sites(module)
    callers: dict[Scope, set[Scope]] = defaultdict(set)
    for site in sites:
        for target in site.targets:
            callers[target.function].add(site.caller)
    found = [member for cycle in find_cycles(sites) for member in cycle.members]
    for function in found:
        found += callers.pop(function, ())
    return set(found)


def _function(scope: Scope, reaches_recursion: bool) -> Function:
    node, nodes = definition(scope), list(own_nodes(_body(scope)))
    inner = [s for s in inwards(scope) if s.kind == "comprehension" and s.host is scope]
    params = [scope.mangle(parameter.arg) for parameter in parameters(node.args)]
    outer = {name for s in (scope, *inner) for name in s.used if s.resolve(name) not in inner}
    outer |= scope.declared_global | scope.declared_nonlocal
    names = list(dict.fromkeys([*params, *scope.bindings, *sorted(outer)]))
    shadowed = {
        name: spans
        for name in names
        if (spans := [span_of(s.node) for s in inner if name in s.bindings])
    }
    return Function(
        scope,
        name=scope.qualname.rpartition("<locals>.")[2],
        lines=range(node.lineno, span_of(node).end[0] + 1),
        params=params,
        names=[name for name in names if not name.endswith("__")],
        shadowed=shadowed,
        comprehensions=[span_of(s.node) for s in inner],
        handlers={n.body[0].lineno: n.lineno for n in nodes if isinstance(n, ast.ExceptHandler)},
        returns=[span_of(n) for n in nodes if isinstance(n, ast.Return)],
        reaches_recursion=reaches_recursion,
    )
