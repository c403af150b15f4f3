"""The table of layouts agrees with this interpreter's headers, and a wrong one is noticed."""

import subprocess
import sysconfig

import pytest

from unrecurse.jit import host, layout

HEADERS = [
    "Python.h",
    "stddef.h",
    "structmember.h",
    "pycore_dict.h",
    "pycore_frame.h",
    "pycore_interp.h",
    "pycore_long.h",
]
CONSTANTS = {
    "MANAGED_DICT": "Py_TPFLAGS_MANAGED_DICT",
    "MAPPING": "Py_TPFLAGS_MAPPING",
    "NOT_CALLABLE": "Py_TPFLAGS_DISALLOW_INSTANTIATION",
    "TEXT_SUBCLASS": "Py_TPFLAGS_UNICODE_SUBCLASS",
    "DICT_SUBCLASS": "Py_TPFLAGS_DICT_SUBCLASS",
    "GENERATOR": "CO_GENERATOR",
    "COROUTINE": "CO_COROUTINE",
    "SEQUENCE": "Py_TPFLAGS_SEQUENCE",
    "IMMUTABLE": "Py_TPFLAGS_IMMUTABLETYPE",
    "HEAP_TYPE": "Py_TPFLAGS_HEAPTYPE",
    "HAS_GC": "Py_TPFLAGS_HAVE_GC",
    "METHOD_DESCRIPTOR": "Py_TPFLAGS_METHOD_DESCRIPTOR",
    "MATCHES_SELF": "_Py_TPFLAGS_MATCH_SELF",
    "TUPLE_SUBCLASS": "Py_TPFLAGS_TUPLE_SUBCLASS",
    "ERROR_SUBCLASS": "Py_TPFLAGS_BASE_EXC_SUBCLASS",
    "TYPE_SUBCLASS": "Py_TPFLAGS_TYPE_SUBCLASS",
    "OBJECT_MEMBER": "T_OBJECT_EX",
    "GENERAL_KEYS": "DICT_KEYS_GENERAL",
    "TEXT_KEYS": "DICT_KEYS_UNICODE",
    "NO_ARGUMENTS": "METH_NOARGS",
    "ONE_ARGUMENT": "METH_O",
    "COEXISTS": "METH_COEXIST",
    "FAST_CALL": "METH_FASTCALL",
    "FAST_CALL_WITH_KEYWORDS": "METH_FASTCALL | METH_KEYWORDS",
    "TAKES_MORE": "CO_VARARGS",
    "TAKES_MORE_KEYWORDS": "CO_VARKEYWORDS",
}


def test_the_table_agrees_with_the_headers(tmp_path):
    claims = {f"({c})": getattr(layout, name) for name, c in CONSTANTS.items()}
    for field in vars(layout).values():
        if isinstance(field, layout.Field) and field.c_name:
            claims[f"offsetof({field.c_name.replace('.', ', ', 1)})"] = field.offset
    claims["sizeof(PyASCIIObject)"] = layout.ascii_character.offset
    claims["_PY_NSMALLPOSINTS"] = layout.SMALL_INTS.stop
    if layout.MINOR >= 13:
        claims["Py_TPFLAGS_INLINE_VALUES"] = layout.INLINE_VALUES
        claims["16 + offsetof(PyDictValues, values)"] = layout.INLINE_VALUES_START
        for name, field in dict(capacity="capacity", size="used", valid="valid").items():
            claims[f"16 + offsetof(PyDictValues, {name})"] = getattr(
                layout, f"values_{field}"
            ).offset
    lines = ["#define Py_BUILD_CORE", *(f"#include <{header}>" for header in HEADERS)]
    lines += [f'_Static_assert({c} == {value}L, "{c}");' for c, value in claims.items()]
    source, include = tmp_path / "claims.c", sysconfig.get_path("include")
    source.write_text("\n".join(lines))
    folders = [f"-I{include}{inner}" for inner in ("", "/internal", "/internal/mimalloc")]
    done = subprocess.run(["cc", "-fsyntax-only", *folders, source], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_this_interpreter_is_known():
    assert host.obstacle() is None


@pytest.mark.parametrize("name", ["tuple_item", "func_closure", "type_name", "cache_misses"])
def test_a_field_that_has_moved_is_noticed(name, monkeypatch):
    monkeypatch.setattr(getattr(layout, name), "offset", getattr(layout, name).offset - 8)
    assert "in an unknown way" in host.obstacle.__wrapped__()
