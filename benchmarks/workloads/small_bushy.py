"""Functions of a few lines, in which the call itself is most of the work."""

import random

from unrecurse import unrecurse


@unrecurse
def choose(n, k):
    if k == 0 or k == n:
        return 1
    return choose(n - 1, k - 1) + choose(n - 1, k)


def work_choose(size=19):
    return lambda: choose(size, size // 2)


@unrecurse
def lattice_paths(rows, columns):
    if rows == 0 or columns == 0:
        return 1
    return lattice_paths(rows - 1, columns) + lattice_paths(rows, columns - 1)


def work_lattice_paths(size=10):
    return lambda: lattice_paths(size, size)


@unrecurse
def tribonacci(n):
    if n < 3:
        return 1 if n == 2 else 0
    return tribonacci(n - 1) + tribonacci(n - 2) + tribonacci(n - 3)


def work_tribonacci(size=22):
    return lambda: tribonacci(size)


@unrecurse
def stairs(n):
    if n in (0, 1):
        return 1
    return (stairs(n - 1) + stairs(n - 2)) % 1_000_000_007


def work_stairs(size=25):
    return lambda: stairs(size)


@unrecurse
def digit_sum(n):
    return n if n < 10 else n % 10 + digit_sum(n // 10)


def work_digit_sum(size=30_000):
    return lambda: sum(digit_sum(100_000 + n) for n in range(size))


@unrecurse
def count_change(amount, coins):
    if amount == 0:
        return 1
    if amount < 0 or not coins:
        return 0
    return count_change(amount - coins[0], coins) + count_change(amount, coins[1:])


def work_count_change(size=200):
    return lambda: count_change(size, (50, 25, 10, 5, 1))


class Tree:
    def __init__(self, value, left, right):
        self.value, self.left, self.right = value, left, right


def random_tree(size, rng):
    if not size:
        return None
    left = rng.randrange(size)
    return Tree(rng.randrange(100), random_tree(left, rng), random_tree(size - 1 - left, rng))


@unrecurse
def tree_sum(node):
    if not node:
        return 0
    return node.value + tree_sum(node.left) + tree_sum(node.right)


def work_tree_sum(size=40_000):
    tree = random_tree(size, random.Random(1))
    return lambda: tree_sum(tree)


class Literal:
    def __init__(self, value):
        self.value = value

    @unrecurse
    def evaluate(self):
        return self.value


class Sum:
    def __init__(self, left, right):
        self.left, self.right = left, right

    @unrecurse
    def evaluate(self):
        return self.left.evaluate() + self.right.evaluate()


def work_objects(size=16):
    pool = [Literal(n % 9) for n in range(2**size)]
    while len(pool) > 1:
        pool = [Sum(pool[i], pool[i + 1]) for i in range(0, len(pool), 2)]
    return pool[0].evaluate
