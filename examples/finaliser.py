"""A tail call that a local with a finaliser holds back, and the same call freed by `del`."""


class Scratch:
    """Stands for a temporary file, which goes when its last reference does."""

    alive = 0

    def __init__(self):
        Scratch.alive += 1

    def __del__(self):
        Scratch.alive -= 1


def held(n):
    if n == 0:
        return Scratch.alive
    tmp = Scratch()
    tmp.level = n
    return held(n - 1)


def freed(n):
    if n == 0:
        return Scratch.alive
    tmp = Scratch()
    tmp.level = n
    del tmp
    return freed(n - 1)


if __name__ == "__main__":
    print(held(100), freed(100))
