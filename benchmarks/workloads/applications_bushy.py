"""The shallow recursion of applications, scripts and course work."""

import html
import math
import random
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from unrecurse import unrecurse

WORDS = [
    *("account", "billing", "city", "date", "email", "first", "group", "home", "item", "job"),
    *("key", "last", "name", "order", "price", "query", "region", "status", "token", "user"),
]


def random_record(rng, depth=4):
    record = {}
    pending = [(record, depth)]
    while pending:
        target, left = pending.pop()
        for _ in range(rng.randint(2, 5)):
            key = rng.choice(WORDS) + rng.choice(WORDS).title()
            roll = rng.random()
            if left and roll < 0.25:
                target[key] = {}
                pending.append((target[key], left - 1))
            elif left and roll < 0.35:
                target[key] = [{} for _ in range(rng.randint(1, 3))]
                pending.extend((item, left - 1) for item in target[key])
            else:
                target[key] = rng.choice([None, True, rng.randint(0, 999), rng.choice(WORDS), 1.5])
    return record


@unrecurse
def flatten_settings(settings, prefix="", separator="."):
    flat = {}
    for key, value in settings.items():
        name = f"{prefix}{separator}{key}" if prefix else key
        if isinstance(value, dict):
            flat.update(flatten_settings(value, name, separator=separator))
        else:
            flat[name] = value
    return flat


def work_dotted_settings(size=8_000):
    rng = random.Random(1)
    records = [random_record(rng) for _ in range(size)]
    return lambda: [flatten_settings(record) for record in records]


SECRET_KEYS = ("token", "key", "email")


@unrecurse
def redact(payload):
    if isinstance(payload, dict):
        return {
            key: "***" if key.startswith(SECRET_KEYS) else redact(value)
            for key, value in payload.items()
            if value is not None
        }
    if isinstance(payload, list):
        return [redact(item) for item in payload]
    return payload


def work_redact(size=3_000):
    rng = random.Random(2)
    records = [random_record(rng) for _ in range(size)]
    return lambda: redact(records)


class SchemaError(ValueError):
    pass


TYPES = {"object": dict, "array": list, "string": str, "integer": int}


@unrecurse
def validate(value, schema, path="$"):
    if "anyOf" in schema:
        for option in schema["anyOf"]:
            try:
                return validate(value, option, path)
            except SchemaError:
                continue
        raise SchemaError(f"{path}: matches no option")
    kind = schema["type"]
    if not isinstance(value, TYPES[kind]):
        raise SchemaError(f"{path}: expected {kind}, got {type(value).__name__}")
    if kind == "object":
        for name in schema.get("required", ()):
            if name not in value:
                raise SchemaError(f"{path}: {name} is missing")
        for name, inner in schema["properties"].items():
            if name in value:
                validate(value[name], inner, f"{path}.{name}")
    elif kind == "array":
        for index, item in enumerate(value):
            validate(item, schema["items"], f"{path}[{index}]")
    elif kind == "integer" and value < schema.get("minimum", value):
        raise SchemaError(f"{path}: too small")


def work_schema(size=10_000):
    rng = random.Random(3)
    text, count = {"type": "string"}, {"type": "integer", "minimum": 1}
    line = {"type": "object", "properties": {"sku": {"anyOf": [text, count]}, "count": count}}
    schema = {
        "type": "object",
        "required": ["id", "lines"],
        "properties": {"id": count, "note": text, "lines": {"type": "array", "items": line}},
    }
    orders = [
        {
            "id": number + 1,
            "note": rng.choice(WORDS),
            "lines": [
                {"sku": rng.choice([*WORDS, 7, 8]), "count": rng.randint(0, 60)}
                for _ in range(rng.randint(1, 8))
            ],
        }
        for number in range(size)
    ]

    def job():
        errors = []
        for order in orders:
            try:
                validate(order, schema)
            except SchemaError as error:
                errors.append(str(error))
        return errors

    return job


