"""Parser combinators for nested brackets, which compile to a pushdown automaton.

A parser takes a text and a position, and gives the position where it stopped, or None.
"""


def symbol(expected):
    def parse_symbol(text, at):
        return at + len(expected) if text.startswith(expected, at) else None

    return parse_symbol


def sequence(first, second):
    def parse_sequence(text, at):
        middle = first(text, at)
        if middle is None:
            return None
        return second(text, middle)

    return parse_sequence


def choice(first, second):
    def parse_choice(text, at):
        end = first(text, at)
        if end is not None:
            return end
        return second(text, at)

    return parse_choice


def balanced(text, at):
    return GRAMMAR(text, at)


def group(opening, closing):
    return sequence(symbol(opening), sequence(balanced, symbol(closing)))


# balanced = ("(" balanced ")" | "[" balanced "]") balanced | ""
GRAMMAR = choice(sequence(choice(group("(", ")"), group("[", "]")), balanced), symbol(""))


def is_balanced(text):
    return balanced(text, 0) == len(text)


if __name__ == "__main__":
    print(is_balanced("([])[]"), is_balanced("([)]"))
