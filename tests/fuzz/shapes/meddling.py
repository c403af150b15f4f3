"""Programs that change what machine code has cached, and finalisers that call back into it."""

RULES = {
    "use": [
        *("node.size", "node.size", "node.name()", "node.name()", "node.shared", "NODE.size"),
        *("isinstance(node, Base)", "getattr(node, 'size', n)", "Node().size", "Node.shared"),
        *("K", "K", "len('ab')", "len('ab')", "max(n, 2)", "sum(i + n for i in range(2))"),
        *("helper(n)", "helper(n)", "helper(n, b=2)", "isinstance(n, (str, int))"),
    ],
    "store": ["pass", "pass", "node.size += 1", "node.size = n + 5000", "node.other = n"],
    # CPython gives the globals a version only once a name has been read often.
    "turns": ["2", "3", "70"],
    "change": [
        *("Base.name = lambda self: 'patched'", "Node.name = seven", "del Node.name"),
        *("Node.size = property(seven, seven)", "del Node.size", "Base.shared = 'changed'"),
        *("NODE.name = seven", "NODE.name = seven", "del NODE.name", "NODE.shared = 'own'"),
        *("Node.__setattr__ = seven", "Node.__getattribute__ = lambda self, name: seven"),
        *("vars(NODE).update(size=40)", "NODE.__dict__ = {'size': 50}", "del NODE.size"),
        *("Node.__bases__ = (Other,)", "NODE.__class__ = Other", "Node.__init__ = Other.reset"),
        *("K = <value>", "del K", "len = max = seven", "len = max = seven", "del len, max"),
        *("sum = list", "isinstance = seven", "range = lambda stop: [stop]", "helper = seven"),
        "globals().update(dict.fromkeys(map(str, b'enough new keys to move the table')))",
        *("helper.__defaults__ = (100,)", "helper.__defaults__ = None", "f = traced(f)"),
        *["helper.__code__ = (lambda a, b=0: 'replaced').__code__"] * 2,
    ],
    "meddler": [
        *["run(changes[n % 4])"] * 3,
        "Ghost(changes[n % 4])",
        "ghost = Ghost(changes[n % 4])",
        "node.ghost = ghost = Ghost(changes[n % 4])",
    ],
    "changes": ['("<change>", "<change>", "<change>", "<change>")'],
    "deed": [
        *("log('inner', f(<small>, None))", "log('inner', f(<small>, None))", "f(300, None)"),
        *("ITEMS.clear()", "ITEMS.append(1)", "ITEMS[:] = range(40)", "TABLE.clear()"),
        *("TABLE.update(dict.fromkeys(range(20)))", "BOX.left = None", "del BOX.left"),
        *("log('sees', (ITEMS, TABLE, BOX))", "f = traced(f)", "f.cache_clear()"),
    ],
    "depth": ["1", "2", "3"],
    "ghost": ["(deed and Ghost(deed))"],
    # A variable holds what is stored, as CPython lets go of it sooner once the store is warm.
    "haunt": [
        *("t = <ghost>", "t = <ghost>\nt = n + 5000", "<ghost>", "ITEMS[:1] = [<ghost>]"),
        *(
            "ITEMS.append(<ghost>)\nITEMS[-1] = n * 5000",
            "TABLE[0] = t = <ghost>",
            "TABLE.pop(0, 0)",
        ),
        *("BOX.left = t = <ghost>", "BOX.left = n * 0.5", "TABLE[0] = n + 5000", "del ITEMS[:1]"),
        "for t in [<ghost>, <ghost>]:\n    ITEMS[:1] = [n]",
        "for i, t in enumerate(ITEMS):\n    ITEMS[i] = t = <ghost> if i < 1 else i\n"
        "    if i > 2:\n        break",
        "try:\n    [<ghost>, 1 // (n % 2)]\nexcept ZeroDivisionError:\n    ITEMS.append(n)",
    ],
    "haunted": [
        *("f(n - 1, deed)", "[<ghost>, f(n - 1, deed)][1]", "f(n - 1, deed, <ghost>)"),
        *("sum(f(n - 1, deed) for _ in [<ghost>])", "n + f(n - 1, deed) + len([<ghost>])"),
    ],
}

CHANGING = """
class Base:
    shared = 'class'
    def name(self):
        return 'base'

class Node(Base):
    def __init__(self):
        self.size = 1

class Other:
    size = shared = 'other'
    def name(self):
        return 'other'
    def reset(self):
        self.other, self.size = 0, 2

def seven(*args, **kwargs):
    return 7

def helper(a, b=1):
    return a + b

NODE = Node()

<plain> f(node, n, changes):
    for _ in range(<turns>):
        try:
            seen = <use>, <use>, <use>
            <store>
        except Exception as error:
            seen = repr(error)
    log(n, seen)
    if n > 0:
        <meddler>
        f(node, n - 1, changes)
    return <use>
# probe: f(NODE, <few>, <changes>)
# probe: f(NODE := Node(), 3, <changes>)
"""
FINALISERS = """
ITEMS, TABLE, BOX = [1], {}, Pair(0, 0)

<def> f(n, deed, held=None):
    <haunt>
    if n <= 0:
        return len(ITEMS)
    r = <haunted>
    <haunt>
    return r + len(TABLE)
# probe: (f(<depth>, "<deed>"), ITEMS.clear(), TABLE.clear(), BOX.__init__(0, 0))
"""

SHAPES = [CHANGING, CHANGING, FINALISERS]
