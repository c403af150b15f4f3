"""Each operation on each pair of awkward values gives what CPython gives, and leaks nothing."""

import collections
import copy
import enum
import gc
import itertools
import re
import sys
import textwrap
import traceback
import warnings

import pytest


class Int(int):
    def __add__(self, other):
        return "added"

    def __lt__(self, other):
        return []

    __hash__ = int.__hash__


class Text(str):
    def __eq__(self, other):
        return "equal"

    __hash__ = str.__hash__


class Items(list):
    def __getitem__(self, index):
        return "item"


class Table(dict):
    def __getitem__(self, key):
        return "item"

    def __contains__(self, key):
        return []


Pair = collections.namedtuple("Pair", "first x")


class Point:
    __match_args__ = ("x", "y")

    def __init__(self, x):
        self.x = x

    def __repr__(self):
        return f"Point({vars(self)})"

    def __enter__(self):
        return self.x

    def __exit__(self, *error):
        return self.x


class Slotted:
    __slots__ = ("x", "y")
    __match_args__ = ("x", "x")

    def __repr__(self):
        return f"Slotted({getattr(self, 'x', None)!r})"


class Hostile:
    def __bool__(self):
        raise ArithmeticError("truth")

    def __eq__(self, other):
        raise LookupError("equality")

    def __hash__(self):
        return 1

    def __repr__(self):
        return "Hostile"


Colour = enum.IntEnum("Colour", "RED")
EDGES = [2**bits + step for bits in (30, 53, 60, 62, 63) for step in (-1, 0)]
INTS = [0, 1, -1, 2, -2, 3, -7, 62, 63, 64, 257, 5000, 2**61 - 1, *EDGES, *(-n for n in EDGES)]
FLOATS = [0.0, -0.0, 1.0, -2.5, 0.1, 1e-77, 1e-78, 1e77, 2e77, 1e300, 5e-324, 2.0**53]
NUMBERS = [*INTS, 10**30, *FLOATS, float("inf"), float("nan"), True, False, Int(3), Colour.RED, 1j]
SMALL = [0, 1, -1, 2, -3, 5000, 2**62, 1.0, 0.5, True, None, Int(1)]
OTHERS = [
    *["", "a", "ab", "ba", "é", "aé", Text("a"), b"a"],
    *[[], [1], [5000, 0.5], [1, "a", None], [[1, 2], (3, 4)], [Hostile()], Items([1, 2])],
    *[(), (1,), (1, 2), (1.0, 2), (-1, "a"), ((1, 2), (3, 4)), range(3), collections.deque([1, 2])],
    *[{}, {1: 2, -1: 3}, {"a": 1, "ab": 5000}, {(1, 2): 3, None: 4, 2**62: 5}, {Hostile(): 1}],
    *[collections.defaultdict(list), {1, 5000, "a", (1, 2)}, frozenset({-2, 1.0}), {Hostile()}],
    *[collections.Counter([1, (1, 1)]), Pair(1, 2), Table({1: 2})],
    *[Point(1), Point(0), Slotted(), Hostile(), int, Point, (int, str), ValueError, KeyError("k")],
]

