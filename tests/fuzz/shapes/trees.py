"""Functions of binary trees and linked lists."""

RULES = {
    "child": ["t.left", "t.right"],
    "key": ["t.key", "t.key", "1", "<constant>"],
    "empty": ["t is None", "t is None", "not t"],
    "fold": [
        *("<key> <op> f(<child>)", "f(<child>) <op> <key>", "f(t.left) <op> <key> <op> f(t.right)"),
        *("<key> + <best>(f(t.left), f(t.right))", "<best>(f(t.left), f(t.right)) + <key>"),
        *("f(t.left) or f(t.right) or <key>", "[f(t.left), <key>, f(t.right)]", "f(<child>)"),
        *("<key> + <consumer>(f(c) for c in (t.left, t.right))", "<best>(<key>, f(<child>))"),
        *("<best>(<key>, <best>(f(t.left), f(t.right)))", "<best>(f(t.left), <key>, f(t.right))"),
    ],
    "tree": ["None", "grow(<seq>)", "grow(<seq>)", "grow(<seq>, Odd)", "spine(<seq>)", "5"],
    "visit": [
        *("yield from f(<child>)", "yield t.key", "pass"),
        "for y in f(<child>):\n    yield y",
    ],
    "change": [
        *("t.left, t.right = f(t.right), f(t.left)", "<child> = f(<child>)", "t.key += <key>"),
        *("if t.key == 1:\n    return f(<child>)", "t = Tree(<key>, f(t.left), t.right)"),
    ],
    "depth": ["1", "2", "4", "6"],
    "tick": ["ONE + n", "ONE * 2", "0"],
    "link": [
        *("p", "q", "p and p.next", "p and p.next", "p and p + 1", "held[0]", "None"),
        *("p and p.view", "p and p[0]"),
    ],
    "own": [
        *("t = <link>", "t = <link>", "q = <link>", "p = p and p.next or p", "held[0] = <link>"),
        *("if p: p.next = None", "pass", "pass", "<tick>", "t = [<link>]", "p, q = q or p, p"),
        *("t, q = p or (0, 0)", "for t in p or ():\n    <tick>", "6 // (n - 1)"),
    ],
    "next": ["f(n - 1, <link>)", "f(n - 1, <link>, <link>)", "f(n - 1, p.next, q)"],
    "onward": [
        *("return <next>", "return <next>", "return <next> + <tick>", "return p.key + <next>"),
        *("<next>\nreturn <tick>", "r = <next>\n<tick>\nreturn <next>"),
        "for t in [<link>, <link>]:\n    <next>\n    <tick>\nreturn 1",
    ],
}

TREES = """
class Tree:
    def __init__(self, key, left=None, right=None):
        self.key, self.left, self.right = key, left, right

class Odd(Tree):
    def __getattribute__(self, name):
        log(name)
        return object.__getattribute__(self, name)

def grow(keys, kind=Tree):
    nodes = [(kind if i % 2 else Tree)(key) for i, key in enumerate(keys)]
    for i, node in enumerate(nodes[1:]):
        setattr(nodes[i // 2], "right" if i % 2 else "left", node)
    return nodes[0] if nodes else None

def spine(keys):
    return functools.reduce(lambda rest, key: Tree(key, None, rest), keys, None)

def listed(t):
    nodes = [t]
    for node in nodes:
        nodes += (node.left, node.right) if node and len(nodes) < 40 else ()
    return [node and node.key for node in nodes]
"""
FOLD = f"""{TREES}
<plain> f(t):
    if <empty>:
        return <constant>
    return <fold>
# probe: f(<tree>)
"""
SEARCH = f"""{TREES}
<plain> f(t, key):
    if <empty>:
        return False
    if key == t.key:
        return True
    return f(t.left if key <compare> t.key else t.right, key)
# probe: f(<tree>, <value>)
"""
REBUILD = f"""{TREES}
<plain> f(t):
    if <empty>:
        return None
    <change>
    <change>
    return t
# probe: listed(f(<tree>))
"""
ITEMS = f"""{TREES}
<plain> f(t):
    if t is not None:
        <visit>
        <visit>
        <visit>
        yield <key>
        <visit>
# probe: list(f(<tree>))[:300]
# probe: play(f(<tree>), 'nsk')
# probe: play(f(<tree>), 'nc')
"""
# In a cycle that calls nothing, the operators of the keys tell the time.
LIFETIMES = """
held = [None, None]

<plain> f(n, p, q=None):
    <own>
    if n <= 0 or p is None:
        return <tick>
    <own>
    <own>
    <onward>
# probe: f(<depth>, Link(<depth>))
# probe: f(<depth>, Link(5), Link(2))
"""

SHAPES = [*[FOLD] * 4, SEARCH, REBUILD, ITEMS, *[LIFETIMES] * 5]
