"""Quicksort has the shape of Fibonacci, with lists in its two kinds of frame."""


def quicksort(items):
    if len(items) < 2:
        return items
    pivot = items[0]
    smaller = [item for item in items[1:] if item < pivot]
    larger = [item for item in items[1:] if item >= pivot]
    return [*quicksort(smaller), pivot, *quicksort(larger)]


if __name__ == "__main__":
    print(quicksort([3, 1, 4, 1, 5, 9, 2, 6]))
