"""A cached callee's look-up and store, written out around the call.

f(n - 1)    =>    value = table.get(n - 1, MISSING)
                  if value is MISSING: misses += 1; value = call f(n - 1); table[n - 1] = value
                  else: hits += 1
"""

import ast
from collections.abc import Callable

from unrecurse.analysis.scopes import Scope
from unrecurse.ir import nodes as ir
from unrecurse.ir.syntax import all_of, copy, expression, pack, placed, statement
from unrecurse.lower.builder import Builder
from unrecurse.lower.quirks import TUPLES_KEEP_HASHES


def through_cache(
    builder: Builder, member: Scope, call: ast.Call, result: str, compute: Callable[[], None]
) -> None:
    """The call's arguments are settled. `compute` writes the call itself."""
    plan = builder.plan
    holes: dict[str, ast.expr | str] = {"CACHE": plan.symbol("cache", member), "VALUE": result}
    if call.keywords or not plan.has_plain_cache(member):
        names: list[ast.expr | None] = [ast.Constant(keyword.arg) for keyword in call.keywords]
        named = ast.Dict(names, [keyword.value for keyword in call.keywords])
        key = expression("CACHE.key(ARGS, NAMED)", ARGS=pack(call.args), NAMED=named, **holes)
        holes["KEY"] = builder.named(placed(key, call), "key")
        builder.emit(ir.let(result, expression("CACHE.lookup(KEY)", **holes), call))
        on_miss, keep, on_hit = [], "CACHE.store(KEY, VALUE)", []
    else:
        holes.update(TABLE=plan.symbol("table", member), COUNTS=plan.symbol("counts", member))
        holes["KEY"] = _key(builder, call)
        look_up = ir.let(result, expression("TABLE.get(KEY, _ur_MISSING)", **holes), call)
        reword: ir.Block = [ir.Do(statement("_ur_reword_unhashable()")), ir.Do(ast.Raise())]
        builder.emit(ir.Try([look_up], [ir.Handler(expression("TypeError"), None, reword)]))
        on_miss, keep, on_hit = ["COUNTS[1] += 1"], "TABLE[KEY] = VALUE", ["COUNTS[0] += 1"]
    with builder.nested() as miss:
        for template in on_miss:
            builder.do(template, call, **holes)
        compute()
        builder.do(keep, call, **holes)
    with builder.nested() as hit:
        for template in on_hit:
            builder.do(template, call, **holes)
    builder.emit(ir.If(expression("VALUE is _ur_MISSING", **holes), miss, hit, call))


def _key(builder: Builder, call: ast.Call) -> ast.Name:
    """The key that `functools` makes of positional arguments."""
    key: ast.expr = pack(call.args)
    unknown = [argument for argument in call.args if not isinstance(argument, ast.Constant)]
    if unknown and builder.plan.is_exact and not TUPLES_KEEP_HASHES:
        is_quiet = "type(X) is int or type(X) is not tuple and type(X).__hash__ in _ur_QUIET_HASHES"
        test = all_of([expression(is_quiet, X=copy(argument)) for argument in unknown])
        key = ast.IfExp(test, key, expression("_ur_hashed_once(KEY)", KEY=copy(key)))
    if len(call.args) == 1:
        key = expression("X if type(X) is int or type(X) is str else KEY", X=call.args[0], KEY=key)
    named = builder.named(placed(key, call), "key")
    builder.names.held.add(named.id)  # or a later pass might compute it again for the store
    return named
