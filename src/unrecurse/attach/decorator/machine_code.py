"""`jit=True`: gives a function machine code, and later the helpers that it calls often.

This and `machine_code_build` are all that connects the `jit` package with the rest.
"""

from __future__ import annotations

import functools
import operator
from _thread import RLock
from types import CellType, CodeType, FunctionType

from unrecurse.attach import code_cache
from unrecurse.attach.code_table import CodeTable
from unrecurse.attach.decorator import ways
from unrecurse.attach.decorator.members import is_cache
from unrecurse.attach.decorator.source import has_tracer, source_of
from unrecurse.attach.metadata import forwarded_by
from unrecurse.jit import host
from unrecurse.jit.forwarders import forwarder_code
from unrecurse.jit.generated import equality_source, initialiser_source, is_tuple_maker
from unrecurse.jit.genuine import require_builtins
from unrecurse.jit.layout import COROUTINE, GENERATOR
from unrecurse.jit.leaves import is_leaf, visits_syntax

try:
    from unrecurse.jit.library import Library
    from unrecurse.jit.loader import processor
except ModuleNotFoundError as error:
    if not (error.name or "").startswith("llvmlite"):
        raise
    raise ImportError(
        "machine code (jit=True, UNRECURSE=jit, --jit) needs llvmlite, which is not installed: "
        "install unrecurse with its `jit` extra, or `pip install llvmlite`",
        name="llvmlite",
    ) from None

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

CALLS_BEFORE_COMPILING = 1000  # of a helper that does not recurse

_GENERATED = "<string>"  # the file of what `dataclasses` and `namedtuple` make
_FROZEN_HELPERS = "<frozen posixpath>", "<frozen genericpath>"
_FUNCTOOLS = functools.update_wrapper.__code__.co_filename
# Special methods for which no version of CPython pushes a frame without going through C.
_CALLED_FROM_C = frozenset(
    f"__{name}__"
    for names in ("repr str format hash eq ne lt le gt ge bool len contains", "add sub mul neg")
    for name in names.split()
)

_loading = RLock()
_forwarders = CodeTable()
# The files whose helpers may be compiled, each with the places of its functions that recurse.
_recursive_in: dict[str, set[tuple[str, int]]] = {}
_closures_in: dict[str, set[tuple[str, int]]] = {}  # those of them that a compiled one makes


def in_machine_code(target: Any, max_depth: int | None) -> Any:
    """A stand-in for a function, or an `lru_cache` that now holds one. None if it is declined."""
    if type(target) is FunctionType:
        maker = forwarder_maker(target, max_depth)
        return maker and maker(target)
    if not is_cache(target) or host.obstacle():
        return None
    inner = host.function_in_cache(target)
    if type(inner) is not FunctionType or inner.__code__.co_flags & (GENERATOR | COROUTINE):
        return None
    written = forwarded_by(inner) or inner
    maker = forwarder_maker(written, max_depth)
    return maker and maker(written, target) and target


def forwarder_maker(written: FunctionType, max_depth: int | None) -> Callable[..., Any] | None:
    """What makes the stand-in for any function with this code, perhaps inside a cache."""
    code = written.__code__
    forwarding = _forwarders.get(code, max_depth)
    if forwarding is None:
        forwarding = _forwarder_code(written, max_depth)
        _forwarders.put(code, forwarding, max_depth)
    if not forwarding:
        return None
    forward = _loaded_library().forward
    is_special = code.co_name in _CALLED_FROM_C and max_depth is None

    def make(function: FunctionType, cache: Any = None) -> Any:
        ways.note(function.__qualname__, "machine code")
        return forward(function, forwarding, cache, is_special)

    return make


def _forwarder_code(
    written: FunctionType, max_depth: int | None, doc: str | None = None
) -> CodeType | bool:
    """False if it is declined."""
    address = None if has_tracer() else _machine_code(written, True, max_depth)
    if address is None:
        return False
    library = _library()
    forwarding = forwarder_code(
        written.__code__, max_depth, library.enter, library.hide_forwarder, doc
    )
    library.attach(forwarding, address)
    return forwarding


