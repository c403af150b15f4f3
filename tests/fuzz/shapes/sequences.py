"""Lists, and documents of lists and dicts."""

RULES = {
    "end": ["==", ">="],
    "along": [
        *("xs[i] <op> f(xs, i + 1)", "f(xs, i + 1) <op> xs[i]", "<best>(xs[i], f(xs, i + 1))"),
        *("xs[0] <op> f(xs[1:])", "f(xs, i + 2) + xs[i] if xs[i] else f(xs, i + 1)"),
        *("<best>(f(xs, i + 1), xs[i])", "<best>(f(xs, i + 1), xs[i] + f(xs, i + 2))"),
    ],
    "split": ["pivot, *rest = xs", "pivot, rest = xs[0], xs[1:]", "*rest, pivot = xs"],
    "json": [
        *("<value>", "{'a': [1, {'b': <value>}], 'c': <seq>}", "[[<value>, []], {}, (1, [2])]"),
        *("Mapping(a=[<value>], b=Mapping(c=1))", "[{1: 2}, LoudList([[1], {'k': 2}])]"),
        *("[[[[[<json>], 1]], {'k': <json>}]]", "[Impostor(), [Impostor()]]"),
    ],
    "sequence": ["list", "(list, tuple)", "list | tuple"],
    "items": [
        *("[f(item) for item in v]", "list(map(f, v))", "tuple(f(i) for i in v if i)"),
        *("<consumer>(f(i) for i in v)", "1 + max(map(f, v), default=0)"),
    ],
    "entries": ["{k.upper(): f(item) for k, item in v.items()}", "sum(f(i) for i in v.values())"],
    "gather": [
        "out += f(item)",
        "out.extend(f(item))",
        "out = f(item) + out",
        "out.append(f(item))",
    ],
}

INDEXED = """
<plain> f(xs, i=0):
    if i <end> len(xs):
        return <constant>
    return <along>
# probe: f(<seq>)
# probe: f(<seq>, <few>)
"""
QUICKSORT = """
<plain> f(xs):
    if not xs:
        return []
    <split>
    return f([x for x in rest if x < pivot]) + [pivot] + f([x for x in rest if x <compare> pivot])
# probe: f(<seq>)
"""
HALVES = """
<plain> f(xs, low, high):
    if high - low <= 1:
        return xs[low]
    middle = (low + high) // 2
    return <best>(f(xs, low, middle), f(xs, middle, high)) <op> <constant>
# probe: f(<seq>, <small>, <few>)
# probe: f(xs := <seq>, 0, len(xs))
"""
MATCH = """
<plain> f(xs):
    match xs:
        case []:
            return <constant>
        case [x] if x:
            return x
        case [x, *rest]:
            return x <op> f(rest)
# probe: f(<seq>)
"""
LOOKALIKES = """
class Mapping(dict):
    pass

class Impostor:
    __class__ = list
    def __iter__(self):
        return iter([1, [2]])
"""
DOCUMENT = f"""{LOOKALIKES}
<plain> f(v):
    if isinstance(v, dict):
        return <entries>
    if isinstance(v, <sequence>):
        return <items>
    return v
# probe: f(<json>)
"""
FLATTEN = f"""{LOOKALIKES}
<plain> f(v):
    if not isinstance(v, <sequence>):
        return [v]
    out = []
    for item in v:
        <gather>
    return out
# probe: f(<json>)
"""
DISPATCH = f"""{LOOKALIKES}
@unrecurse
@functools.singledispatch
def f(v):
    return v
@f.register(list)
<plain> _(v):
    return <items>
@f.register(dict)
<plain> _(v):
    return f(list(v.values()))
# probe: f(<json>)
# probe: f.register(int, str) and f(<json>)
"""

SHAPES = [INDEXED, QUICKSORT, HALVES, MATCH, DOCUMENT, DOCUMENT, FLATTEN, DISPATCH]
