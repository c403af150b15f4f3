"""The routine recursion of applications and libraries, on input that stays shallow."""

import copy
import enum
import math
import random
import zlib
from collections import Counter, defaultdict
from dataclasses import dataclass, field, fields, is_dataclass
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

from unrecurse import unrecurse

NOUNS = [
    *("album", "batch", "cart", "draft", "event", "feed", "guest", "host", "invoice", "label"),
    *("member", "note", "owner", "page", "quota", "report", "shop", "team", "upload", "vendor"),
]


def checksum(strings):
    return zlib.crc32("\n".join(strings).encode())


def random_document(rng, depth=3):
    """Returns a nested document and a list of all the dictionaries in it."""
    document = {}
    sections = [(document, depth)]
    for section, left in sections:
        for key in rng.sample(NOUNS, rng.randint(3, 6)):
            roll = rng.random()
            if left and roll < 0.25:
                section[key] = {}
                sections.append((section[key], left - 1))
            elif left and roll < 0.35:
                section[key] = [{}, {}]
                sections.extend((item, left - 1) for item in section[key])
            elif roll < 0.45:
                section[key] = rng.sample(NOUNS, 3)
            else:
                section[key] = rng.choice([rng.randrange(5000), rng.choice(NOUNS)])
    return document, [section for section, _ in sections]


