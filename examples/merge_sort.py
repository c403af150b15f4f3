"""Merge sort in place: the calls share one list, and differ in the part that they sort."""


def sort(items, low, high):
    if high - low > 1:
        middle = (low + high) // 2
        sort(items, low, middle)
        sort(items, middle, high)
        merge(items, low, middle, high)


def merge(items, low, middle, high):
    left, right = items[low:middle], items[middle:high]
    for at in range(low, high):
        is_left = left and (not right or left[0] <= right[0])
        items[at] = (left if is_left else right).pop(0)


def merge_sort(items):
    sort(items, 0, len(items))
    return items


if __name__ == "__main__":
    print(merge_sort([5, 2, 8, 1, 9, 3, 7]))
