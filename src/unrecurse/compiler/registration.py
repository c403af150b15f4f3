"""How converted source gives its guards the very functions that its `def`s made.

    def _ur_Node_size__define(function):        class Node:
        global _ur_Node_size__function              @_ur_Node_size__define
        _ur_Node_size__function = function          def size(self): ...
        return function

A name such as `Node.size` would not do, as it may be patched.
"""

import ast

from unrecurse.analysis.decorators import cache_decorator
from unrecurse.analysis.scopes import Scope
from unrecurse.analysis.syntax import docstring
from unrecurse.ir.syntax import (
    call,
    changed,
    define,
    expression,
    load,
    placed,
    signature,
    statement,
)
from unrecurse.lower.plan import Plan, Role

_VALUES: dict[Role, str] = {
    "function": "function",
    "cached": "function",
    "cache": "function._ur_cache",
    "table": "function._ur_cache.table",
    "counts": "function._ur_cache.counts",
}


class Registration:
    def __init__(self, plan: Plan):
        self.plan = plan
        for symbol in list(plan.symbols.values()):
            if symbol.role == "variable":
                plan.symbol("function", symbol.member)

    def _roles(self, member: Scope, of_cache: bool) -> dict[str, Role]:
        return {
            name: role
            for name, (role, owner, _) in sorted(self.plan.symbols.items(), key=lambda s: s[0])
            if owner is member and role in _VALUES and (role != "function") == of_cache
        }

    def _setter(self, member: Scope, of_cache: bool) -> str:
        return self.plan.generated(member, "define_cache" if of_cache else "define")

    def definitions(self) -> list[ast.stmt]:
        plan = self.plan
        code = [
            statement("NAME = _ur_Closures()", NAME=name)
            for name, symbol in sorted(plan.symbols.items(), key=lambda s: s[0])
            if symbol.role == "closures"
        ]
        code += self._places_for_doctest()
        declare = ast.Global if plan.home.kind == "module" else ast.Nonlocal
        for member in plan.members:
            for of_cache in (False, True):
                if roles := self._roles(member, of_cache):
                    # Until its `def` has run, a member must equal nothing that a guard can meet.
                    code += [statement("NAME = object()", NAME=name) for name in roles]
                    body = [
                        statement(f"NAME = {_VALUES[r]}", NAME=name) for name, r in roles.items()
                    ]
                    body = [declare(list(roles)), *body, statement("return function")]
                    code.append(
                        define(self._setter(member, of_cache), signature(["function"]), body)
                    )
        return code

    def _places_for_doctest(self) -> list[ast.stmt]:
        """Doctest names a function after the first global that leads to it, so ours come later."""
        members = self.plan.members if self.plan.home.kind == "module" else []
        documented = (m for m in members if ">>>" in "".join(map(ast.dump, docstring(m.node))))
        names = dict.fromkeys(member.qualname.partition(".")[0] for member in documented)
        return [statement("globals().setdefault(X, None)", X=ast.Constant(name)) for name in names]

    def registered(self, member: Scope, node: ast.AST) -> ast.AST:
        setters = {
            of_cache: placed(load(self._setter(member, of_cache)), node)
            for of_cache in (False, True)
            if self._roles(member, of_cache)
        }
        if isinstance(node, ast.expr):
            return placed(call(setters[False], [node]), node) if setters else node
        assert isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        decorators = node.decorator_list.copy()
        if True in setters:
            cache = cache_decorator(self.plan.module, member)
            assert cache
            opener = decorators.index(cache) - 1
            decorators.insert(opener, setters[True])  # above `open_cache`, to get what that makes
        if False in setters:
            decorators.append(setters[False])
        symbols = self.plan.symbols.values()
        own = sorted(s.variable for s in symbols if s.role == "variable" and s.member is member)
        # A function has a cell only for the variables that it mentions.
        mentions = [statement("_ur_cell = X", X=name) for name in own]
        opening, body = docstring(node), node.body
        declared = [s for s in body if isinstance(s, ast.Global | ast.Nonlocal)]
        split = len(opening) + len(declared)
        hidden = [ast.If(ast.Constant(False), mentions, [])] if mentions else []
        return changed(
            node, decorator_list=decorators, body=[*body[:split], *hidden, *body[split:]]
        )

    def variable(self, name: str, inside: Scope | None) -> ast.expr | None:
        """How code reads a variable of a member's class, from `inside` a member or from outside."""
        symbol = self.plan.symbols.get(name)
        if symbol is None or symbol.role != "variable":
            return None
        if symbol.member is inside:
            return load(symbol.variable)
        function = self.plan.symbol("function", symbol.member)
        return expression("_ur_captured(F, NAME)", F=function, NAME=ast.Constant(symbol.variable))
