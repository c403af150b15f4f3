"""Makes a traceback show a call whose callee's code has been copied to the caller.

body    =>    try: body
              except BaseException: show_inlined(<the call's line>, <the callee>); raise
"""

import ast

from unrecurse.analysis.scopes import position
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure
from unrecurse.ir.syntax import expression, statement


def marked(call: ir.Call, callee: Procedure, body: ir.Block) -> ir.Block:
    line, name = position(call.at or callee.scope.node)[0], ast.Constant(callee.scope.name)
    show = statement("_ur_show_inlined(LINE, NAME)", LINE=line, NAME=name)
    handler = ir.Handler(expression("BaseException"), None, [ir.Do(show), ir.Do(ast.Raise())])
    return [ir.Try(body, [handler])]
