"""Which recursive calls can be compiled, judged by where they stand."""

import ast
import functools
from collections import defaultdict
from collections.abc import Callable, Iterator

from unrecurse.analysis.calls import Site, call_sites, find_cycles
from unrecurse.analysis.decorators import cache_decorator
from unrecurse.analysis.scopes import Module, Scope
from unrecurse.analysis.syntax import (
    Comprehension,
    Function,
    children,
    descendants,
    header_and_interior,
    own_nodes,
    path_of,
)
from unrecurse.ir.variables import FRAMED_COMPREHENSIONS, acts_on_the_function, usage

# The consumers that become loops: where the iterable stands, the most positional arguments, and
# the keywords that are understood.
CONSUMERS = {
    "builtins.sum": (0, 2, {"start"}),
    "builtins.any": (0, 1, set()),
    "builtins.all": (0, 1, set()),
    "builtins.min": (0, 1, {"key", "default"}),
    "builtins.max": (0, 1, {"key", "default"}),
    "builtins.sorted": (0, 1, {"key", "reverse"}),
    "builtins.list": (0, 1, set()),
    "builtins.tuple": (0, 1, set()),
    "builtins.set": (0, 1, set()),
    "builtins.frozenset": (0, 1, set()),
    "builtins.dict": (0, 1, set()),
    "builtins.next": (0, 2, set()),
    "functools.reduce": (1, 3, set()),
    ".join": (0, 1, set()),
    ".extend": (0, 1, set()),
}

# The builtins that pass on the items of an iterable, their last argument, one at a time.
ADAPTERS = {"builtins.map": 2, "builtins.filter": 2, "builtins.enumerate": 1}

Step = tuple[ast.AST, ast.AST]  # a node and its parent
Obstacle = Callable[[ast.AST, ast.AST], str | None]  # why a call may not stand below that step


sites_of = functools.lru_cache(maxsize=1)(call_sites)


@functools.lru_cache(maxsize=1)
def _recursive_nodes(module: Module) -> set[ast.AST]:
    """The definitions and calls of every cycle."""
    cycles = find_cycles(sites_of(module))
    calls = {site.node for cycle in cycles for site in cycle.sites}
    return calls | {member.node for cycle in cycles for member in cycle.members}


def flavour(function: Scope) -> str:
    if function.is_generator:
        return "async generator" if function.is_async else "generator"
    return "coroutine" if function.is_async else "function"


def flavours_of(module: Module, site: Site) -> frozenset[str]:
    """The kinds of function that a call may reach. A forwarder counts as a generator."""
    callees = (target.function for target in site.targets)
    return frozenset("generator" if f in forwarders(module) else flavour(f) for f in callees)


@functools.lru_cache(maxsize=1)
def forwarders(module: Module) -> set[Scope]:
    """The plain functions that only return a generator of their cycle, as an override may."""
    own: defaultdict[Scope, list[Site]] = defaultdict(list)
    for site in (site for cycle in find_cycles(sites_of(module)) for site in cycle.sites):
        own[site.caller].append(site)
    plain = [
        member
        for member, sites in own.items()
        if member.kind == flavour(member) == "function"
        and not cache_decorator(module, member)
        and all(site.kind == "call" for site in sites)
        and _returned_by(member).issuperset(site.node for site in sites)
    ]
    found: set[Scope] = set()
    # From the generators outwards, since a ring of forwarders would recurse on Python's stack.
    makers = {member for member in own if flavour(member) == "generator"}
    while more := {
        member
        for member in plain
        if member not in found
        and all(to.function in makers for site in own[member] for to in site.targets)
    }:
        found |= more
        makers |= more
    return found


def _returned_by(function: Scope) -> set[ast.AST]:
    values = (node.value for node in function.nodes if isinstance(node, ast.Return))
    found = [value for value in values if value]
    for value in found:
        found += (value.body, value.orelse) if isinstance(value, ast.IfExp) else ()
    return {*found}


