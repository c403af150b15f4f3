"""A visitor, whose methods return several types."""

from typing import Any


class Printer:
    def visit(self, node: tuple[Any, ...]) -> str:
        method = getattr(self, f"visit_{node[0]}")
        return str(method(*node[1:]))

    def visit_number(self, value: int) -> str:
        return str(value)

    def visit_call(self, name: str, arguments: list[Any]) -> str:
        return name + ",".join(self.visit_all(arguments))[:20]

    def visit_all(self, nodes: list[Any]) -> list[str]:
        return [self.visit(node) for node in nodes]

    visit_apply = visit_call


def run(depth: int) -> object:
    tree: tuple[Any, ...] = ("number", 1)
    for level in range(depth):
        tree = ("call" if level % 2 else "apply", "f", [tree])
    return Printer().visit(tree)
