"""Which calls a function accepts, and which arguments reach which parameters."""

from __future__ import annotations

import ast
from functools import cache
from typing import NamedTuple

from unrecurse.analysis.scopes import Scope, definition


class Shape(NamedTuple):
    """What a call is sure to pass. It is `open` when it may pass more."""

    positional: int
    keywords: tuple[str, ...]
    open: bool


@cache
def _positional_shape(count: int, is_open: bool) -> Shape:
    return Shape(count, (), is_open)


class Arguments(NamedTuple):
    """What a call passes. It is `partial` when the callee may be given more than this."""

    positional: list[ast.expr]
    keywords: list[ast.keyword]
    scope: Scope
    partial: bool = False

    def shape(self) -> Shape:
        if not self.keywords and ast.Starred not in map(type, self.positional):
            return _positional_shape(len(self.positional), self.partial)
        count = sum(type(argument) is not ast.Starred for argument in self.positional)
        names = tuple(keyword.arg for keyword in self.keywords if keyword.arg)
        unpacks = count + len(names) < len(self.positional) + len(self.keywords)
        return Shape(count, names, unpacks or self.partial)


class Signature(NamedTuple):
    positional: tuple[str, ...]
    named: tuple[str, ...]  # those that a keyword can fill
    required: tuple[str, ...]
    rest: str | None
    options: str | None

    def accepts(self, given: Shape, bound: bool) -> bool:
        count = given.positional + bound
        if count > len(self.positional) and not self.rest:
            return False
        if not self.options and any(name not in self.named for name in given.keywords):
            return False
        filled = self.positional[:count] + given.keywords
        return given.open or all(name in filled for name in self.required)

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


def signature_of(function: Scope) -> Signature:
    declared = definition(function).args
    positional = tuple([p.arg for p in declared.posonlyargs + declared.args])
    keyword_only = tuple([p.arg for p in declared.kwonlyargs])
    required = positional[: len(positional) - len(declared.defaults)]
    if keyword_only:
        defaults = zip(keyword_only, declared.kw_defaults, strict=True)
        required += tuple(name for name, default in defaults if default is None)
    return Signature(
        positional,
        named=positional[len(declared.posonlyargs) :] + keyword_only,
        required=required,
        rest=declared.vararg.arg if declared.vararg else None,
        options=declared.kwarg.arg if declared.kwarg else None,
    )


def defaults_of(function: Scope) -> dict[str, ast.expr]:
    declared = definition(function).args
    pairs = (
        *zip((declared.posonlyargs + declared.args)[::-1], declared.defaults[::-1], strict=False),
        *zip(declared.kwonlyargs, declared.kw_defaults, strict=True),
    )
    return {parameter.arg: default for parameter, default in pairs if default}
