"""Where CPython keeps each field that machine code reads or writes, on 64-bit builds.

`jit.host` compares this table with live objects, and a test compares it with the headers.
"""

from __future__ import annotations

import sys

MINOR = sys.version_info.minor
COLLECTS_AS_IT_ALLOCATES = MINOR < 12  # so that to make a container may run any finaliser


class Field:
    """In the runtime's dialect `field[address]` reads a field, and assigning to it writes one."""

    def __init__(self, offset: int, size: int = 8, c_name: str = "", is_signed: bool = True):
        self.offset = offset
        self.size = size
        self.c_name = c_name  # empty where no header declares it
        self.is_signed = is_signed

    def __getitem__(self, address: int) -> int:
        raise NotImplementedError("only machine code reads fields")

    def __setitem__(self, address: int, value: int) -> None:
        raise NotImplementedError("only machine code writes fields")


def _by_version(*offsets: int) -> int:
    """The offsets for 3.11, 3.12 and so on. The last also stands for later versions."""
    return offsets[min(MINOR - 11, len(offsets) - 1)]


def _field(c_name: str, *offsets: int, size: int = 8, is_signed: bool = True) -> Field:
    return Field(_by_version(*offsets), size, c_name, is_signed)


word = Field(0)
byte = Field(0, 1, is_signed=False)
int8, int16, int32 = Field(0, 1), Field(0, 2), Field(0, 4)

# From 3.12 the count is the low half of its word, and a negative one marks an immortal object.
ob_refcnt = _field("PyObject.ob_refcnt", 0, size=_by_version(8, 4))
# CPython reads the whole word to decrement it, which is slow after a write of half.
new_refcnt = Field(0, _by_version(8, 8, 8, 4))
ob_type = _field("PyObject.ob_type", 8)
gc_next = Field(-16)  # 0 while the collector does not track the object
gc_threshold, gc_count, GENERATION_SIZE = Field(16, 4), Field(20, 4), 24
ob_size = _field("PyVarObject.ob_size", 16)

# 3.11 has the signed number of digits here. Later versions have the number times 8, plus a sign.
long_size = _field(
    "PyLongObject." + ("long_value.lv_tag" if MINOR >= 12 else "ob_base.ob_size"), 16
)
long_digit = _field("PyLongObject." + "long_value." * (MINOR >= 12) + "ob_digit", 24, size=4)
DIGIT_BITS, ONE_DIGIT = 30, _by_version(1, 8)  # the size of one that is positive
SMALL_INTS = range(-5, 1025 if MINOR >= 15 else 257)  # each of these exists only once
float_bits = _field("PyFloatObject.ob_fval", 16)

text_length = _field("PyASCIIObject.length", 16)
text_hash = _field("PyASCIIObject.hash", 24)
text_state = _field("PyASCIIObject.state", 32, size=1, is_signed=False)
COMPACT_ASCII, INTERNED = 0x60, 0x03
ascii_character = Field(_by_version(48, 40), 1, is_signed=False)

tuple_item = _field("PyTupleObject.ob_item", 24, 24, 24, 32)
tuple_hash = _field("PyTupleObject.ob_hash" * (MINOR >= 14), 24)
list_items = _field("PyListObject.ob_item", 24)
list_allocated = _field("PyListObject.allocated", 32)

dict_used = _field("PyDictObject.ma_used", 16)
_WATCHERS = "_ma_watcher_tag" if MINOR >= 14 else "ma_version_tag"
dict_watchers = _field(f"PyDictObject.{_WATCHERS}", 24, size=1)  # from 3.12
dict_keys = _field("PyDictObject.ma_keys", 32)
dict_values = _field("PyDictObject.ma_values", 40)  # of an instance's dict, which shares its keys
first_value = _field("PyDictValues.values", 0, 0, 8)
keys_log2_size = _field("PyDictKeysObject.dk_log2_size", 8, size=1)
keys_log2_index_bytes = _field("PyDictKeysObject.dk_log2_index_bytes", 9, size=1)
keys_kind = _field("PyDictKeysObject.dk_kind", 10, size=1)
keys_version = _field("PyDictKeysObject.dk_version", 12, size=4, is_signed=False)
keys_usable = _field("PyDictKeysObject.dk_usable", 16)
keys_count = _field("PyDictKeysObject.dk_nentries", 24)
keys_indices = _field("PyDictKeysObject.dk_indices", 32)
GENERAL_KEYS, TEXT_KEYS = 0, 1  # entries of a hash, a key and a value; or without the hash

