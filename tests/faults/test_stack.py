"""Little room on the stack, and recursion that does not end."""

import sys
import traceback

import pytest
from faults.shapes import COMPILED, each_shape, text_of

DEEP = 3000
ROOM = 200


def with_room(frames, action):
    def room():
        try:
            return room() + 1
        except RecursionError:
            return 0

    def descend(levels):
        return descend(levels - 1) if levels else action()

    return descend(room() - frames)


@each_shape
@pytest.mark.parametrize("was_called", [False, True])
def test_a_call_on_a_nearly_full_stack(shape, was_called, load):
    module = load(shape)
    if was_called:
        module.run(1)
    assert with_room(ROOM, lambda: module.run(DEEP)) == DEEP


@each_shape
def test_a_first_call_that_finds_no_room_spoils_nothing(shape, load):
    for frames in range(1, 40, 2):
        module = load(shape)
        try:
            result = with_room(frames, lambda module=module: module.run(DEEP))
        except RecursionError:
            result = DEEP
        assert result == module.run(DEEP) == DEEP


def test_decorating_on_a_nearly_full_stack_is_not_held_against_the_function(project):
    program = """
        import sys, the_direct
        from unrecurse import unrecurse

        def make():
            @unrecurse
            def count(n):
                return n and count(n - 1) + 1
            return count

        def descend(levels):
            return descend(levels - 1) if levels else make()

        for room in range(24, 60, 3):
            assert descend(sys.getrecursionlimit() - room)(3000) == 3000
        print(make()(600_000))  # too deep for segments
        """
    assert project.output(program) == "600000"


@pytest.mark.parametrize("head", ["def f({0}): return", "f = lambda {0}:"])
def test_code_that_dies_on_a_full_stack_is_not_taken_for_the_next_at_its_address(head, project):
    text = head + " {0} and f({0} - 1) + {1}\n"
    project.write("first.py", text.format("n", 1))
    project.write("second.py", text.format("m", 2))
    program = """
        import gc, sys, types, first, second
        from unrecurse import unrecurse

        def decorated(code, module):
            return unrecurse(types.FunctionType(code, vars(module)))

        def drop_where_no_callback_can_run():
            try:
                drop_where_no_callback_can_run()
            except RecursionError:
                del codes[:]

        sys.unraisablehook = id
        codes = [first.f.__code__.replace() for _ in range(50)]
        [decorated(code, first) for code in codes]
        gc.collect()
        drop_where_no_callback_can_run()
        codes = [second.f.__code__.replace() for _ in range(200)]
        print({decorated(code, second)(m=5) for code in codes})
        """
    assert project.output(program) == "{10}"


@each_shape
def test_a_lowered_recursion_limit(shape, load):
    module = load(shape)
    module.run(1)
    limit, lowered = sys.getrecursionlimit(), len(traceback.extract_stack()) + ROOM
    sys.setrecursionlimit(lowered)
    try:
        assert (module.run(DEEP), sys.getrecursionlimit()) == (DEEP, lowered)
    finally:
        sys.setrecursionlimit(limit)


@pytest.mark.parametrize("shape", COMPILED)
@pytest.mark.parametrize("limit", [10, 1000])
def test_a_small_limit_is_honoured_closely(shape, limit, load):
    module = load(shape, f"(max_depth={limit})")
    functions = 2 if shape in ("mutual", "class") else 1
    with pytest.raises(RecursionError, match=f"max_depth={limit}"):
        module.run(limit * functions * 11 // 10 + 2)
    assert module.run(limit - 1) == limit - 1


@each_shape
def test_a_runaway_ends_with_a_short_traceback(shape, project):
    project.write("runaway.py", text_of(shape, "(max_depth=20_000)") + "run(-1)\n")
    lines = project.python("runaway.py").stderr.splitlines()
    assert lines[-1].startswith("RecursionError") and "max_depth=20000" in lines[-1]
    assert len(lines) < 100
