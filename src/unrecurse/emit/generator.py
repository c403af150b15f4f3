"""The exact driver's form: the body as written, with a `yield` at each recursive call.

    def size(tree):                        @_ur_driver(limit)
        return 1 + size(tree.rest)         def size(tree):
                                               return 1 + (yield _ur_twin_of(size)(tree.rest))()

The `driver` modules of `runtime.portable` give the spelling of each kind of call. Only the
function's own scope is rewritten. A site stays a plain call where no `yield` may stand, or where
its generator or coroutine is not consumed on the spot by `yield from`, `for` or `await`.
"""

import ast
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeGuard, TypeVar

from unrecurse.analysis.syntax import Function, children, descendants
from unrecurse.emit.places import Place, intermediates, placed_nodes
from unrecurse.ir import syntax
from unrecurse.ir.syntax import changed, helper
from unrecurse.runtime.portable import PREFIX

Kinds = frozenset[str]
Definition = TypeVar("Definition", ast.FunctionDef, ast.AsyncFunctionDef)

_DECORATORS = {
    "function": "driver",
    "generator": "generator_driver",
    "coroutine": "coroutine_driver",
}
# Python allows 20, and spends one on the generator itself.
_MAX_BLOCKS = 19


class Driven(NamedTuple):
    node: ast.AST
    left: list[ast.Call]  # the sites that still use the interpreter's stack


class Callees(NamedTuple):
    """What is known of the functions that are called. Knowing more allows cheaper helpers."""

    own_name: str | None = None  # a name that stands for the function itself, undecorated
    may_be_wrapped: bool = True  # in a cache or a dispatcher


_ANYTHING = Callees()


def drive(
    function: Function,
    sites: Mapping[ast.Call, Kinds],
    limit: ast.expr,
    callees: Callees = _ANYTHING,
) -> Driven:
    """The function's replacement, which is a plain copy if none of its sites can be driven."""
    twin = _Twin(function, sites, callees)
    node = twin.node
    if twin.driven:
        decorator = _helper_call(_DECORATORS[twin.kind], syntax.copy(limit))
        if isinstance(node, ast.Lambda):
            node = _located(syntax.call(decorator, [node]), function)
        else:
            node.decorator_list.append(_located(decorator, function))
    return Driven(node, twin.left)


def steps(function: Definition, sites: Mapping[ast.Call, Kinds]) -> Definition:
    """Only the generator function, or *twin*, which the helper `driven` takes.

    An asynchronous generator has no twin.
    """
    twin = _Twin(function, sites, _ANYTHING)
    node: Definition = twin.node
    node.decorator_list = []
    if twin.kind == "generator":
        marker = syntax.statement(f"{PREFIX}is_generator = True")
        node.body.insert(ast.get_docstring(node, False) is not None, _located(marker, function))
    elif twin.kind == "function" and not twin.driven:
        node.body.append(_located(syntax.statement("if False: yield"), function))
    return node


def forwarding(function: Definition, sites: Mapping[ast.Call, Kinds]) -> Definition:
    """The twin of a function that only returns its sites' generators. It returns their twins'.

    Only a caller that would drive a generator may call it.
    """
    copies: dict[ast.AST, ast.AST] = {}
    node = syntax.copy(function, copies=copies)
    for call in (copies[site] for site in sites):
        assert isinstance(call, ast.Call)
        call.func = _located(_helper_call("call", call.func, helper("GENERATOR")), call)
    return node


