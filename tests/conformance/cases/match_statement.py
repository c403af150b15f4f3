"""match chooses the same arm, with the same side effects, around recursive calls."""

from collections import UserDict, abc, defaultdict, deque
from dataclasses import dataclass

from unrecurse import unrecurse


@dataclass
class Add:
    left: object
    right: object


class Subtract(Add):
    __match_args__ = ("right", "left")


@dataclass
class Negate:
    operand: object


def case_class_patterns_and_subclasses(depth):
    """The first matching class wins and its own __match_args__ is used."""

    @unrecurse
    def evaluate(term):
        match term:
            case int(value):
                return value
            case Subtract(small, big) if small == 3:
                return evaluate(big) - evaluate(small)
            case Add(left, right):
                return evaluate(left) + evaluate(right)
            case Negate(operand=inner):
                return -evaluate(inner)

    term = True
    for n in range(depth):
        term = (Add(term, n), Subtract(term, n % 4), Negate(term))[n % 3]
    return evaluate(term)


def case_properties_are_read_per_arm(depth):
    """Each arm reads the attributes it names again, in CPython's order."""
    log = []

    class Link:
        __match_args__ = ("tag", "rest")

        def __init__(self, n):
            self.n = n

        @property
        def tag(self):
            log.append(f"tag {self.n}")
            return self.n % 3

        @property
        def rest(self):
            log.append(f"rest {self.n}")
            if self.n == 0:
                raise AttributeError("rest")
            return Link(self.n - 1)

    @unrecurse
    def walk(link):
        match link:
            case Link(0, rest):
                return walk(rest) + 1
            case Link(rest=rest, tag=1):
                return walk(rest) + 10
            case Link(_, rest):
                return walk(rest) + 100
        return 0

    return [walk(Link(depth)), *log]


def case_recursive_guard_falls_through(depth):
    """A failed guard keeps its bindings and the next arm sees the same subject."""
    log = []

    @unrecurse
    def classify(n):
        pair = [n, n - 1]
        match pair:
            case [0, _]:
                return 0
            case [top, below] if (pair := None) or classify(below) % 2:
                log.append(f"guard held {top}")
            case [first, *others]:
                log.append(f"fell through {first} {others} {top} {pair}")
        return n + n // 3

    return [classify(depth), *log]


def case_sequences_but_not_strings(depth):
    """Deques and ranges match sequence patterns, while str and bytes do not."""
    log = []

    @unrecurse
    def flatten(item):
        match item:
            case [] | [None]:
                log.append("empty")
            case [head, *middle, tail]:
                flatten(head)
                log.append(f"{type(middle).__name__} {len(middle)}")
                flatten(tail)
            case str() | bytes():
                log.append(repr(item))
            case abc.Set():
                log.append("set")
            case _:
                log.append(item)

    nest = "ab"
    leaves = ["xy", b"xy", range(3), frozenset({1, 2}), (None,)]
    for n in range(depth):
        nest = (list, tuple, deque)[n % 3]([nest, *[0] * (n % 2), leaves[n % 5]])
    flatten(nest)
    return log


def case_mapping_patterns(depth):
    """Mapping patterns ignore extra keys, copy the rest and create no defaults."""
    log = []

    @unrecurse
    def unwrap(record):
        match record:
            case {"absent": _}:
                return -1
            case {"inner": inner, **rest}:
                below = unwrap(inner)
                log.append(f"{rest} {len(record)}")
                return below + 1
            case {}:
                return 0

    record = {"leaf": True}
    for n in range(depth):
        fields = {"n": n, "inner": record}
        record = (fields, defaultdict(int, fields), UserDict(fields))[n % 3]
    return [unwrap(record), *log]


def case_literals_one_true_and_float(depth):
    """True matches by identity while 1 and 0.0 match by equality."""
    subjects = [1, True, 1.0, 0, False, None, "1", [1], -0.0]
    log = []

    @unrecurse
    def label(n):
        if n < 0:
            return 0
        match subjects[n % len(subjects)]:
            case True:
                log.append(f"true {label(n - 1)}")
            case 1 as one:
                log.append(f"one {label(n - 1)} {one!r}")
            case (0.0 | None) as nothing:
                log.append(f"nothing {label(n - 1)} {nothing!r}")
            case _:
                log.append(f"other {label(n - 1)}")
        return n

    label(depth)
    return log
