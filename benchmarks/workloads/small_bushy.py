"""Functions of a few lines, in which the call itself is most of the work."""

import random

from unrecurse import unrecurse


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
