"""The functions and objects of CPython that the runtime uses. `jit.loader` finds them by name."""

from unrecurse.jit.layout import MINOR
from unrecurse.jit.llvm.dialect import Symbol, c_function, c_function_of_float


def _c(*names: str) -> list[Symbol]:
    return [Symbol(f"c:{name}") for name in names]


def function_address(name: str) -> Symbol:
    return Symbol(f"c:{name}")


def python(path: str) -> Symbol:
    """An object such as `builtins:list.append`."""
    return Symbol(f"python:{path}")


def callback(name: str) -> Symbol:
    return python(f"unrecurse.jit.callbacks:{name}")


def text(value: str) -> Symbol:
    return Symbol(f"text:{value}")


NONE, TRUE, FALSE = _c("_Py_NoneStruct", "_Py_TrueStruct", "_Py_FalseStruct")
INT, FLOAT, COMPLEX, BOOL = _c("PyLong_Type", "PyFloat_Type", "PyComplex_Type", "PyBool_Type")
STR, LIST, TUPLE, DICT = _c("PyUnicode_Type", "PyList_Type", "PyTuple_Type", "PyDict_Type")
SET, FROZENSET, RANGE = _c("PySet_Type", "PyFrozenSet_Type", "PyRange_Type")
TYPE, OBJECT, MODULE = _c("PyType_Type", "PyBaseObject_Type", "PyModule_Type")
FUNCTION, METHOD, BUILTIN = _c("PyFunction_Type", "PyMethod_Type", "PyCFunction_Type")
C_METHOD, MEMBER, CELL = _c("PyMethodDescr_Type", "PyMemberDescr_Type", "PyCell_Type")
NOT_IMPLEMENTED, FRAME, COROUTINE = _c("_Py_NotImplementedStruct", "PyFrame_Type", "PyCoro_Type")
PROPERTY, STATIC_METHOD = _c("PyProperty_Type", "PyStaticMethod_Type")
CLASS_METHOD, SLOT_WRAPPER = _c("PyClassMethod_Type", "PyWrapperDescr_Type")
TUPLE_FIELD = python("_collections:_tuplegetter")
GENERIC_GET, GENERIC_SET = _c("PyObject_GenericGetAttr", "PyObject_GenericSetAttr")
LAZY_IMPORT = Symbol("c:PyLazyImport_Type")  # from 3.15
CACHE = python("_functools:_lru_cache_wrapper")
# Each of these is the address of a pointer to the class.
ATTRIBUTE_ERROR, STOP_ITERATION = _c("PyExc_AttributeError", "PyExc_StopIteration")
MEMORY_ERROR, RECURSION_ERROR = _c("PyExc_MemoryError", "PyExc_RecursionError")
KEYBOARD_INTERRUPT, KEY_ERROR = _c("PyExc_KeyboardInterrupt", "PyExc_KeyError")
GENERATOR_EXIT, VALUE_ERROR = _c("PyExc_GeneratorExit", "PyExc_ValueError")
RUNTIME_ERROR, BASE_EXCEPTION = _c("PyExc_RuntimeError", "PyExc_BaseException")
TYPE_ERROR = Symbol("c:PyExc_TypeError")

dealloc = c_function("_Py_Dealloc", "void", is_rare=True)
reallocate, free = c_function("PyMem_RawRealloc"), c_function("PyMem_RawFree", "void")
copy_bytes, new_text = c_function("memcpy"), c_function("PyUnicode_New")
concatenate = c_function("PyUnicode_Concat")
take_raised_error = c_function("PyErr_GetRaisedException")  # from 3.12
compare_bytes = c_function("memcmp", "i32")
current_thread = c_function("PyThreadState_Get")

new_int, int_value = c_function("PyLong_FromLong"), c_function("PyLong_AsLong")
new_float = c_function_of_float("PyFloat_FromDouble")
new_tuple, new_list = c_function("PyTuple_New"), c_function("PyList_New")
new_dict, new_set = c_function("PyDict_New"), c_function("PySet_New")
new_cell, new_slice = c_function("PyCell_New"), c_function("PySlice_New")
new_function, new_frame = c_function("PyFunction_New"), c_function("PyFrame_New")
new_object, new_character = c_function("_PyObject_New"), c_function("PyUnicode_FromOrdinal")

