"""A private copy of a function's body that means the same outside its class and scope.

    self.__next, super()    =>    self._Node__next, super(__class__, self)

Variables of scopes that the generated code cannot see are reached through the closure.
"""

import ast
from typing import NamedTuple

from unrecurse.analysis.decorators import DECORATOR, decorators
from unrecurse.analysis.scopes import (
    Scope,
    definition,
    enclosing,
    inwards,
    statements_of,
    surroundings,
)
from unrecurse.analysis.syntax import (
    Comprehension,
    children,
    descendants,
    docstring_in,
    names_bound_by,
    own_nodes,
    parameters,
    regions,
    type_parameters,
)
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.ir.program import Names
from unrecurse.ir.syntax import become, changed, copy, expression, load, placed, statement
from unrecurse.ir.variables import mentions, usage
from unrecurse.legality.placement import calls_bare_super
from unrecurse.lower.entries import become_entry
from unrecurse.lower.plan import Plan, Trust


class Prepared(NamedTuple):
    body: list[ast.stmt]
    copies: dict[ast.AST, ast.AST]  # from the module's nodes to those of `body`
    renames: dict[str, str]
    environment: list[str]  # the parameter that holds a closure's function, if it needs one


def duplicate(member: Scope) -> Prepared:
    """The body as written, for code that stays in the function itself."""
    copies: dict[ast.AST, ast.AST] = {}
    body = copy(ast.Module(statements_of(member), []), copies=copies).body
    return Prepared(body, copies, {}, [])


def prepare(plan: Plan, member: Scope, names: Names, clashes: set[str]) -> Prepared:
    """`clashes` are the names that some member uses for a variable outside the cycle."""
    body, copies, _, _ = duplicate(member)
    _keep_qualified_names(plan, copies)
    _make_entries(plan, member, copies)
    if plan.trust is Trust.OWN_NAME:  # the decorator renames their code instead
        _keep_names_of_lambdas(plan, copies)
    _mangle(body, member)
    _require_no_stray_private_names(plan, member, body)
    _require_no_late_reads(member, body)
    _spell_out_super(plan, member, body)
    from_closure = plan.captured(member)
    final = [name for name in from_closure if _is_final(plan, member.free[name], name)]
    renames = {name: names.renamed(name) for name in [*member.bindings, *final] if name in clashes}
    environment = [names.fresh("closure")] if from_closure else []

    def read(name: str) -> ast.expr:
        return expression("_ur_captured(F, NAME)", F=environment[0], NAME=ast.Constant(name))

    inner = filter(plan.has, inwards(member)[1:])
    passed_on = {name for other in inner for name in plan.captured(other)}
    if clash := passed_on & {*renames, *set(from_closure).difference(final)}:
        raise Unsupported(member.node, f"`{min(clash)}` cannot be passed on to an inner closure")
    for node in own_nodes(body):
        if clash := renames.keys() & names_bound_by(node):
            raise Unsupported(node, f"`{min(clash)}` also names a variable outside the cycle")
    for name, holder in list(mentions(body)):
        is_inner_class = isinstance(holder, ast.ClassDef) and name.id == "__class__"
        owner = None if is_inner_class else member.free.get(name.id)
        if name.id in renames:
            if isinstance(holder, ast.stmt):
                raise Unsupported(name, f"`{name.id}` also names a variable outside the cycle")
            name.id = renames[name.id]
        elif name.id in from_closure and name.id not in final:
            if not isinstance(name.ctx, ast.Load):
                raise Unsupported(name, f"it assigns `{name.id}`, which belongs to a closure")
            become(name, read(name.id))
        elif owner and name.id not in final and _is_private_to(plan, owner):
            name.id = plan.symbol("variable", _cell_owner(plan, member, name), name.id).id
    loads = [statement("X = VALUE", X=renames.get(name, name), VALUE=read(name)) for name in final]
    renames.update({name: renames.get(name, name) for name in final})
    return Prepared(loads + body, copies, renames, environment)


