"""Searches that stop early."""


def reaches(graph: dict[int, list[int]], node: int, goal: int, seen: set[int]) -> bool:
    if node == goal:
        return True
    seen.add(node)
    return any(reaches(graph, other, goal, seen) for other in graph[node] if other not in seen)


def subtree_size(children: list[list[int]], node: int, sizes: list[int]) -> int:
    total = 1
    for child in children[node]:
        total += subtree_size(children, child, sizes)
    sizes[node] = total
    return total


def bisect(items: list[int], goal: int, low: int = 0, high: int | None = None) -> int:
    if high is None:
        high = len(items)
    if low >= high:
        return low
    middle = (low + high) // 2
    if items[middle] < goal:
        return bisect(items, goal, middle + 1, high)
    return bisect(items, goal, low, high=middle)


def gcd(a: int, b: int) -> int:
    return a if b == 0 else gcd(b, a % b)


def run(depth: int) -> object:
    chain = [[node + 1] for node in range(depth)] + [[]]
    sizes = [0] * (depth + 1)
    found = reaches(dict(enumerate(chain)), 0, depth, set())
    return found, subtree_size(chain, 0, sizes), bisect(sizes[::-1], 3), gcd(depth, 12)
