"""The operands of each kind of operation die in CPython's order, whether it works or fails.

That order differs between operations and between versions, and CPython is the judge of it. It may
change once CPython has specialised the code, and then either will do.
"""

import re

import pytest

from unrecurse.attach.decorator import machine_code

CLASSES = """
import functools, operator
events = []
class Bare:
    "Has no operators, so that CPython itself refuses it."
    __slots__ = ("name",)
    __hash__ = None
    def __init__(self, name): object.__setattr__(self, "name", name)
    def __del__(self): events.append(object.__getattribute__(self, "name"))
class Name(str):
    def __del__(self): events.append("name")
class Items(list):
    def __del__(self): events.append("items")
class Table(dict):
    def __del__(self): events.append("table")
class Error(Exception):
    def __del__(self): events.append("error")
class Hashable(Bare):
    __hash__ = object.__hash__
def answer(result):
    events.append("ran")
    if refuses: raise TypeError
    return result
def keep(*arguments, **keywords): pass
def two(first, second): return answer(0)
@functools.lru_cache
def cached(first, second): return 0
class Pair:
    def __init__(self, first, second): first = second = None; answer(0)
"""
ANSWERS = {
    "add iadd pow lt eq getitem delitem getattr delattr": (1, "0"),
    "setitem setattr call": (2, "None"),
    "neg abs int index len hash enter": (0, "0"),
    "bool": (0, "True"),
    "contains instancecheck": (1, "False"),
    "exit": (3, "False"),
    "str repr": (0, "''"),
    "format": (1, "''"),
    "iter": (0, "iter((1, 2))"),
}
OPERATIONS = [
    *["A + B", "A ** B", "-A", "not A", "A and B", "x = A; x += B", "'%s%s' % (A, B)"],
    *["A < B", "A == B", "A in B", "A is B", "A < B < C", "0 if A == B else 1"],
    *["0 if A < B < C else 1", "(A, B) in C", "(A, B) in {}", "A in [B, C]", "A in (B, C)"],
    *["A[B]", "A[B:C]", "A[B:]", "A[B:C:D]", "A[B, C]", "{}[A, B]", "[A][B:C]", "A[B:C, D]"],
    *["A[B] = C", "A[B:C] = D", "A[B:C:D] = E", "A[B, C] = D", "[A][B] = C", "{0: A}[B] = C"],
    *["del A[B]", "del A[B:C]", "A[B] += C", "A[B:C] += D", "[A][0] += B", "A[B] = C[D] = E"],
    *["A.x", "A.x = B", "del A.x", "A.x += B", "A.x(B, C)", "A.x, B.x = C, D"],
    *["A.x, B.x, C.x = [D, E, F]", "x, y = A", "x, y = [A, B, C]", "x, *y = A"],
    *["(x, y), z, w = [A, B, C]", "x, y, z = two(A, B)", "A.x, y, z = (lambda: (B, C, D))()"],
    *["getattr(A, B)", "getattr(A, 'x', B)", "getattr(A, B, C)", "getattr(A, Name('x'), B)"],
    *["isinstance(A, B)", "isinstance(A, (B, C))", "0 if isinstance(A, B) else 1"],
    *["min(A, B)", "max(A, B, C)", "len(A), abs(B), int(C), str(D), bool(E), type(F)"],
    *["{}.get(A, B)", "{0: A}.get(B, C)", "{A}.add(B)", "set().add(A)", "[A].append(B)"],
    *["object.__setattr__(A, 'x', B)", "divmod(A, B)", "pow(A, B, mod=C)", "operator.add(A, B)"],
    *["[A].index(B, C)", "Items([A]).insert(B, C)", "slice(A, B)", "range(A, B)", "A(B, C)"],
    *["A(B, k=C)", "two(A, B)", "two(A, B, C)", "two(A, k=B)", "keep(A, B, k=C)", "cached(A, B)"],
    *["Pair(A, B)", "Pair(A, B, C)", "functools.partial(two, A)(B)", "A(*B)", "A(*[B, C])"],
    *["two(*[A, B], **C)", "two(A, *B)", "two(*[A], k=B, **{'k': C})", "divmod(*[A, B])"],
    *["{A, B}", "{A: B, C: D}", "[A, *B, C]", "(A, B, *C)", "{0: A, **B}", "{*A, B}"],
    *["f'{A}{B!r}'", "f'{A:{B}}'", "{A: B for _ in 'a'}", "{A for _ in 'a'}", "[B for _ in A]"],
    *["sum((B for _ in 'a'), A)", "next((B.x for _ in 'a'), A)", "max(map(A, [B, C]))"],
    *["min((B for _ in 'ab'), default=A)", "min([A, B][:], key=C)", "dict((A, B) for _ in 'a')"],
    *["sorted((B for _ in 'ab'), key=A)", "Items([A]).extend(B.x for _ in 'a')"],
    *["for x, y in zip(A, B): pass", "for x in range(A, B): pass", "with A, B: pass"],
    *["next((x for x in [0, A]), B)", "max([A, B][:], key=C, default=D)", "A.join(map(B, C))"],
    *["x, y = A, B; x, y = (y, C) if events else (C, D)", "x, y = (A, B) if Token else C"],
    *["x, y = A, B; x, y = (C, D) if Token else (y, x)", "A.x, y = (B, C) if Token else ()"],
    *["x, y = A, B; x, y = () if not Token else (C, D)", "sum([A, B])", "list(A), ord(B)"],
    *["x, *y = A, B, C", "[*{0: A}.values(), B]", "{**{0: A}, 0: B}", "two(A, second=B)"],
    *["functools.reduce(two, [A, B], C)", "sorted([A, B], key=lambda x: x)"],
    *["raise A from B", "raise Error(A) from B", "assert A, B", "assert not A, B"],
]


