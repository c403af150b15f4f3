"""Factorial, whose stack is a list of numbers, and with an accumulator no stack at all."""


def fact(n):
    if n == 0:
        return 1
    return n * fact(n - 1)


def fact_onto(n, product=1):
    if n == 0:
        return product
    return fact_onto(n - 1, product * n)


if __name__ == "__main__":
    print(fact(10), fact_onto(10))
