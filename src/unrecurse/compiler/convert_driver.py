"""A cycle as converted source that runs in the generator driver."""

import ast

from unrecurse.analysis.scopes import Scope, surroundings
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.assembly import LEVELS_UNSEEN
from unrecurse.compiler.driving import callees_of, flattened
from unrecurse.compiler.respelling import anchor, finished, with_open_cache
from unrecurse.compiler.result import Conversion
from unrecurse.compiler.shallow_driver import ShallowDriver
from unrecurse.compiler.target import Target
from unrecurse.emit.generator import drive
from unrecurse.ir.syntax import become, changed
from unrecurse.lower.plan import Plan


def as_shallow_driver(plan: Plan, target: Target) -> Conversion | None:
    path = ShallowDriver(plan, target.shallow or LEVELS_UNSEEN, target.max_depth)
    if not path.is_possible():
        return None
    conversion, helpers = Conversion(), []
    for member in plan.members:
        if not isinstance(deep := path.deep(member), ast.stmt):
            return None
        helpers += [finished(plan, node, member, None) for node in (deep, path.shallow(member))]
        conversion.replacements[member.node] = finished(plan, path.outermost(member), member, None)
    conversion.preambles[anchor(plan.home, plan.members[0].node)] = helpers
    return conversion


def as_generators(plan: Plan, target: Target) -> Conversion:
    conversion = Conversion()
    done: dict[Scope, ast.AST] = {}

    def insert_nested(copies: dict[ast.AST, ast.AST]) -> None:
        for inner in [m for m in done if m.node in copies]:
            become(copies[inner.node], _with_header(done.pop(inner), inner, copies[inner.node]))

    for member in sorted(plan.members, key=lambda member: -len(surroundings(member))):
        node, sites = flattened(plan, member, insert_nested)
        driven = drive(node, sites, ast.Constant(target.max_depth), callees_of(plan, member))
        new = driven.node
        if not isinstance(node, ast.Lambda):
            written = vars(member.node)["decorator_list"]
            vars(new)["decorator_list"][: len(written)] = written
        done[member] = with_open_cache(plan, member, new)
        conversion.left += [Unsupported(site, "no `yield` can drive it") for site in driven.left]
    for member, new in done.items():
        conversion.replacements[member.node] = finished(plan, new, member, None)
    return conversion


def _with_header(new: ast.AST, member: Scope, own_copy: ast.AST) -> ast.AST:
    """A nested member's defaults and decorators belong to the function around it."""
    header = vars(own_copy)
    if isinstance(new, ast.Call):  # a driven lambda
        return changed(new, args=[changed(new.args[0], args=header["args"])])
    if isinstance(new, ast.Lambda):
        return changed(new, args=header["args"])
    own = dict(zip(vars(member.node)["decorator_list"], header["decorator_list"], strict=False))
    decorators = [own.get(node, node) for node in vars(new)["decorator_list"]]
    return changed(new, args=header["args"], decorator_list=decorators)
