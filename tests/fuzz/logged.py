"""Random cycles over the whole language, which log all that they do.

Each program uses a random subset of `FEATURES`, since a fault often needs a feature to be absent.
Every variable holds an int. Every member returns at `n <= 0` and passes on a smaller `n`.
"""

import ast
import sys
from dataclasses import dataclass, replace

from fuzz.program import Program, indented

FEATURES = (
    *("branches", "loops", "try", "finally", "groups", "with", "raise", "match", "operators"),
    *("displays", "comprehensions", "consumers", "closures", "state", "tokens", "temporaries"),
    *("loud", "signatures", "dynamic", "generators", "coroutines", "caches", "stores", "division"),
    *("oddities", "escapes", "patching"),
)
RARE_FEATURES = ("unbound", "rebinding", "bad_calls", "stop_iteration", "stubborn", "wrapped")
# These need no call of `support`, so the compiler may treat the program as free of effects.
SILENT_FEATURES = {
    *("branches", "loops", "try", "finally", "match", "operators", "comprehensions", "consumers"),
    *("closures", "signatures", "generators", "caches", "unbound", "stores", "division"),
}
SIGNATURES = (
    "n, a=1, p=None",
    "n, /, a=1, p=None",
    "n, a=1, p=None, *rest, k=2",
    "n, a=1, p=None, **options",
)
ERRORS = ("KeyError", "ValueError", "Exception", "(KeyError, OSError)", "LookupError")


@dataclass(frozen=True)
class Member:
    name: str
    kind: str
    signature: str
    cache: str


@dataclass(frozen=True)
class Place:
    """What the code being written may contain."""

    member: Member
    depth: int
    variables: tuple[str, ...] = ("n", "a", "x", "y")
    calls: bool = True
    suspends: bool = True
    assigns: bool = True
    in_loop: bool = False
    jumps: bool = True

    def deeper(self, **changes):
        return replace(self, depth=self.depth - 1, **changes)

    def nested(self, *variables):
        """Inside a lambda or a comprehension."""
        return self.deeper(variables=(*self.variables, *variables), suspends=False, assigns=False)


