"""N queens: backtracking on one shared list, with a helper that does not recurse."""


def is_safe(queens, column):
    row = len(queens)
    for other_row, other in enumerate(queens):
        if other == column or abs(other - column) == row - other_row:
            return False
    return True


def place(size, queens, solutions):
    if len(queens) == size:
        solutions.append(list(queens))
        return
    for column in range(size):
        if is_safe(queens, column):
            queens.append(column)
            place(size, queens, solutions)
            queens.pop()


def solve(size):
    solutions = []
    place(size, [], solutions)
    return solutions


if __name__ == "__main__":
    print(solve(6))
