"""Deep recursion as maintainers, contest programmers and students write it."""

import random

from unrecurse import unrecurse


@unrecurse
def fill(grid, row, column):
    if row < 0 or row >= len(grid) or column < 0 or column >= len(grid[0]):
        return 0
    if grid[row][column] != ".":
        return 0
    grid[row][column] = "~"
    return (
        1
        + fill(grid, row + 1, column)
        + fill(grid, row - 1, column)
        + fill(grid, row, column + 1)
        + fill(grid, row, column - 1)
    )


def work_flood_fill(size=90_000):
    rng, side = random.Random(1), round(size**0.5)
    rows = [rng.choices(".#", weights=(19, 1), k=side) for _ in range(side)]
    rows[0] = ["."] * side
    return lambda: fill([row.copy() for row in rows], 0, 0)


class Node:
    def __init__(self, key, left=None, right=None):
        self.key = key
        self.left = left
        self.right = right


def leaning_tree(size):
    """The search tree that inserting sorted keys gives."""
    root = None
    for key in reversed(range(size)):
        root = Node(key, right=root)
    return root


@unrecurse
def insert(node, key):
    if node is None:
        return Node(key)
    if key < node.key:
        node.left = insert(node.left, key)
    elif key > node.key:
        node.right = insert(node.right, key)
    return node


def work_bst_insert(size=150_000):
    root = leaning_tree(size)
    return lambda: insert(root, size).key


@unrecurse
def is_search_tree(node, low=float("-inf"), high=float("inf")):
    if node is None:
        return True
    return (
        low < node.key < high
        and is_search_tree(node.left, low, node.key)
        and is_search_tree(node.right, node.key, high)
    )


def work_bst_validate(size=120_000):
    root = leaning_tree(size)
    return lambda: is_search_tree(root)


def strong_components(graph):
    index, low = [-1] * len(graph), [0] * len(graph)
    on_stack = [False] * len(graph)
    stack, components = [], []
    counter = 0

    @unrecurse
    def connect(node):
        nonlocal counter
        index[node] = low[node] = counter
        counter += 1
        stack.append(node)
        on_stack[node] = True
        for successor in graph[node]:
            if index[successor] == -1:
                connect(successor)
                low[node] = min(low[node], low[successor])
            elif on_stack[successor]:
                low[node] = min(low[node], index[successor])
        if low[node] == index[node]:
            component = []
            while True:
                member = stack.pop()
                on_stack[member] = False
                component.append(member)
                if member == node:
                    break
            components.append(component)

    for node in range(len(graph)):
        if index[node] == -1:
            connect(node)
    return components


def work_tarjan(size=60_000):
    rng = random.Random(2)
    graph = [[min(i + 1, size - 1), max(0, i - rng.randrange(3))] for i in range(size)]
    return lambda: strong_components(graph)


@unrecurse
def schedule(task, needs, state, order):
    if state.get(task) == "done":
        return
    if state.get(task) == "open":
        raise ValueError(f"{task} depends on itself")
    state[task] = "open"
    for other in needs.get(task, ()):
        schedule(other, needs, state, order)
    state[task] = "done"
    order.append(task)


def work_topological_sort(size=60_000):
    rng = random.Random(3)
    needs = {i: [i - 1, rng.randrange(i)] for i in range(1, size + 1)}

    def job():
        order = []
        schedule(size, needs, {}, order)
        return order

    return job


@unrecurse
def deep_copy(value):
    if isinstance(value, dict):
        return {key: deep_copy(item) for key, item in value.items()}
    if isinstance(value, list):
        return [deep_copy(item) for item in value]
    return value


def work_deep_copy(size=30_000):
    thread = {"id": 0, "text": "last", "replies": []}
    for i in range(1, size):
        thread = {"id": i, "text": "me too", "replies": [thread]}
    return lambda: deep_copy(thread)["id"]


@unrecurse
def flatten(items, flat):
    for item in items:
        if isinstance(item, list):
            flatten(item, flat)
        else:
            flat.append(item)
    return flat


def work_flatten(size=100_000):
    nested = []
    for i in range(size):
        nested = [i, nested, -i]
    return lambda: flatten(nested, [])


class ListNode:
    def __init__(self, value, next=None):
        self.value = value
        self.next = next


def linked(values):
    head = None
    for value in reversed(values):
        head = ListNode(value, head)
    return head


@unrecurse
def reverse(head):
    if head is None or head.next is None:
        return head
    new_head = reverse(head.next)
    head.next.next = head
    head.next = None
    return new_head


def work_reverse_list(size=120_000):
    head = linked(range(size))
    return lambda: reverse(reverse(head)).value


@unrecurse
def is_palindrome(text, left, right):
    if left >= right:
        return True
    if text[left] != text[right]:
        return False
    return is_palindrome(text, left + 1, right - 1)


def work_palindrome(size=200_000):
    half = "".join(random.Random(4).choices("abc", k=size))
    text = half + half[::-1]
    return lambda: is_palindrome(text, 0, len(text) - 1)


@unrecurse
def fewest_coins(amount, coins, memo):
    if amount == 0:
        return 0
    if amount not in memo:
        best = float("inf")
        for coin in coins:
            if coin <= amount:
                best = min(best, 1 + fewest_coins(amount - coin, coins, memo))
        memo[amount] = best
    return memo[amount]


def work_coin_change(size=40_000):
    return lambda: fewest_coins(size, (1, 5, 12, 25), {})


class Scope:
    def __init__(self, parent=None, **names):
        self.parent = parent
        self.names = names

    @unrecurse
    def lookup(self, name):
        if name in self.names:
            return self.names[name]
        if self.parent is None:
            raise NameError(name)
        return self.parent.lookup(name)


def work_scope_lookup(size=150_000):
    scope = Scope(answer=42)
    for i in range(size):
        scope = Scope(scope, local=i)
    return lambda: scope.lookup("answer")


async def fetch(page, last):
    return page % 7, page + 1 if page < last else None


@unrecurse
async def count_items(page, last):
    count, following = await fetch(page, last)
    if following is None:
        return count
    return count + await count_items(following, last)


def work_coroutine(size=50_000):
    def job():
        try:
            count_items(1, size).send(None)
        except StopIteration as done:
            return done.value

    return job