class Expressions:
    def __init__(self, rng):
        self.rng = rng
        density = rng.choice((0.12, 0.25, 0.5))
        self.features = {feature for feature in FEATURES if rng.random() < density}
        self.features |= {feature for feature in RARE_FEATURES if rng.random() < 0.07}
        self.is_silent = rng.random() < 0.35
        if self.is_silent:
            self.features &= SILENT_FEATURES
        elif rng.random() < 0.2:
            self.features |= {"tokens", rng.choice(("temporaries", "raise", "division"))}
        self.layout = rng.choice(("module", "module", "class", "nested"))
        self.members = []
        self.calls_left = 0
        self.serial = 0

    def tag(self):
        self.serial += 1
        return self.serial

    def choose(self, options):
        """One of the (feature, choice) pairs. A feature is a name, or simply true or false."""
        return self.rng.choice(
            [
                choice
                for feature, choice in options
                if (feature in self.features if isinstance(feature, str) else feature)
            ]
        )

    def fill(self, template, place, **holes):
        """Replace each $letter, from the left. `holes` gives further letters as functions."""
        holes = {
            "e": lambda: self.expression(place.deeper()),
            "c": lambda: self.call(place.deeper()),
            "b": lambda: self.condition(place.deeper()),
            "i": lambda: self.expression(place.nested("i"), eager=True),
            "j": lambda: self.expression(place.nested("i", "j"), eager=True),
            "s": lambda: self.iterable(place.deeper(assigns=False)),
            "v": lambda: self.rng.choice(("x", "y", "a")),
            "t": self.tag,
            **holes,
        }
        head, *parts = template.split("$")
        return head + "".join(f"{holes[part[0]]()}{part[1:]}" for part in parts)

    def expression(self, place, eager=False):
        if self.rng.random() < (0.7 if eager else 0.3) and place.calls and self.calls_left > 0:
            return self.call(place)
        if place.depth <= 0 or self.rng.random() < 0.25:
            return self.atom(place)
        kind = place.member.kind if place.suspends else ""
        template = self.choose(
            [
                *((True, text) for text in ("log($t, $e)", "log($t, $e)", "($e + $e)")),
                (True, self.rng.choice(("($e - $e)", "($e * $e % 11)", "($e ^ $e)"))),
                ("branches", "($e if $b else $e)"),
                ("branches", self.rng.choice(("($e and $e)", "($e or $e)", "($e and $e or $e)"))),
                ("operators", self.rng.choice(("($e < $e <= $e)", "(not $e)", "(-$e)"))),
                ("operators", "($v := $e)" if place.assigns else "($e in ($e, $e))"),
                ("displays", self.rng.choice(DISPLAYS + TEMPLATES)),
                ("comprehensions", self.rng.choice(COMPREHENSIONS)),
                ("consumers", self.rng.choice(CONSUMERS)),
                ("closures", self.rng.choice(LAMBDAS)),
                ("state", self.rng.choice(("bump($e)", "L[$e % 3]", "num([S.left, $e, G])"))),
                ("loud", self.rng.choice(("Loud($e)", "Loud($e)", "num(f'{Loud(n)}{n}')"))),
                ("stores", "M[$e % 3]"),
                ("tokens", self.rng.choice(WAITING)),
                ("division", "(6 // ($e % 4))"),
                ("oddities", self.rng.choice(ODD_EXPRESSIONS)),
                ("raise", "boom($t, $b)"),
                ("stop_iteration", "boom($t, $b, StopIteration)"),
                (kind == "generator", "((yield $e) or 0)"),
                (kind == "coroutine", "(await Pause($e))"),
            ]
        )
        return self.fill(template, place)

    def atom(self, place):
        return self.choose(
            [
                (True, str(self.rng.randrange(4))),
                (True, self.rng.choice(place.variables)),
                (True, self.rng.choice(place.variables)),
                (True, f"log({self.tag()}, {self.rng.choice(place.variables)})"),
                ("state", self.rng.choice(("G", "S.left", "L[0]", "bump(1)"))),
                ("unbound", self.rng.choice(("u", "x"))),
            ]
        )

    def condition(self, place):
        tests = ("n == 1", "n % 2", "n > 1", "$e % 2", "$e > 1", "$e", "not $e % 3")
        return self.fill(self.rng.choice(tests), place)

    def iterable(self, place):
        if generators := self.callable_members(place, "generator"):
            return self.invocation(self.rng.choice(generators), place)
        texts = ("range(2)", "(1, 2)", "[$e, $e]", "range($e % 3)", "()")
        texts += ("{1: 2, 0: 3}", "range(n % 3)") if self.is_silent else ("Items($t, 2)",)
        return self.fill(self.rng.choice(texts), place)

    def callable_members(self, place, kind):
        if not place.calls or self.calls_left <= 0:
            return []
        return [member for member in self.members if member.kind == kind]

    def call(self, place):
        """An int from a recursive call, of whatever kind the callee is."""
        if not place.calls or self.calls_left <= 0:
            return self.atom(place)
        callee = self.rng.choice(self.members)
        text = self.invocation(callee, place)
        delegates = place.suspends and place.member.kind == callee.kind
        if callee.kind == "coroutine":
            return f"(await {text})" if delegates else f"num(play({text}, '*'))"
        if callee.kind == "function":
            return text
        if delegates:
            return f"((yield from {text}) or 0)"
        return self.rng.choice(("sum({})", "next({}, 0)", "num(list({}))")).format(text)

    def invocation(self, callee, place, token="p"):
        self.calls_left -= 1
        name = callee.name
        if self.layout == "class":
            targets = [(True, f"self.{name}"), ("dynamic", f"getattr(self, '{name}')")]
            targets += [("dynamic", f"self.other.{name}"), ("dynamic", f"log($t, self).{name}")]
        else:
            targets = [(True, name), ("dynamic", f"TABLE['{name}']")]
            targets += [("dynamic", f"({name} if $b else TABLE['{name}'])")]
        arguments = [(True, "$n"), (True, "$n, $e"), (True, "$n, $e"), (True, "$n, a")]
        arguments += [("signatures", text) for text in ("$n, a=$e", "*[$n, $e]", "$n, **{'a': $e}")]
        arguments += [("signatures", "$n, $e, None, $e, k=$e")] * ("rest" in callee.signature)
        arguments += [("signatures", "$n, z=$e, a=$e")] * ("options" in callee.signature)
        arguments += [("signatures", "a=$e, n=$n")] * ("/" not in callee.signature)
        arguments += [("tokens", f"$n, $e, {name}") for name in ("p", "t")]
        arguments += [("bad_calls", self.rng.choice(("", "$n, $e, a=$e", "$n, *$e")))]
        chosen = self.choose(arguments) if token == "p" else f"$n, a, {token}"
        smaller = ("n - 1", "n - 1", "n - 1", "n - 2", "n // 2", "log('n', n - 1)")
        return self.fill(
            f"{self.choose(targets)}({chosen})", place.deeper(), n=lambda: self.rng.choice(smaller)
        )


