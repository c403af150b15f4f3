"""The routine recursion of applications and libraries, on input that goes deep."""

import random
import zlib
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from unrecurse import unrecurse


class Stage:
    def __init__(self, following, amount):
        self.following = following
        self.amount = amount


class Surcharge(Stage):
    @unrecurse
    def handle(self, request):
        request["fees"] += self.amount
        return self.following.handle(request)


class Quota(Stage):
    @unrecurse
    def handle(self, request):
        if request["weight"] > self.amount:
            return {"status": 413, "cost": 0}
        return self.following.handle(request)


class Meter(Stage):
    @unrecurse
    def handle(self, request):
        response = self.following.handle(request)
        if response["status"] == 200:
            response["cost"] += self.amount
        return response


class Endpoint:
    def handle(self, request):
        return {"status": 200, "cost": request["fees"]}


def work_middleware(size=150_000):
    rng = random.Random(1)
    app = Endpoint()
    for _ in range(size):
        app = rng.choice([Surcharge, Quota, Meter])(app, rng.randint(5, 50))
    return lambda: app.handle({"weight": 3, "fees": 0})


@unrecurse
def describe_error(error, lines, seen=None):
    """Appends a line for each error in the chain, starting from the root cause."""
    if seen is None:
        seen = set()
    seen.add(id(error))
    earlier = error.__cause__ or error.__context__
    if earlier is not None and id(earlier) not in seen:
        describe_error(earlier, lines, seen)
        lines.append("which caused" if error.__cause__ else "and while handling that")
    lines.append(f"{type(error).__name__}: {error}")


def work_error_chain(size=60_000):
    rng = random.Random(2)
    error = OSError("disk full")
    for step in range(size):
        outer = rng.choice([RuntimeError, ValueError, TimeoutError])(f"step {step} failed")
        if rng.random() < 0.7:
            outer.__cause__ = error
        else:
            outer.__context__ = error
        error = outer

    def job():
        lines = []
        describe_error(error, lines)
        return zlib.crc32("\n".join(lines).encode())

    return job


class Backup(NamedTuple):
    base: str | None
    changed: dict[str, int]
    deleted: tuple[str, ...] = ()


class Archive:
    def __init__(self, backups):
        self._backups = backups

    @unrecurse
    def restore(self, name):
        try:
            backup = self._backups[name]
        except KeyError:
            raise LookupError(f"backup {name} is missing") from None
        files = {} if backup.base is None else self.restore(backup.base)
        files.update(backup.changed)
        for path in backup.deleted:
            files.pop(path, None)
        return files


def work_incremental_backups(size=60_000):
    rng = random.Random(3)
    paths = [f"data/{number}.db" for number in range(40)]
    backups = {"b0": Backup(None, dict.fromkeys(paths, 0))}
    for version in range(1, size + 1):
        changed = dict.fromkeys(rng.choices(paths, k=2), version)
        deleted = (rng.choice(paths),) if rng.random() < 0.2 else ()
        backups[f"b{version}"] = Backup(f"b{version - 1}", changed, deleted)
    return lambda: Archive(backups).restore(f"b{size}")


@dataclass(eq=False, slots=True)
class Scan:
    table: str


@dataclass(eq=False, slots=True)
class Filter:
    source: object
    column: str


@dataclass(eq=False, slots=True)
class Derive:
    source: object
    column: str
    inputs: tuple[str, ...]


@unrecurse
def prune_plan(plan, needed):
    """Rebuilds a query plan without the derived columns that nothing reads."""
    match plan:
        case Filter(source, column):
            return Filter(prune_plan(source, needed | {column}), column)
        case Derive(source, column, inputs) if column in needed:
            return Derive(prune_plan(source, (needed - {column}).union(inputs)), column, inputs)
        case Derive(source=source):
            return prune_plan(source, needed)
        case _:
            return plan