class _Twin:
    """Rewrites a copy of the function from the leaves up."""

    def __init__(self, function: Function, sites: Mapping[ast.Call, Kinds], callees: Callees):
        copies: dict[ast.AST, ast.AST] = {}
        self.node: Any = syntax.copy(function, copies=copies)
        self.sites = {copies[site]: kinds for site, kinds in sites.items() if site in copies}
        self.callees = callees
        self.own = list(placed_nodes(self.node))
        self.kind = _kind(self.node, self.own)
        self.consumed: dict[ast.AST, str] = {}  # the kind that each site's consumer can drive
        self.driven: set[ast.AST] = set()
        self.rewritten: dict[ast.AST, Any] = {}
        self.loops = 0
        if self.kind in _DECORATORS:
            self._rewrite()
        self.left = [
            site
            for site, kinds in sites.items()
            if copies.get(site) not in self.driven
            or not kinds <= {"function", self.consumed.get(copies[site])}
        ]

    def _rewrite(self) -> None:
        consumers = self._find_consumers()
        for node, place in reversed(self.own):
            holds_site = self._splice(node)
            if node in self.sites:
                self._site(node, place)
            elif node in consumers:
                self.rewritten[node] = _located(self._consumer(node, place), node)
            elif holds_site and type(node).__name__ == "TemplateStr":
                self.rewritten[node] = _located(_template_call(node), node)
            elif holds_site:
                self.rewritten[node] = node
        self._splice(self.node)

    def _find_consumers(self) -> set[ast.AST]:
        consumers: set[ast.AST] = set()
        spare = _MAX_BLOCKS - max(place.blocks for _, place in self.own)
        added: dict[ast.AST, int] = {}  # each driven loop puts a `try` around its body
        for node, _ in self.own:
            if isinstance(node, ast.For) and added.get(node, 0) < spare:
                operand, kind = node.iter, "generator"
            elif isinstance(node, ast.YieldFrom):
                operand, kind = node.value, "generator"
            elif isinstance(node, ast.Await):
                operand, kind = node.value, "coroutine"
            else:
                continue
            sites = [site for site in _outcomes(operand) if kind in self.sites.get(site, ())]
            if sites:
                consumers.add(node)
                self.consumed.update(dict.fromkeys(sites, kind))
                if isinstance(node, ast.For):
                    added.update(dict.fromkeys(descendants(node), added.get(node, 0) + 1))
        return consumers

    def _splice(self, root: ast.AST) -> bool:
        """Put the rewritten nodes in their places in `root`, and tell if there were any."""
        found = False
        for node in (root, *intermediates(root)):
            for field, value in ast.iter_fields(node):
                if type(value) is list:
                    items: list[object] = []
                    for item in value:
                        found |= item in self.rewritten
                        new = self.rewritten.get(item, item)
                        items += new if type(new) is list else [new]
                    setattr(node, field, items)
                elif isinstance(value, ast.AST) and value in self.rewritten:
                    setattr(node, field, self.rewritten[value])
                    found = True
        return found

    def _site(self, site: Any, place: Place) -> None:
        kinds = self.sites[site] & {"function", self.consumed.get(site)}
        self.rewritten[site] = site
        if not kinds:
            return
        self.driven.add(site)
        flags: list[ast.expr] = [helper(kind.upper()) for kind in sorted(kinds)]
        if len(flags) == 2:
            flags = [ast.BinOp(flags[0], ast.BitOr(), flags[1])]
        resolved = _helper_call(self._resolver(site), site.func, *flags * (site in self.consumed))
        new: ast.expr = changed(site, func=_located(resolved, site))
        if "function" in kinds:
            new = _helper_call("in_handler", new) if place.in_handler else new
            new = self._request(new, place.in_handler)
        self.rewritten[site] = _located(new, site)

    def _resolver(self, site: ast.Call) -> str:
        """The cheapest helper that will find the callee's twin."""
        is_own = isinstance(site.func, ast.Name) and site.func.id == self.callees.own_name
        if is_own and _gives_every_argument(site, self.node.args):
            return "twin_of"
        return "call_through" if self.callees.may_be_wrapped else "call"

    def _request(self, request: ast.expr, cleans_up: bool) -> ast.Call:
        """The value of steps, which the driver runs while this twin is suspended."""
        reply: ast.expr
        if self.kind == "function":
            reply = ast.Yield(request)
        elif self.kind == "generator":
            reply = (ast.YieldFrom if cleans_up else ast.Yield)(_helper_call("Ask", request))
        else:
            reply = ast.Await(_helper_call("Ask", request))
        return syntax.call(reply, [])

    def _consumer(self, node: Any, place: Place) -> Any:
        handled = [_helper_call("handled_error")] if place.in_handler else []
        if not isinstance(node, ast.For):
            delegate = _helper_call("delegate", node.value, *handled)
            return changed(node, value=_located(delegate, node.value))
        self.loops += 1
        name = f"{PREFIX}loop{self.loops}"

        def method(attribute: str, *arguments: ast.expr) -> ast.Call:
            return syntax.call(ast.Attribute(syntax.load(name), attribute, syntax.LOAD), arguments)

        if _is_held(node.iter):
            held, node.iter = node.iter.target.id, node.iter.value
            reads = [
                n for n in descendants(node) if type(n) is ast.Name and type(n.ctx) is ast.Load
            ]
            for read in (read for read in reads if read.id == held):
                syntax.become(read, _located(method("give_up"), node))
        take = ast.Assign([node.target], method("take"))
        if self._is_reyield(node):
            start = _helper_call("reyield_of", node.iter, *handled)
            more = syntax.call(ast.YieldFrom(syntax.load(name)), [])
            return [ast.Assign([syntax.store(name)], start), ast.While(more, [take], node.orelse)]
        drop: ast.stmt = ast.Expr(self._request(method("drop"), cleans_up=True))
        if place.in_handler:
            more = self._request(method("advance", *handled), cleans_up=True)
        else:
            drop = ast.If(ast.Attribute(syntax.load(name), "inner", syntax.LOAD), [drop], [])
            if self.kind == "coroutine":
                more = self._request(syntax.load(name), cleans_up=False)
            else:
                more = syntax.call(ast.Yield(syntax.load(name)), [])
        loop = ast.While(more, [take, *node.body], node.orelse)
        return [
            ast.Assign([syntax.store(name)], _helper_call("Loop", node.iter)),
            ast.Try([loop], [], [], [drop]),
        ]

    def _is_reyield(self, loop: ast.For) -> bool:
        """Whether this is `for y in ...: yield y`, and nobody can look at `y` meanwhile."""
        match loop:
            case ast.For(
                target=ast.Name(id=name), body=[ast.Expr(value=ast.Yield(value=ast.Name(id=item)))]
            ):
                return name == item and not any(
                    _shares(node, name) for node, _ in self.own if node is not loop
                )
        return False


