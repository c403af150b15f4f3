"""Rewrites a workload file for each way of running it.

A function that a way cannot express raises NotImplementedError, which leaves a gap in the table.
"""

import ast
import copy
import warnings
from collections.abc import Callable

from unrecurse import convert_source

STYLES = ("loop", "fast", "generator")
OURS = ("decorator", "jit", *STYLES, "install")
RIVALS = ("trampoline", "tacopy")
# The arguments that make Python build an extension from the plain source.
COMPILERS = {
    "mypyc": ("-m", "mypyc", "--disable-error-code=var-annotated"),
    "cython": ("-c", "import setuptools, Cython.Build.Cythonize as c; c.main()", "-iq3"),
}

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
COMPREHENSIONS = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def rewrite(source: str, way: str) -> str:
    if way == "decorator":
        return source
    if way == "jit":
        return source.replace("@unrecurse\n", "@unrecurse(jit=True)\n")
    if way in STYLES:
        with warnings.catch_warnings(action="ignore"):  # about leaves that lose their decorator
            return convert_source(source, style=way)
    if way == "trampoline":
        functions = [n for n in ast.walk(ast.parse(source)) if isinstance(n, Definition)]
        names = {function.name for function in functions if _is_marked(function)}
        header = "from trampoline import trampoline"
        return _replace_marked(source, header, lambda node: _trampolined(node, names, functions))
    if way == "mypyc":  # its extension cannot be imported if a dataclass has a field of `object`
        source = source.replace(": object\n", ": Any\n")
        return _replace_marked(source, "from typing import Any", _for_mypyc)
    if way == "tacopy":
        return _replace_marked(source, "from tacopy import tacopy", _with_tacopy)
    return _replace_marked(source, "", lambda node: [node])


def for_python_39(source: str) -> str:
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if _is_marked(node) and _contains(node, ast.Match):
            _unmark(node)
            _refuse(node)
    return ast.unparse(tree)


def _replace_marked(
    source: str, header: str, replace: Callable[[Definition], list[ast.stmt]]
) -> str:
    """Put `header` for the import of unrecurse, and `replace(node)` for what it decorates."""

    class Replacer(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> object:
            if isinstance(node, ast.ImportFrom) and node.module == "unrecurse":
                return ast.parse(header).body
            if _is_marked(node):
                _unmark(node)
                return replace(node)
            return self.generic_visit(node)

    return ast.unparse(Replacer().visit(ast.parse(source)))


def _trampolined(function: Definition, names: set[str], others: list[Definition]) -> list[ast.stmt]:
    """The package's documented form: a generator that yields its calls, and an entry point.

    Tail calls are yielded too, since raising the package's TailCall is slower.
    """
    comprehensions = [node for node in ast.walk(function) if isinstance(node, COMPREHENSIONS)]
    is_hidden = _calls(function, {"getattr"}) or any(_calls(node, names) for node in comprehensions)
    is_unsure = any(_may_mean_another(call, others) for call in _calls(function, names))
    if is_hidden or is_unsure or not _is_plain(function):
        return _refuse(function)

    class Yielder(ast.NodeTransformer):
        def visit_Call(self, call: ast.Call) -> ast.expr:
            self.generic_visit(call)
            if _callee(call) not in names:
                return call
            field = "attr" if isinstance(call.func, ast.Attribute) else "id"
            setattr(call.func, field, f"{_callee(call)}_steps")
            return ast.Yield(call)

    steps = Yielder().visit(copy.deepcopy(function))
    steps.name += "_steps"
    if not _contains(steps, ast.Yield):  # its callers yield it, so it must be a generator too
        steps.body += ast.parse("return\nyield").body
    parameters = [parameter.arg for parameter in function.args.args]
    receiver = f"{parameters.pop(0)}." if parameters[0] == "self" else ""
    call = f"{receiver}{steps.name}({', '.join(parameters)})"
    function.body = ast.parse(f"return trampoline({call})").body
    return [steps, function]


def _may_mean_another(call: ast.Call, definitions: list[Definition]) -> bool:
    """Whether a call that has a decorated function's name may not reach one, as `seen.add(x)`."""
    namesakes = [
        other
        for other in definitions
        if other.name == _callee(call) and _is_method(other) == isinstance(call.func, ast.Attribute)
    ]
    return not namesakes or not all(map(_is_marked, namesakes))


def _is_method(node: Definition) -> bool:
    return isinstance(node, ast.FunctionDef) and [p.arg for p in node.args.args[:1]] == ["self"]


def _for_mypyc(definition: Definition) -> list[ast.stmt]:
    """It crashes on a property that has no return type."""
    if "property" in map(ast.unparse, definition.decorator_list):
        definition.returns = ast.Name("Any")
    return [definition]


def _with_tacopy(function: Definition) -> list[ast.stmt]:
    """tacopy takes module-level functions that call themselves, in tail position only."""
    calls = _calls(function, {function.name})
    results = [node.value for node in ast.walk(function) if isinstance(node, ast.Return)]
    for result in results:
        if isinstance(result, ast.IfExp):
            results += [result.body, result.orelse]
    is_tail_recursive = calls and all(call in results for call in calls)
    if not (_is_plain(function) and function.col_offset == 0 and is_tail_recursive):
        return _refuse(function)
    function.decorator_list = [ast.Name("tacopy")]
    return [function]


def _refuse(definition: Definition) -> list[ast.stmt]:
    refusal = "raise NotImplementedError"
    if isinstance(definition, ast.ClassDef):
        refusal = f"def __init__(self): {refusal}"
    definition.body = ast.parse(refusal).body
    return [definition]


def _is_marked(node: ast.AST) -> bool:
    return "unrecurse" in map(ast.unparse, getattr(node, "decorator_list", ()))


def _unmark(node: Definition) -> None:
    node.decorator_list = [d for d in node.decorator_list if ast.unparse(d) != "unrecurse"]


def _is_plain(node: Definition) -> bool:
    """Neither a class, a coroutine, a generator nor a cached function."""
    return (
        isinstance(node, ast.FunctionDef)
        and not node.decorator_list
        and not _contains(node, ast.Yield | ast.YieldFrom)
    )


def _contains(tree: ast.AST, kind: type) -> bool:
    return any(isinstance(node, kind) for node in ast.walk(tree))


def _calls(tree: ast.AST, names: set[str]) -> list[ast.Call]:
    return [n for n in ast.walk(tree) if isinstance(n, ast.Call) and _callee(n) in names]


def _callee(call: ast.Call) -> str | None:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", None)
