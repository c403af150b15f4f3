"""Reads the IR in the notation that `ir.printer` writes.

A name that starts with `t` and a digit, such as `t1`, is a temporary. Each form stands on a line of
its own or inside another's; a Python leaf that is no name or number stands in brackets.
"""

import ast
import builtins
import re

from unrecurse.analysis.scopes import Module
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Names, Procedure, Program

TEMPORARY = re.compile(r"t\d+")


def read_program(text):
    forms = forms_in(text)
    names = Names(re.findall(r"[A-Za-z_]\w*", " ".join(leaves_in(forms))))
    names.temporaries |= set(filter(TEMPORARY.fullmatch, names.taken))
    names.taken |= {"." + label for label in re.findall(r"\(catch (\w+)", text)}
    procedures = {}
    for _, name, params, *statements in forms:
        body = block(statements)
        variables = [*params, *sorted(ir.touched(body) - names.temporaries - set(params))]
        stub = ast.parse(f"def {name}({', '.join(params)}): {' = '.join([*variables, 'None'])}")
        (scope,) = Module(stub).functions
        procedures[name] = Procedure(name, scope, params, variables, body)
    return Program(procedures, names, [], [], frozenset(names.taken & vars(builtins).keys()))


def forms_in(text):
    """Nested lists of words. A bracketed leaf is one word, without its brackets."""
    stack, brackets, leaf = [[]], 0, ""
    for token in re.findall(r"[][()]|\s+|[^][()\s]+", text):
        brackets += (token == "[") - (token == "]")
        if brackets or leaf:
            leaf += token
            if not brackets:
                stack[-1].append(leaf[1:-1])
                leaf = ""
        elif token == "(":
            stack.append([])
        elif token == ")":
            stack[-2].append(stack.pop())
        elif token.strip():
            stack[-1].append(token)
    (forms,) = stack
    return forms


def leaves_in(forms):
    for form in forms:
        if isinstance(form, list):
            yield from leaves_in(form)
        else:
            yield form


def value(text):
    return ast.parse(text, mode="eval").body


def target(text):
    return None if text == "_" else ast.parse(f"{text} = 0").body[0].targets[0]


def block(forms):
    return [statement(form) for form in forms]


def statement(form):
    words = [part for part in form if isinstance(part, str)]
    inner = [part for part in form if isinstance(part, list)]
    parts = {part[0]: part[1:] for part in inner}
    listed = {"releases": tuple(parts.get("release", ()))}
    at = value("0")
    match words:
        case ["do", text]:
            return ir.Do(ast.parse(text).body[0])
        case ["let", name, text]:
            return ir.Let(target(name), value(text), at)
        case ["call", name, callee, *args]:
            saves = tuple(parts.get("saves", ()))
            return ir.Call(target(name), callee, [*map(value, args)], at, saves=saves, **listed)
        case ["tail-call", callee, *args]:
            return ir.Call(None, callee, [*map(value, args)], at, tail=True, **listed)
        case ["return", text]:
            return ir.Return(value(text), at, **listed)
        case ["release", *names]:
            return ir.Release(tuple(names))
        case ["if", text]:
            return ir.If(value(text), *(block(parts.get(arm, ())) for arm in ("then", "else")))
        case ["loop"]:
            return ir.Loop(block(inner))
        case ["for", name, text]:
            return ir.For(target(name), value(text), block(inner), at)
        case ["catch", label]:
            return ir.Catch(label, block(inner))
        case ["exit", label]:
            return ir.Exit(label)
        case ["try"]:
            clauses = ("body", "handlers", "else", "finally")
            return ir.Try(*(block(parts.get(clause, ())) for clause in clauses), at)
        case ["handler", text]:
            return ir.Handler(value(text), None, block(inner), at)
        case ["with", text]:
            return ir.With(ast.parse(f"with {text}: pass").body[0].items[0], block(inner), at)
    raise SyntaxError(f"not a form of the IR: {form}")