vectorcall = c_function("PyObject_Vectorcall")
call_with_one, call_with_none = c_function("PyObject_CallOneArg"), c_function("PyObject_CallNoArgs")
get_attribute, set_attribute = c_function("PyObject_GetAttr"), c_function("PyObject_SetAttr", "i32")
get_method = c_function("_PyObject_GetMethod", "i32")
get_special = c_function("_PyObject_LookupSpecial")
type_lookup, is_subtype = c_function("_PyType_Lookup"), c_function("PyType_IsSubtype", "i32")
is_instance = c_function("PyObject_IsInstance", "i32")
is_true, rich_compare = c_function("PyObject_IsTrue", "i32"), c_function("PyObject_RichCompare")
hash_of, size_of = c_function("PyObject_Hash"), c_function("PyObject_Size")
set_item, delete_item = c_function("PyObject_SetItem", "i32"), c_function("PyObject_DelItem", "i32")
contains, get_iterator = c_function("PySequence_Contains", "i32"), c_function("PyObject_GetIter")
power, power_in_place = c_function("PyNumber_Power"), c_function("PyNumber_InPlacePower")
GET_ITEM, FORMAT, ADD = _c("PyObject_GetItem", "PyObject_Format", "PyNumber_Add")

list_append, list_slice = c_function("PyList_Append", "i32"), c_function("PyList_GetSlice")
list_set_slice, list_to_tuple = c_function("PyList_SetSlice", "i32"), c_function("PyList_AsTuple")
text_contains = c_function("PyUnicode_Contains", "i32")
tuple_slice = c_function("PyTuple_GetSlice")
set_add = c_function("PySet_Add", "i32")
dict_get, dict_set = c_function("PyDict_GetItemWithError"), c_function("PyDict_SetItem", "i32")
dict_get_hashed = c_function("_PyDict_GetItem_KnownHash")
dict_set_hashed = c_function("_PyDict_SetItem_KnownHash", "i32")
dict_delete_hashed = c_function("_PyDict_DelItem_KnownHash", "i32")
dict_update = c_function("PyDict_Update", "i32")
substring, join_texts = c_function("PyUnicode_Substring"), c_function("_PyUnicode_JoinArray")
append_text, compare_texts = (
    c_function("PyUnicode_Append", "void"),
    c_function("PyUnicode_Compare", "i32"),
)
join = c_function("PyUnicode_Join")
BYTES = python("builtins:bytes")
new_bytes, bytes_of = c_function("PyBytes_FromStringAndSize"), c_function("PyBytes_AsString")
set_closure = c_function("PyFunction_SetClosure", "i32")

error_occurred, clear_error = c_function("PyErr_Occurred"), c_function("PyErr_Clear", "void")
error_matches = c_function("PyErr_ExceptionMatches", "i32")
given_error_matches = c_function("PyErr_GivenExceptionMatches", "i32")
fetch_error, restore_error = c_function("PyErr_Fetch", "void"), c_function("PyErr_Restore", "void")
normalise_error = c_function("PyErr_NormalizeException", "void")
set_traceback = c_function("PyException_SetTraceback", "i32")
add_traceback, no_memory = c_function("PyTraceBack_Here", "i32"), c_function("PyErr_NoMemory")
set_error = c_function("PyErr_SetObject", "void")
is_finalising = c_function("Py_IsFinalizing" if MINOR >= 13 else "_Py_IsFinalizing", "i32")
is_collecting = c_function("PyGC_IsEnabled", "i32")
new_method = c_function("PyMethod_New")
new_tracked_object = c_function("_PyObject_GC_New")
free_tracked_object = c_function("PyObject_GC_Del", "void")
finalise_first = c_function("PyObject_CallFinalizerFromDealloc", "i32")
write_unraisable, send = (
    c_function("PyErr_WriteUnraisable", "void"),
    c_function("PyIter_Send", "i32"),
)
set_stop_iteration = c_function("_PyGen_SetStopIterationValue", "i32")
take_stop_iteration = c_function("_PyGen_FetchStopIterationValue", "i32")
get_optional_attribute = c_function(
    "PyObject_GetOptionalAttr" if MINOR >= 13 else "_PyObject_LookupAttr", "i32"
)
new_tracked_array = c_function("_PyObject_GC_NewVar")
new_frozenset = c_function("PyFrozenSet_New")
track = c_function("PyObject_GC_Track", "void")
untrack = c_function("PyObject_GC_UnTrack", "void")
AS_TEXT, AS_REPR, AS_LIST = _c("PyObject_Str", "PyObject_Repr", "PySequence_List")
enter_repr, leave_repr = c_function("Py_ReprEnter", "i32"), c_function("Py_ReprLeave", "void")
exact_text = c_function("PyUnicode_FromObject")
reverse_list, new_builtin = c_function("PyList_Reverse", "i32"), c_function("PyCFunction_NewEx")
ENUMERATE = Symbol("c:PyEnum_Type")