def work_query_plan(size=50_000):
    rng = random.Random(4)
    plan = Scan("sales")
    for _ in range(size):
        column = rng.choice("abcdefgh")
        if rng.random() < 0.15:
            plan = Filter(plan, column)
        else:
            plan = Derive(plan, column, (rng.choice("abcdefgh"),))

    def job():
        step, count = prune_plan(plan, frozenset("ab")), 0
        while not isinstance(step, Scan):
            step, count = step.source, count + 1
        return step.table, count

    return job


@unrecurse
def final_url(url, redirects, visited):
    if url in visited:
        raise ValueError(f"redirect loop at {url}")
    visited.add(url)
    target = redirects.get(url.removesuffix("/"))
    if target is None:
        return url
    return final_url(target, redirects, visited)


def work_redirects(size=90_000):
    rng = random.Random(5)
    redirects = {f"/wiki/{n}": f"/wiki/{n + 1}" + rng.choice(["", "", "/"]) for n in range(size)}
    return lambda: final_url("/wiki/0", redirects, set())


class Cell:
    __slots__ = ("marked", "size", "slots")

    def __init__(self, size, slots):
        self.size = size
        self.slots = slots
        self.marked = False


class Heap:
    def __init__(self, cells, roots):
        self.cells = cells
        self.roots = roots

    @unrecurse
    def _mark(self, value):
        if not isinstance(value, Cell) or value.marked:
            return
        value.marked = True
        for slot in value.slots:
            self._mark(slot)

    def reclaimable(self):
        for root in self.roots:
            self._mark(root)
        free = 0
        for cell in self.cells:
            if not cell.marked:
                free += cell.size
            cell.marked = False
        return free


def work_mark_and_sweep(size=90_000):
    rng = random.Random(6)
    cells, head = [], None
    for number in range(size):
        payload = number
        if rng.random() < 0.3:
            cells.append(Cell(rng.randint(16, 64), [number]))
            if rng.random() < 0.6:
                payload = cells[-1]
        head = Cell(32, [payload, head])
        cells.append(head)
    return Heap(cells, [head]).reclaimable


@dataclass(eq=False)
class Bone:
    length: float
    cos: float
    sin: float
    children: list["Bone"] = field(default_factory=list)
    tip: tuple[float, float] = (0.0, 0.0)

    @unrecurse
    def pose(self, x=0.0, y=0.0, dx=1.0, dy=0.0):
        dx, dy = dx * self.cos - dy * self.sin, dx * self.sin + dy * self.cos
        x += dx * self.length
        y += dy * self.length
        self.tip = (x, y)
        for child in self.children:
            child.pose(x, y, dx, dy)


def work_skeleton(size=80_000):
    rng = random.Random(7)
    root = last = Bone(1.0, 1.0, 0.0)
    for _ in range(size):
        for _ in range(2 if rng.random() < 0.15 else 1):
            sin = rng.uniform(-0.2, 0.2)
            last.children.append(Bone(rng.uniform(0.5, 2), (1 - sin * sin) ** 0.5, sin))
        last = last.children[-1]

    def job():
        root.pose()
        return last.tip

    return job


class Mailbox:
    """Stands in for a resource that is busy for a number of attempts."""

    def __init__(self, busy_for):
        self.busy_for = busy_for
        self.waited = 0

    def deliver(self, message):
        if self.busy_for:
            self.busy_for -= 1
            raise BlockingIOError("mailbox is locked")
        return len(message)

    def wait(self, milliseconds):
        self.waited += milliseconds


@unrecurse
def send(mailbox, message, *, retries, delay=1):
    try:
        return mailbox.deliver(message)
    except BlockingIOError:
        if retries == 0:
            raise
        mailbox.wait(delay)
    return send(mailbox, message, retries=retries - 1, delay=min(delay * 2, 500))


def work_retries(size=50_000):
    def job():
        mailbox = Mailbox(busy_for=size)
        return send(mailbox, "hello", retries=size + 3), mailbox.waited

    return job


