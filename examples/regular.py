"""A recogniser for a regular language, which compiles to a finite automaton with no stack.

The language is the binary numerals of the multiples of three. Each function is one rule of its
right-linear grammar, and stands for the remainder of the digits that have been read.
"""


def zero(text, at=0):
    if at == len(text):
        return True
    if text[at] == "0":
        return zero(text, at + 1)
    return text[at] == "1" and one(text, at + 1)


def one(text, at):
    if at == len(text):
        return False
    if text[at] == "0":
        return two(text, at + 1)
    return text[at] == "1" and zero(text, at + 1)


def two(text, at):
    if at == len(text):
        return False
    if text[at] == "0":
        return one(text, at + 1)
    return text[at] == "1" and two(text, at + 1)


if __name__ == "__main__":
    print([n for n in range(20) if zero(f"{n:b}")])