set_used = _field("PySetObject.used", 24)
set_mask = _field("PySetObject.mask", 32)
set_table = _field("PySetObject.table", 40)

tp_basicsize = _field("PyTypeObject.tp_basicsize", 32)
tp_as_number = _field("PyTypeObject.tp_as_number", 96)
tp_as_sequence = _field("PyTypeObject.tp_as_sequence", 104)
tp_as_mapping = _field("PyTypeObject.tp_as_mapping", 112)
tp_hash = _field("PyTypeObject.tp_hash", 120)
tp_call = _field("PyTypeObject.tp_call", 128)
tp_getattro = _field("PyTypeObject.tp_getattro", 144)
tp_setattro = _field("PyTypeObject.tp_setattro", 152)
tp_flags = _field("PyTypeObject.tp_flags", 168)
tp_richcompare = _field("PyTypeObject.tp_richcompare", 200)
tp_iter = _field("PyTypeObject.tp_iter", 216)
tp_iternext = _field("PyTypeObject.tp_iternext", 224)
tp_descr_get = _field("PyTypeObject.tp_descr_get", 272)
tp_descr_set = _field("PyTypeObject.tp_descr_set", 280)
tp_dictoffset = _field("PyTypeObject.tp_dictoffset", 288)
tp_init = _field("PyTypeObject.tp_init", 296)
tp_alloc = _field("PyTypeObject.tp_alloc", 304)
tp_new = _field("PyTypeObject.tp_new", 312)
tp_version = _field("PyTypeObject.tp_version_tag", 384, size=4, is_signed=False)
type_name = _field("PyHeapTypeObject.ht_name", 848, 856, 856, 856, 864)
type_shared_keys = _field("PyHeapTypeObject.ht_cached_keys", 872, 880, 880, 880, 888)
nb_bool = _field("PyNumberMethods.nb_bool", 72)
sq_length = _field("PySequenceMethods.sq_length", 0)
sq_concat = _field("PySequenceMethods.sq_concat", 8)
mp_length = _field("PyMappingMethods.mp_length", 0)
INLINE_VALUES, MANAGED_DICT, SEQUENCE, IMMUTABLE, HEAP_TYPE = 1 << 2, 1 << 4, 1 << 5, 1 << 8, 1 << 9
MAPPING, NOT_CALLABLE, TEXT_SUBCLASS, DICT_SUBCLASS = 1 << 6, 1 << 7, 1 << 28, 1 << 29
HAS_GC, METHOD_DESCRIPTOR, VALID_VERSION, MATCHES_SELF = 1 << 14, 1 << 17, 1 << 19, 1 << 22
TUPLE_SUBCLASS, ERROR_SUBCLASS, TYPE_SUBCLASS = 1 << 26, 1 << 30, 1 << 31
BUILT_ON_PLAIN_TYPE = 0x3F << 24  # int, list, tuple, bytes, str or dict

# An instance keeps its attributes in an array, in the order of its class's shared keys. 3.11 and
# 3.12 point at that array from before the object, and later versions put it after the header.
instance_dict = Field(-24)
instance_values = Field(_by_version(-32, -24))
values_capacity, values_used, values_valid = Field(16, 1), Field(17, 1), Field(19, 1)
INLINE_VALUES_START = 24

descriptor_type = _field("PyDescrObject.d_type", 16)
descriptor_name = _field("PyDescrObject.d_name", 24)
descriptor_member = _field("PyMemberDescrObject.d_member", 40)
member_type = _field("PyMemberDef.type", 8, size=4)
member_offset = _field("PyMemberDef.offset", 16)
member_flags = _field("PyMemberDef.flags", 24, size=4)
OBJECT_MEMBER = 16
descriptor_method = _field("PyMethodDescrObject.d_method", 40)
builtin_method = _field("PyCFunctionObject.m_ml", 16)
builtin_self = _field("PyCFunctionObject.m_self", 24)
c_function = _field("PyMethodDef.ml_meth", 8)
c_convention = _field("PyMethodDef.ml_flags", 16, size=4)
NO_ARGUMENTS, ONE_ARGUMENT, COEXISTS, FAST_CALL, FAST_CALL_WITH_KEYWORDS = 4, 8, 0x40, 0x80, 0x82
module_dict = Field(16)
wrapped = Field(16)  # by a property, static method or class method; or a named tuple field's index

