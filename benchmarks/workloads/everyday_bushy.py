"""Shallow recursion as maintainers, contest programmers and students write it."""

import functools
import random

from unrecurse import unrecurse


def merge(left, right):
    merged = []
    i = j = 0
    while i < len(left) and j < len(right):
        if left[i] <= right[j]:
            merged.append(left[i])
            i += 1
        else:
            merged.append(right[j])
            j += 1
    return merged + left[i:] + right[j:]


@unrecurse
def merge_sort(items):
    if len(items) <= 1:
        return items
    middle = len(items) // 2
    return merge(merge_sort(items[:middle]), merge_sort(items[middle:]))


def work_merge_sort(size=8_000):
    items = random.Random(1).sample(range(size), size)
    return lambda: merge_sort(items)


@unrecurse
def permutations(items):
    if len(items) <= 1:
        yield items
        return
    for i, first in enumerate(items):
        for rest in permutations(items[:i] + items[i + 1 :]):
            yield [first, *rest]


def work_permutations(size=7):
    return lambda: list(permutations(list(range(size))))


def count_queens(n):
    columns, rising, falling = set(), set(), set()

    @unrecurse
    def place(row):
        if row == n:
            return 1
        count = 0
        for column in range(n):
            if column in columns or row + column in rising or row - column in falling:
                continue
            columns.add(column)
            rising.add(row + column)
            falling.add(row - column)
            count += place(row + 1)
            columns.remove(column)
            rising.remove(row + column)
            falling.remove(row - column)
        return count

    return place(0)


def work_n_queens(size=9):
    return lambda: count_queens(size)


@unrecurse
def knapsack(items, index, room, memo):
    if index == len(items) or room == 0:
        return 0
    key = (index, room)
    if key in memo:
        return memo[key]
    weight, value = items[index]
    best = knapsack(items, index + 1, room, memo)
    if weight <= room:
        best = max(best, value + knapsack(items, index + 1, room - weight, memo))
    memo[key] = best
    return best


def work_knapsack(size=70):
    rng = random.Random(2)
    items = [(rng.randint(1, 30), rng.randint(1, 100)) for _ in range(size)]
    return lambda: knapsack(items, 0, size * 7, {})


def edit_distance(a, b):
    @unrecurse
    @functools.lru_cache(maxsize=None)  # noqa: UP033 - the spelling most programs have
    def distance(i, j):
        if i == 0:
            return j
        if j == 0:
            return i
        if a[i - 1] == b[j - 1]:
            return distance(i - 1, j - 1)
        return 1 + min(distance(i - 1, j), distance(i, j - 1), distance(i - 1, j - 1))

    return distance(len(a), len(b))


def work_edit_distance(size=150):
    rng = random.Random(3)
    a, b = ("".join(rng.choices("abcdefgh", k=size)) for _ in range(2))
    return lambda: edit_distance(a, b)


class Trie:
    def __init__(self):
        self.children = {}
        self.is_word = False

    @unrecurse
    def insert(self, word):
        if not word:
            self.is_word = True
            return
        if word[0] not in self.children:
            self.children[word[0]] = Trie()
        self.children[word[0]].insert(word[1:])

    @unrecurse
    def words(self, prefix=""):
        found = [prefix] if self.is_word else []
        for letter, child in self.children.items():
            found.extend(child.words(prefix + letter))
        return found


def work_trie(size=4_000):
    rng = random.Random(4)
    words = ["".join(rng.choices("etaoin", k=rng.randint(3, 10))) for _ in range(size)]

    def job():
        trie = Trie()
        for word in words:
            trie.insert(word)
        return trie.words()

    return job


class Parser:
    def __init__(self, tokens):
        self.tokens = tokens
        self.position = 0

    def peek(self):
        return self.tokens[self.position] if self.position < len(self.tokens) else None

    def take(self):
        self.position += 1
        return self.tokens[self.position - 1]

    @unrecurse
    def expression(self):
        value = self.term()
        while self.peek() in ("+", "-"):
            if self.take() == "+":
                value += self.term()
            else:
                value -= self.term()
        return value

    @unrecurse
    def term(self):
        value = self.factor()
        while self.peek() == "*":
            self.take()
            value = value * self.factor() % 1009
        return value

    @unrecurse
    def factor(self):
        token = self.take()
        if token == "-":
            return -self.factor()
        if token == "(":
            value = self.expression()
            if self.take() != ")":
                raise SyntaxError(f"expected ) at token {self.position}")
            return value
        return int(token)


def pair_up(pool, join):
    """Join neighbours until one balanced tree is left."""
    while len(pool) > 1:
        joined = [join(pool[i - 1], pool[i]) for i in range(1, len(pool), 2)]
        pool = joined + pool[2 * len(joined) :]
    return pool[0]