@dataclass
class Folder:
    name: str
    files: dict[str, int] = field(default_factory=dict)
    folders: list["Folder"] = field(default_factory=list)

    @unrecurse
    def disk_usage(self) -> int:
        return sum(self.files.values()) + sum(folder.disk_usage() for folder in self.folders)

    @unrecurse
    def find(self, suffix: str, parent: str = ""):
        path = f"{parent}/{self.name}"
        for name in self.files:
            if name.endswith(suffix):
                yield f"{path}/{name}"
        for folder in self.folders:
            yield from folder.find(suffix, path)


def work_folders(size=20_000):
    rng = random.Random(4)
    folders = [Folder("root")]
    for _ in range(size):
        files = {
            rng.choice(WORDS) + rng.choice([".py", ".md", ".txt"]): rng.randint(1, 9_999)
            for _ in range(rng.randint(0, 4))
        }
        folder = Folder(rng.choice(WORDS), files)
        rng.choice(folders).folders.append(folder)
        folders.append(folder)
    return lambda: (folders[0].disk_usage(), list(folders[0].find(".py")))


@unrecurse
def build_menu(parent_id, rows_by_parent):
    menu = []
    for row in sorted(rows_by_parent.get(parent_id, []), key=lambda row: row["position"]):
        entry = {"id": row["id"], "title": row["title"]}
        children = build_menu(row["id"], rows_by_parent)
        if children:
            entry["children"] = children
        menu.append(entry)
    return menu