def _keep_qualified_names(plan: Plan, copies: dict[ast.AST, ast.AST]) -> None:
    """A definition takes its qualified name from where it stands, and these may move."""
    for node, own in copies.items():
        if isinstance(own, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            qualname = ast.Constant(plan.module.scope_of[node].qualname)
            if isinstance(own, ast.ClassDef):  # a decorator would run after its metaclass
                naming = statement("__qualname__ = NAME", NAME=qualname)
                own.body.insert(len(docstring_in(own.body)), placed(naming, node))
            else:
                rename = expression("_ur_named(NAME)", NAME=qualname)
                own.decorator_list.append(placed(rename, node))


def _keep_names_of_lambdas(plan: Plan, copies: dict[ast.AST, ast.AST]) -> None:
    """Sort keys are left alone: nothing reads their names, and `closures` looks for a lambda."""
    keys = {node.value for node in copies if isinstance(node, ast.keyword) and node.arg == "key"}
    for node, own in copies.items():
        if isinstance(node, ast.Lambda) and isinstance(own, ast.expr) and node not in keys:
            qualname = ast.Constant(plan.module.scope_of[node].qualname)
            named = expression("_ur_named(NAME)(F)", NAME=qualname, F=changed(own))
            become(own, placed(named, node))


def _require_no_stray_private_names(plan: Plan, member: Scope, body: list[ast.stmt]) -> None:
    """Refuse a `__name` in a plain function: inside a method's machine it would be mangled."""
    methods = [other for other in plan.members if other.private_prefix]
    if methods and member not in methods:
        for node in descendants(ast.Module(body, [])):
            names = (getattr(node, field, None) or "" for field in ("id", "attr", "arg"))
            if any(methods[0].mangle(name) != name for name in names):
                raise Unsupported(node, "a class in its cycle would make this name private")


def _require_no_late_reads(member: Scope, body: list[ast.stmt]) -> None:
    """Refuse annotations that may read a variable later, when another activation has it."""
    for node in own_nodes(body):
        if type(node).__name__ == "TypeAlias":
            raise Unsupported(node, "it has a `type` statement, whose name cannot change")
        is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        late = regions(node).generic if is_function else type_parameters(node)
        if late and (shared := usage(*late).reads & member.bindings.keys()):
            raise Unsupported(member.node, f"an annotation may read `{min(shared)}` later")


def _make_entries(plan: Plan, member: Scope, copies: dict[ast.AST, ast.AST]) -> None:
    """Replace the body of each member nested in this one by a call of the machine."""
    for inner in filter(plan.has, inwards(member)[1:]):
        hosts = list(filter(plan.has, surroundings(inner)))
        if hosts[:1] == [member] and inner.node in copies:
            node = copies[inner.node]
            ours = [
                copies[d] for d, origin in decorators(plan.module, inner) if origin == DECORATOR
            ]
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                node.decorator_list = [d for d in node.decorator_list if d not in ours]
            become(node, become_entry(plan, inner, changed(node)))


def _is_private_to(plan: Plan, owner: Scope) -> bool:
    return owner.kind in ("class", "type_parameters") and enclosing(owner) is plan.home


def _cell_owner(plan: Plan, member: Scope, variable: ast.Name) -> Scope:
    """The one function through whose cells a variable of a class can be reached."""
    outermost = next(s for s in (member, *surroundings(member)) if not plan.is_closure(s))
    if outermost not in plan.members:
        raise Unsupported(variable, f"`{variable.id}` belongs to a function outside the cycle")
    return outermost


def _is_final(plan: Plan, owner: Scope, name: str) -> bool:
    """Whether a captured variable has its one value before the closure can run."""
    if owner in plan.members:
        return True  # compiled code only makes closures whose variables no longer change
    return [type(node) for node in owner.bindings.get(name, ())] == [ast.arg]


def _mangle(body: list[ast.stmt], member: Scope) -> None:
    if not member.private_prefix:
        return
    pending: list[ast.AST] = list(body)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name):
            node.id = member.mangle(node.id)
        elif isinstance(node, ast.Attribute):
            node.attr = member.mangle(node.attr)
        elif isinstance(node, ast.arg):
            node.arg = member.mangle(node.arg)
        spelled = (
            node.names if isinstance(node, ast.Global | ast.Nonlocal) else names_bound_by(node)
        )
        if any(member.mangle(name) != name for name in spelled):
            raise Unsupported(node, "it binds a private name in a way that depends on its class")
        inner = node.body if isinstance(node, ast.ClassDef) else ()
        pending += [child for child in children(node) if child not in inner]


def _spell_out_super(plan: Plan, member: Scope, body: list[ast.stmt]) -> None:
    if "__class__" not in member.free:
        return
    for inner in inwards(member)[1:]:
        is_ours = inner.free.get("__class__") is member.free["__class__"]
        if is_ours and inner.host is not member and "super" in inner.used:
            raise Unsupported(inner.node, "its `super()` works only inside the class")
    first = parameters(definition(member).args)[:1]
    for node in own_nodes(body):
        if isinstance(node, Comprehension) and calls_bare_super(node):
            raise Unsupported(node, "`super()` has no instance inside this comprehension")
        match node:
            case ast.Call(ast.Name("super"), [], []) if first and not member.resolve("super"):
                node.args = [load("__class__"), load(member.mangle(first[0].arg))]