def _with_forwarders(code: CodeType, namespace: dict[str, Any], max_depth: int | None) -> CodeType:
    """The code of an inner scope, in which each closure that recurses is a forwarder."""
    if (code.co_qualname, code.co_firstlineno) in _closures_in.get(code.co_filename, ()):
        cells = tuple(CellType() for _ in code.co_freevars)
        sample = FunctionType(code, namespace, None, None, cells)
        forwarding = _forwarder_code(sample, max_depth, sample.__doc__)
        return forwarding if isinstance(forwarding, CodeType) else code
    old = code.co_consts
    new = tuple(
        _with_forwarders(c, namespace, max_depth) if type(c) is CodeType else c for c in old
    )
    return code if all(map(operator.is_, old, new)) else code.replace(co_consts=new)


def __getattr__(name: str) -> Any:
    """The builtins that a forwarder calls, for one that has been unpickled."""
    if name not in ("enter", "hide_forwarder"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if obstacle := host.obstacle():
        raise ImportError(
            f"a function that was decorated with jit=True cannot run here: {obstacle}"
        )
    return getattr(_library(), name)


def _library() -> Library:
    with _loading:
        return _loaded_library()


@functools.cache
def _loaded_library() -> Library:
    key = "runtime", processor()
    built: Any = code_cache.load(key)
    if built is None:
        from unrecurse.jit.build import object_of, runtime_module

        built = object_of(runtime_module())
        code_cache.store(key, built)
    return Library(built, _consider, __name__)


def _machine_code(
    function: FunctionType, is_decorated: bool, max_depth: int | None = None
) -> int | None:
    """Load it and tie it to the function's code. Gives its address."""
    code = function.__code__
    is_generated = code.co_filename == _GENERATED and not is_decorated
    text = initialiser_source(code) if is_generated else _source(code, function.__globals__)
    if host.obstacle() or not text:
        return None
    try:
        require_builtins()
        entry = _entry(function, text, is_decorated)
        if entry is None:
            return None
        library = _library()
        _closures_in.setdefault(code.co_filename, set()).update(entry["closures"])
        convert = functools.partial(
            _with_forwarders, namespace=function.__globals__, max_depth=max_depth
        )
        if entry["closures"]:  # whose forwarders have the limit among their constants
            address = library.load(entry, code, convert, variant=("closures", max_depth))
        else:
            address = library.machine_code_of(code) or library.load(entry, code, convert)
    except (RecursionError, ImportError):
        return None  # the stack is too full to compile, or the program hides what we need
    library.attach(code, address)
    if is_decorated and code.co_filename != _FUNCTOOLS:
        _recursive_in.setdefault(code.co_filename, set()).update(entry["recursive"])
    return address


def _source(code: CodeType, namespace: dict[str, Any]) -> bytes | str:
    if code.co_filename in _FROZEN_HELPERS and "__file__" in namespace:
        code = code.replace(co_filename=namespace["__file__"])
    return equality_source(code) or source_of(code, namespace)


def _entry(function: FunctionType, text: bytes | str, is_decorated: bool) -> Any:
    code = function.__code__
    place = code.co_qualname, code.co_firstlineno, [*code.co_positions()][-3:]
    key = "machine code", processor(), text, code.co_filename, repr((place, is_decorated))
    cached: Any = code_cache.load(key)
    # The file may have been edited since it was imported, in which case its code differs.
    if cached is not None and cached[0] == code:
        return cached[1]
    from unrecurse.attach.decorator.machine_code_build import build

    entry = build(function, text, is_decorated)
    try:  # noqa: SIM105 - `contextlib` is slow to import
        code_cache.store(key, (code, entry))
    except ValueError:
        pass  # another tool has put objects among the code's constants
    return entry


def _consider(function: FunctionType) -> None:
    """Machine code has met this function for the first time, or has called it often."""
    library, code = _library(), function.__code__
    is_hot = library.has_waited(code)
    library.wait(code, None)
    recursive = _recursive_in.get(code.co_filename)
    is_generated = code.co_filename == _GENERATED
    if code.co_filename == _FUNCTOOLS and code.co_qualname.startswith("singledispatch.<locals>"):
        _machine_code(function, is_decorated=False)  # a cycle may pass through it
        return
    if not is_hot and (code.co_qualname, code.co_firstlineno) not in (recursive or ()):
        library.wait(code, CALLS_BEFORE_COMPILING)
    elif is_generated and is_tuple_maker(function):
        library.attach(code, 0)
    elif (
        recursive is not None
        or is_generated
        or code.co_flags & GENERATOR
        or visits_syntax(function)
        or is_leaf(function)
    ):
        _machine_code(function, is_decorated=False)
