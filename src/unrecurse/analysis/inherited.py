"""Methods of the standard library's base classes that call back into the subclass."""

from collections.abc import Callable, Iterable

Callbacks = dict[str, tuple[str, ...]]  # a method of the base, and those that it calls on `self`

_SEQUENCE: Callbacks = {
    **dict.fromkeys(("__iter__", "__reversed__", "index"), ("__getitem__",)),
    **dict.fromkeys(("__contains__", "count"), ("__iter__",)),
}
_MAPPING: Callbacks = {
    **dict.fromkeys(("get", "__contains__"), ("__getitem__",)),
    **dict.fromkeys(("items", "values"), ("__iter__", "__getitem__")),
    "keys": ("__iter__",),
    "__eq__": ("items",),
}
_MUTABLE_MAPPING: Callbacks = {
    **_MAPPING,
    **dict.fromkeys(("pop", "popitem"), ("__getitem__", "__delitem__")),
    "clear": ("popitem",),
    "update": ("__setitem__",),
    "setdefault": ("__getitem__", "__setitem__"),
}
_BASES: dict[str, Callbacks] = {
    "Sequence": _SEQUENCE,
    "MutableSequence": {
        **_SEQUENCE,
        "append": ("insert", "__len__"),
        "extend": ("append",),
        "__iadd__": ("extend",),
        "pop": ("__getitem__", "__delitem__"),
        "remove": ("index", "__delitem__"),
        "clear": ("pop",),
        "reverse": ("__getitem__", "__setitem__"),
    },
    "Mapping": _MAPPING,
    "MutableMapping": _MUTABLE_MAPPING,
    "MutableSet": {
        "__ior__": ("add",),
        **dict.fromkeys(("remove", "pop", "__isub__"), ("discard",)),
        "clear": ("pop",),
    },
    "UserDict": {**_MUTABLE_MAPPING, "__init__": ("update",), "__getitem__": ("__missing__",)},
    "OrderedDict": dict.fromkeys(("__init__", "update", "setdefault"), ("__setitem__",)),
    "dict": {"__getitem__": ("__missing__",)},
}
METHODS = frozenset(name for callbacks in _BASES.values() for name in callbacks)


def has_callbacks(base: str) -> bool:
    """`base` is the dotted origin of a base class."""
    return bool(_callbacks_of(base))


def called_back(bases: Iterable[str], method: str, is_defined: Callable[[str], bool]) -> list[str]:
    """The subclass's own methods that run when it inherits `method` from one of `bases`."""
    callbacks = {name: each for base in bases for name, each in _callbacks_of(base).items()}
    reached = list(callbacks.get(method, ()))
    for name in reached:
        if not is_defined(name):
            reached += (other for other in callbacks.get(name, ()) if other not in reached)
    return list(filter(is_defined, reached))


def _callbacks_of(base: str) -> Callbacks:
    home, _, name = base.rpartition(".")
    is_standard = home in ("collections.abc", "collections", "typing", "builtins")
    return _BASES.get(name, {}) if is_standard else {}