@unrecurse
def diff(old, new, path=()):
    """Yields the (action, path, value) steps that turn one document into the other."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            if key in new:
                yield from diff(old[key], new[key], (*path, key))
            else:
                yield "remove", (*path, key), None
        for key in new:
            if key not in old:
                yield "add", (*path, key), new[key]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, (before, after) in enumerate(zip(old, new, strict=True)):
            yield from diff(before, after, (*path, index))
    elif old != new:
        yield "replace", path, new


def work_document_diff(size=800):
    rng = random.Random(1)
    pairs = []
    for _ in range(size):
        new, sections = random_document(rng)
        old = copy.deepcopy(new)
        for section in rng.choices(sections, k=3):
            section[rng.choice(NOUNS)] = rng.randrange(100)
            section.pop(rng.choice(NOUNS), None)
        pairs.append((old, new))

    def job():
        return Counter((action, len(path)) for pair in pairs for action, path, _ in diff(*pair))

    return job


class Status(enum.Enum):
    OPEN = "open"
    PAID = "paid"
    SHIPPED = "shipped"


@dataclass
class Customer:
    name: str
    since: date
    referred_by: "Customer | None" = None


@dataclass
class Line:
    sku: str
    quantity: int
    options: dict[str, str]


@dataclass
class Order:
    number: int
    status: Status
    customer: Customer
    lines: list[Line]
    note: str | None = None


@unrecurse
def to_primitive(obj, *, skip_none=False):
    if obj is None or isinstance(obj, (str, int, float)):
        return obj
    if isinstance(obj, enum.Enum):
        return obj.value
    if isinstance(obj, date):
        return obj.isoformat()
    if is_dataclass(obj):
        result = {}
        for spec in fields(obj):
            value = getattr(obj, spec.name)
            if value is not None or not skip_none:
                result[spec.name] = to_primitive(value, skip_none=skip_none)
        return result
    if isinstance(obj, dict):
        return {str(k): to_primitive(v, skip_none=skip_none) for k, v in obj.items()}
    if isinstance(obj, (list, tuple)):
        return [to_primitive(item, skip_none=skip_none) for item in obj]
    raise TypeError(f"cannot serialise {type(obj).__name__}")


def work_order_export(size=2_500):
    rng = random.Random(2)
    orders = []
    for number in range(size):
        customer = None
        for _ in range(rng.randint(1, 3)):
            since = date(2020, 1, 1) + timedelta(rng.randrange(1500))
            customer = Customer(rng.choice(NOUNS), since, customer)
        lines = [
            Line(f"sku-{rng.randrange(999)}", rng.randint(1, 9), {"size": rng.choice("SML")})
            for _ in range(rng.randint(1, 5))
        ]
        orders.append(Order(number, rng.choice(list(Status)), customer, lines))

    def job():
        exported = to_primitive(orders, skip_none=True)
        return len(exported), exported[0], exported[-1]

    return job


@unrecurse
def bencode(value):
    if isinstance(value, int):
        return b"i%de" % value
    if isinstance(value, str):
        raw = value.encode()
        return b"%d:%s" % (len(raw), raw)
    if isinstance(value, list):
        return b"l" + b"".join(map(bencode, value)) + b"e"
    return b"d" + b"".join(bencode(k) + bencode(v) for k, v in sorted(value.items())) + b"e"


@unrecurse
def bdecode(data, pos=0):
    lead = data[pos : pos + 1]
    if lead == b"i":
        end = data.index(b"e", pos)
        return int(data[pos + 1 : end]), end + 1
    if lead == b"l":
        items, pos = [], pos + 1
        while data[pos : pos + 1] != b"e":
            item, pos = bdecode(data, pos)
            items.append(item)
        return items, pos + 1
    if lead == b"d":
        entries, pos = {}, pos + 1
        while data[pos : pos + 1] != b"e":
            key, pos = bdecode(data, pos)
            entries[key], pos = bdecode(data, pos)
        return entries, pos + 1
    if not lead.isdigit():
        raise ValueError(f"unexpected {lead!r} at offset {pos}")
    colon = data.index(b":", pos)
    end = colon + 1 + int(data[pos:colon])
    return data[colon + 1 : end].decode(), end


def work_bencode(size=250):
    rng = random.Random(3)
    documents = [random_document(rng)[0] for _ in range(size)]

    def job():
        data = bencode(documents)
        return zlib.crc32(data), bdecode(data) == (documents, len(data))

    return job


class Condition:
    def __and__(self, other):
        return Junction("AND", [self, other])

    def __invert__(self):
        return Negation(self)


class Comparison(Condition):
    def __init__(self, column, operator, value):
        self.column = column
        self.operator = operator
        self.value = value

    def to_sql(self, params):
        if self.value is None:
            return f'"{self.column}" IS NULL'
        params.append(self.value)
        return f'"{self.column}" {self.operator} ${len(params)}'


class Negation(Condition):
    def __init__(self, inner):
        self.inner = inner

    @unrecurse
    def to_sql(self, params):
        return f"NOT ({self.inner.to_sql(params)})"


class Junction(Condition):
    def __init__(self, connector, parts):
        self.connector = connector
        self.parts = parts

    @unrecurse
    def to_sql(self, params):
        clauses = [part.to_sql(params) for part in self.parts]
        return "(" + f" {self.connector} ".join(clauses) + ")"


def work_sql_filters(size=4_500):
    rng = random.Random(4)
    filters = []
    for _ in range(size):
        pool = [
            Comparison(rng.choice(NOUNS), rng.choice("<=>"), rng.choice([None, 0, 7, 42, "x"]))
            for _ in range(rng.randint(4, 24))
        ]
        while len(pool) > 1:
            first, second, *pool = pool
            group = first & second if rng.random() < 0.6 else Junction("OR", [first, second])
            if pool and rng.random() < 0.4:
                group.parts.append(pool.pop())
            pool.append(~group if rng.random() < 0.15 else group)
        filters.append(pool[0])
    return lambda: checksum(condition.to_sql([]) for condition in filters)


@dataclass
class Widget:
    min_width: int = 0
    min_height: int = 0
    horizontal: bool = False
    padding: int = 2
    visible: bool = True
    children: list["Widget"] = field(default_factory=list)
    width: int = 0
    height: int = 0
    x: int = 0
    y: int = 0

    @unrecurse
    def measure(self):
        width = height = 0
        for child in self.children:
            if not child.visible:
                continue
            child.measure()
            if self.horizontal:
                width += child.width
                height = max(height, child.height)
            else:
                width = max(width, child.width)
                height += child.height
        self.width = max(self.min_width, width + 2 * self.padding)
        self.height = max(self.min_height, height + 2 * self.padding)

    @unrecurse
    def arrange(self, x, y):
        self.x, self.y = x, y
        x += self.padding
        y += self.padding
        for child in self.children:
            if child.visible:
                child.arrange(x, y)
                if self.horizontal:
                    x += child.width
                else:
                    y += child.height


def work_widget_layout(size=3_000):
    rng = random.Random(5)
    widgets = [Widget()]
    for _ in range(size):
        widget = Widget(rng.randint(10, 80), rng.randint(10, 30), rng.random() < 0.5)
        widget.visible = len(widgets) < 30 or rng.random() < 0.97
        widgets[rng.randrange(len(widgets) // 3 + 1)].children.append(widget)
        widgets.append(widget)
    window = widgets[0]

    def job():
        for frame in range(20):
            window.measure()
            window.arrange(frame, 0)
        return window.width, window.height, sum(widget.x + widget.y for widget in widgets)

    return job


class Point(NamedTuple):
    x: float
    y: float


def distance_to_line(point, start, end):
    dx, dy = end.x - start.x, end.y - start.y
    length = math.hypot(dx, dy)
    if length == 0:
        return math.dist(point, start)
    return abs(dy * (point.x - start.x) - dx * (point.y - start.y)) / length


@unrecurse
def simplify_track(points, tolerance):
    """Drops the points that barely change the shape, by Douglas and Peucker's method."""
    farthest, index = 0.0, 0
    for i in range(1, len(points) - 1):
        distance = distance_to_line(points[i], points[0], points[-1])
        if distance > farthest:
            farthest, index = distance, i
    if farthest <= tolerance:
        return [points[0], points[-1]]
    head = simplify_track(points[: index + 1], tolerance)
    return head[:-1] + simplify_track(points[index:], tolerance)


