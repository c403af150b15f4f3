"""Programs with each shape of continuation. Each has a `main` that takes a small number."""

from textwrap import dedent

_SOURCES = {
    "two calls": """
        def main(n):
            return n if n < 2 else main(n - 1) + main(n - 2)
    """,
    "accumulated": """
        def depth(node):
            return 0 if node is None else 2 + depth(node[0])

        def main(n):
            node = None
            for _ in range(n):
                node = [node]
            return depth(node)
    """,
    "loop and join": """
        def main(n):
            found = [n]
            for _ in range(n):
                if len(found) % 2:
                    found += main(n - 1)
                found.append(_)
            return found
    """,
    "our own names": """
        def main(k, jump=1, apply=2, done=3, step=4, result=5):
            After1 = k and main(k - 1, apply, done, step, result, jump)
            return [After1, k, jump, apply, done, step, result]
    """,
    "mutual, with a global": """
        calls = 0

        def even(n):
            global calls
            calls += 1
            return n == 0 or not even(n - 1) and odd(n - 1) is not None

        def odd(n):
            return n != 0 and even(n - 1)

        def main(n):
            return even(n), calls
    """,
    "methods": """
        class Tree:
            def __init__(self, *children):
                self.__children = children

            def size(self):
                return 1 + sum(child.size() for child in self.__children)

        def main(n):
            tree = Tree()
            for _ in range(n):
                tree = Tree(tree, Tree())
            return tree.size()
    """,
    "handlers": """
        def dive(n, log):
            try:
                if n == 0:
                    raise KeyError(n)
                return dive(n - 1, log) + 1
            except (KeyError if n % 3 == 2 else OSError) as error:
                log.append(repr(error))
                return 100
            finally:
                log.append(n)

        def main(n):
            log = []
            try:
                return dive(n, log), log
            except KeyError:
                return log
    """,
    "a finally that assigns": """
        def main(n):
            x = 0
            while n > x:
                try:
                    if n % 2:
                        break
                finally:
                    x += 10
                x += main(n - 1)
            return x
    """,
    "a comprehension that reuses a name": """
        def main(n):
            x = [n]
            if n == 0:
                return x
            main(0)
            return [x for x in range(n)], main(n - 1), main(0) + x
    """,
    "generator": """
        def walk(n):
            if n:
                yield from walk(n - 1)
                yield n
                yield from walk(n - 1)

        def main(n):
            return list(walk(n))
    """,
    "coroutine": """
        import asyncio

        async def total(n):
            await asyncio.sleep(0)
            return n and [n, await total(n - 1)]

        def main(n):
            return asyncio.run(total(n))
    """,
    "closures": """
        def fact(n, k):
            return k(1) if n == 0 else fact(n - 1, lambda value: k(n * value))

        def main(n):
            return fact(n, lambda value: value)
    """,
    "a match": """
        def size(tree):
            match tree:
                case [left, right] if left is not right:
                    return size(left) + size(right)
                case [tree, _]:
                    return 2 * size(tree)
                case {"leaf": weight}:
                    return weight
            return 1

        def main(n):
            tree = {"leaf": 3}
            for level in range(n):
                tree = [tree, tree if level % 2 else None]
            return size(tree)
    """,
    "a match inside try": """
        def depth(tree):
            try:
                match tree:
                    case [inner]:
                        return 1 + depth(inner)
                    case [_, _]:
                        raise KeyError
            except KeyError:
                return -1
            return 0

        def main(n):
            tree = [1, 2] if n % 2 else "ab"
            for _ in range(n):
                tree = [tree]
            return depth(tree)
    """,
    "a return inside try": """
        def main(n):
            for turn in range(2):
                try:
                    return 6 // (n + 2) if n < 3 else int("x")
                except ValueError:
                    if turn:
                        break
                n = n - 1 + 0 * main(n - 1)
            return int("y") if n == 3 else [n]
    """,
    "continuations with an escape": """
        def product(items, k):
            if not items:
                return k(1, 0)
            if items[0] == 3:
                return "three"

            def multiply(rest, count):
                return k(items[0] * rest, count + 1)

            return product(items[1:], multiply)

        def main(n):
            return product([*range(1, n)], lambda value, count: [value, count])
    """,
    "nested continuations": """
        def fib(n, k):
            if n < 2:
                return k(n)
            return fib(n - 1, lambda a: fib(n - 2, k=lambda b: k(a + b)))

        def main(n):
            return fib(n, lambda value: lambda: value)()
    """,
    "keywords and comprehensions": """
        def paths(n, trail=(), wide=True):
            if n == 0:
                return [trail]
            turns = range(1 + wide)
            return [p for i in turns for p in paths(trail=(*trail, i), n=n - 1, wide=n % 2)]

        def main(n):
            return paths(n)
    """,
    "cached": """
        import functools

        @functools.cache
        def fib(n):
            return n if n < 2 else fib(n - 1) + fib(n - 2)

        def main(n):
            return fib(n), fib.cache_info().misses
    """,
    "finalisers": """
        class Lock:
            held = 0

            def __init__(self):
                Lock.held += 1

            def __del__(self):
                Lock.held -= 1

        def nest(n):
            lock = Lock()
            if n == 0:
                return [Lock.held]
            return nest(n - 1) if n % 2 else [nest(n - 1)]

        def main(n):
            return nest(n), Lock.held
    """,
}

PROGRAMS = {name: dedent(source) for name, source in _SOURCES.items()}
