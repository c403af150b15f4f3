"""Functions inside a function, and a call in a handler."""


def longest_path(edges: dict[int, list[int]]) -> int:
    best = 0

    def walk(node: int) -> int:
        nonlocal best
        below = max((walk(other) for other in edges.get(node, [])), default=0)
        best = max(best, below + 1)
        return below + 1

    walk(0)
    return best


def look_up(scopes: list[dict[str, int]], index: int, name: str) -> int:
    try:
        return scopes[index][name]
    except KeyError as missing:
        missing.__context__ = None
        return look_up(scopes, index + 1, name)


def run(depth: int) -> object:
    scopes = [*({} for _ in range(depth)), {"x": 5}]
    return longest_path({n: [n + 1] for n in range(depth)}), look_up(scopes, 0, "x")
