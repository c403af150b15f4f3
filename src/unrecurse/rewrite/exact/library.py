"""The helpers of `runtime/portable`, respelled so that they can live in a user's module.

Every global name gets the prefix, imports included, and annotations go.
"""

import builtins
import functools
import re
import sys
from collections.abc import Container, Iterable
from graphlib import TopologicalSorter
from importlib import resources

from unrecurse.rewrite.helper_text import definitions_in, imports_in, respelled, without_types
from unrecurse.runtime import portable, readable
from unrecurse.runtime.portable import BUILTIN, PREFIX

_DIRECTIVE = re.compile(r"  # (noqa|type: ignore).*")  # They would be noise in the user's file.
# `super()` finds its class only under its own name.
_BUILTINS = {name for name in vars(builtins) if not name.startswith("_")} - {"super"}


@functools.cache
def _sources() -> list[str]:
    """The text of each portable module and of `embedded`, after those that it imports."""
    files = [*resources.files(portable).iterdir(), resources.files(readable) / "embedded.py"]
    modules = (file for file in files if re.fullmatch(r"[a-z]\w*\.py", file.name))
    texts = {file.name.removesuffix(".py"): file.read_text("utf-8") for file in modules}
    needs = {name: re.findall(r"from unrecurse\S*\.(\w+) ", texts[name]) for name in sorted(texts)}
    return [texts[name] for name in TopologicalSorter(needs).static_order() if name in texts]


@functools.cache
def definitions() -> dict[str, str]:
    """The text of each helper, by its name with the prefix, in an order that loads."""
    found = definitions_in(_sources()).items()
    return {
        PREFIX + name: _DIRECTIVE.sub("", without_types(text))
        for name, text in found
        if "TYPE_CHECKING" not in text
    }


@functools.cache
def _imports() -> dict[str, str]:
    return {PREFIX + name: origin for name, origin in imports_in(_sources()).items()}


def helpers(
    wanted: Iterable[str], present: Container[str], suffix: str, shadowed: Container[str], unit: str
) -> list[str]:
    """The statements that define the wanted names and all that they need, imports first.

    A helper's name ends in `suffix`. The `shadowed` builtins mean something else in the file.
    """
    needed = list(wanted)

    def spell(name: str) -> str:
        if PREFIX + name in definitions():
            name = PREFIX + name + suffix
        elif PREFIX + name in _imports():
            name = PREFIX + name
        elif name in _BUILTINS and name in shadowed:
            name = BUILTIN + name
        else:
            return name
        needed.extend([name] if name not in needed else [])
        return name

    imports, texts = [], {}
    for name in (name for name in needed if name not in present):
        if (real := name.removesuffix(suffix)) in definitions():
            texts[real] = respelled(definitions()[real], spell, unit)
        elif origin := _origin_of(name):
            source, _, last = origin.rpartition(".")
            imports.append(f"from {source} " * bool(source) + f"import {last} as {name}")
    return [*imports, *dict.fromkeys(texts[name] for name in definitions() if name in texts)]


def _origin_of(name: str) -> str | None:
    if name.startswith(BUILTIN):
        return "builtins." + name.removeprefix(BUILTIN)
    is_module = name.removeprefix(PREFIX) in sys.stdlib_module_names
    return _imports().get(name, name.removeprefix(PREFIX) if is_module else None)
