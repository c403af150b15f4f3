"""The functions behind a file's properties."""

import ast
from collections import defaultdict

from unrecurse.analysis.assignments import Variable, decorator_names, last_word
from unrecurse.analysis.flow import PROPERTIES, Flow, Target
from unrecurse.analysis.scopes import Scope

_PROPERTY_ARGUMENTS = ("fget", "fset", "fdel")
_CONTEXTS = {"setter": ast.Store, "fset": ast.Store, "deleter": ast.Del, "fdel": ast.Del}

# A function, and the use of the attribute that runs it: Load, Store or Del.
Accessor = tuple[Scope, type[ast.expr_context]]


def getter_of(name: str) -> str:
    """The name under which other files find the function that reading a property runs."""
    return f"{name}.fget"


def find_accessors(flow: Flow) -> dict[Variable, list[Accessor]]:
    """Finds `@property`, `size = property(get_size)`, and other names for either."""
    found: defaultdict[Variable, list[Accessor]] = defaultdict(list)
    for function in flow.module.functions:
        if getattr(function.node, "decorator_list", ()) and (cls := function.defining_class):
            for word in PROPERTIES.intersection(decorator_names(function)):
                place = Variable(cls, cls.mangle(function.name))
                found[place].append((function, _CONTEXTS.get(word, ast.Load)))
    for cls in flow.hierarchy.classes:
        assigned = (name for name, nodes in cls.bindings.items() if ast.Name in map(type, nodes))
        for name in assigned:
            place = Variable(cls, name)
            for value, scope, _ in flow.assignments.values.get(place, ()):
                if isinstance(value, ast.Name) and (alias := Variable(cls, value.id)) in found:
                    found[place] += found[alias]
                elif isinstance(value, ast.Call) and last_word(value.func) in PROPERTIES:
                    given = [
                        *zip(_PROPERTY_ARGUMENTS, value.args, strict=False),
                        *((keyword.arg, keyword.value) for keyword in value.keywords),
                    ]
                    found[place] += (
                        (target.function, _CONTEXTS.get(role or "", ast.Load))
                        for role, argument in given
                        for target in flow.values(argument, scope)
                        if isinstance(target, Target)
                    )
    return found
