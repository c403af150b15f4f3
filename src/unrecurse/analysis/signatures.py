"""Which arguments of a call reach which parameters."""

from __future__ import annotations

import ast
from typing import NamedTuple

from unrecurse.analysis.scopes import Scope


class Arguments(NamedTuple):
    """What a call passes. It is `partial` when the callee may be given more than this."""

    positional: list[ast.expr]
    keywords: list[ast.keyword]
    scope: Scope
    partial: bool = False


class Signature:
    def __init__(self, function: Scope):
        declared: ast.arguments = vars(function.node)["args"]
        self.positional = [p.arg for p in (*declared.posonlyargs, *declared.args)]
        self.named = {p.arg for p in (*declared.args, *declared.kwonlyargs)}
        self.rest = declared.vararg.arg if declared.vararg else None
        self.options = declared.kwarg.arg if declared.kwarg else None
        self.defaults = dict(zip(self.positional[::-1], declared.defaults[::-1], strict=False))
        self.required_keywords = []
        for parameter, default in zip(declared.kwonlyargs, declared.kw_defaults, strict=True):
            if default:
                self.defaults[parameter.arg] = default
            else:
                self.required_keywords.append(parameter.arg)

    def accepts(self, given: Shape, bound: bool) -> bool:
        count = given.positional + bound
        if count > len(self.positional) and not self.rest:
            return False
        if not self.options and not self.named.issuperset(given.keywords):
            return False
        return given.open or all(
            name in self.defaults or name in given.keywords
            for name in self.positional[count:] + self.required_keywords
        )

    def passed_to(self, name: str, given: Arguments, bound: bool) -> list[ast.expr]:
        """The expressions whose values or items may end up in one parameter."""
        if name == self.options:
            return [k.value for k in given.keywords if k.arg not in self.named]
        passed = [k.value for k in given.keywords if k.arg == name or k.arg is None]
        if name == self.rest:
            index, stop = max(len(self.positional) - bound, 0), len(given.positional)
        elif name in self.positional[bound:]:
            index = self.positional.index(name) - bound
            stop = index + 1
        else:
            return passed
        for earlier, argument in enumerate(given.positional[: index + 1]):
            if isinstance(argument, ast.Starred):
                return passed + given.positional[earlier:]
        return passed + given.positional[index:stop]


class Shape(NamedTuple):
    """How many arguments a call is sure to pass, and whether it may pass more."""

    positional: int
    keywords: tuple[str, ...]
    open: bool


def shape_of(given: Arguments) -> Shape:
    count = sum(type(argument) is not ast.Starred for argument in given.positional)
    names = tuple(keyword.arg for keyword in given.keywords if keyword.arg)
    unpacks = count + len(names) < len(given.positional) + len(given.keywords)
    return Shape(count, names, unpacks or given.partial)