func_globals = _field("PyFunctionObject.func_globals", 16)
func_builtins = _field("PyFunctionObject.func_builtins", 24)
func_code = _field("PyFunctionObject.func_code", 48)
func_defaults = _field("PyFunctionObject.func_defaults", 56)
func_kwdefaults = _field("PyFunctionObject.func_kwdefaults", 64)
func_closure = _field("PyFunctionObject.func_closure", 72)
func_weak_references = _field("PyFunctionObject.func_weakreflist", 96)
func_vectorcall = _field("PyFunctionObject.vectorcall", 120, 128, 128, 136)
func_version = _field("PyFunctionObject.func_version", 128, 136, 136, 144, size=4)
code_version = _field("PyCodeObject.co_version" * (MINOR >= 12), 92, size=4)
code_flags = _field("PyCodeObject.co_flags", 48, size=4)
TAKES_MORE, TAKES_MORE_KEYWORDS, GENERATOR, COROUTINE = 0x4, 0x8, 0x20, 0x80
code_locals = _field("PyCodeObject.co_nlocalsplus", 76, 72, size=4)
code_extra = _field("PyCodeObject.co_extra", 176, 184, 192, 200)
cell_contents = _field("PyCellObject.ob_ref", 16)
method_function = _field("PyMethodObject.im_func", 16)
method_self = _field("PyMethodObject.im_self", 24)

error_traceback = _field("PyBaseExceptionObject.traceback", 40)
error_cause = _field("PyBaseExceptionObject.cause", 56)
traceback_next = _field("PyTracebackObject.tb_next", 16)
frame_back = _field("PyFrameObject.f_back", 16)
frame_data = _field("PyFrameObject.f_frame", 24)
traceback_frame = _field("PyTracebackObject.tb_frame", 24)

thread_interpreter = _field("PyThreadState.interp", 16)
thread_tracer = _field("PyThreadState.c_tracefunc", 72, 72, 88, 88, 112)
# 3.11 keeps the class, value and traceback of the exception that is set. This is the last.
_RAISED = "current_exception" if MINOR >= 12 else "curexc_traceback"
thread_raised = _field(f"PyThreadState.{_RAISED}", 112, 96, 112, 112, 136)
thread_handling = _field("PyThreadState.exc_info", 120, 104, 120, 120, 144)
thread_c_frame = _field("PyThreadState.cframe" * (MINOR < 13), 56)
_FRAME_HOLDER = "PyThreadState." if MINOR >= 13 else "_PyCFrame."
current_frame = _field(_FRAME_HOLDER + "current_frame", 8, 0, 72)
frame_function = _field("_PyInterpreterFrame.f_func" + "obj" * (MINOR >= 12), 0, 16)
frame_code = _field("_PyInterpreterFrame.f_" + ("executable" if MINOR >= 13 else "code"), 32, 0)
frame_globals = _field("_PyInterpreterFrame.f_globals", 8, 24)
frame_builtins = _field("_PyInterpreterFrame.f_builtins", 16, 32)
frame_stack = _field("_PyInterpreterFrame.stackpointer" * (MINOR >= 14), 64)
frame_height = _field("_PyInterpreterFrame.stacktop" * (MINOR < 14), 64, size=4)
frame_variables = _field("_PyInterpreterFrame.localsplus", 72, 72, 72, 80)
handled_error = _field("_PyErr_StackItem.exc_value", 0)
# Not zero while a signal, the collector or another thread wants its turn.
_BREAKER_HOLDER = "PyThreadState." if MINOR >= 13 else "PyInterpreterState.ceval."
eval_breaker = _field(_BREAKER_HOLDER + "eval_breaker", 100, 368, 24, size=1)

# The wrapper of `functools.lru_cache`. It starts as a link does, as the root of its entries' ring.
link_previous, link_next, link_hash, link_key, link_result = map(Field, range(16, 56, 8))
cache_is_typed = Field(64, 4)
cache_table, cache_hits, cache_function, cache_maxsize = map(Field, range(72, 104, 8))
cache_misses, cache_keyword_mark, cache_link_type = map(Field, range(104, 128, 8))
