"""Random programs as people write them, with no logging, which the compiler specialises.

Their probes then break what a specialisation assumes: floats, bools, subclasses, negative numbers.
A probe that CPython cannot finish is dropped by `compare`.

A shape is a program in the form of a case, with holes. `<name>` is any text of that rule, chosen
anew each time; `<Name>` is chosen once for the whole program.
"""

import re

from fuzz.program import Program
from fuzz.shapes import (
    caches,
    closures,
    common,
    failures,
    integers,
    meddling,
    methods,
    operations,
    outputs,
    sequences,
    syntax,
    trees,
)


def _shapes_of(*topics):
    return [(shape, common.RULES | topic.RULES) for topic in topics for shape in topic.SHAPES]


QUIET = _shapes_of(caches, closures, failures, integers, methods, outputs, sequences, syntax, trees)
AWKWARD = _shapes_of(meddling, operations)
PROBES, AWKWARD_PROBES = 10, 5

HOLE = re.compile(r"<(\w+)>")
DEFINITION = re.compile(r"^(?:class|def) (\w+)", re.MULTILINE)


def awkward_program(rng):
    """One that aims at the fast paths and caches of machine code."""
    text, rules = rng.choice(AWKWARD)
    shape, expand = Program.parse(text), _expander(rules, rng)
    probes = [expand(rng.choice(shape.probes)) for _ in range(AWKWARD_PROBES)]
    return Program(expand(common.PRELUDE + shape.body), tuple(probes))


def quiet_program(rng):
    text, rules = rng.choice(QUIET)
    shape, expand = Program.parse(text), _expander(rules, rng)
    body = expand(shape.body)
    probes = [expand(rng.choice(shape.probes)) for _ in range(PROBES)]
    if re.search(r"^def f\b", body, re.MULTILINE):
        # `functools.wraps` copies the methods of a decorated cache, but not those of C's.
        if rng.random() < 0.15 and "<info>" not in text:
            body += "\n\n" + expand("def change():\n    <rebinding>")
            probes.insert(4, "change()")
        elif re.search(r"cache.*\ndef f\b", body):
            probes.insert(rng.randrange(3, PROBES + 1), "tuple(f.cache_info())")
    return Program(_what_is_used(expand(common.PRELUDE) + "\n\n" + body, probes), tuple(probes))


def _expander(rules, rng):
    chosen = {}

    def fill(hole):
        name = hole[1]
        if name not in chosen or name.islower():
            chosen[name] = expand(rng.choice(rules[name.lower()]))
        line = hole.string[: hole.start()].rpartition("\n")[2]
        return chosen[name].replace("\n", "\n" + " " * (len(line) - len(line.lstrip())))

    def expand(text):
        return HOLE.sub(fill, text)

    return expand


def _what_is_used(body, probes):
    """The paragraphs whose first name the probes need. What is absent changes the analysis too."""
    paragraphs = [text for text in map(str.strip, body.split("\n\n")) if text]
    kept, words = set(), set(re.findall(r"\w+", " ".join(probes)))
    while new := {text for text in paragraphs if _first_name(text) in words} - kept:
        kept |= new
        words.update(re.findall(r"\w+", " ".join(new)))
    return "\n".join(text for text in paragraphs if text in kept)


def _first_name(paragraph):
    return (DEFINITION.search(paragraph) or re.match(r"(\w+)", paragraph))[1]
