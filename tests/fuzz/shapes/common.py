"""The rules and definitions that any shape may use."""

PRELUDE = """
K = <k>

ONE = Loud(1)
"""

RULES = {
    "k": ["2", "2", "0.5", "Loud(1)"],
    "op": ["+", "+", "+", "*", "-", "^", "|", "&"],
    "compare": ["<", "<=", ">", ">=", "==", "!="],
    "best": ["max", "min"],
    "consumer": ["sum", "sum", "sum", "any", "all", "max", "min"],
    "small": ["0", "1", "1", "2", "3", "-1"],
    "constant": ["<small>", "<small>", "<small>", "<small>", "0.1", "True", "K"],
    "cache": ["@functools.cache", "@functools.cache", "@functools.lru_cache(<size>)"],
    "size": ["None", "maxsize=None", "2", "maxsize=128", "None, typed=True"],
    "def": ["<plain>", "<plain>", "<cached>"],
    "plain": ["@unrecurse\ndef"],
    "cached": ["@unrecurse\n<cache>\ndef"],
    # Parts of a function of `n`
    "stop": [
        "n == 0",
        "n <= 0",
        "n < 2",
        "n <= 1",
        "not n",
        "n < 1",
        "n == 1",
        "0 >= n",
        "n < 3",
        "n in (0, 1)",
        "n - 1 in [-2, 0, -1]",
        "n == 0 or n == 1",
    ],
    "go": ["n", "n > 0", "n != 0", "n >= 2", "n > 1", "n not in (0, 1, 2)"],
    "less": ["n - 1", "n - 1", "n - 1", "n - 2", "n // 2", "n - 3", "n >> 1"],
    "term": [
        "n",
        "n",
        "<constant>",
        "(n <op> <small>)",
        "n % 3",
        "n * n",
        "6 // (n - 3)",
        "(<small> if n <compare> <small> else n // -2)",
        "(n == 1 or n > 2)",
    ],
    "aterm": ["a", "a", "<term>", "(a <op> <term>)", "(<term> <op> a)", "(a + n) % 7"],
    "f1": ["f(<less>)"],
    "rec1": [
        *("<term> <op> <f1>", "<f1> <op> <term>", "<f1> <op> <f1>", "<f1> + <f1> + <term>"),
        *("(<f1> <op> <term>) % 1009", "<best>(<f1>, <term>)", "1 + <best>(<f1>, <f1>)", "<f1>"),
        *("<term> + <small> * <f1>", "<f1> if n % 2 else <term> <op> <f1>", "<f1> or <f1>"),
        *("<consumer>(f(i) for i in <range>)", "<term> + <consumer>([f(i) for i in <range>])"),
        *("not <f1>", "f(n - 1) + f(n - 2) + f(n - 3)", "f(n - 1) + f(n - 2)", "n * f(n - 1)"),
        *("-<f1>", "<best>(<term>, <f1>) + <term>", "sum(f(i) * f(n - 1 - i) for i in range(n))"),
        "<best>(f(n - i) + <term> for i in (1, 2, 3) if i <= n)",
    ],
    "range": ["range(n)", "range(n)", "range(n - 1)", "range(1, n, 2)", "range(n - 1, -1, -1)"],
    # Arguments
    "int": [
        *("0", "1", "2", "3", "5", "8", "11", "-1", "-4", "True", "False", "4.0", "2.5"),
        *("Sub(5)", "Loud(4)", "None", "'3'", "33", "70", "257", "600", "6", "7", "Trap(5)"),
    ],
    "few": ["0", "1", "2", "3", "4", "5", "6", "-1", "True", "3.0", "Sub(4)", "Trap(4)"],
    "value": ["0", "1", "3", "-2", "0.1", "1e16", "True", "Loud(2)", "'s'", "[1]", "2**70", "-0.0"],
    "number": ["<small>", "<small>", "<small>", "5", "1.0", "<value>"],
    "seq": [
        *("[]", "[3, 1, 2]", "(5, 4, 4, 9)", "[<value>, <value>, <value>]", "LoudList([2, 1, 3])"),
        *("list(range(9))", "[1, 2, <value>, 1.0, 0]", "'abca'", "[i % 7 for i in range(270)]"),
        *("[0.1, 1e16, -1e16, 0.3]", "[2, float('nan'), 1, 3]", "[Loud(3), 1, Loud(2), 5]"),
        "[1, True, 1.0, 0, False, -0.0, 1]",
    ],
    # Each makes a name mean something else between two probes.
    "rebinding": [
        "global K\nK = <value>",
        "global f\nf = traced(f)",
        "global sum, max, min, len\nsum = max = min = pick\nlen = lambda v: 2",
        "global range, any, isinstance\nrange = lambda *v: [0]\nany = all\nisinstance = pick",
        "f.__defaults__ = (2,) * len(getattr(f, '__defaults__', None) or ())",
    ],
}
