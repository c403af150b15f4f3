"""Finds a live function in a text, and proves that the text is what it was compiled from."""

import __future__

import ast
import functools
import sys
from collections import defaultdict
from types import CodeType
from typing import Any

from unrecurse.analysis.assignments import is_declared_recursive
from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.decorators import CACHES, DECORATOR, decorators
from unrecurse.analysis.off_limits import made_coroutines, on_cycles, with_reserved_names
from unrecurse.analysis.scopes import Module, Scope, inwards, surroundings
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.attach.places import Codes, Place, place_of
from unrecurse.compiler.cycles import compilable_cycles, cycles_with_closures
from unrecurse.compiler.front import may_run_unseen
from unrecurse.legality.closures import is_by_value
from unrecurse.legality.placement import sites_of

_DECORATORS = (DECORATOR, *CACHES, "functools.singledispatch")
_POSTPONED = __future__.annotations.compiler_flag

Aliases = tuple[tuple[str, str], ...]  # each with the dotted origin that it stands for


class _LiveModule(Module):
    """Knows decorators that the text does not import: a notebook does so in an earlier cell.

    A mistake costs only speed, as the guards compare each callee with the live members.
    """

    def __init__(self, tree: ast.Module, aliases: Aliases):
        self._aliases = dict(aliases)
        super().__init__(tree)

    def origin(self, expr: ast.AST, scope: Scope) -> str | None:
        first, rest = (
            (expr.value, "." + expr.attr) if isinstance(expr, ast.Attribute) else (expr, "")
        )
        if isinstance(first, ast.Name) and first.id in self._aliases:
            dotted = self._aliases[first.id] + rest
            if dotted in _DECORATORS and scope.resolve(first.id) in (None, self.root):
                return dotted
        return super().origin(expr, scope)


class SourceFile:
    """One text, parsed and compiled once however many functions it decorates.

    A shell compiles each statement apart, which changes how calls on imported names are compiled.
    """

    def __init__(
        self, text: bytes | str, filename: str, flags: int, aliases: Aliases, is_piecewise: bool
    ):
        self.text = text
        self.filename = filename
        tree = ast.parse(text, filename)
        pieces = (
            [ast.Module([statement], []) for statement in tree.body] if is_piecewise else [text]
        )
        options = flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        codes = [compile(piece, filename, "exec", options, dont_inherit=True) for piece in pieces]
        self.codes = Codes(*codes)
        if flags & _POSTPONED:  # perhaps by an earlier cell
            tree.body += ast.parse("from __future__ import annotations").body
        self.module = _LiveModule(tree, aliases)
        self.digests: dict[tuple[Scope, int], bytes] = {}  # which `fingerprint` has worked out
        self.functions: defaultdict[Place, list[Scope]] = defaultdict(list)
        for function in self.module.functions:
            self.functions[place_of(function)].append(function)

    def code_of(self, scope: Scope) -> CodeType | None:
        return self.codes.of_scope(scope)

    @functools.cached_property
    def cycles(self) -> tuple[list[Cycle], list[Unsupported]]:
        module = self.module
        left = with_reserved_names(module) | made_coroutines(module)
        cycles, refusals = compilable_cycles(module, left)
        return cycles, refusals + on_cycles(module, left)

    @functools.cached_property
    def all_cycles(self) -> list[Cycle]:
        return cycles_with_closures(sites_of(self.module))

    def recursive_closures(self, maker: Scope) -> list[Scope]:
        """The recursive functions that one defines, and that no other decoration sees to."""
        found = []
        for members, _ in self.all_cycles if maker.children else ():
            inside = [other for other in members if maker in surroundings(other)]
            if maker in members:
                found += [f for f in inside if not decorators(self.module, f)]
            elif not any(is_declared_recursive(self.module, other) for other in members):
                found += inside
        return found

    def closures_to_check(self, maker: Scope) -> list[Scope]:
        return [f for f in self.recursive_closures(maker) if not self._only_calls(f, maker)]

    def _only_calls(self, closure: Scope, maker: Scope) -> bool:
        """Whether each step of a recursion through the closure meets the maker's own check."""
        to_maker = {
            site.node
            for site in sites_of(self.module)
            if site.caller is closure and not is_by_value(site)
            if all(target.function is maker for target in site.targets)
        }
        nodes = (node for scope in inwards(closure) for node in scope.nodes)
        calls = {node for node in nodes if isinstance(node, ast.Call)}
        return bool(calls) and calls <= to_maker and not may_run_unseen(self.module, [closure])


_parsed = functools.lru_cache(maxsize=8)(SourceFile)


def locate(
    text: bytes | str, code: CodeType, namespace: dict[str, Any]
) -> tuple[SourceFile, Scope] | None:
    """None if the text is not what was imported. `namespace` is the function's globals."""
    aliases = _aliases(namespace)
    for is_piecewise in (False, True) if isinstance(text, str) else (False,):
        try:
            file = _parsed(
                text, code.co_filename, code.co_flags & _POSTPONED, aliases, is_piecewise
            )
        except (SyntaxError, ValueError):
            return None
        for member in file.functions.get((code.co_qualname, code.co_firstlineno), ()):
            if file.code_of(member) == code:
                return file, member
    return None


def _aliases(namespace: dict[str, Any]) -> Aliases:
    origins = {}
    for dotted in _DECORATORS:
        module, _, name = dotted.partition(".")
        origins[id(sys.modules[module])] = module
        origins[id(getattr(sys.modules[module], name))] = dotted
    items = list(namespace.items())
    return tuple((name, origins[id(value)]) for name, value in items if id(value) in origins)