ON_NUMBERS = [
    *(
        f"return a {operator} b"
        for operator in [
            "+",
            "-",
            "*",
            "/",
            "//",
            "%",
            "&",
            "|",
            "^",
            "<",
            "<=",
            "==",
            "!=",
            ">",
            ">=",
        ]
    ),
    *(f"return 1 if a {operator} b else 0" for operator in ["<", "<=", "==", "!=", ">", ">="]),
    "return a << b if not b > 70 else a >> b",
    "return a ** b if -3 < b < 70 else 0",
    "return a >> b, (a ** b if -3 < b < 4 else 0)",
    "return -a, abs(a), not a, +a, ~b",
    "return int(a), str(b), f'{a}{b!r:>8}', type(a)",
    "return min(a, b), max(a, b), max(b, a, 1)",
    "a += b\nreturn a",
    "a -= b\na *= b\nreturn a",
    "return a * b + a, (a - b) * 2 - 1, (a + b) // 3, (a + b) % 7",
    "return a + 1, a - 1, a * 2, a * -1, a // 2, a % 2, a << 1, 1 - a, 7 // a",
    "return a in {b: 1}, a in {b}, (a, 1) in {(b, 1): 1}, a in [b], {a: 1}.get(b)",
    "return sum(x for x in (a, b, 0.1, a)), sum((x for x in (a, a, a)), b)",
    "return math.prod(x for x in (a, b, 3, 0.1, a)), math.prod(x for x in (a, a, b))",
    "return sum([a, b, 0.1]), sum((0.1, a, b))",
    "box = [a + 0]\nother = box[0] if b else None\nbox[0] = a + b\nreturn box, other",
    "return [x for x in range(a, b)] if abs(b - a) < 9 else [x for x in range(a, a - 9, -4)]",
]
ON_ANYTHING = [
    "return a + b",
    "return bool(a), repr(a), len(b), a.first",
    "return (a, 1) in b, (1, a) not in b, b[1, a]",
    "return [(x, y) for x, y in zip(a, b)], list(zip((x for x, y in zip(a, b))))",
    "return [(x, y) for x, y in zip(a, b, strict=True)], [x for x, y in zip(b, a, strict=False)]",
    "return list(zip((x for x, y in zip(a, b, strict=True))))",
    "for x, y in zip(a, b, strict=True):\n    a.pop()\nreturn a",
    "return [x for x in a.values()], list(zip((x for x in b.values())))",
    "for x in a.values():\n    a[b] = x\nreturn a",
    "return dict((x, b) for x in a), len(frozenset(x for x in a)), type(a)(x for x in b)",
    "raise a",
    "return max(a, key=b), min(a, key=repr, default=b)",
    "return [b, *(x for x in a)], (*map(b, a), 1), len({*(x for x in a)})",
    "return max(*(x for x in a)), max(0, *map(b, a))",
    "return [b, *a, 5000], (*a, b), [*a]",
    "return int(a), str(b), f'{a}-{b}', int('0' + str(len(a) * 5000))",
    "x = [a, b][:]\nx = [b] + x[1:]\nx = x[:0] + [a]\nx = None\nreturn [a] + [b, []], a[1:]",
    "box = Point([a, b])\nreturn box.x[0] + box.x[len(box.x) - 1], box.x[1][box.x[0]]",
    "box = Point(a)\nreturn 1 if box.x in box.x[b] else 2 if box.x else isinstance(box.x, b)",
    "object.__setattr__(a, 'x', b)\nreturn a",
    "a += b\nreturn a",
    "return a == b, a != b, a == 'ab', b != 'é'",
    "return 1 if a == b else 2 if a == 'a' else 3",
    "return a < b <= a",
    "return 1 if a <= b < a or not b else 0",
    "return a and b, a or b, (a and b) or a, not a",
    "return a is None, a is not True, a is a",
    "return a[b]",
    "return a[b:], a[:b], a[b:-1], a[::b]",
    "a[b] = 5000 + len(a)\nreturn a",
    "a[b] += 5000\nreturn a",
    "del a[b]\nreturn a",
    "return a in b",
    "return a not in (1, 'a', None), b in [2, 0.5], a in {1, 2, 'a'}",
    "return len(a), isinstance(a, b)",
    "return isinstance(a, (list, b, Point))",
    "return a.x, getattr(a, 'x' + 'y'[:0]), getattr(a, b, 0)",
    "a.y = b\na.x = b\na.x += 5000\ndel a.y\nreturn a",
    "return a.__class__, type(b).__name__",
    "a.append(b)\nreturn a.pop(), a.pop(), a.pop(), a",
    "a.add(b)\nreturn len(a)",
    "return a.get(b), a.get(b, a)",
    "return a.index(b), a.count(b)",
    "return a(b)",
    "return max(a, default=b, key=repr), sorted(a, reverse=b)",
    "return dict(*a), dict(**b), dict(k=a, **b)",
    "x, y = a\n(p, q), r = b\nreturn x, y, p, q, r",
    "x, y = (a, 5000 * len(b)) if a else b\np, q = (0, 0) if b else (y, x, a)\nreturn x, y, p",
    "x, *y = a\n*p, q, r = b\nreturn x, y, p, q, r",
    "return [*a, b], (b, *a), {*a}",
    "return {a: b, **b}",
    "return {a, b} == {b}",
    "return [(x, y) for x in a for y in b if x]",
    "return {x: y for x, y in a.items()}, [i for i, _ in enumerate(b)]",
    "for k, v in a.items():\n    a[b] = v\nreturn a",
    "for k, v in a.items():\n    del a[k]\n    a[k, 0] = v\nreturn a",
    "for i, x in enumerate(a):\n    if len(a) < 4:\n        a.append(i)\nreturn a",
    "return sum((x for x in a), b)",
    "return any(x for x in a), all(x == b for x in a)",
    "return max(x for x in a), min((x for x in a), default=b)",
    "return min((x for x in a), key=b)",
    "return next(x for x in a if x), next((x for x in a if not x), b)",
    "return list(next(iter(x)) for x in a), tuple(x for x in b), len(set(x for x in a))",
    "return sorted((x for x in a), reverse=b), a.join(str(x) for x in b)",
    "a.update(x for x in b)\nreturn len(a), math.prod(x for x in b if x != 2**62 != a)",
    "a.extend(x for x in b if x)\nreturn a",
    "return list(zip((k for k, v in a.items()), (i for i in range(b % 4))))",
    "return sum(map(b, a)), any(map(b, a)), next(map(b, a), 0), max(map(b, a), default=None)",
    "return list(map(next, map(iter, a))), ','.join(map(str, b)), a.extend(map(abs, b))",
    "return functools.reduce(lambda x, y: (x, y), a), functools.reduce(max, a, b)",
    "return functools.reduce(b, (x for x in a)), functools.reduce(b, map(len, a), 0)",
    "return list(filter(b, a)), sum(map(len, filter(None, (x for x in b))))",
    "return list(itertools.chain.from_iterable(a)), [*itertools.chain.from_iterable(map(b, a))]",
    "return sorted(a, key=b), sorted(b, key=lambda x: (a, x), reverse=True)",
    "return sorted((x for x in a), key=lambda x: b(x))",
    "return 'a' in a, 'b' not in b, a['ab'], b['a'] + a['a']",
    "return sum(a), list(b), sum([len(b) * 2**61, 2**61, 5])",
    "return ord(a), ord(b[0])",
    "return a == None, a != [], a == 1, a != (1,), b == {}, a == object",
    "x = [f'{a}.', (a, 0.5 * len(b)), 5000 * len(b)]\nx = len({str(b)[1:], x[0]})\n"
    "return {f'{b}.': x, str(a)[1:]: 1}.get(f'{b}.'), (5000 * x, 0.5 * x), str(x - x)",
    "return f'{a:{b}}'",
    "with a as x:\n    return x + b\nreturn 'swallowed'",
    "try:\n    raise a\nexcept b as error:\n    return error\nfinally:\n    a = None",
    "raise KeyError from a",
    "assert a, b",
    "if a:\n    x = b\nreturn [x for _ in 'a'], (lambda y=a, *, z=b: (x, y, z))()",
    "match a:\n    case [] | None: return 0\n    case [x]: return x\n    case [1, *x, _]: return x"
    "\n    case (x, y) if b: return y\n    case [x, *_]: return x",
    "match a:\n    case Point(1 | 2 as x): return x\n    case Point(x, y): return y"
    "\n    case int(x) | str(x): return x\n    case b(x=x): return x\n    case Slotted(x, y): pass",
    "match a:\n    case b(x): return x",
    "match a:\n    case {1: x, **rest}: return x, rest\n    case {'a': 1} | 'ab' | 0.5: return b",
]
# Arithmetic takes a number out of its box.
TEMPLATE = """
import functools, itertools, math
@jit
def operation(a, b, unboxes):
    if unboxes & 1:
        a = a * 1
    if unboxes & 2:
        b = b * 1
{body}
"""


