"""Deep recursion in methods, and over collections that the calls share."""

from unrecurse import unrecurse


class Graph:
    def __init__(self, edges):
        self.edges = edges
        self.seen = set()
        self.order = []

    @unrecurse
    def explore(self, vertex):
        self.seen.add(vertex)
        for neighbour in self.edges[vertex]:
            if neighbour not in self.seen:
                self.explore(neighbour)
        self.order.append(vertex)


def work_explore(size=100_000):
    edges = [[max(i - 1, 0), min(i + 1, size - 1)] for i in range(size)]

    def job():
        graph = Graph(edges)
        graph.explore(0)
        return graph.order

    return job


class Cell:
    def __init__(self, value, rest):
        self.value = value
        self.rest = rest


def cells(values):
    head = None
    for value in reversed(values):
        head = Cell(value, head)
    return head


@unrecurse
def gather(cell, out):
    if cell is None:
        return out
    out.append(cell.value)
    return gather(cell.rest, out)


def work_gather(size=200_000):
    head = cells(range(size))
    return lambda: gather(head, [])


@unrecurse
def length(cell):
    return 0 if cell is None else 1 + length(cell.rest)


def work_length(size=200_000):
    head = cells(range(size))
    return lambda: length(head)


@unrecurse
def weight(parts, part):
    return 1 + sum(weight(parts, inner) for inner in parts[part])


def work_assembly(size=2_000):
    parts = [[i + 1] for i in range(size)] + [[]]
    return lambda: [weight(parts, 0) for _ in range(20)]


@unrecurse
def harmonic(n):
    if n == 0:
        return 0.0
    return harmonic(n - 1) + 1 / n


def work_harmonic(size=200_000):
    return lambda: harmonic(size)


@unrecurse
def index_of(items, wanted, start=0):
    if start == len(items):
        return -1
    if items[start] == wanted:
        return start
    return index_of(items, wanted, start + 1)


def work_index_of(size=200_000):
    items = list(range(size))
    return lambda: index_of(items, size - 1)
