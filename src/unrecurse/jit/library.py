"""The loaded runtime, and the records that tie code objects to their machine code."""

from __future__ import annotations

import ctypes
import gc
import opcode
import sys
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

from unrecurse.jit import host, layout, records
from unrecurse.jit.layout import COROUTINE, GENERATOR, TAKES_MORE, TAKES_MORE_KEYWORDS
from unrecurse.jit.loader import Loader, kept

_WORD, _OBJECT = ctypes.c_size_t, ctypes.py_object
# The numbers of CPython's stable interface, for `tp_methods`, `tp_dealloc` and so on.
_METHODS_SLOT, _AWAIT_SLOT = 64, 77
_STEPS_SLOTS = {"deallocate": 52, "itself": 62, "next_step": 63, "traverse": 71, "finalise": 80}
_ASSIGNMENTS = {
    number
    for name, number in opcode.opmap.items()
    if name.startswith(("STORE_FAST", "DELETE_FAST", "STORE_DEREF", "DELETE_DEREF"))
}


def _c_function(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


def _write(field: layout.Field, address: int, value: int) -> None:
    _WORD.from_address(address + field.offset).value = value


def _words(*values: int) -> int:
    memory = (_WORD * len(values))(*values)
    kept(memory)
    return ctypes.addressof(memory)


def _c_text(text: str) -> int:
    memory = ctypes.create_string_buffer(text.encode())
    kept(memory)
    return ctypes.addressof(memory)


class Library:
    """`consider` is called with a function whose spare word is 0, or has counted down.

    The builtins `enter` and `hide_forwarder` pickle as globals of the module `home`.
    """

    def __init__(
        self, runtime: dict[str, Any], consider: Callable[[FunctionType], None], home: str
    ):
        self._loader = Loader()
        self._loader.addresses |= self._loader.load(runtime)
        self._home = home
        # Neither is ever freed, so each is made once, however often a module or a class is.
        self._loaded: dict[tuple[object, ...], list[tuple[CodeType, int]]] = {}
        self._records: dict[tuple[object, ...], int] = {}
        self.enter = self._builtin("enter", layout.ONE_ARGUMENT)
        self.hide_forwarder = self._builtin("hide_forwarder", layout.ONE_ARGUMENT)
        self.forward = self._builtin("forward", layout.FAST_CALL)
        prefix = "PyUnstable_" if sys.version_info >= (3, 12) else "_Py"
        self._index = _c_function(prefix + "Eval_RequestCodeExtraIndex", ctypes.c_ssize_t, _WORD)(0)
        if self._index < 0:
            raise ImportError("other tools have taken all the spare words of code objects")
        self._set = _c_function(prefix + "Code_SetExtra", ctypes.c_int, _OBJECT, _WORD, _WORD)
        self._get = _c_function(prefix + "Code_GetExtra", ctypes.c_int, _OBJECT, _WORD, _WORD)
        settings = self._loader.addresses[records.SETTINGS]
        _write(records.spare_word_index, settings, self._index)
        _write(records.steps_class, settings, kept(self._steps_class()))
        _write(records.young_generation, settings, host.young_generation())
        _write(records.consider, settings, kept(consider))
        _write(
            records.enter_again, settings, kept(self._builtin("enter_again", layout.ONE_ARGUMENT))
        )
        ctypes.PYFUNCTYPE(_WORD)(self._loader.addresses["runtime:initialise"])()
        gc.callbacks.append(self._builtin("free_spares", layout.FAST_CALL))

    def _method(self, name: str, flags: int) -> tuple[int, ...]:
        """A `PyMethodDef`."""
        return _c_text(name), self._loader.addresses[f"runtime:{name}"], flags, 0

    def _builtin(self, name: str, flags: int) -> Any:
        new = _c_function("PyCFunction_NewEx", _OBJECT, _WORD, _WORD, _OBJECT)
        return new(_words(*self._method(name, flags)), 0, self._home)

    def _steps_class(self) -> Any:
        """See `runtime.generators`."""
        methods = _words(
            *self._method("send", layout.ONE_ARGUMENT),
            *self._method("throw", layout.FAST_CALL),
            *self._method("hide_forwarder", layout.ONE_ARGUMENT),
            0,
        )
        slots = [_METHODS_SLOT, methods, _AWAIT_SLOT, self._loader.addresses["runtime:itself"]]
        for name, number in _STEPS_SLOTS.items():
            slots += number, self._loader.addresses[f"runtime:{name}"]
        flags = layout.HAS_GC | layout.IMMUTABLE | layout.NOT_CALLABLE
        parts = _c_text("unrecurse.generator"), records.STEPS_SIZE, flags, _words(*slots, 0, 0)
        return _c_function("PyType_FromSpec", _OBJECT, _WORD)(_words(*parts))

    def load(
        self,
        entry: dict[str, Any],
        code: CodeType,
        convert: Callable[[CodeType], CodeType],
        variant: object = None,
    ) -> int:
        """The address of the machine code, which has the constants of this or an equal code.

        `convert` gives the code that an inner function is to have. Two that differ in this need
        different values of `variant`.
        """
        key = (
            entry["built"]["code"],
            code.co_filename,
            code.co_qualname,
            code.co_firstlineno,
            variant,
        )
        alike = self._loaded.setdefault(key, [])  # the constants may not be hashable
        address = next((address for other, address in alike if other == code), None)
        if address is None:
            address = self._load(entry, code, convert)
            alike.append((code, address))
        return address

    def _load(
        self, entry: dict[str, Any], code: CodeType, convert: Callable[[CodeType], CodeType]
    ) -> int:
        addresses = self._loader.load(entry["built"])
        objects = dict(entry["objects"])
        for index, path in entry["constants"].items():
            constant: Any = code
            for step in path:
                constant = constant.co_consts[step]
            objects[index] = convert(constant) if type(constant) is CodeType else constant
        for index, value in objects.items():
            if type(value) is str and index not in entry["constants"]:
                value = sys.intern(value)
            _write(layout.word, addresses[records.DATA] + 8 * index, kept(value))
        return addresses[records.CODE]

    def attach(self, code: CodeType, machine_code: int) -> None:
        """Have calls of functions with this code go to that machine code, or make a tuple."""
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        is_simple = not (
            code.co_kwonlyargcount or code.co_flags & (TAKES_MORE | TAKES_MORE_KEYWORDS)
        )
        kinds = {0: 0, GENERATOR: records.GENERATOR, COROUTINE: records.COROUTINE}
        special = kinds[code.co_flags & (GENERATOR | COROUTINE)]
        fields = {
            records.machine_code: machine_code,
            records.simple_count: code.co_argcount if is_simple else -1,
            records.positional_count: code.co_argcount,
            records.positional_only_count: code.co_posonlyargcount,
            records.takes_more: code.co_flags & TAKES_MORE,
            records.takes_more_keywords: code.co_flags & TAKES_MORE_KEYWORDS,
            records.assigns: not _ASSIGNMENTS.isdisjoint(code.co_code[::2]),
            records.special: special if machine_code else records.TUPLE_MAKER,
        }
        key = names, *fields.values()
        if key not in self._records:
            fields[records.parameter_names] = kept(names)
            self._records[key] = _words(*(fields[field] for field in records.RECORD))
        self._set(code, self._index, self._records[key])

    def wait(self, code: CodeType, calls: int | None) -> None:
        """Ask about this code again after so many calls, or never."""
        self._set(code, self._index, records.NEVER if calls is None else 2 * calls + 1)

    def _spare_word(self, code: CodeType) -> int:
        word = _WORD()
        self._get(code, self._index, ctypes.addressof(word))
        return word.value

    def has_waited(self, code: CodeType) -> bool:
        return self._spare_word(code) == 1

    def machine_code_of(self, code: CodeType) -> int | None:
        record = self._spare_word(code)
        if not record or record & 1:
            return None
        return _WORD.from_address(record + records.machine_code.offset).value
