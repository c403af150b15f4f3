"""Whole solutions in the styles of contests and libraries, on input that stays shallow."""

import ast
import functools
import random
from collections import deque
from dataclasses import dataclass

from unrecurse import unrecurse

MOD = 1_000_000_007


def random_tree(size, seed):
    rng = random.Random(seed)
    graph = [[] for _ in range(size)]
    for node in range(1, size):
        parent = rng.randrange(node)
        graph[parent].append(node)
        graph[node].append(parent)
    return graph


def heaviest_independent_set(graph, weight):
    @unrecurse
    def dfs(v, p):
        take, skip = weight[v], 0
        for u in graph[v]:
            if u == p:
                continue
            a, b = dfs(u, v)
            take += b
            skip += max(a, b)
        return take, skip

    return max(dfs(0, -1))


def work_tree_dp(size=30_000):
    graph, weight = random_tree(size, 1), random.Random(1).choices(range(100), k=size)
    return lambda: heaviest_independent_set(graph, weight)


class Dinic:
    def __init__(self, size):
        self.size = size
        self.edges = [[] for _ in range(size)]

    def add_edge(self, source, target, capacity):
        forward = [target, capacity, None]
        forward[2] = backward = [source, 0, forward]
        self.edges[source].append(forward)
        self.edges[target].append(backward)

    def bfs(self, source, sink):
        self.level = level = [None] * self.size
        level[source] = 0
        queue = deque([source])
        while queue:
            v = queue.popleft()
            for w, capacity, _ in self.edges[v]:
                if capacity and level[w] is None:
                    level[w] = level[v] + 1
                    queue.append(w)
        return level[sink] is not None

    @unrecurse
    def dfs(self, v, sink, flow):
        if v == sink:
            return flow
        level = self.level
        for edge in self.pending[v]:
            w, capacity, reverse = edge
            if capacity and level[v] < level[w]:
                pushed = self.dfs(w, sink, min(flow, capacity))
                if pushed:
                    edge[1] -= pushed
                    reverse[1] += pushed
                    return pushed
        return 0

    def max_flow(self, source, sink):
        total = 0
        while self.bfs(source, sink):
            self.pending = list(map(iter, self.edges))
            while pushed := self.dfs(source, sink, MOD):
                total += pushed
        return total


