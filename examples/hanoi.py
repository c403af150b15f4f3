"""The towers of Hanoi: a procedure that returns nothing and prints its moves."""


def hanoi(n, source, target, spare):
    if n == 0:
        return
    hanoi(n - 1, source, spare, target)
    print(f"move disc {n} from {source} to {target}")
    hanoi(n - 1, spare, target, source)


if __name__ == "__main__":
    hanoi(3, "A", "C", "B")