def outcome(function, a, b, unboxes):
    try:
        result = repr(function(a, b, unboxes))
    except Exception as error:
        walked = traceback.walk_tb(error.__traceback__)
        entries = [(frame.f_code.co_name, line) for frame, line in walked]
        result = f"{error!r} from {error.__cause__!r} at {entries[1:]}"
    return re.sub("0x[0-9a-f]+", "", result)


def cases(pool):
    for a, b in itertools.product(pool, repeat=2):
        may_unbox = (type(a) in (int, float)) + 2 * (type(b) in (int, float))
        yield from ((a, b, unboxes) for unboxes in {0, may_unbox, may_unbox & 1})


def fresh(value):
    is_mutable = isinstance(value, list | dict | set | collections.deque | Point | Slotted)
    return copy.copy(value) if is_mutable else value


def run_quietly(function, pool):
    for a, b, unboxes in cases(pool):
        try:  # noqa: SIM105
            function(fresh(a), fresh(b), unboxes)
        except Exception:
            pass


def census(pool):
    for value in pool:
        if isinstance(value, BaseException):
            value.__traceback__ = value.__context__ = None
    gc.collect()
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    inner = [part for value in pool if type(value) in (list, tuple) for part in value]
    # The interpreter itself shares what has a short repr, such as None and small ints.
    counted = [value for value in (*pool, *inner) if len(repr(value)) > 3 and value is not None]
    counted = [value for value in counted if type(value) is not bool]
    singletons = [sys.getrefcount(value) for value in (None, True, False, 0, 1, "a")]
    return [*map(sys.getrefcount, counted)], [sys.getallocatedblocks(), *singletons]


@pytest.fixture(autouse=True)
def young_objects_only():
    """Or each census would go through all that other tests have left behind."""
    gc.collect(1)
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.mark.parametrize(
    ("body", "pool"),
    [
        *(pytest.param(body, NUMBERS, id=body[:40]) for body in ON_NUMBERS),
        *(pytest.param(body, SMALL + OTHERS, id=body[:40]) for body in ON_ANYTHING),
    ],
)
def test_operation(body, pool, load):
    text = TEMPLATE.format(body=textwrap.indent(body, "    "))
    plain, compiled = modules = load(text, is_compiled=False), load(text)
    for module in modules:
        vars(module).update(Point=Point, Slotted=Slotted)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for a, b, unboxes in cases(pool):
            outcomes = []
            for module in (plain, compiled):
                OTHERS[-1].__traceback__ = None
                outcomes.append(outcome(module.operation, fresh(a), fresh(b), unboxes))
            assert outcomes[0] == outcomes[1], (a, b, unboxes)
        counts, totals = census(pool)
        run_quietly(compiled.operation, pool)
        later_counts, later_totals = census(pool)
    assert later_counts == counts
    # The first census is itself still alive.
    assert all(abs(later - total) < 25 for total, later in zip(totals, later_totals, strict=True))
