"""What random programs import. Each effect goes to `EVENTS`, with the exception being handled."""

import functools
import itertools
import sys
from dataclasses import dataclass

EVENTS = []
LIVE = set()
# Events that tell when objects die. `compare` allows them some freedom.
FINALISED, ALIVE, HELD = LIFETIMES = "finalised", "alive", "held by a traceback"


def describe(value, depth=0):
    """A text that tells apart all values that a program could tell apart."""
    kind = type(value)
    if depth > 12:
        return "..."
    if isinstance(value, BaseException):
        parts = [describe(value.exceptions if hasattr(value, "exceptions") else _message(value))]
        for link in ("__context__", "__cause__"):
            if getattr(value, link) is not None:
                parts.append(f"{link}={describe(getattr(value, link), depth + 3)}")
        return f"{kind.__name__}({', '.join(parts)}{'!' * value.__suppress_context__})"
    if isinstance(value, dict):
        return f"{kind.__name__}{describe(list(value.items()), depth)}"
    if isinstance(value, list | tuple | set):
        items = [describe(item, depth + 1) for item in value]
        return f"{kind.__name__}[{', '.join(sorted(items) if kind is set else items)}]"
    if isinstance(value, int) and kind is not bool:
        digits = int.__repr__(value) if value.bit_length() < 200 else hex(value)
        return digits if kind is int else f"{kind.__name__}({digits})"
    return kind.__name__ if callable(value) or " at 0x" in repr(value) else repr(value)


def _message(error):
    """Python 3.15 words this error of `sequence * number` anew once it has specialised the code."""
    return str(error).replace(
        "Python int too large to convert to C ssize_t",
        "cannot fit 'int' into an index-sized integer",
    )


def log(tag, value=0):
    error = sys.exception()
    tag = tag if type(tag) in (int, str) else describe(tag)  # shrinking may put any value there
    EVENTS.append((tag, describe(value), *([] if error is None else [describe(error)])))
    return value


def num(value):
    """Log any value, and give a small int that depends on it."""
    log("num", value)
    return sum(EVENTS[-1][1].encode()) % 7


def pick(*args, **kwargs):
    return num((args, kwargs))


def boom(tag, condition, kind=ValueError):
    if condition:
        raise kind(tag)
    return log(tag)


def group(tag):
    return ExceptionGroup(str(tag), [KeyError(tag), ValueError(tag)])


class Token:
    def __init__(self, name):
        self.name = f"{name}@{len(LIVE_ORDER)}"
        LIVE_ORDER.append(self.name)
        LIVE.add(self.name)

    def __del__(self):
        if self.name in LIVE:
            LIVE.remove(self.name)
            EVENTS.append((FINALISED, self.name))


LIVE_ORDER = []


class Result(Token, int):
    """A number with a finaliser, for a function to return."""

    def __new__(cls, value):
        return int.__new__(cls, value)

    def __init__(self, value):
        Token.__init__(self, "result")


class Link(Token):
    """A list that a program can take apart, and extend with `+`, without calling anything."""

    def __init__(self, length, name="outermost"):
        self.key, self.next = Loud(length), Link(length - 1, name) if length else None
        Token.__init__(self, name)

    def __add__(self, other):
        return Link(1, "link")

    @property
    def view(self):
        """Like a row of an array, it is made as it is read, and nothing else holds it."""
        return Link(1, "view")

    def __getitem__(self, index):
        if index > 1:
            raise IndexError(index)
        return self.view


class Ghost(Token):
    """Its finaliser runs a statement in the program."""

    def __init__(self, statement):
        Token.__init__(self, "ghost")
        self.statement = statement

    def __del__(self):
        if self.name in LIVE:
            Token.__del__(self)
            run(self.statement)


def run(statement):
    """Run a statement in the program's module, where the compiler cannot see it."""
    try:
        exec(compiled(statement, "exec"), vars(sys.modules["program"]))
    except Exception as error:
        EVENTS.append(("failed", type(error).__name__))


@functools.cache
def compiled(text, mode):
    return compile(text, "<probe>", mode)


def on_pairs(function, depth, make_values):
    """What `function(depth, a, b)` does for each pair of values, which are made anew each time."""
    outcomes = []
    for first, second in itertools.product(range(len(make_values())), repeat=2):
        a, b = make_values()[first], make_values()[second]
        try:
            outcomes.append(describe(function(depth, a, b)))
        except Exception as error:
            outcomes.append(describe(error))
    return outcomes


def mark():
    return len(LIVE_ORDER)


def alive_since(start):
    EVENTS.append((ALIVE, [name for name in LIVE_ORDER[start:] if name in LIVE]))