def work_gps_track(size=7_000):
    rng = random.Random(6)
    points, heading = [Point(0.0, 0.0)], 0.0
    for _ in range(size):
        heading += rng.uniform(-0.7, 0.7)
        x, y = points[-1]
        points.append(Point(x + 5 * math.cos(heading), y + 5 * math.sin(heading)))

    def job():
        kept = simplify_track(points, 1.5)
        return len(kept), kept[len(kept) // 2]

    return job


@unrecurse
def expand_braces(pattern):
    """Expands a{b,c{d,e}} to ab, acd and ace, as a shell does."""
    start = pattern.find("{")
    if start < 0:
        return [pattern]
    level, options, begin = 0, [], start + 1
    for end in range(start, len(pattern)):
        char = pattern[end]
        if char == "{":
            level += 1
        elif char == "," and level == 1:
            options.append(pattern[begin:end])
            begin = end + 1
        elif char == "}":
            level -= 1
            if level == 0:
                options.append(pattern[begin:end])
                break
    else:
        raise ValueError(f"unbalanced braces in {pattern!r}")
    tails = expand_braces(pattern[end + 1 :])
    return [
        pattern[:start] + middle + tail
        for option in options
        for middle in expand_braces(option)
        for tail in tails
    ]


def work_brace_expansion(size=5_000):
    rng = random.Random(7)
    shapes = [
        "src/{@,@,@}/*.{py,pyi}",
        "{@,@{-old,-new}}/@.{json,y{a,}ml}",
        "logs/{@,@/{@,@}}/{01,02,03}.log{,.gz}",
        "{@,@}-{eu,us{-east,-west}}",
    ]
    patterns = []
    for _ in range(size):
        first, *rest = rng.choice(shapes).split("@")
        patterns.append(first + "".join(rng.choice(NOUNS) + piece for piece in rest))
    return lambda: checksum(name for pattern in patterns for name in expand_braces(pattern))


class TextSplitter:
    """Cuts text into chunks of bounded length, at the coarsest separator that will do."""

    def __init__(self, limit):
        self.limit = limit

    @unrecurse
    def split(self, text, separators=("\n\n", "\n", ". ", " ")):
        if len(text) <= self.limit:
            return [text]
        if not separators:
            return [text[i : i + self.limit] for i in range(0, len(text), self.limit)]
        separator, *finer = separators
        chunks = []
        for piece in text.split(separator):
            first, *rest = self.split(piece, finer)
            if chunks and len(chunks[-1]) + len(separator) + len(first) <= self.limit:
                chunks[-1] += separator + first
            else:
                chunks.append(first)
            chunks.extend(rest)
        return chunks


def work_text_chunks(size=1_400):
    rng = random.Random(8)
    sentences = [" ".join(rng.choices(NOUNS, k=rng.randint(3, 28))) for _ in range(300)]
    lines = [". ".join(rng.choices(sentences, k=rng.randint(1, 5))) for _ in range(300)]
    text = "\n\n".join("\n".join(rng.choices(lines, k=rng.randint(1, 4))) for _ in range(size))
    return lambda: checksum(TextSplitter(120).split(text))


class Route:
    __slots__ = ("dynamic", "handler", "static")

    def __init__(self):
        self.static = {}
        self.dynamic = {}
        self.handler = None

    def add(self, template):
        node = self
        for segment in template.split("/"):
            table = node.dynamic if segment.startswith(":") else node.static
            node = table.setdefault(segment.lstrip(":"), Route())
        node.handler = template

    @unrecurse
    def resolve(self, segments, params=None):
        if params is None:
            params = {}
        if not segments:
            return (self.handler, params) if self.handler else None
        head, rest = segments[0], segments[1:]
        if head in self.static and (found := self.static[head].resolve(rest, params)):
            return found
        for name, child in self.dynamic.items():
            if found := child.resolve(rest, {**params, name: head}):
                return found
        return None


def work_url_routing(size=28_000):
    rng = random.Random(9)
    router, templates = Route(), []
    for _ in range(300):
        parts = ["api", rng.choice(NOUNS), *rng.choices([*NOUNS[:6], ":id", ":slug"], k=4)]
        templates.append("/".join(parts[: rng.randint(3, 6)]))
        router.add(templates[-1])
    requests = []
    for template in rng.choices(templates, k=size):
        url = template.replace(":id", str(rng.randrange(999))).replace(":slug", rng.choice(NOUNS))
        requests.append((url if rng.random() < 0.85 else url + "/missing").split("/"))

    def job():
        matches = (router.resolve(segments) for segments in requests)
        return Counter(len(found[1]) if found else 404 for found in matches)

    return job


@dataclass(frozen=True)
class Variable:
    name: str


@dataclass(frozen=True)
class Applied:
    name: str
    args: tuple = ()


class UnificationError(Exception):
    pass


@unrecurse
def bind_variables(declared, actual, bindings):
    match declared, actual:
        case Variable(name), _:
            if name in bindings:
                bind_variables(bindings[name], actual, bindings)
            else:
                bindings[name] = actual
        case Applied(name, params), Applied(other, args) if name == other:
            for param, arg in zip(params, args, strict=True):
                bind_variables(param, arg, bindings)
        case _:
            raise UnificationError(declared.name, actual.name)


@unrecurse
def substitute(hint, bindings):
    if isinstance(hint, Variable):
        return bindings.get(hint.name, hint)
    return Applied(hint.name, tuple(substitute(arg, bindings) for arg in hint.args))


def work_generic_types(size=2_600):
    rng = random.Random(10)
    scalars = [Applied(name) for name in ("int", "str", "bytes")]
    calls = []
    for _ in range(size):
        pool = [(scalar, scalar) for scalar in scalars]
        pool += [(Variable(name), rng.choice(scalars)) for name in "TKVT"]
        for _ in range(8):
            name, arity = rng.choice([("list", 1), ("dict", 2), ("tuple", 3), ("Callable", 2)])
            params, args = zip(*rng.sample(pool[-7:], arity), strict=True)
            pool.append((Applied(name, params), Applied(name, args)))
        calls.append(pool[-1])

    def job():
        outcomes = Counter()
        for declared, actual in calls:
            bindings = {}
            try:
                bind_variables(declared, actual, bindings)
            except UnificationError as error:
                outcomes[error.args] += 1
            else:
                outcomes[substitute(declared, bindings).name] += 1
        return outcomes

    return job


def pivot_report(rows, columns):
    lines = []

    @unrecurse
    def subtotal(group, level):
        if level == len(columns):
            return sum(row["amount"] for row in group)
        buckets = defaultdict(list)
        for row in group:
            buckets[row[columns[level]]].append(row)
        total = 0
        for label in sorted(buckets):
            amount = subtotal(buckets[label], level + 1)
            lines.append(f"{'  ' * level}{label}: {amount:,}")
            total += amount
        return total

    lines.append(f"total: {subtotal(rows, 0):,}")
    return lines


def work_pivot_table(size=45_000):
    rng = random.Random(11)
    rows = [
        {
            "year": rng.randint(2018, 2025),
            "month": rng.randint(1, 12),
            "product": rng.choice(NOUNS),
            "channel": rng.choice(["web", "store", "phone", "partner"]),
            "amount": rng.randint(1, 9000),
        }
        for _ in range(size)
    ]
    return lambda: checksum(pivot_report(rows, ["year", "month", "product", "channel"]))


SMALL_NUMBERS = [
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen"),
    *("eighteen", "nineteen"),
]
TENS = ["", "", "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
SCALES = [(10**9, "billion"), (10**6, "million"), (1000, "thousand"), (100, "hundred")]


@unrecurse
def in_words(number: int) -> str:
    if number < 0:
        return "minus " + in_words(-number)
    if number < 20:
        return SMALL_NUMBERS[number]
    for scale, name in SCALES:
        if number >= scale:
            count, rest = divmod(number, scale)
            words = f"{in_words(count)} {name}"
            return f"{words} {in_words(rest)}" if rest else words
    tens, ones = divmod(number, 10)
    return TENS[tens] + ("-" + in_words(ones) if ones else "")


def work_amounts_in_words(size=22_000):
    rng = random.Random(12)
    amounts = [rng.randint(-50, 10 ** rng.randint(3, 10)) for _ in range(size)]
    return lambda: checksum(in_words(amount) for amount in amounts)


class Employee:
    def __init__(self, badge, salary):
        self.badge = badge
        self.salary = salary
        self.reports = []

    @property
    @unrecurse
    def payroll(self):
        return self.salary + sum(report.payroll for report in self.reports)

    @unrecurse
    def chain_of_command(self, badge):
        if self.badge == badge:
            return [self]
        for report in self.reports:
            chain = report.chain_of_command(badge)
            if chain:
                return [self, *chain]
        return None


def work_org_chart(size=6_500):
    rng = random.Random(13)
    staff = [Employee(badge, rng.randint(40, 200)) for badge in range(size)]
    for employee in staff[1:]:
        staff[rng.randint(employee.badge // 8, employee.badge // 5)].reports.append(employee)
    badges = rng.choices(range(size), k=16)
    return lambda: [[boss.payroll for boss in staff[0].chain_of_command(b)] for b in badges]


def audit_roles(roles):
    @lru_cache(maxsize=4096)
    @unrecurse
    def permissions(name):
        role = roles[name]
        granted = set(role["allow"])
        for parent in role.get("inherits", ()):
            granted |= permissions(parent)
        return frozenset(granted.difference(role.get("deny", ())))

    return sum("invoice:write" in permissions(name) for name in reversed(roles))


def work_role_permissions(size=130):
    rng = random.Random(14)
    actions = [f"{noun}:{verb}" for noun in NOUNS[:12] for verb in ("read", "write")]
    tenants = []
    for _ in range(size):
        roles = {"guest": {"allow": ["page:read"]}}
        for number in range(120):
            role = {"allow": rng.sample(actions, 2), "inherits": rng.choices(list(roles), k=2)}
            if rng.random() < 0.2:
                role["deny"] = rng.sample(actions, 3)
            roles[f"role-{number}"] = role
        tenants.append(roles)
    return lambda: sum(audit_roles(roles) for roles in tenants)
