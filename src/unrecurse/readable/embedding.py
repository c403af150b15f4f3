"""The `fast` form of a cycle that only the short driver can take, as one that crosses files.

def visit(self, node):
    <the body as written, while there is credit>
    def _deep_steps(self, node): <the body as steps>
    return _run(_own_steps(_deep_steps)(self, node))
"""

import ast

from unrecurse.analysis.scopes import definition
from unrecurse.analysis.syntax import docstring
from unrecurse.compiler.credit import Credit, nested_steps, passing_on
from unrecurse.ir.syntax import copy, expression, statement
from unrecurse.readable.sites import Work
from unrecurse.readable.steps import Protocol, with_yields

# The name by which `runtime.readable.fast` knows each kind of steps, and what runs that kind.
_FUNCTION = "_deep_steps", "return _ur_run(STEPS)"
_BESIDE_GENERATORS = "_deep_nested_steps", "return _ur_run_nested(STEPS)"
_GENERATOR = "_deep_generator_steps", "return (yield from _ur_drive([STEPS]))"


def with_embedded_steps(
    work: Work, has_generators: bool, inner: dict[ast.AST, ast.AST], credit: Credit
) -> ast.FunctionDef:
    """`inner` has the replacements of the functions that are nested in this one."""
    member, node = work.member, copy(definition(work.member), inner)
    steps = with_yields(work, Protocol(has_generators, is_embedded=True), inner)
    assert isinstance(node, ast.FunctionDef) and isinstance(steps, ast.FunctionDef)
    if not (work.calls or work.iterated or member.is_generator):  # it only makes generators
        steps.body.insert(len(docstring(steps)), statement("yield from ()"))
    kind = _BESIDE_GENERATORS if has_generators else _FUNCTION
    name, run = _GENERATOR if member.is_generator else kind
    started = passing_on(member, expression("_ur_own_steps(STEPS)", STEPS=name))
    head = len(docstring(node))
    node.body[head:] = credit.before_driver(
        member, node.body[head:], nested_steps(name, steps), [statement(run, STEPS=started)], "_ur_"
    )
    return node