DISPLAYS = (
    *("num([$e, $e])", "num(($e, *$s, $e))", "num({$e: $e, $e: $e})", "num({$e, $e})"),
    *("num({**{1: $e}, 2: $e})", "pick($e, k=$e)", "pick(k=$e, *[$e])", "pick(*$s, $e)"),
    *("[$e, $e][$e % 2]", "num([1, 2, 3][$e:$e])", 'num("%s %s" % ($e, $e))'),
)
# Before 3.12 an f-string cannot hold its own kind of quote.
TEMPLATES = ("num(f'{ $e}|{ $e!r:>{ $e % 3}}')",) if sys.version_info >= (3, 12) else ()
COMPREHENSIONS = (
    *("num([$i for i in $s])", "num({$i for i in $s if $i})", "num({$i: $i for i in $s})"),
    *(
        "num([$j for i in $s for j in range(i % 3) if $j])",
        "num([x + $i for i in $s for x in (1,)])",
    ),
    "num([[$j for j in (1, 2)] for i in $s])",
    "num([late() for late in [lambda: $i for i in $s]])",
)
CONSUMERS = (
    *(f"num({name}($i for i in $s))" for name in ("sum", "any", "all", "sorted", "list", "set")),
    *("sum(($i for i in $s), $e)", "num(sum($i / 10 for i in $s))", "num(tuple($i for i in $s))"),
    *("max(($i for i in $s), default=$e)", "min($i for i in (1, 2))", "max($e, $e)"),
    *("next(($i for i in $s if $i), $e)", "num(dict((i, $i) for i in $s))"),
    *("num(','.join(str($i) for i in $s))", "sum(map(lambda i: $i, $s))"),
    *("max((1, 2), key=lambda i: $i)", "num(sorted(($i for i in $s), key=num))"),
    "functools.reduce(pick, ($i for i in $s), $e)",
    "functools.reduce(lambda i, j: $j, $s, $e)",
    *("num(sorted($s, key=lambda i: $i))", "sum(map(num, filter(None, ($i for i in $s))))"),
    "any(itertools.chain.from_iterable(map(lambda i: [$i, i], $s)))",
)
# In each, an object with a finaliser waits for a call.
WAITING = (
    *("len([Token('waiting'), $c])", "(Token('waiting'), $c, Token('waiting'))[1]"),
    *("pick(Token('waiting'), $c)", "len([$i for i in (Result(1), Result(2))])"),
    *("(Result(1) + $c)", "sum(Result($i) for i in (1, 2))"),
)
LAMBDAS = ("(lambda: $i)()".replace("lambda", "lambda i=1"), "(lambda i: $i)($e)")
LAMBDAS += ("apply(lambda i: $i, $e)",)


