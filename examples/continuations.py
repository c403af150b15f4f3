"""Factorial with its continuations written by hand."""


def fact(n, k):
    if n == 0:
        return k(1)
    return fact(n - 1, lambda v: k(n * v))


if __name__ == "__main__":
    fact(10, print)