def _gives_every_argument(site: ast.Call, parameters: ast.arguments) -> bool:
    """If so, it cannot matter that the function's defaults or name have been assigned."""
    return (
        len(site.args) == len(parameters.posonlyargs + parameters.args)
        and not (site.keywords or parameters.kwonlyargs)
        and not any(isinstance(argument, ast.Starred) for argument in site.args)
    )


def _is_held(node: ast.expr) -> TypeGuard[ast.NamedExpr]:
    """Whether lowering has named this generator, so that a handler can give it to a traceback."""
    return isinstance(node, ast.NamedExpr) and not hasattr(node.target, "lineno")


def _outcomes(expression: ast.expr) -> Iterator[ast.expr]:
    """The parts of an expression whose value becomes that of the whole, unexamined."""
    pending = [expression]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.IfExp):
            pending += node.body, node.orelse
        elif isinstance(node, ast.BoolOp):
            pending.append(node.values[-1])
        elif _is_held(node):
            pending.append(node.value)
        else:
            yield node


def _shares(node: ast.AST, name: str) -> bool:
    """Whether the node lets another scope at the variable."""
    if isinstance(node, ast.Global | ast.Nonlocal):
        return name in node.names
    if isinstance(node, ast.ListComp | ast.SetComp | ast.DictComp):
        late = (ast.Lambda, ast.GeneratorExp)
        return any(_shares(inner, name) for inner in descendants(node) if isinstance(inner, late))
    if isinstance(node, Function | ast.ClassDef | ast.GeneratorExp):
        return any(type(inner) is ast.Name and inner.id == name for inner in descendants(node))
    return False


def _kind(function: Function, own: list[tuple[ast.AST, Place]]) -> str:
    yields = any(isinstance(node, ast.Yield | ast.YieldFrom) for node, _ in own)
    if isinstance(function, ast.AsyncFunctionDef):
        return "asynchronous generator" if yields else "coroutine"
    for decorator in getattr(function, "decorator_list", ()):
        # `types.coroutine` would change the entry's code, but not the twin's.
        if yields and getattr(decorator, "attr", getattr(decorator, "id", "")) == "coroutine":
            return "generator-based coroutine"
    return "generator" if yields else "function"


def _template_call(template: Any) -> ast.expr:
    """A template string as a call, since its fields must keep the text that the user wrote."""
    parts: list[ast.expr] = []
    for part in template.values:
        if not isinstance(part, ast.Constant):
            conversion = ast.Constant(None if part.conversion < 0 else chr(part.conversion))
            spec = part.format_spec or ast.Constant("")
            part = syntax.pack([part.value, ast.Constant(part.str), conversion, spec])
        parts.append(part)
    return _helper_call("template_of", *parts)


def _helper_call(name: str, *arguments: ast.expr) -> ast.Call:
    return syntax.call(helper(name), arguments)


def _located(new: Any, origin: ast.AST) -> Any:
    """Give the position of `origin` to each new node, down to those that have one."""
    pending = list(new) if type(new) is list else [new]
    while pending:
        node = pending.pop()
        if not hasattr(node, "lineno"):
            syntax.placed(node, origin)
            pending += children(node)
    return new