class Programs(Expressions):
    def block(self, place):
        lines = []
        for _ in range(self.rng.choice((1, 1, 2, 3))):
            lines += self.statement(place)
        return lines

    def statement(self, place):
        simple = [(True, text) for text in ("$v = $e", "$v = $c", "$c", "log($t, $e)", "$v += $c")]
        kind = place.member.kind if place.suspends else ""
        options = [
            *simple,
            ("operators", self.rng.choice(("x, y = $e, $c", "x = y = $c", "x, *_ = $c, $e"))),
            ("state", self.rng.choice(("G += $c", "S.left += $c", "L[$e % 3] = $c", "L[0] -= $c"))),
            ("state", "log($t, S).left, L[$c % 3] = $e, $e"),
            ("raise", self.rng.choice(RAISES)),
            (
                "stores",
                self.rng.choice(("M[$e % 3] = $c", "M[$e % 3] += $c", "M[0], x = $e, M[0]")),
            ),
            ("oddities", self.rng.choice(ODD_STATEMENTS)),
            ("escapes", self.rng.choice(ESCAPES)),
            ("groups", "if $b:\n    raise group($t)"),
            ("unbound", self.rng.choice(("u = $e", "if $b:\n    del x"))),
            ("tokens", self.rng.choice(("t = Token('t')", "w = Token('w')", "t = None", "w = t"))),
            ("tokens", "t = Token('t')\n$c\ndel t\nlog($t)\nt = None"),
            ("tokens", "m = mark()\n$c\nalive_since(m)"),
            ("tokens", "log($t)" if "temporaries" in self.features else "p = t"),
            ("temporaries", "$v = $T"),
            ("rebinding", self.rng.choice(("rebind($e)", "if n == 1:\n    rebind(1)"))),
            (place.in_loop, self.rng.choice(("if $b:\n    break", "if $b:\n    continue"))),
            (place.jumps, self.rng.choice(("if $b:\n    return $e", "if $b:\n    return $c"))),
            *[(kind == "generator", text) for text in YIELDS],
            (kind == "coroutine", "await Pause($e)"),
        ]
        if place.depth > 1:
            options += [
                *((feature, self.rng.choice(texts)) for feature, texts in COMPOUND.items()),
                *((feature, self.rng.choice(texts)) for feature, texts in COMPOUND.items()),
                (kind == "coroutine", "async with Manager($t, $b) as $v:\n$B"),
                (kind == "coroutine", "async for $v in Items($t, 2):\n$L"),
                (bool(self.callable_members(place, "generator")), "for $v in $s:\n$L"),
            ]
        return self.fill(self.choose(options), place, **self.blocks(place)).splitlines()

    def blocks(self, place):
        def suite(levels=1, **changes):
            def write():
                lines = self.block(place.deeper(**changes))
                for _ in range(levels):
                    lines = indented(lines)
                return "\n".join(lines)

            return write

        def with_temporary():
            functions = self.callable_members(place, "function")
            if not functions:
                return "0"
            return self.invocation(self.rng.choice(functions), place, "Token('temporary')")

        # Suspending there would ignore GeneratorExit.
        may_suspend = place.suspends and "stubborn" in self.features
        return {
            "B": suite(),
            "C": suite(2),
            "L": suite(in_loop=True),
            "F": suite(suspends=may_suspend, jumps=place.jumps),
            "G": suite(jumps=False, in_loop=False),
            "E": lambda: self.rng.choice(ERRORS),
            "T": with_temporary,
            "W": lambda: f"k{place.depth}",
            "N": lambda: self.expression(place.nested(), eager=True),
            "Y": lambda: "x" if self.rng.random() < 0.5 else "y",
        }

    def definition(self, member):
        self.calls_left = self.rng.choice((1, 2, 2, 3, 4))
        place = Place(member, self.rng.choice((2, 3, 3, 4)))
        result = "Result({})" if "tokens" in self.features and self.rng.random() < 0.4 else "{}"
        body = ["global G"] * ("state" in self.features)
        body += [f"x, y = log({self.tag()}, n), a"]
        body += [f"num({name})" for name in ("rest", "options") if name in member.signature]
        body += ["if n > 2:", "    u = 1"] * ("unbound" in self.features)
        body += [self.rng.choice(("t = None", "t = Token('t')"))] * ("tokens" in self.features)
        base = replace(place, depth=2, calls=False)
        body += ["if n <= 0:", *indented(self.block(base) if self.rng.random() < 0.5 else [])]
        body += ["    yield a"] * (member.kind == "generator")
        body += [f"    return {result.format(self.expression(base))}"]
        body += self.block(place) + self.block(place)
        if self.rng.random() < 0.4:
            body += [f"return {self.call(place)}"]
        elif self.is_silent:
            body += [f"return 3 * x + {self.expression(place, eager=True)} + 5 * y - a"]
        else:
            body += [f"return {result.format(self.expression(place, eager=True))}"]
        decorators = ["@unrecurse", member.cache] if member.cache else ["@unrecurse"]
        if self.rng.random() < 0.15:
            decorators.reverse()
        if "wrapped" in self.features and self.rng.random() < 0.5:
            decorators.insert(self.rng.randrange(2), "@traced")
        keyword = "async def" if member.kind == "coroutine" else "def"
        parameters = "self, " * (self.layout == "class") + member.signature
        return [*decorators, f"{keyword} {member.name}({parameters}):", *indented(body)]

    def member(self, name):
        kind = self.choose(
            [(True, "function"), *[("generators", "generator"), ("coroutines", "coroutine")] * 2]
        )
        caches = ("cache", "lru_cache(maxsize=2)", "lru_cache(None, typed=True)", "lru_cache(0)")
        cached = "caches" in self.features and kind == "function" and self.rng.random() < 0.7
        signature = self.rng.choice(SIGNATURES) if "signatures" in self.features else SIGNATURES[0]
        return Member(name, kind, signature, f"@functools.{self.rng.choice(caches)}" * cached)

    def program(self):
        self.members = [self.member(name) for name in "fgh"[: self.rng.choice((1, 1, 1, 2, 2, 3))]]
        lines = [line for member in self.members for line in self.definition(member)]
        names = [member.name for member in self.members]
        table = f"TABLE = {{{', '.join(f'{name!r}: {name}' for name in names)}}}"
        extras = [table] * ("dynamic" in self.features)
        if "rebinding" in self.features:
            extras += self.rebinder()
        if self.layout == "class":
            lines = ["class C:", *indented(lines), *self.instances()]
        elif self.layout == "nested":
            exports = ", ".join(names) + ","
            lines = ["def make():", *indented([*lines, *extras, f"return {exports}"])]
            lines.append(f"{exports} = make()")
        else:
            lines += extras
        prelude = [text for feature, text in PRELUDES.items() if feature in self.features]
        text = "\n".join([*prelude, *lines])
        if self.is_silent:
            text = ast.unparse(Silencer().visit(ast.parse(text)))
        probes = list(self.probes())
        if "patching" in self.features and self.layout == "module":
            # Converted source trusts a function's own name.
            calling = [node for node in ast.parse(text).body if getattr(node, "name", "") in names]
            partners = [node.name for node in calling if not _names_itself(node)]
            probes[2:2] = [f"spy_on('{name}')" for name in partners[:1]]
        return Program(text, tuple(probes))

    def rebinder(self):
        swap = ["f = ORIGINAL if flag % 2 == 0 else traced(ORIGINAL)"]
        if self.layout == "class":
            return ["ORIGINAL = C.f", "def rebind(flag):", *indented(["C." + swap[0]])]
        scope = "nonlocal" if self.layout == "nested" else "global"
        return ["ORIGINAL = f", "def rebind(flag):", *indented([f"{scope} f", *swap])]

    def instances(self):
        override = ["def f(self, *args, **kwargs):", "    log('override')"]
        override += ["    return super().f(*args, **kwargs)"]
        lines = ["class D(C):", *indented(override), "c, d = C(), D()", "c.other, d.other = d, c"]
        lines = lines if "dynamic" in self.features else ["c = C()"]
        return lines + (self.rebinder() if "rebinding" in self.features else [])

    def probes(self):
        for depth in (1, 2, 3, self.rng.choice((3, 4))):
            member = self.rng.choice(self.members)
            name = "c." * (self.layout == "class") + member.name
            odd = self.rng.choice((", Loud(2)", ", Loud(2)", ", True", ", 2.0"))
            argument = self.choose(
                [(True, ""), (True, ", 2"), ("loud", odd), (self.is_silent, odd)]
            )
            text = f"{name}({depth}{argument})"
            if member.kind != "function":
                script = "".join(self.rng.choices("nnnnssshkvxc", k=self.rng.randrange(7)))
                text = f"play({text}, '{self.rng.choice(('*', script, script + '*'))}')"
            yield text
            if "stores" in self.features:
                yield "M"
            if "escapes" in self.features:
                yield "[LATE.pop()() for _ in LATE[:9]]"
            if member.cache and not self.features & {"wrapped", "rebinding", "patching"}:
                yield f"tuple({name}.cache_info())"


