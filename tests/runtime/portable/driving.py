"""Drive every call of every function in a text, without the compiler's analysis."""

import ast
import importlib
import pkgutil
import textwrap

from unrecurse.emit.generator import drive
from unrecurse.ir import syntax
from unrecurse.runtime import portable

ANY_KIND = frozenset(("function", "generator", "coroutine"))
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


def helpers():
    found = {}
    for module in pkgutil.iter_modules(portable.__path__):
        if module.name.startswith(("driver", "caches")):
            names = vars(importlib.import_module(f"{portable.__name__}.{module.name}"))
            found.update({portable.PREFIX + name: value for name, value in names.items()})
    return found


def drive_all(text, limit=None, skip=()):
    """The tree of `text` with all its functions driven, except those named in `skip`."""
    tree = ast.parse(textwrap.dedent(text))
    # Children come before parents, so each function is rewritten after those inside it.
    for parent in reversed(list(syntax.descendants(tree))):
        for field, value in ast.iter_fields(parent):
            if isinstance(value, list):
                value[:] = [_driven(item, limit, skip) for item in value]
            else:
                setattr(parent, field, _driven(value, limit, skip))
    return tree


def _kinds(call):
    """A callee named `gen...` is taken for a generator, and any other for anything."""
    is_generator = getattr(call.func, "id", "").startswith("gen")
    return frozenset(("generator",)) if is_generator else ANY_KIND


def _driven(node, limit, skip):
    if not isinstance(node, FUNCTIONS) or getattr(node, "name", None) in skip:
        return node
    calls = [call for call in syntax.descendants(node) if isinstance(call, ast.Call)]
    node = drive(node, {call: _kinds(call) for call in calls}, ast.Constant(limit)).node
    decorators = getattr(node, "decorator_list", [])
    for index, decorator in enumerate(decorators):
        if "cache" in ast.unparse(decorator):
            decorators.insert(index, syntax.placed(syntax.helper("open_cache"), decorator))
            break
    return node


def load_driven(text, limit=None):
    """The globals of `text` once driven. Its function `main` stays as written."""
    scope = {"__name__": "program", **helpers()}
    exec(compile(drive_all(text, limit, skip=("main",)), "program.py", "exec"), scope)
    return scope


def load_plain(text):
    scope = {"__name__": "program"}
    exec(compile(textwrap.dedent(text), "program.py", "exec"), scope)
    return scope


def same_as_plain(text, *args):
    """Check that `main(*args)` gives the same either way, and give that."""
    expected = load_plain(text)["main"](*args)
    assert load_driven(text)["main"](*args) == expected
    return expected