def work_menu(size=40_000):
    rng = random.Random(5)
    rows_by_parent = defaultdict(list)
    for number in range(1, size + 1):
        row = {"id": number, "title": rng.choice(WORDS), "position": rng.randint(0, 99)}
        rows_by_parent[rng.randint(0, number // 4)].append(row)
    return lambda: build_menu(0, rows_by_parent)


class Element:
    def __init__(self, tag, **attributes):
        self.tag = tag
        self.attributes = attributes
        self.children = []


@unrecurse
def write_markup(node, out, indent=0):
    pad = "  " * indent
    if isinstance(node, str):
        out.append(pad + html.escape(node))
        return
    attributes = "".join(f' {name}="{value}"' for name, value in node.attributes.items())
    if not node.children:
        out.append(f"{pad}<{node.tag}{attributes}/>")
        return
    out.append(f"{pad}<{node.tag}{attributes}>")
    for child in node.children:
        write_markup(child, out, indent + 1)
    out.append(f"{pad}</{node.tag}>")


def work_markup(size=45_000):
    rng = random.Random(6)
    elements = [Element("body")]
    for number in range(size):
        parent = rng.choice(elements)
        if rng.random() < 0.4:
            parent.children.append(rng.choice(WORDS) + " & co")
        else:
            attributes = {"id": number} if rng.random() < 0.5 else {}
            elements.append(Element(rng.choice(["div", "p", "li"]), **attributes))
            parent.children.append(elements[-1])

    def job():
        lines = []
        write_markup(elements[0], lines)
        return "\n".join(lines)

    return job


def fits(board, row, column, digit):
    for i in range(9):
        if board[row][i] == digit or board[i][column] == digit:
            return False
    top, left = row - row % 3, column - column % 3
    for r in range(top, top + 3):
        for c in range(left, left + 3):
            if board[r][c] == digit:
                return False
    return True


@unrecurse
def solve_sudoku(board, row=0, column=0):
    if row == 9:
        return True
    if column == 9:
        return solve_sudoku(board, row + 1, 0)
    if board[row][column]:
        return solve_sudoku(board, row, column + 1)
    for digit in range(1, 10):
        if fits(board, row, column, digit):
            board[row][column] = digit
            if solve_sudoku(board, row, column + 1):
                return True
            board[row][column] = 0
    return False


def work_sudoku(size=60):
    rng = random.Random(7)
    puzzles = []
    for _ in range(size):
        digits = rng.sample(range(1, 10), 9)
        puzzle = [[digits[(3 * r + r // 3 + c) % 9] for c in range(9)] for r in range(9)]
        for cell in rng.sample(range(81), 42):
            puzzle[cell // 9][cell % 9] = 0
        puzzles.append(puzzle)

    def job():
        boards = [[row[:] for row in puzzle] for puzzle in puzzles]
        return [solve_sudoku(board) for board in boards], boards

    return job


class WordSearch:
    def exists(self, board: list[list[str]], word: str) -> bool:
        rows, columns = len(board), len(board[0])
        path = set()

        @unrecurse
        def dfs(r, c, i):
            if i == len(word):
                return True
            if r < 0 or c < 0 or r >= rows or c >= columns:
                return False
            if board[r][c] != word[i] or (r, c) in path:
                return False
            path.add((r, c))
            found = (
                dfs(r + 1, c, i + 1)
                or dfs(r - 1, c, i + 1)
                or dfs(r, c + 1, i + 1)
                or dfs(r, c - 1, i + 1)
            )
            path.remove((r, c))
            return found

        return any(dfs(r, c, 0) for r in range(rows) for c in range(columns))


def work_word_search(size=300):
    rng = random.Random(8)
    board = [rng.choices("abcd", k=16) for _ in range(16)]
    words = ["".join(rng.choices("abcd", k=10)) for _ in range(size)]
    return lambda: [WordSearch().exists(board, word) for word in words]


LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


def winner(board):
    for a, b, c in LINES:
        if board[a] != " " and board[a] == board[b] == board[c]:
            return board[a]
    return None


@unrecurse
def minimax(board, depth, alpha, beta, maximising):
    won = winner(board)
    if won is not None:
        return 10 + depth if won == "X" else -10 - depth
    if depth == 0 or " " not in board:
        return 0
    best = -math.inf if maximising else math.inf
    for square in range(9):
        if board[square] != " ":
            continue
        board[square] = "X" if maximising else "O"
        score = minimax(board, depth - 1, alpha, beta, not maximising)
        board[square] = " "
        if maximising:
            best = max(best, score)
            alpha = max(alpha, best)
        else:
            best = min(best, score)
            beta = min(beta, best)
        if beta <= alpha:
            break
    return best


def work_minimax(size=9):
    openings = [["X" if square == first else " " for square in range(9)] for first in range(9)]
    return lambda: [minimax(board, size, -math.inf, math.inf, False) for board in openings * 2]


@unrecurse
def binary_search(items, target, low, high):
    if low > high:
        return -1
    middle = (low + high) // 2
    if items[middle] == target:
        return middle
    elif items[middle] < target:
        return binary_search(items, target, middle + 1, high)
    else:
        return binary_search(items, target, low, middle - 1)


def work_binary_search(size=20_000):
    rng = random.Random(9)
    items = sorted(rng.sample(range(size * 3), size))
    targets = [rng.randrange(size * 3) for _ in range(size)]
    return lambda: [binary_search(items, target, 0, size - 1) for target in targets]


@unrecurse
def heapify(values, size, root):
    largest = root
    left, right = 2 * root + 1, 2 * root + 2
    if left < size and values[left] > values[largest]:
        largest = left
    if right < size and values[right] > values[largest]:
        largest = right
    if largest != root:
        values[root], values[largest] = values[largest], values[root]
        heapify(values, size, largest)


def heap_sort(values):
    for root in range(len(values) // 2 - 1, -1, -1):
        heapify(values, len(values), root)
    for end in range(len(values) - 1, 0, -1):
        values[0], values[end] = values[end], values[0]
        heapify(values, end, 0)
    return values


def work_heap_sort(size=20_000):
    rng = random.Random(10)
    values = [rng.randrange(10**6) for _ in range(size)]
    return lambda: heap_sort(values[:])


class AvlNode:
    def __init__(self, key):
        self.key = key
        self.left = None
        self.right = None
        self.height = 1


class AvlTree:
    def __init__(self):
        self.root = None

    def add(self, key):
        self.root = self._insert(self.root, key)

    def _height(self, node):
        return node.height if node else 0

    def _update(self, node):
        node.height = 1 + max(self._height(node.left), self._height(node.right))

    def _rotate_left(self, node):
        top = node.right
        node.right, top.left = top.left, node
        self._update(node)
        self._update(top)
        return top

    def _rotate_right(self, node):
        top = node.left
        node.left, top.right = top.right, node
        self._update(node)
        self._update(top)
        return top

    @unrecurse
    def _insert(self, node, key):
        if node is None:
            return AvlNode(key)
        if key < node.key:
            node.left = self._insert(node.left, key)
        else:
            node.right = self._insert(node.right, key)
        self._update(node)
        balance = self._height(node.left) - self._height(node.right)
        if balance > 1:
            if key >= node.left.key:
                node.left = self._rotate_left(node.left)
            return self._rotate_right(node)
        if balance < -1:
            if key < node.right.key:
                node.right = self._rotate_right(node.right)
            return self._rotate_left(node)
        return node

    @unrecurse
    def in_order(self, node):
        if not node:
            return []
        return [*self.in_order(node.left), node.key, *self.in_order(node.right)]


def work_avl(size=12_000):
    keys = random.Random(11).sample(range(size * 10), size)

    def job():
        tree = AvlTree()
        for key in keys:
            tree.add(key)
        return tree.in_order(tree.root)

    return job


class KdNode(NamedTuple):
    point: tuple[float, float]
    left: "KdNode | None"
    right: "KdNode | None"


@unrecurse
def build_kd_tree(points, depth=0):
    if not points:
        return None
    axis = depth % 2
    points = sorted(points, key=lambda point: point[axis])
    median = len(points) // 2
    return KdNode(
        points[median],
        build_kd_tree(points[:median], depth + 1),
        build_kd_tree(points[median + 1 :], depth + 1),
    )


@unrecurse
def nearest(node, target, depth=0, best=None):
    if node is None:
        return best
    distance = math.dist(node.point, target)
    if best is None or distance < best[0]:
        best = (distance, node.point)
    gap = target[depth % 2] - node.point[depth % 2]
    near, far = (node.left, node.right) if gap < 0 else (node.right, node.left)
    best = nearest(near, target, depth + 1, best)
    if abs(gap) < best[0]:
        best = nearest(far, target, depth + 1, best)
    return best


def work_kd_tree(size=6_000):
    rng = random.Random(12)
    points = [(rng.random(), rng.random()) for _ in range(size)]
    targets = [(rng.random(), rng.random()) for _ in range(size)]

    def job():
        tree = build_kd_tree(points)
        return [nearest(tree, target) for target in targets]

    return job


@unrecurse
def koch(start, end, order, points):
    if order == 0:
        points.append(end)
        return
    (x1, y1), (x2, y2) = start, end
    dx, dy = (x2 - x1) / 3, (y2 - y1) / 3
    a = (x1 + dx, y1 + dy)
    b = (x1 + 2 * dx, y1 + 2 * dy)
    peak = (a[0] + dx / 2 - dy * math.sqrt(3) / 2, a[1] + dy / 2 + dx * math.sqrt(3) / 2)
    koch(start, a, order - 1, points)
    koch(a, peak, order - 1, points)
    koch(peak, b, order - 1, points)
    koch(b, end, order - 1, points)


def work_snowflake(size=8):
    corners = [(0.0, 0.0), (0.5, math.sqrt(3) / 2), (1.0, 0.0)]

    def job():
        points = []
        for i in range(3):
            koch(corners[i], corners[(i + 1) % 3], size, points)
        return len(points), points[::97]

    return job


@unrecurse
def predict(node, sample):
    if "label" in node:
        return node["label"]
    if sample[node["feature"]] <= node["threshold"]:
        return predict(node["left"], sample)
    return predict(node["right"], sample)


def work_decision_forest(size=3_500):
    rng = random.Random(13)
    forest = [{} for _ in range(20)]
    pending = [(tree, 0) for tree in forest]
    while pending:
        node, depth = pending.pop()
        if depth > 9 or (depth > 3 and rng.random() < 0.2):
            node["label"] = rng.choice("abc")
        else:
            node.update(feature=rng.randrange(8), threshold=rng.random(), left={}, right={})
            pending += [(node["left"], depth + 1), (node["right"], depth + 1)]
    samples = [[rng.random() for _ in range(8)] for _ in range(size)]
    return lambda: [
        Counter(predict(tree, sample) for tree in forest).most_common(1)[0][0] for sample in samples
    ]


def word_breaks(text, dictionary):
    @unrecurse
    @lru_cache(maxsize=4096)
    def ways(start):
        if start == len(text):
            return 1
        total = 0
        for end in range(start + 1, min(start + 8, len(text)) + 1):
            if text[start:end] in dictionary:
                total += ways(end)
        return total

    return ways(0)


def work_word_break(size=800):
    rng = random.Random(14)
    words = sorted({"".join(rng.choices("abc", k=rng.randint(1, 5))) for _ in range(60)})
    texts = ["".join(rng.choices(words, k=20)) for _ in range(size)]
    dictionary = set(words)
    return lambda: [word_breaks(text, dictionary) for text in texts]


@unrecurse
def glob_match(pattern, name):
    if not pattern:
        return not name
    if pattern[0] == "*":
        return glob_match(pattern[1:], name) or (bool(name) and glob_match(pattern, name[1:]))
    if name and pattern[0] in ("?", name[0]):
        return glob_match(pattern[1:], name[1:])
    return False


def work_wildcards(size=3_500):
    rng = random.Random(15)
    names = ["_".join(rng.sample(WORDS, 3)) + rng.choice([".py", ".md"]) for _ in range(size)]
    patterns = ["*.py", "user_*", "*_?a*_*.md", "*e*e*"]
    return lambda: [[name for name in names if glob_match(p, name)] for p in patterns]


def combination_sums(candidates, target):
    results = []
    candidates = sorted(candidates)

    @unrecurse
    def backtrack(start, remaining, chosen):
        if remaining == 0:
            results.append(list(chosen))
            return
        for i in range(start, len(candidates)):
            if candidates[i] > remaining:
                break
            chosen.append(candidates[i])
            backtrack(i, remaining - candidates[i], chosen)
            chosen.pop()

    backtrack(0, target, [])
    return results


def work_combination_sum(size=115):
    return lambda: combination_sums([2, 3, 5, 7, 11, 13, 17], size)


@unrecurse
def derive(expression, variable):
    match expression:
        case int():
            return 0
        case str(name):
            return 1 if name == variable else 0
        case ("+", left, right):
            return ("+", derive(left, variable), derive(right, variable))
        case ("*", left, right):
            return (
                "+",
                ("*", derive(left, variable), right),
                ("*", left, derive(right, variable)),
            )
    raise ValueError(f"cannot derive {expression!r}")


@unrecurse
def simplify(expression):
    if not isinstance(expression, tuple):
        return expression
    operator, left, right = expression
    left, right = simplify(left), simplify(right)
    if isinstance(left, int) and isinstance(right, int):
        return left + right if operator == "+" else left * right
    if operator == "*" and 0 in (left, right):
        return 0
    neutral = 0 if operator == "+" else 1
    if left == neutral:
        return right
    if right == neutral:
        return left
    return (operator, left, right)


def work_derivatives(size=1_400):
    rng = random.Random(16)
    formulas = []
    for _ in range(size):
        terms = rng.choices(["x", "y", 1, 2, 3], k=30)
        while len(terms) > 1:
            i = rng.randrange(len(terms) - 1)
            terms[i : i + 2] = [(rng.choice("+*"), terms[i], terms[i + 1])]
        formulas.append(terms[0])
    return lambda: [simplify(derive(formula, "x")) for formula in formulas]


REFERENCE = re.compile(r"\$\{(\w+)\}")


class Variables:
    def __init__(self, values):
        self.values = values

    @unrecurse
    def expand(self, name, seen=()):
        if name in seen:
            raise ValueError("circular reference: " + " -> ".join([*seen, name]))
        text = self.values[name]
        for reference in REFERENCE.findall(text):
            text = text.replace("${" + reference + "}", self.expand(reference, (*seen, name)))
        return text


def work_interpolation(size=8_000):
    rng = random.Random(17)
    values = {"v0": "home"}
    for number in range(1, size):
        parts = [f"${{v{rng.randrange(number)}}}" for _ in range(rng.randint(0, 2))]
        values[f"v{number}"] = "/".join([*parts, rng.choice(WORDS)])
    variables = Variables(values)
    return lambda: {name: variables.expand(name) for name in values}