def _names_itself(function):
    return any(getattr(node, "id", None) == function.name for node in ast.walk(function))


class Silencer(ast.NodeTransformer):
    def visit_Call(self, node):
        self.generic_visit(node)
        name = getattr(node.func, "id", "")
        if name == "log":
            return node.args[1] if node.args[1:] else ast.Constant(0)
        if name == "num":
            return ast.parse(f"len(repr({ast.unparse(node.args[0])}))", mode="eval").body
        return node


ODD_EXPRESSIONS = (
    *("(lambda i=$e, *, j=$e: i - j)()", "log($t, Pair($e, $e)).right", "pick(**{'k': $e}, j=$e)"),
    *("num([*$s, $e, *$s])", "($e if $e else $e if $e else $e)", "int($e == $e != $e is not None)"),
    *("num([(i, j) for i, j in zip($s, [$e, $e])])", "num(list(enumerate($i for i in $s)))"),
    *("num([$e][::$e or 1])", "log($t, [1, 2]).count($e)", "num(list(filter(lambda i: $i, $s)))"),
)
ODD_STATEMENTS = (
    *("x: int = $c", "del [1, 2, 3][$c % 3], log($t, {1: 2})[1]", "x, [y, a] = $e, ($c, $e)"),
    *("for log($t, [0])[$c * 0] in $s:\n    log($t)", "x = log($t, [0])[$c * 0] = y = $e"),
    *("with Manager($t) as log($t, [0])[$c * 0]:\n    log($t)", "import math as module\n$c"),
    "@(log($t, $c), traced)[1]\ndef helper(i=$c):\n    return i\nlog($t, helper())",
    "class Local(($c, Pair)[1]):\n    pass",
    "items = [1, 2]\nfor x in items:\n    items += [$c % 3] * (len(items) < 3)",
    "items = [1]\nitems += [$c, items.append(2)]\nnum(items)",
    "lazy = ($i for i in $s)\n$v = $c\nnum(list(lazy))",
)
ODD_STATEMENTS += ("type Row = int\nlog(Row.__name__, $c)",) * (sys.version_info >= (3, 12))
ESCAPES = (
    *("LATE.append(lambda: (n, x))", "LATE.append(lambda: a)", "LATE.append(lambda i=y: i + n)"),
    "for z in (1, 2):\n    LATE.append(lambda: z)\n    $c",
    "def later():\n    return y, n\nLATE.append(later)",
    "LATE.append((n + x for _ in 'a').__next__)",
)
PRELUDES = {
    "stores": "M = [0, 1, 2]",
    "escapes": "LATE = []",
    "state": "G, S, L = 0, Pair(0, 0), [0, 1, 2]\n"
    "def bump(v):\n    global G\n    G += 1\n    S.left += 2\n    L[0] += 3\n    return v",
    "closures": "@unrecurse\ndef apply(function, value):\n    return function(value)",
}
RAISES = (
    *("if $b:\n    raise KeyError($e)", "if $b:\n    raise ValueError($c) from None"),
    *("if $b:\n    raise OSError($e) from KeyError($c)", "assert $b, $c", "if $b:\n    raise"),
    "boom($t, n <= 1, KeyError)",
)
YIELDS = (
    *("yield $e", "yield from $s", "yield from $s", "$v = (yield $e) or 0"),
    *("for y in $s:\n    yield y", "for z in $s:\n    yield z", "for z in $s:\n    yield z + $e"),
    "try:\n    raise KeyError($t)\nexcept KeyError:\n    for z in $s:\n        yield z",
)
COMPOUND = {
    "branches": ("if $b:\n$B", "if $b:\n$B\nelse:\n$B", "if $b:\n$B\nelif $b:\n$B\nelse:\n$B"),
    "loops": (
        *("for $v in $s:\n$L", "for $v in $s:\n$L\nelse:\n$B"),
        "for x, y in [($e, $e), (1, 2)]:\n$L",
        "$W = 2\nwhile $W and $b:\n    $W -= 1\n$L\nelse:\n$B",
        "$W = 0\nwhile True:\n    $W += 1\n    if $W > 2:\n        break\n$L",
    ),
    "try": (
        *("try:\n$B\nexcept $E:\n$B", "try:\n$B\nexcept $E as error:\n    num(error)\n$B"),
        *("try:\n$B\nexcept $E:\n    log($t)\nelse:\n$B", "try:\n$B\nexcept $E:\n    $v = $t"),
        "try:\n$B\nexcept KeyError:\n    log($t)\n    raise\nexcept Exception:\n$B",
        "try:\n    raise KeyError($t)\nexcept KeyError:\n$B",
        "try:\n$B\nexcept BaseException:\n$F\n    raise",
        "try:\n$B\nexcept (KeyError if $b else ValueError):\n    log($t)",
    ),
    "finally": (
        *("try:\n$B\nfinally:\n$F", "try:\n$B\nfinally:\n    log($t, x)"),
        "try:\n$B\nexcept $E:\n$B\nelse:\n$B\nfinally:\n    log($t)",
    ),
    "groups": (
        "try:\n$B\nexcept* KeyError as error:\n    num(error)",
        "try:\n$B\nexcept* KeyError:\n$G\nexcept* ValueError:\n$G",
    ),
    "with": (
        *("with Manager($t):\n$B", "with Manager($t, $b) as $v:\n$B"),
        "with Manager($t, True), Manager($t, $c, $b):\n$B",
    ),
    "match": (
        "match $e % 3:\n    case 0:\n$C\n    case 1 | 2 if $b:\n$C",
        "match [$e, $e]:\n    case [0, $v]:\n$C\n    case [x, *_] if $b:\n$C\n    case _:\n$C",
        "match Pair($e, ($e, 1)):\n    case Pair(1, (x, _)) | Pair(x, (2, _)):\n$C\n"
        "    case Pair(left=int(y), right=[x, 1]) if $b:\n$C",
        "match {1: $e, 2: $e}:\n    case {1: 0, 2: x}:\n$C\n    case {2: y, **others} if $b:\n"
        "        num(others)",
        "match Loud($e):\n    case 1 | 0:\n$C\n    case (2 | 3) as x if $b:\n$C",
    ),
    "closures": (
        "def inner(i=$e):\n    return i + $N\n$B\nlog($t, inner())".replace("$B", "if 1:\n$B"),
        "def setter(i):\n    nonlocal x\n    x += i\n    return $N\nlog($t, x + setter($e) + x)",
        "late = lambda: x + y\n$v = $c\nlog($t, late())",
        "class Local:\n    value = $N\nlog($t, Local.value)",
    ),
}


def logged_program(rng):
    """A few choices do not combine, such as `yield` in some f-strings; draw again then."""
    while True:
        try:
            program = Programs(rng).program()
            compile(program.body, "<fuzz>", "exec")
        except SyntaxError:
            continue
        return program
