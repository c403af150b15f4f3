"""Walks that fill a list, set or dict, which may be a subclass that rebinds the walk's names."""

RULES = {
    "list": ["[]", "[]", "[]", "[1, 2]", "Spy()", "LoudList()", "set()"],
    "set": ["set()", "set()", "{2}", "SpySet()", "{}"],
    "dict": ["{}", "{}", "{1: 5}", "SpyDict()"],
    "use": [
        *("out.append(<term>)", "out.append(n)", "out.extend([n, <term>])", "seen.add(<term>)"),
        *("if out:\n    out.pop()", "out.insert(0, <f1>)", "out.append(<f1>)", "seen.discard(n)"),
        *("table[n] = table.get(n, 0) + 1", "table.setdefault(n, <f1>)", "table.pop(n - 1, None)"),
        *("if n in seen:\n    return len(seen)", "out += [n]", "out.extend(f(i) for i in <range>)"),
        *("out.sort(key=meddle)", "out.extend(map(meddle, (n,)))", "seen.update((n, 1))", "<f1>"),
    ],
    "passed": ["out", "out", "out", "<list>", "out[:]"],
    "meddling": ["global f\nf = pick", "global len\nlen = pick", "log(0, value)"],
}

SPIES = """
def meddle(value):
    <meddling>
    return 0

class Spy(list):
    def append(self, item):
        super().append(item + meddle(item))

class SpySet(set):
    def add(self, item):
        super().add(item + meddle(item))

class SpyDict(dict):
    def get(self, key, default):
        return meddle(key)
"""
MODULE = f"""{SPIES}
def reset(*fresh):
    global out, seen, table
    out, seen, table = fresh

<plain> f(n):
    global out
    if <stop>:
        return len(out)
    <use>
    r = <rec1>
    <use>
    return r
# probe: (reset(<list>, <set>, <dict>), f(<few>), out, seen, table)
"""
CLOSURE = f"""{SPIES}
def solve(n, out, seen, table):
    <plain> f(n):
        nonlocal out
        if <stop>:
            return len(seen)
        <use>
        r = <rec1>
        <use>
        return r
    return f(n), out, seen, table
# probe: solve(<few>, <list>, <set>, <dict>)
"""
ARGUMENTS = f"""{SPIES}
<plain> f(n, out, seen):
    if <stop>:
        return out.append(<term>)
    seen.add(n)
    f(<less>, out, seen)
    out.append(len(seen))
    f(<less>, <Passed>, seen)
    seen.discard(<term>)
# probe: (f(<few>, out := <list>, seen := <set>), out, seen)
"""

SHAPES = [MODULE, CLOSURE, ARGUMENTS]