def work_recursive_descent(size=12_000):
    rng = random.Random(5)
    numbers = [str(rng.randrange(100)) for _ in range(size)]
    forms = ["( {} + {} )", "( {} - {} )", "{} * {}", "{} + - {}"]
    tokens = pair_up(numbers, lambda a, b: rng.choice(forms).format(a, b)).split()
    return lambda: Parser(tokens).expression()


class SegmentTree:
    def __init__(self, size):
        self.sums = [0] * (4 * size)

    @unrecurse
    def update(self, node, low, high, index, value):
        if low == high:
            self.sums[node] = value
            return
        middle = (low + high) // 2
        if index <= middle:
            self.update(2 * node, low, middle, index, value)
        else:
            self.update(2 * node + 1, middle + 1, high, index, value)
        self.sums[node] = self.sums[2 * node] + self.sums[2 * node + 1]

    @unrecurse
    def query(self, node, low, high, left, right):
        if right < low or high < left:
            return 0
        if left <= low and high <= right:
            return self.sums[node]
        middle = (low + high) // 2
        return self.query(2 * node, low, middle, left, right) + self.query(
            2 * node + 1, middle + 1, high, left, right
        )


def work_segment_tree(size=2_000):
    rng = random.Random(6)
    ranges = [sorted((rng.randrange(size), rng.randrange(size))) for _ in range(size)]

    def job():
        tree, answers = SegmentTree(size), []
        for left, right in ranges:
            tree.update(1, 0, size - 1, left, right)
            answers.append(tree.query(1, 0, size - 1, left, right))
        return answers

    return job


@unrecurse
def pretty(value, indent=0):
    pad = "  " * indent
    if isinstance(value, dict):
        lines = [f"{pad}  {key}: {pretty(item, indent + 1)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + "\n" + pad + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(pretty(item, indent) for item in value) + "]"
    return repr(value)


def work_pretty_printer(size=2_500):
    orders = [
        {"id": i, "paid": i % 3 == 0, "lines": [{"item": "bolt", "size": (i, 2.5)}, None]}
        for i in range(size)
    ]
    return lambda: pretty(orders)


@unrecurse
def gcd(a, b):
    return a if b == 0 else gcd(b, a % b)


def work_gcd(size=10_000):
    rng = random.Random(7)
    pairs = [(rng.randrange(10**9), rng.randrange(10**9)) for _ in range(size)]
    return lambda: [gcd(a, b) for a, b in pairs]


@unrecurse
def power(base, exponent, modulus):
    if exponent == 0:
        return 1
    half = power(base, exponent // 2, modulus)
    if exponent % 2:
        return half * half * base % modulus
    return half * half % modulus


def work_modular_power(size=4_000):
    return lambda: [power(base, 10**6 + base, 10**9 + 7) for base in range(size)]


@unrecurse
def hanoi(disks, source, target, spare, moves):
    if disks == 0:
        return
    hanoi(disks - 1, source, spare, target, moves)
    moves.append((source, target))
    hanoi(disks - 1, spare, target, source, moves)


def work_hanoi(size=16):
    def job():
        moves = []
        hanoi(size, "A", "C", "B", moves)
        return moves

    return job


class Name:
    def __init__(self, text):
        self.text = text


class Binary:
    def __init__(self, operator, left, right):
        self.operator, self.left, self.right = operator, left, right


class If:
    def __init__(self, test, then, otherwise):
        self.test, self.then, self.otherwise = test, then, otherwise


class Call:
    def __init__(self, function, *arguments):
        self.function, self.arguments = function, arguments


OPERATORS = {"+": lambda a, b: a + b, "-": lambda a, b: a - b, "<": lambda a, b: a < b}


@unrecurse
def interpret(node, variables, functions):
    if isinstance(node, int):
        return node
    if isinstance(node, Name):
        return variables[node.text]
    if isinstance(node, Binary):
        left = interpret(node.left, variables, functions)
        right = interpret(node.right, variables, functions)
        return OPERATORS[node.operator](left, right)
    if isinstance(node, If):
        branch = node.then if interpret(node.test, variables, functions) else node.otherwise
        return interpret(branch, variables, functions)
    if isinstance(node, Call):
        parameters, body = functions[node.function]
        values = [interpret(argument, variables, functions) for argument in node.arguments]
        return interpret(body, dict(zip(parameters, values)), functions)  # noqa: B905 - runs on 3.9
    raise TypeError(f"cannot interpret {node!r}")


def work_interpreter(size=18):
    n = Name("n")
    both = Binary("+", Call("fib", Binary("-", n, 1)), Call("fib", Binary("-", n, 2)))
    functions = {"fib": (["n"], If(Binary("<", n, 2), n, both))}
    return lambda: interpret(Call("fib", size), {}, functions)