def parents_in(root: ast.AST) -> dict[ast.AST, ast.AST]:
    return {child: node for node in descendants(root) for child in children(node)}


def ancestry(node: ast.AST, parents: dict[ast.AST, ast.AST]) -> Iterator[Step]:
    """The steps from a node up to, but not including, the root."""
    while parents[node] in parents:
        yield node, parents[node]
        node = parents[node]


def consumer_of(module: Module, scope: Scope, call: ast.AST) -> tuple[str, ast.expr] | None:
    """The name of a consumer that can become a loop, and the iterable that it is given."""
    if not isinstance(call, ast.Call) or any(isinstance(a, ast.Starred) for a in call.args):
        return None
    name = module.origin(call.func, scope)
    if name is None and isinstance(call.func, ast.Attribute):
        name = "." + call.func.attr
    if name is None or name not in CONSUMERS:
        return None
    index, most, keywords = CONSUMERS[name]
    given = {keyword.arg for keyword in call.keywords}
    if not index < len(call.args) <= most or not given <= keywords:
        return None
    return None if "start" in given and len(call.args) > 1 else (name, call.args[index])


def adapted(module: Module, scope: Scope, call: ast.AST) -> ast.expr | None:
    """The iterable whose items this call of `map`, `filter` or `enumerate` passes on."""
    if not isinstance(call, ast.Call) or call.keywords:
        return None
    if ADAPTERS.get(module.origin(call.func, scope) or "") != len(call.args):
        return None
    return None if any(isinstance(a, ast.Starred) for a in call.args) else call.args[-1]


def calls_bare_super(comprehension: Comprehension) -> bool:
    """Whether it runs `super()` in a frame of its own, where CPython refuses that."""
    inside = own_nodes(header_and_interior(comprehension)[1])
    calls = (node for node in inside if isinstance(node, ast.Call) and not node.args)
    has_frame = isinstance(comprehension, FRAMED_COMPREHENSIONS)
    return has_frame and any(path_of(call.func) == "super" for call in calls)


def _reads_a_later_target(comprehension: Comprehension) -> bool:
    clauses = comprehension.generators
    unbound = usage(*(clause.target for clause in clauses)).writes
    for clause in clauses:
        if clause is not clauses[0] and usage(clause.iter).reads & unbound:
            return True
        unbound -= usage(clause.target).writes
        if usage(*clause.ifs).reads & unbound:
            return True
    return False


