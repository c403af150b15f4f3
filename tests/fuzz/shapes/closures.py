"""Nested functions, and the variables that they share."""

RULES = {
    "continue": ["k(<aterm>)", "k(a <op> n)", "f(<less>, lambda b: k(a <op> b))", "1 + k(a)"],
    "update": [
        *("pass", "a += 1", "a = <best>(a, n)", "a = <aterm>", "seen.append(n)", "bump()"),
        *("a += <f1>", "seen += [a]", "seen = seen[-2:]", "if n == 2:\n    f = abs"),
    ],
    "graph": [
        *("[[1, 2], [0, 3], [0], [1]]", "{0: (1,), 1: LoudList([0, 2]), 2: []}", "[[1], [5]]"),
        *("[[1, 2], [2], [3, 0], []]", "[[i + 1] for i in range(150)] + [[]]", "[[True], [0.0]]"),
    ],
    "reached": [
        *("f(child)", "if f(child):\n    return True", "order.append(f(child))"),
        *("f(child)\ngraph[node] = ()", "seen = set(seen)\nf(child)"),
    ],
    "choice": [
        "path.append(i)\nf(<less>)\npath.pop()",
        "if i not in path:\n    path.append(i)\n    f(n - 1)\n    del path[-1]",
        "path += [i]\nif f(n - 1):\n    return True\npath = path[:-1]",
    ],
}

CONTINUATION = """
<plain> f(n, k=lambda v: v):
    if <stop>:
        return k(<term>)
    return f(<less>, lambda a: <continue>)
# probe: f(<int>)
# probe: f(<int>, str)
"""
READS = """
def solve(n, a):
    <def> f(n):
        if <stop>:
            return <aterm>
        return <aterm> <op> (<rec1>)
    first = f(n)
    a = <constant>
    return first, f(<few>)
# probe: solve(<int>, <number>)
"""
WRITES = """
def solve(n, a):
    seen = []
    def bump():
        nonlocal a
        a += 2
    <plain> f(n):
        nonlocal a, seen, f
        <update>
        if <stop>:
            return <aterm>
        r = <aterm> + (<rec1>)
        <update>
        return r
    return f(n), a, seen[-20:]
# probe: solve(<few>, <number>)
"""
SIBLINGS = """
def make(a):
    <plain> f(n, other):
        if <stop>:
            return <aterm>
        return other(<less>, f) <op> f(<less>, other) + a
    return f
# probe: make(<number>)(<few>, make(<number>))
"""
TWO_LEVELS = """
<plain> f(n):
    <plain> g(a):
        return <aterm> if a <= 0 else g(a - 1) <op> (<rec1>)
    return <term> if <stop> else g(<small>)
# probe: f(<few>)
"""
SIZES = """
def sizes(graph):
    size = [<constant>] * len(graph)
    <plain> f(node, parent):
        for child in graph[node]:
            if child != parent:
                f(child, node)
                size[node] <op>= size[child]
    f(0, -1)
    return size
# probe: sizes(<graph>)
"""
SEARCH = """
def search(graph):
    seen, order = set(), []
    <plain> f(node):
        nonlocal seen
        seen.add(node)
        for child in graph[node]:
            if child not in seen:
                <reached>
        order.append(node)
        return node == <small>
    return f(0), order
# probe: search(<graph>)
"""
BACKTRACKING = """
def solve(n):
    path, found = [], []
    <plain> f(n):
        nonlocal path
        if <stop>:
            found.append(path[:])
            return sum(path) == 4
        for i in range(<small> + 1):
            <choice>
    return f(n), found[-20:], path
# probe: solve(<few>)
"""

SHAPES = [CONTINUATION, READS, WRITES, SIBLINGS, TWO_LEVELS, SIZES, SEARCH, BACKTRACKING]