def method(name, count, result):
    parameters = ["self", *"abc"[:count]]
    body = f"{' = '.join(parameters)} = None; return answer({result})"  # no traceback holds them
    return f"    def __{name}__({', '.join(parameters)}): {body}\n"


def program():
    methods = [method(name, *rest) for names, rest in ANSWERS.items() for name in names.split()]
    parts = [CLASSES, "class Able(Bare):\n", *methods]
    for index, operation in enumerate(OPERATIONS):
        spelled = re.sub(r"\b[A-F]\b", lambda letter: f'Token("{letter[0]}")', operation)
        parts.append(f"@jit\ndef operation{index}(Token):\n {spelled}\n events.append('done')\n")
    return "".join(parts)


def deaths(module, index, kind, refuses):
    module.refuses = refuses
    module.events.clear()
    try:
        getattr(module, f"operation{index}")(getattr(module, kind))
    except Exception as error:
        module.events.append(type(error).__name__)
    module.cached.cache_clear()
    return " ".join(module.events)


@pytest.mark.parametrize("calls_before_compiling", [10**6, 0], ids=["bytecode", "machine code"])
def test_operands_die_in_order(calls_before_compiling, load, monkeypatch):
    """The parameter says how the special methods and other callees run."""
    monkeypatch.setattr(machine_code, "CALLS_BEFORE_COMPILING", calls_before_compiling)
    # The comment keeps the two texts from sharing their code, which is compiled or not.
    text = f"{program()}# {calls_before_compiling}\n"
    plain, compiled, differences = load(text, is_compiled=False), load(text), {}
    for index, operation in enumerate(OPERATIONS):
        kinds = ["Bare", "Able"] + ["Hashable"] * ("{A" not in operation)  # a set has no order
        for operands in [*((kind, False) for kind in kinds), ("Able", True)]:
            function = getattr(plain, f"operation{index}")
            function.__code__ = function.__code__.replace()  # which is not yet specialised
            expected = {deaths(plain, index, *operands) for _ in range(12)}
            assert all({*seen.split()} & {*"ABCDEF"} for seen in expected), operation
            for _ in range(3):  # the caches fill
                if (got := deaths(compiled, index, *operands)) not in expected:
                    differences[operation, *operands] = f"{got}, not {' or '.join(expected)}"
    assert not differences, "\n".join(f"{case}: {text}" for case, text in differences.items())
