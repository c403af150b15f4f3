"""Which expressions CPython has folded into constants."""

import ast
import dis

from unrecurse.analysis.syntax import descendants
from unrecurse.jit.codegen.emitter import Constant

_FOLDABLE = (ast.Constant, ast.Tuple, ast.UnaryOp, ast.BinOp, ast.Subscript)
_OPERATORS = (ast.operator, ast.unaryop, ast.expr_context)
_ONLY_LOADS = ("RESUME", "RETURN_", "LOAD_CONST", "LOAD_SMALL_INT", "LOAD_COMMON_CONSTANT", "NOP")


def folded(node: ast.expr) -> Constant | None:
    if isinstance(node, ast.Constant):
        return Constant(node.value)
    if not all(isinstance(part, _FOLDABLE + _OPERATORS) for part in descendants(node)):
        return None
    # CPython's compiler knows best what is too large to fold, or would raise.
    code = compile(ast.Expression(node), "<constant>", "eval", dont_inherit=True)
    if all(step.opname.startswith(_ONLY_LOADS) for step in dis.get_instructions(code)):
        return Constant(eval(code))
    return None


def folded_items(nodes: list[ast.expr]) -> tuple[object, ...] | None:
    items = []
    for node in nodes:
        if not (constant := folded(node)):
            return None
        items.append(constant.value)
    return tuple(items)
