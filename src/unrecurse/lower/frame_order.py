"""The order of a function's variables in its frame, which is the order in which they die.

CPython numbers them as its code generator meets them, and puts those that closures capture last.
The details vary by version, so the function is compiled to find out.
"""

import ast
import contextlib
import sys
from collections.abc import Sequence
from types import CodeType

from unrecurse.analysis.quiet import without_warnings
from unrecurse.analysis.scopes import Scope, definition, statements_of
from unrecurse.ir.syntax import bare_signature, define, placed, signature
from unrecurse.runtime.depth_check import inner_code


def in_slot_order(member: Scope) -> list[str]:
    """The names are mangled."""
    slots: list[str] = []
    # Only a function nested almost as deeply as CPython allows overflows here.
    with contextlib.suppress(RecursionError), without_warnings():
        code = _compiled(member)
        slots = [name for name in code.co_varnames + code.co_cellvars if name in member.bindings]
    return list(dict.fromkeys([*slots, *member.bindings]))


def in_order_of_death(slots: Sequence[str]) -> list[str]:
    return [*reversed(slots)] if sys.version_info >= (3, 14) else [*slots]


def _compiled(member: Scope) -> CodeType:
    """The function alone, inside one that has its free variables, inside a class for mangling."""
    arguments = bare_signature(definition(member).args)
    function = define("member", arguments, [], member.is_async)
    tree = ast.parse(f"class {member.private_prefix or '_'}: pass")
    assert isinstance(tree.body[0], ast.ClassDef)
    tree.body[0].body = [define("outer", signature(member.free), [function])]
    ast.fix_missing_locations(tree)
    function.body = statements_of(member) or [placed(ast.Pass(), member.node)]
    code: CodeType = compile(tree, "<slots>", "exec", dont_inherit=True)
    for _ in range(3):
        code = inner_code(code)
    return code