class Loud(int):
    """An int that logs its operators, and whose arithmetic is not associative."""

    # Or caches would log how often they compare keys, which CPython does not promise.
    __hash__ = object.__hash__

    def __format__(self, spec):
        return log("format", format(int(self), spec))

    def __bool__(self):
        return log("bool", int(self) != 0)


def _loud_operator(name, wraps):
    def operator(self, other):
        result = getattr(int, name)(self, other)
        log(name, (int(self), other))
        return Loud((result * 3 + 1) % 101) if wraps and result is not NotImplemented else result

    setattr(Loud, name, operator)


for _name in ("add", "radd", "mul", "rmul", "xor", "rxor"):
    _loud_operator(f"__{_name}__", wraps=True)
for _name in ("lt", "le", "gt", "ge", "eq", "ne", "sub", "rsub"):
    _loud_operator(f"__{_name}__", wraps=False)


class Sub(int):
    """An int that stays of its class when counted down."""

    def __sub__(self, other):
        return Sub(int(self) - other)


class Trap(int):
    """An int that calls the program's `change`, if it has one, when it is counted down from 3."""

    def __sub__(self, other):
        if self == 3:
            getattr(sys.modules["program"], "change", tuple)()
        return Trap(int(self) - other)


def spy_on(name):
    """Patch a function of the program, as a test in another file would."""
    program = sys.modules["program"]
    setattr(program, name, traced(getattr(program, name)))


class Items:
    """An iterator that logs each step."""

    def __init__(self, tag, count):
        self.tag, self.count, self.started = tag, count, False

    def __hash__(self):
        """Its place in a set must not depend on its address."""
        return hash(self.tag)

    def __repr__(self):
        """Nor must a text that is made of it."""
        return f"Items({self.tag!r})"

    def __iter__(self):
        # Some releases of CPython ask a comprehension's iterator for its iterator again.
        if not self.started:
            self.started = bool(log(f"iter {self.tag}", 1))
        return self

    def __next__(self):
        self.count = log(f"next {self.tag}", self.count) - 1
        if self.count < 0:
            raise StopIteration
        return self.count

    def __aiter__(self):
        return self

    async def __anext__(self):
        for item in self:
            await Pause(item)
            return item
        raise StopAsyncIteration


class LoudList(list):
    def __iter__(self):
        log("iter")
        return super().__iter__()

    def __getitem__(self, index):
        return super().__getitem__(log("getitem", index))

    def __len__(self):
        return log("len", super().__len__())


class Manager:
    def __init__(self, tag, suppresses=False, fails=False):
        self.tag, self.suppresses, self.fails = tag, suppresses, fails

    def __enter__(self):
        return log(f"enter {self.tag}", 3)

    def __exit__(self, kind, error, traceback):
        log(f"exit {self.tag}", (error, traceback is None))
        boom(self.tag, self.fails, OSError)
        return self.suppresses and isinstance(error, Exception)

    async def __aenter__(self):
        await Pause(self.tag)
        return self.__enter__()

    async def __aexit__(self, *details):
        return self.__exit__(*details)


class Pause:
    def __init__(self, value):
        self.value = value

    def __await__(self):
        return (yield self.value) or 0


def traced(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        log("traced", args[-1:] if args and type(args[-1]) is int else ())
        return function(*args, **kwargs)

    return wrapper


def attempt(function):
    """For a call that a program makes while it is still being defined."""
    try:
        return function()
    except Exception as error:
        return describe(error)


def play(suspended, script):
    """Resume a generator or a coroutine, one letter at a time, and then drop it."""
    actions = {
        "n": lambda: suspended.send(None),
        "s": lambda: suspended.send(4),
        "k": lambda: _throw(suspended, KeyError("thrown")),
        "v": lambda: _throw(suspended, ValueError("thrown")),
        "x": lambda: _throw_exit(suspended),
        "c": lambda: suspended.close(),
        "h": lambda: _while_handling(suspended),
    }
    for letter in "n" + script.replace("*", "n" * 60):
        try:
            log("item", actions[letter]())
        except StopIteration as stop:
            return stop.value
    return "dropped"


def _throw(suspended, error):
    """If it is caught, its traceback still holds frames, of which a machine has none."""
    try:
        return suspended.throw(error)
    finally:
        before = set(LIVE)
        del error
        EVENTS.append((HELD, before - LIVE))


def _throw_exit(suspended):
    """A machine gives all its levels this one object, so its traceback is dropped unseen."""
    thrown = [GeneratorExit()]
    try:
        return suspended.throw(thrown[0])
    except GeneratorExit as error:
        return error is thrown[0]
    finally:
        before = set(LIVE)
        thrown.clear()
        EVENTS.append((HELD, before - LIVE))


def _while_handling(suspended):
    try:
        raise OSError("outside")
    except OSError:
        return suspended.send(None)


@dataclass
class Pair:
    left: object
    right: object
