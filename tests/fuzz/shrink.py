"""Make a faulty program as small as it will go while it shows the same kind of fault."""

import ast
import os
import warnings
from dataclasses import replace

from fuzz.compare import first_fault

SUITES = ("body", "orelse", "finalbody", "handlers", "cases", "decorator_list")
OPTIONAL = (*SUITES, "args", "keywords", "elts", "ifs")
FIXED = ("func", "decorator_list", "targets", "target")
ATOMS = (ast.Constant, ast.Name)


def shrink(fault, seconds=30):
    deadline = _processor_time() + seconds
    tried = set()

    def attempt(program):
        nonlocal fault
        if program in tried or _processor_time() > deadline or not _compiles(program.body):
            return False
        tried.add(program)
        found = first_fault(program, [fault.way])
        if found and found.kind == fault.kind:
            fault = found
        return fault is found

    previous = None
    while previous != fault.program:
        previous = fault.program
        probes = previous.probes
        if not any(attempt(replace(previous, probes=(probe,))) for probe in probes):
            for probe in probes:
                others = tuple(other for other in fault.program.probes if other != probe)
                attempt(replace(fault.program, probes=others))
        for kind in (ast.stmt, ast.expr):
            index = 0
            while index < len(_slots(ast.parse(fault.program.body), kind)):
                bodies = _edits(fault.program.body, kind, index)
                index += not any(attempt(replace(fault.program, body=body)) for body in bodies)
    return fault


def _processor_time():
    """That of this process and its children."""
    return sum(os.times()[:4])


def _compiles(text):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return compile(text, "<fuzz>", "exec")
    except SyntaxError:
        return None


def _slots(tree, kind):
    """Each (parent, field, position or None) that holds a statement-like node or an expression."""
    slots = []
    for parent in ast.walk(tree):
        for field, value in ast.iter_fields(parent):
            for position, node in enumerate(value) if type(value) is list else [(None, value)]:
                if isinstance(node, ast.AST) and (field in SUITES and position is not None) == (
                    kind is ast.stmt
                ):
                    slots.append((parent, field, position))
    return slots


def _edits(body, kind, index):
    """The texts in which one node is gone, or has given way to a part of itself."""
    tree = ast.parse(body)
    parent, field, position = _slots(tree, kind)[index]
    value = getattr(parent, field)
    node = value if position is None else value[position]
    options = [[]] if position is not None and field in OPTIONAL else []
    if isinstance(node, ast.stmt) and not isinstance(node, ast.Pass):
        suites = [getattr(node, name, []) for name in ("body", "orelse", "finalbody")]
        suites += [part.body for name in ("handlers", "cases") for part in getattr(node, name, [])]
        options += [suite for suite in suites if suite]
        if not isinstance(node, ast.Expr):
            parts = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
            options += [[ast.Expr(part)] for part in parts if not isinstance(part, ast.Name)]
        options += [[ast.Pass()]] * (len(value) == 1)
    elif isinstance(node, ast.expr) and not isinstance(node, ATOMS) and field not in FIXED:
        parts = [part for part in ast.walk(node) if isinstance(part, ast.expr)][1:6]
        parts = [part for part in parts if part is not getattr(node, "func", None)]
        options += [[ast.Constant(0)], [ast.Constant(1)], *([part] for part in parts)]
    for nodes in options:
        new = nodes[0] if position is None else [*value[:position], *nodes, *value[position + 1 :]]
        setattr(parent, field, new)
        try:
            yield ast.unparse(tree)
        except (ValueError, AttributeError):
            continue
