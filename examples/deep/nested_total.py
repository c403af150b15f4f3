"""The sum of a nested list. Plain Python gives up at about 1,000 levels."""

from unrecurse import unrecurse


@unrecurse
def total(nest):
    subtotal = 0
    for item in nest:
        subtotal += total(item) if isinstance(item, list) else item
    return subtotal


if __name__ == "__main__":
    nest = []
    for number in range(100_000):
        nest = [number, nest]
    print(total(nest))
