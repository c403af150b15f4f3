"""Prints the processor seconds taken to import, and to decorate and first call."""

from time import process_time


def simplify(node):
    if not isinstance(node, tuple):
        return node
    operator, left, right = node
    left = simplify(left)
    right = simplify(right)
    if isinstance(left, int) and isinstance(right, int):
        return left + right if operator == "+" else left * right
    if operator == "+":
        if left == 0:
            return right
        if right == 0:
            return left
    elif left == 0 or right == 0:
        return 0
    elif left == 1:
        return right
    elif right == 1:
        return left
    return operator, left, right


start = process_time()
package = __import__("unrecurse")
imported = process_time()
decorator = package.unrecurse
loaded = process_time()
simplify = decorator(simplify)
simplify(("+", ("*", "x", 1), ("+", 2, 3)))
called = process_time()
print(imported - start, loaded - start, called - loaded)