def work_dinic(size=1_000):
    rng = random.Random(2)
    edges = [(rng.randrange(size), rng.randrange(size), rng.randint(1, 9)) for _ in range(size * 4)]

    def job():
        network = Dinic(size + 2)
        for edge in edges:
            network.add_edge(*edge)
        for v in range(size // 4):
            network.add_edge(size, v, 12)
            network.add_edge(size - 1 - v, size + 1, 12)
        return network.max_flow(size, size + 1)

    return job


def spanning_weight(size, edges):
    parent = [-1] * size

    @unrecurse
    def root(x):
        if parent[x] < 0:
            return x
        parent[x] = root(parent[x])
        return parent[x]

    total = 0
    for weight, a, b in edges:
        a, b = root(a), root(b)
        if a != b:
            if parent[a] > parent[b]:
                a, b = b, a
            parent[a] += parent[b]
            parent[b] = a
            total += weight
    return total


def work_kruskal(size=12_000):
    rng = random.Random(3)
    edges = sorted(
        (rng.random(), rng.randrange(size), rng.randrange(size)) for _ in range(4 * size)
    )
    return lambda: spanning_weight(size, edges)


def count_with_digit_sum_divisible(limit, divisor):
    digits = list(map(int, limit))

    @unrecurse
    @functools.cache
    def count(position, remainder, tight):
        if position == len(digits):
            return int(remainder == 0)
        top = digits[position] if tight else 9
        total = 0
        for digit in range(top + 1):
            total += count(position + 1, (remainder + digit) % divisor, tight and digit == top)
        return total % MOD

    return count(0, 0, True)


def work_digit_dp(size=120):
    limit = "".join(random.Random(4).choices("123456789", k=size))
    return lambda: count_with_digit_sum_divisible(limit, 83)


def cheapest_merge(sizes):
    prefix = [0]
    for size in sizes:
        prefix.append(prefix[-1] + size)

    @unrecurse
    @functools.lru_cache(maxsize=100_000)
    def cost(left, right):
        if right - left == 1:
            return 0
        best = min(cost(left, mid) + cost(mid, right) for mid in range(left + 1, right))
        return best + prefix[right] - prefix[left]

    return cost(0, len(sizes))


def work_interval_dp(size=70):
    sizes = random.Random(5).choices(range(1, 100), k=size)
    return lambda: cheapest_merge(sizes)


class Treap:
    __slots__ = ("count", "key", "left", "priority", "right")

    def __init__(self, key, priority):
        self.key, self.priority = key, priority
        self.left = self.right = None
        self.count = 1

    def update(self):
        left, right = self.left, self.right
        self.count = 1 + (left.count if left else 0) + (right.count if right else 0)
        return self


@unrecurse
def split(node, key):
    if node is None:
        return None, None
    if node.key < key:
        node.right, right = split(node.right, key)
        return node.update(), right
    left, node.left = split(node.left, key)
    return left, node.update()


@unrecurse
def join(left, right):
    if not left or not right:
        return left or right
    if left.priority > right.priority:
        left.right = join(left.right, right)
        return left.update()
    right.left = join(left, right.left)
    return right.update()


def work_treap(size=4_000):
    rng = random.Random(6)
    items = [(rng.randrange(10**6), rng.random()) for _ in range(size)]

    def job():
        root, ranks = None, []
        for key, priority in items:
            left, right = split(root, key)
            ranks.append(left.count if left else 0)
            root = join(join(left, Treap(key, priority)), right)
        return ranks

    return job


def largest_matching(likes, size):
    partner = [-1] * size

    @unrecurse
    def augment(v, seen):
        for u in likes[v]:
            if u not in seen:
                seen.add(u)
                if partner[u] < 0 or augment(partner[u], seen):
                    partner[u] = v
                    return True
        return False

    return sum(augment(v, set()) for v in range(size))


def work_matching(size=600):
    rng = random.Random(7)
    likes = [rng.choices(range(size), k=3) for _ in range(size)]
    return lambda: largest_matching(likes, size)


@unrecurse
def extended_gcd(a, b):
    if b == 0:
        return a, 1, 0
    g, x, y = extended_gcd(b, a % b)
    return g, y, x - a // b * y


def work_inverses(size=6_000):
    return lambda: [extended_gcd(a * 7919, MOD)[1] % MOD for a in range(1, size + 1)]


def colourings(graph, colours):
    chosen = [None] * len(graph)

    @unrecurse
    def extend(v):
        if v == len(graph):
            return 1
        found = 0
        for colour in range(colours):
            if all(chosen[u] != colour for u in graph[v]):
                chosen[v] = colour
                found += extend(v + 1)
                chosen[v] = None
        return found

    return extend(0)


def work_colouring(size=13):
    ring = [[(v - 1) % size, (v + 1) % size] for v in range(size)]
    return lambda: colourings(ring, 3)


@unrecurse
def read_form(tokens):
    token = tokens.popleft()
    if token == "(":
        return read_list(tokens)
    if token == "'":
        return ["quote", read_form(tokens)]
    return int(token) if token.isdigit() else token


def read_list(tokens):
    items = []
    while tokens[0] != ")":
        items.append(read_form(tokens))
    tokens.popleft()
    return items


def work_lisp_reader(size=2_500):
    form = "( define ( f x ) ( if ( < x 2 ) ' ( a b ) ( * x ( f ( - x 1 ) ) ) ) ) "
    tokens = f"( {form * size} )".split()
    return lambda: read_form(deque(tokens))


@unrecurse
class NameCollector:
    def __init__(self):
        self.names = []

    def visit(self, node):
        handler = getattr(self, "visit_" + node.__class__.__name__, self.generic_visit)
        return handler(node)

    def generic_visit(self, node):
        for child in ast.iter_child_nodes(node):
            self.visit(child)

    def visit_Name(self, node):
        self.names.append(node.id)

    def visit_Attribute(self, node):
        self.visit(node.value)
        self.names.append(node.attr)


def work_ast_visitor(size=600):
    tree = ast.parse("def f(a, b):\n if a.x < b: return g(a.y.z + 1, [b, a])\n" * size)

    def job():
        collector = NameCollector()
        collector.visit(tree)
        return collector.names

    return job


def records(size):
    return {
        f"user{i}": {"age": i % 90, "roles": ["dev", "ops"], "home": {"city": "x", "zip": None}}
        for i in range(size)
    }


@unrecurse
def merge_settings(base, override):
    merged = dict(base)
    for key, value in override.items():
        if isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = merge_settings(merged[key], value)
        else:
            merged[key] = value
    return merged


def work_json_merge(size=8_000):
    base, override = records(size), records(size)
    return lambda: merge_settings(base, override)


@unrecurse
def leaf_paths(value, path=()):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaf_paths(item, (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from leaf_paths(item, (*path, index))
    else:
        yield path, value


def work_json_paths(size=4_000):
    document = records(size)
    return lambda: list(leaf_paths(document))


@dataclass(frozen=True)
class Variable:
    name: str


@dataclass(frozen=True)
class Not:
    operand: object


@dataclass(frozen=True)
class And:
    operands: tuple


@dataclass(frozen=True)
class Or:
    operands: tuple


@unrecurse
def holds(formula, facts):
    match formula:
        case Variable(name):
            return name in facts
        case Not(operand):
            return not holds(operand, facts)
        case And(operands):
            return all(holds(operand, facts) for operand in operands)
        case Or(operands):
            return any(holds(operand, facts) for operand in operands)


def work_rules(size=2_000):
    rng = random.Random(8)

    def literal():
        variable = Variable(rng.choice("abcdefgh"))
        return Not(variable) if rng.random() < 0.5 else variable

    rule = Or(tuple(And((literal(), Or((literal(), literal())), literal())) for _ in range(12)))
    worlds = [set(rng.sample("abcdefgh", 4)) for _ in range(size)]
    return lambda: [holds(rule, facts) for facts in worlds]
