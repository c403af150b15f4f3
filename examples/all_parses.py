"""A nondeterministic parser that gives a list of successes, and so keeps every parse.

A parser takes a text and a position, and gives each tree that starts there with where it ends.
"""


def symbol(expected):
    def parse_symbol(text, at):
        return [(expected, at + len(expected))] if text.startswith(expected, at) else []

    return parse_symbol


def sequence(first, second):
    def parse_sequence(text, at):
        return [
            ((left, right), end)
            for left, middle in first(text, at)
            for right, end in second(text, middle)
        ]

    return parse_sequence


def either(first, second):
    def parse_either(text, at):
        return first(text, at) + second(text, at)

    return parse_either


def forest(text, at):
    return GRAMMAR(text, at)


# forest = "a" forest forest | "", so n letters have as many parses as there are binary trees.
GRAMMAR = either(sequence(symbol("a"), sequence(forest, forest)), symbol(""))


def parses(text):
    return [tree for tree, end in forest(text, 0) if end == len(text)]


if __name__ == "__main__":
    print([len(parses("a" * n)) for n in range(7)])
