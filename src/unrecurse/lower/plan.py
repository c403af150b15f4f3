"""Where a cycle's code will live, and how that code refers to the cycle's members."""

import ast
import enum
import functools
from collections import Counter, defaultdict
from typing import Literal, NamedTuple

from unrecurse.analysis.calls import Cycle, Site
from unrecurse.analysis.decorators import DECORATOR, cache_decorator, decorators, has_plain_cache
from unrecurse.analysis.scopes import (
    Module,
    Scope,
    definition,
    enclosing,
    position,
    surroundings,
    visible_in,
)
from unrecurse.analysis.syntax import descendants, parameters, path_of
from unrecurse.ir.syntax import load
from unrecurse.legality.closures import is_by_value
from unrecurse.legality.patching import is_patched, patched_names
from unrecurse.runtime.portable import PREFIX

# No role or helper contains this, so a user's `fib_fast` cannot clash with a name made for `fib`.
_BEFORE_ROLE = "__"

# What a generated name may refer to, for one member:
#   function         the member itself
#   closures         the object that recognises every function made from its `def`
#   cached, cache    its cache's wrapper, and the `Cache` behind that
#   table, counts    two fields of the `Cache`
#   variable         a variable of its class, or one of its type parameters
Role = Literal["function", "closures", "cached", "cache", "table", "counts", "variable"]


class Trust(enum.IntEnum):
    """What generated code may assume without a guard. Each level includes those before it."""

    NOTHING = 0  # for the decorator, and for a file that patches its own globals
    OWN_NAME = 1  # for `fast` source, where the whole file is known
    BUILTINS = 2  # for the styles that people read; also literal defaults and `__match_args__`
    PARTNERS = 3  # only for code that is shown, and never shipped

    def within(self, module: Module, members: list[Scope]) -> "Trust":
        """This level, or NOTHING if the file may change a global that the members use."""
        return Trust.NOTHING if self and is_patched(module, members) else self


class Symbol(NamedTuple):
    role: Role
    member: Scope
    variable: str = ""


def _hands_out(value: ast.expr, product: Scope) -> bool:
    """Whether a value may hold this function or class. A call of a class gives an instance."""
    parts = list(descendants(value))
    called = [part.func for part in parts if isinstance(part, ast.Call) and product.kind != "class"]
    mentions = (part for part in parts if part is product.node or path_of(part) == product.name)
    return any(mention not in called for mention in mentions)


@functools.lru_cache(maxsize=1)
def _stems_in(module: Module) -> dict[Scope, str]:
    """A name for each function that no other has, and that no converted code has used."""
    generated = (name for name in module.identifiers if name.startswith(PREFIX))
    taken = {name.removeprefix(PREFIX).rpartition(_BEFORE_ROLE)[0] for name in generated}
    stems, counts = {}, Counter[str]()
    for scope in module.functions:
        owner = scope.defining_class
        parts = [owner.name, scope.name] if owner else [scope.name]
        stem = spelled = "_".join(part.strip("_<>") or "f" for part in parts)
        while stem in taken:
            counts[spelled] += 1
            stem = f"{spelled}_{counts[spelled] + 1}"
        taken.add(stem)
        stems[scope] = stem
    return stems


