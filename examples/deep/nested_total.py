"""The sum of a nested list. Plain Python gives up at about 1,000 levels."""

from unrecurse import unrecurse


@unrecurse
def total(nest):
    result = 0
    for item in nest:
        result += total(item) if isinstance(item, list) else item
    return result


if __name__ == "__main__":
    nest = []
    for number in range(100_000):
        nest = [number, nest]
    print(total(nest))
