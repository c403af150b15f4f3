"""The recursion of applications, scripts and course work, on input that goes deep."""

import random
from collections import defaultdict
from dataclasses import dataclass, field

from unrecurse import unrecurse


class ListNode:
    def __init__(self, value, following=None):
        self.value = value
        self.next = following


def linked(values):
    head = None
    for value in reversed(values):
        head = ListNode(value, head)
    return head


def unlinked(node):
    values = []
    while node:
        values.append(node.value)
        node = node.next
    return values


@unrecurse
def merge_lists(first, second):
    if first is None:
        return second
    if second is None:
        return first
    if first.value <= second.value:
        return ListNode(first.value, merge_lists(first.next, second))
    return ListNode(second.value, merge_lists(first, second.next))


def work_merge_lists(size=120_000):
    rng = random.Random(1)
    first, second = (linked(sorted(rng.choices(range(10**6), k=size // 2))) for _ in range(2))
    return lambda: unlinked(merge_lists(first, second))


@dataclass(eq=False)
class Comment:
    author: str
    votes: int
    deleted: bool = False
    replies: list["Comment"] = field(default_factory=list)


@unrecurse
def thread_summary(comment):
    count, votes = (0, 0) if comment.deleted else (1, comment.votes)
    longest = 0
    for reply in comment.replies:
        reply_count, reply_votes, length = thread_summary(reply)
        count += reply_count
        votes += reply_votes
        longest = max(longest, length)
    return count, votes, longest + 1


def work_comment_thread(size=130_000):
    rng = random.Random(2)
    root = last = Comment("ann", 1)
    for _ in range(size):
        comment = Comment(rng.choice(["ann", "bo", "cy"]), rng.randint(-3, 30), rng.random() < 0.1)
        last.replies.append(comment)
        if rng.random() < 0.7:
            last = comment
    return lambda: thread_summary(root)


class Repository:
    def __init__(self, parents):
        self.parents = parents

    @unrecurse
    def ancestors(self, commit, seen=None):
        if seen is None:
            seen = set()
        seen.add(commit)
        for parent in self.parents.get(commit, ()):
            if parent not in seen:
                self.ancestors(parent, seen)
        return seen


def work_commit_history(size=90_000):
    rng = random.Random(3)
    names = [f"{rng.getrandbits(64):016x}" for _ in range(size)]
    parents = {}
    for i in range(1, size):
        parents[names[i]] = [names[i - 1]]
        if rng.random() < 0.2:
            parents[names[i]].append(names[max(0, i - rng.randint(2, 30))])
    repository = Repository(parents)
    return lambda: repository.ancestors(names[-1])


class Sheet:
    def __init__(self, cells):
        self.cells = cells
        self.values = {}
        self.in_progress = set()

    @unrecurse
    def value(self, name):
        if name in self.values:
            return self.values[name]
        cell = self.cells[name]
        if not isinstance(cell, tuple):
            return cell
        if name in self.in_progress:
            raise ValueError(f"circular reference in {name}")
        self.in_progress.add(name)
        try:
            function, *references = cell
            result = function([self.value(reference) for reference in references])
        finally:
            self.in_progress.discard(name)
        self.values[name] = result
        return result


def work_spreadsheet(size=25_000):
    rng = random.Random(4)
    cells = {"B0": 0}
    for row in range(1, size + 1):
        cells[f"A{row}"] = rng.randint(-50, 100)
        cells[f"B{row}"] = (max if row % 50 == 0 else sum, f"B{row - 1}", f"A{row}")
    return lambda: Sheet(cells).value(f"B{size}")


@unrecurse
def carve(x, y, width, height, visited, passages, rng):
    visited.add((x, y))
    directions = [(0, 1), (1, 0), (0, -1), (-1, 0)]
    rng.shuffle(directions)
    for dx, dy in directions:
        nx, ny = x + dx, y + dy
        if 0 <= nx < width and 0 <= ny < height and (nx, ny) not in visited:
            passages.append((x, y, nx, ny))
            carve(nx, ny, width, height, visited, passages, rng)


def work_maze(size=27_000):
    def job():
        passages = []
        carve(0, 0, max(2, size // 2), 2, set(), passages, random.Random(5))
        return passages

    return job


def best_loot(houses):
    memo = {}

    @unrecurse
    def rob(i):
        if i >= len(houses):
            return 0
        if i not in memo:
            memo[i] = max(rob(i + 1), houses[i] + rob(i + 2))
        return memo[i]

    return rob(0)


def work_house_robber(size=90_000):
    houses = random.Random(6).choices(range(400), k=size)
    return lambda: best_loot(houses)


@unrecurse
def balance_after(months, principal, rate, payment):
    if months == 0:
        return principal
    previous = balance_after(months - 1, principal, rate, payment)
    return previous * (1 + rate) - payment


def work_loan(size=100_000):
    return lambda: [balance_after(size, 250_000.0, rate, 2.5) for rate in (1e-6, 1e-5)]


@unrecurse
def fetch_all(client, cursor=None, results=None):
    results = [] if results is None else results
    page = client.get(cursor=cursor)
    results.extend(item["id"] for item in page["items"] if item["active"])
    if page.get("next"):
        return fetch_all(client, cursor=page["next"], results=results)
    return results


class FakeClient:
    def __init__(self, pages):
        self.pages = pages

    def get(self, cursor=None):
        return self.pages[cursor or "page0"]


def work_pagination(size=45_000):
    rng = random.Random(7)
    pages = {
        f"page{number}": {
            "items": [{"id": 3 * number + i, "active": rng.random() < 0.8} for i in range(3)],
            "next": f"page{number + 1}" if number + 1 < size else None,
        }
        for number in range(size)
    }
    return lambda: fetch_all(FakeClient(pages))


class Text:
    def __init__(self, text):
        self.text = text

    def write(self, out):
        out.append(self.text)


class Concatenation:
    def __init__(self, left, right):
        self.left = left
        self.right = right

    @unrecurse
    def write(self, out):
        self.left.write(out)
        self.right.write(out)


def work_rope(size=150_000):
    rope = Text("start")
    for number in range(size):
        rope = Concatenation(rope, Text(str(number)))

    def job():
        pieces = []
        rope.write(pieces)
        return " ".join(pieces)

    return job


class Value:
    def __init__(self, data, inputs=(), slopes=()):
        self.data = data
        self.inputs = inputs
        self.slopes = slopes
        self.grad = 0.0

    def __add__(self, other):
        return Value(self.data + other.data, (self, other), (1.0, 1.0))

    def __mul__(self, other):
        return Value(self.data * other.data, (self, other), (other.data, self.data))

    def backward(self):
        order, visited = [], set()

        @unrecurse
        def build(value):
            if value not in visited:
                visited.add(value)
                for source in value.inputs:
                    build(source)
                value.grad = 0.0
                order.append(value)

        build(self)
        self.grad = 1.0
        for value in reversed(order):
            for source, slope in zip(value.inputs, value.slopes, strict=True):
                source.grad += slope * value.grad


def work_autograd(size=30_000):
    rng = random.Random(8)
    weights = [Value(rng.random()) for _ in range(10)]
    loss = Value(0.0)
    for _ in range(size):
        loss = loss + rng.choice(weights) * rng.choice(weights)

    def job():
        loss.backward()
        return [weight.grad for weight in weights]

    return job


@unrecurse
def upstream_area(reach, tributaries, local_area, totals):
    inflows = [upstream_area(up, tributaries, local_area, totals) for up in tributaries[reach]]
    totals[reach] = local_area[reach] + sum(inflows)
    return totals[reach]


def work_river_network(size=70_000):
    rng = random.Random(9)
    tributaries, stem = defaultdict(list), 0
    for reach in range(1, size):
        tributaries[stem].append(reach)
        if rng.random() < 0.6:
            stem = reach
    local_area = [rng.randint(1, 90) / 4 for _ in range(size)]

    def job():
        totals = {}
        upstream_area(0, tributaries, local_area, totals)
        return totals

    return job


@unrecurse
def run_lengths(text, start=0):
    if start == len(text):
        return []
    end = start
    while end < len(text) and text[end] == text[start]:
        end += 1
    runs = run_lengths(text, end)
    runs.append((text[start], end - start))
    return runs


def work_run_lengths(size=220_000):
    text = "".join(random.Random(10).choices("aab", k=size))
    return lambda: run_lengths(text)[::-1]