class Plan:
    """Generated code stands in `home`. A member defined deeper than that is a *closure*: many
    functions share its code, so a call recognises the code and passes the function along.
    """

    def __init__(self, module: Module, cycle: Cycle, trust: Trust):
        self.module = module
        self.members = cycle.members
        self.sites = cycle.sites
        self.sites_in: defaultdict[Scope, list[Site]] = defaultdict(list)
        for site in cycle.sites:
            self.sites_in[site.caller].append(site)
        self.trust = trust
        self.symbols: dict[str, Symbol] = {}
        chains = [surroundings(member) for member in self.members]
        self.home = next(scope for scope in chains[0] if all(scope in chain for chain in chains))
        while self.home.parent and self._links_activations():
            self.home = enclosing(self.home)
        self._stems = {member: _stems_in(module)[member] for member in self.members}

    @property
    def is_exact(self) -> bool:
        return self.trust < Trust.BUILTINS

    def _links_activations(self) -> bool:
        """Whether a member may call a function that another call of `home` has defined.

        The members are then closures, and the generated code must stand further out.
        """
        given = {name for name, nodes in self.home.bindings.items() if type(nodes[0]) is ast.arg}
        if any(map(is_by_value, self.sites)) and any(
            member.free.get(name) is self.home for member in self.members for name in given
        ):
            return True
        # The decorator has segments for the rest, which cost less than a closure's guard.
        return self.trust >= Trust.OWN_NAME and any(map(self._joins_products, self.sites))

    def _joins_products(self, site: Site) -> bool:
        """Whether `home` is a factory of the caller or its class, whose other products it calls."""
        product = site.caller.defining_class or site.caller
        returned = (node.value for node in self.home.nodes if isinstance(node, ast.Return))
        if site.certain or not any(value and _hands_out(value, product) for value in returned):
            return False
        first = [parameter.arg for parameter in parameters(definition(site.caller).args)[:1]]
        match site.node:
            case ast.Call(
                ast.Attribute(ast.Name(receiver)) | ast.Call(_, [ast.Name(receiver), *_])
            ):
                return receiver not in first
        return True

    def has(self, scope: Scope) -> bool:
        return scope in self._stems

    def is_closure(self, member: Scope) -> bool:
        return enclosing(member) is not self.home

    @functools.cached_property
    def has_closures(self) -> bool:
        return any(map(self.is_closure, self.members))

    def is_nested(self, member: Scope) -> bool:
        """Whether another member's body defines this one."""
        return any(map(self.has, surroundings(member)))

    def captured(self, member: Scope) -> list[str]:
        """The variables that a closure takes from scopes inside the cycle's home."""
        if not self.is_closure(member):
            return []
        outside = [self.home, *surroundings(self.home)]
        return [name for name, owner in member.free.items() if visible_in(owner) not in outside]

    @property
    def machine(self) -> str:
        """The name of the general machine, where the members share one."""
        return self.generated(self.members[0], "machine")

    def name(self, member: Scope) -> str:
        """A name for the member that no other function of the module has."""
        return self._stems[member]

    def generated(self, member: Scope, suffix: str) -> str:
        return f"{PREFIX}{self.name(member)}{_BEFORE_ROLE}{suffix}"

    def symbol(self, role: Role, member: Scope, variable: str = "") -> ast.Name:
        name = self.generated(member, role + variable)
        self.symbols[name] = Symbol(role, member, variable)
        return load(name)

    def hides_builtin(self, name: str) -> bool:
        module = self.module
        if module.has_star_import or name in patched_names(module):
            return True
        return any(name in scope.bindings for scope in module.scopes)

    def is_cached(self, member: Scope) -> bool:
        return cache_decorator(self.module, member) is not None

    def has_plain_cache(self, member: Scope) -> bool:
        return has_plain_cache(self.module, member)

    def _may_be_imported_over(self, member: Scope) -> bool:
        nodes = self.module.root.nodes if self.module.has_star_import else ()
        stars = (n for n in nodes if isinstance(n, ast.ImportFrom) and n.names[0].name == "*")
        is_global = enclosing(member) is self.module.root
        return is_global and any(position(star) > position(member.node) for star in stars)

    def trusts(self, site: Site) -> bool:
        """Whether a function calls itself, by a name that the file never rebinds or wraps.

        Any other callee may be patched from outside, and must then be called.
        """
        callee = site.node.func if isinstance(site.node, ast.Call) else None
        if self.trust is Trust.NOTHING or site.kind != "call" or not isinstance(callee, ast.Name):
            return False
        member = site.targets[0].function
        owner = site.caller.resolve(callee.id)
        others = [origin for _, origin in decorators(self.module, member) if origin != DECORATOR]
        return (
            site.certain
            and (member is site.caller or self.trust is Trust.PARTNERS)
            and owner is not None
            and owner.bindings.get(site.caller.mangle(callee.id)) == [member.node]
            and owner is enclosing(member)  # a `global` function may be defined again
            and not self._may_be_imported_over(member)
            and not (owner is self.module.root and callee.id in self.module.replaced_elsewhere)
            and len(others) == self.is_cached(member)
            and not self.is_closure(member)
        )
