"""List functions written with `match`, and a fold. A list is () or a pair of a head and a tail."""


def length(items):
    match items:
        case (_, tail):
            return 1 + length(tail)
        case _:
            return 0


def append(items, others):
    match items:
        case (head, tail):
            return head, append(tail, others)
        case _:
            return others


def reverse(items, onto=()):
    match items:
        case (head, tail):
            return reverse(tail, (head, onto))
        case _:
            return onto


def fold_right(combine, items, start):
    match items:
        case (head, tail):
            return combine(head, fold_right(combine, tail, start))
        case _:
            return start


def linked(values):
    items = ()
    for value in reversed(values):
        items = value, items
    return items


if __name__ == "__main__":
    numbers = linked([1, 2, 3])
    print(length(numbers), append(numbers, reverse(numbers)), fold_right(max, numbers, 0))