@unrecurse
def verify_log(entry):
    """Returns the running checksum and the serial numbers whose seals disagree with it."""
    if entry is None:
        return 0, []
    crc, tampered = verify_log(entry["previous"])
    crc = zlib.crc32(entry["message"].encode(), crc)
    if crc != entry["seal"]:
        tampered.append(entry["serial"])
    return crc, tampered


def work_audit_log(size=110_000):
    rng = random.Random(9)
    entry, crc = None, 0
    for serial in range(size):
        message = f"user {rng.randrange(500)} {rng.choice(['read', 'wrote', 'left'])}"
        crc = zlib.crc32(message.encode(), crc)
        seal = 0 if serial % 9973 == 3 else crc
        entry = {"serial": serial, "message": message, "seal": seal, "previous": entry}
    return lambda: verify_log(entry)


class IniReader:
    def __init__(self, text):
        self.lines = iter(text.splitlines())
        self.sections = {}

    @unrecurse
    def read_section(self, header):
        section = self.sections.setdefault(header.strip("[]"), {})
        return self.read_options(section)

    @unrecurse
    def read_options(self, section):
        line = next(self.lines, None)
        if line is None:
            return self.sections
        if line.startswith("["):
            return self.read_section(line)
        if line and not line.startswith("#"):
            key, _, value = line.partition("=")
            section[key.strip()] = value.strip()
        return self.read_options(section)


def work_ini_file(size=80_000):
    rng = random.Random(10)
    lines = []
    for _ in range(size):
        roll = rng.random()
        if roll < 0.1:
            lines.append(f"[host{rng.randrange(50)}]")
        elif roll < 0.25:
            lines.append(rng.choice(["", "# generated"]))
        else:
            lines.append(f"{rng.choice(['port', 'user', 'weight'])} = {rng.randrange(9999)}")
    text = "\n".join(lines)
    return lambda: IniReader(text).read_section("[default]")


class Element:
    def __init__(self, tag):
        self.tag = tag
        self.content = []


def plain_text(root):
    pieces = []
    quoted = 0

    @unrecurse
    def walk(node):
        nonlocal quoted
        if isinstance(node, str):
            pieces.append("> " + node if quoted else node)
            return
        if node.tag in {"script", "style"}:
            return
        if node.tag == "blockquote":
            quoted += 1
        for child in node.content:
            walk(child)
        if node.tag == "blockquote":
            quoted -= 1
        elif node.tag in {"p", "div"}:
            pieces.append("\n")

    walk(root)
    return "".join(pieces)


def work_unclosed_tags(size=70_000):
    rng = random.Random(11)
    root = current = Element("body")
    for _ in range(size):
        if rng.random() < 0.6:
            current.content.append(rng.choice(["Thanks. ", "See below. ", "Any news? "]))
        if rng.random() < 0.1:
            current.content.append(Element(rng.choice(["style", "br"])))
        child = Element(rng.choice(["div", "p", "font", "span", "b", "blockquote"]))
        current.content.append(child)
        current = child
    return lambda: zlib.crc32(plain_text(root).encode())


@unrecurse
def itinerary(came_from, stop):
    """Turns a search's back pointers into legs, merging the hops made on one line."""
    if stop not in came_from:
        return []
    previous, line, minutes = came_from[stop]
    legs = itinerary(came_from, previous)
    if legs and legs[-1]["line"] == line:
        legs[-1]["to"] = stop
        legs[-1]["minutes"] += minutes
    else:
        legs.append({"line": line, "from": previous, "to": stop, "minutes": minutes})
    return legs


def work_itinerary(size=110_000):
    rng = random.Random(12)
    came_from, line = {}, "red"
    for stop in range(1, size + 1):
        if rng.random() < 0.1:
            line = rng.choice(["red", "green", "blue", "ferry"])
        came_from[stop] = (stop - 1, line, rng.randint(1, 6))

    def job():
        legs = itinerary(came_from, size)
        return Counter(leg["line"] for leg in legs), legs[-1]

    return job