class Placement:
    """Answers questions about the calls of one function."""

    def __init__(self, module: Module, function: Scope):
        self.module = module
        self.function = function
        self._clear: dict[str, set[ast.AST]] = {}  # the nodes with no obstacle of a kind above

    @functools.cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return parents_in(self.function.node)

    def obstacle(self, site: Site, may_forward: bool = False) -> str | None:
        """Why no style can compile this call, if none can. Only `convert` takes forwarders."""
        if site.kind == "implicit":
            return "the interpreter or a builtin makes this call, out of the compiler's reach"
        flavours = flavours_of(self.module, site)
        if "async generator" in flavours | {flavour(self.function)}:
            return "an async generator is resumed by the interpreter"
        # A comprehension over a generator becomes a loop, even if other callees are functions.
        is_looped = "generator" in flavours and type(self.parents[site.node]) is ast.comprehension
        is_forwarded = may_forward and self.function in forwarders(self.module)
        is_suspended = "function" not in flavours or is_looped
        if is_suspended and not (is_forwarded or self._is_resumed_here(site)):
            return f"the {min(flavours - {'function'})} made here is resumed by other code"
        if site.kind == "map" and not self._is_simple_map(site.node):
            return "this `map` is consumed by other code"
        return self._first_above(site.node, self._blocked)

    def _first_above(self, node: ast.AST, obstacle: Obstacle) -> str | None:
        """The innermost obstacle around a node. Clear paths are remembered, for a long `elif`."""
        clear, passed = self._clear.setdefault(obstacle.__name__, set()), []
        for inner, parent in ancestry(node, self.parents):
            if inner in clear:
                break
            if reason := obstacle(inner, parent):
                return reason
            passed.append(inner)
        clear.update(passed)
        return None

    def _is_resumed_here(self, site: Site) -> bool:
        parent = self._user_of(site.node)
        if site.kind == "map":
            return False
        if isinstance(parent, ast.comprehension):
            return parent.iter is site.node and self._is_eager(parent)
        is_resumed = isinstance(parent, ast.For | ast.YieldFrom | ast.Await)
        return is_resumed or self.is_drained(site)

    def is_drained(self, site: Site) -> bool:
        """Whether this call makes a generator for a builtin that can become a loop."""
        parent = self.parents[site.node]
        return (
            site.kind != "map"
            and self.function.kind != "lambda"
            and flavours_of(self.module, site) == {"generator"}
            and not isinstance(parent, ast.For | ast.comprehension)
            and self._is_consumed(site.node)
            and not self._may_take_a_mapping(parent)
        )

    def _may_take_a_mapping(self, consumer: ast.AST) -> bool:
        """A callee that has been replaced may give `dict` something that it does not iterate."""
        found = consumer_of(self.module, self.function, consumer)
        return found is not None and found[0] == "builtins.dict"

    def _user_of(self, node: ast.AST) -> ast.AST:
        """What is given this node's value, perhaps as one arm of a conditional expression."""
        while isinstance(parent := self.parents[node], ast.IfExp) and node is not parent.test:
            node = parent
        return parent

    def _is_simple_map(self, node: ast.AST) -> bool:
        assert isinstance(node, ast.Call)
        plain = not node.keywords and not any(isinstance(a, ast.Starred) for a in node.args)
        return plain and len(node.args) > 1 and self._is_consumed(node)

    def _is_eager(self, loop: ast.For | ast.comprehension) -> bool:
        if isinstance(loop, ast.For):
            return True
        owner = self.parents[loop]
        return not isinstance(owner, ast.GeneratorExp) or self._is_consumed(owner)

    def _is_consumed(self, lazy: ast.AST) -> bool:
        parent = self.parents[lazy]
        if isinstance(parent, ast.For | ast.comprehension):
            return parent.iter is lazy and self._is_eager(parent)
        if isinstance(parent, ast.Starred):
            return True
        if isinstance(parent, ast.Assign):
            return len(parent.targets) == 1 and isinstance(parent.targets[0], ast.Tuple | ast.List)
        if adapted(self.module, self.function, parent) is lazy:
            return self._is_consumed(parent)
        found = consumer_of(self.module, self.function, parent)
        return found is not None and found[1] is lazy

    def _blocked(self, node: ast.AST, parent: ast.AST) -> str | None:
        if isinstance(parent, ast.comprehension):
            owner = self.parents[parent]
            assert isinstance(owner, Comprehension)
            if node is parent.iter and parent is owner.generators[0]:
                return None
            return "it is in a loop's target" if node is parent.target else self._inside(owner)
        if isinstance(parent, Comprehension):
            return None if isinstance(node, ast.comprehension) else self._inside(parent)
        if isinstance(parent, ast.ClassDef):
            return "it is in a class definition"
        if (isinstance(parent, Function) and node is not parent.args) or isinstance(node, ast.arg):
            return "it is in a decorator or an annotation"
        if isinstance(parent, ast.ExceptHandler) and node is parent.type:
            return "it names the exception to catch"
        if isinstance(parent, ast.AnnAssign) and node is not parent.value:
            return "it is in an annotation or its target"
        if isinstance(parent, ast.For | ast.AsyncFor) and node is parent.target:
            return "it is in a loop's target"
        if isinstance(parent, ast.withitem) and node is parent.optional_vars:
            return "it is in the target of a `with`"
        return None

    def _inside(self, comprehension: Comprehension) -> str | None:
        scope = self.module.scope_of[comprehension]
        if isinstance(comprehension, ast.GeneratorExp) and (
            scope.is_async or not self._is_consumed(comprehension)
        ):
            return "it is in a generator expression that other code consumes"
        if calls_bare_super(comprehension):
            return "its comprehension calls `super()`, which has no instance there"
        if _reads_a_later_target(comprehension):
            return "its comprehension reads a variable before the clause that binds it"
        for closure in self.closures_in(comprehension):
            recurses = not _recursive_nodes(self.module).isdisjoint(descendants(closure))
            if recurses or acts_on_the_function(closure):
                return "a closure that recurses captures a variable of the comprehension around it"
        return None

    def closures_in(self, comprehension: ast.AST) -> list[ast.AST]:
        """The outermost scopes that may read the comprehension's variables after it has ended."""
        scope, found = self.module.scope_of[comprehension], []
        pending = list(scope.children)
        while pending:
            inner = pending.pop()
            is_lazy = isinstance(inner.node, ast.GeneratorExp) and not self._is_consumed(inner.node)
            if not is_lazy and inner.kind != "lambda":
                pending += inner.children
            elif scope in inner.free.values():
                found.append(inner.node)
        return found

    def machine_obstacle(self, site: Site) -> str | None:
        """Why this call needs the generator driver, if it does."""
        parent = self._user_of(site.node)
        flavours = flavours_of(self.module, site)
        if flavours != {flavour(self.function)}:
            return "it joins functions, generators or coroutines of different kinds"
        if self.function.is_async and not isinstance(parent, ast.Await):
            return "its coroutine is not simply awaited"
        if self.function.is_generator and not isinstance(parent, ast.YieldFrom):
            return "its generator is consumed item by item"
        return self._first_above(site.node, _beyond_the_machine)

    def stray_raise(self) -> ast.Raise | None:
        """A bare `raise` outside any handler. Its traceback does not keep the call's variables."""
        for node in self.function.nodes:
            if isinstance(node, ast.Raise) and not node.exc:
                around = (parent for _, parent in ancestry(node, self.parents))
                if not any(isinstance(parent, ast.ExceptHandler) for parent in around):
                    return node
        return None

    def feeds_a_frozenset(self, site: Site) -> bool:
        """Whether a loop in place of this call's consumer would hash each item twice.

        Only the builtin can fill a frozenset, and one that is copied from a set has another order.
        """
        is_lazy = site.kind == "map" or self.is_drained(site)
        for node, parent in ancestry(site.node, self.parents):
            is_lazy = is_lazy or isinstance(node, ast.GeneratorExp)
            found = consumer_of(self.module, self.function, parent) if is_lazy else None
            if found and found[0] == "builtins.frozenset":
                return True
        return False

    def is_in_comprehension(self, site: Site) -> bool:
        """Whether a `yield` could not stand in this call's place, or could not drive it."""
        is_looped = site.kind == "map" or self.is_drained(site)
        return is_looped or bool(self._first_above(site.node, _comprehension))


def _beyond_the_machine(node: ast.AST, parent: ast.AST) -> str | None:
    is_cleanup = isinstance(parent, ast.Try) and node in parent.finalbody
    if is_cleanup or isinstance(parent, ast.ExceptHandler | ast.TryStar):
        return "it runs while an exception may be being handled"
    clauses = parent.generators if isinstance(parent, Comprehension) else ()
    if isinstance(parent, ast.AsyncFor | ast.AsyncWith) or any(c.is_async for c in clauses):
        return "it is inside `async for` or `async with`"
    return None


def _comprehension(_node: ast.AST, parent: ast.AST) -> str | None:
    return "it is in a comprehension" if isinstance(parent, Comprehension) else None
