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
