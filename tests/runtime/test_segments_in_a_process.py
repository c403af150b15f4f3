"""Segments in a fresh process: what they import, and how they fare in hard surroundings."""

import sys

import pytest

DIVE = """
    from unrecurse.runtime.segments import any_depth

    @any_depth
    def dive(depth, action=int):
        return dive(depth - 1, action) + 1 if depth else action()

    def attempt(depth):
        try:
            return dive(depth)
        except RecursionError as error:
            return str(error).rpartition("because ")[2]
"""


def test_greenlet_is_imported_only_when_needed(project):
    assert project.output(DIVE + "    import sys; dive(50); print('greenlet' in sys.modules)") == (
        "False"
    )


def test_without_greenlet_the_error_says_so(project):
    program = """
    import sys, threading
    sys.modules['greenlet'] = None
    threading.stack_size(4 << 20)
    threading.Thread(target=lambda: print(attempt(400), attempt(900))).start()
    """
    assert project.output(DIVE + program) == "400 greenlet cannot be imported"


@pytest.mark.skipif(sys.platform != "linux", reason="not on Windows or macOS")
def test_the_same_stack_needs_no_greenlet(project):
    # On 3.11 the wrapper that `any_depth` makes calls through C on every level.
    program = """
    import sys
    from unrecurse.runtime.segments import crowded, gauge, hop

    def dive(depth):
        if () not in gauge.calls and crowded():
            return hop(dive, None, depth)
        return dive(depth - 1) + 1 if depth else 0

    print(dive(30_000), "greenlet" in sys.modules)
    """
    assert project.output(program) == "30000 False"


@pytest.mark.parametrize("start", [0, 50_000])
def test_the_costliest_levels_through_c_leave_the_same_stack_in_time(project, start):
    program = f"""
    @any_depth
    def by_key(depth):
        return sorted([depth - 1], key=by_key)[0] + 1 if depth else 0

    def unchecked(depth):
        return sorted([depth], key=unchecked)

    def both():
        try:
            unchecked(0)
        except RecursionError:
            return by_key(5000)

    print(dive({start}, both))
    """
    assert project.output(DIVE + program) == str(start + 5000)


@pytest.mark.parametrize("patch_first", [True, False])
def test_gevent_patching_forbids_switching(project, patch_first):
    patch = "    import gevent.monkey, greenlet; gevent.monkey.patch_all()\n"
    program = """
    greenlet.settrace(lambda *_: print("switched"))
    print(attempt(400), attempt(900))
    greenlet.settrace(None)
    """
    start = patch + DIVE if patch_first else DIVE + patch
    assert project.output(start + program) == "400 gevent has patched this process"


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_a_first_call_on_a_nearly_full_stack_spoils_nothing(project):
    program = """
    import os

    def fill(depth):
        return fill(depth - 1) if depth else dive(3)

    for depth in range(940, 1000):
        if os.fork() == 0:
            try:
                fill(depth)
            except RecursionError:
                pass
            os._exit(attempt(3000) != 3000)
        assert os.wait()[1] == 0, depth
    """
    project.output(DIVE + program)


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_fork_on_a_segment(project):
    program = """
    import os
    parent = os.getpid()
    depth = dive(3000, lambda: os.fork() and os.wait()[1])
    print(depth + dive(3000), flush=True)
    """
    assert project.output(DIVE + program).split() == ["6000", "6000"]
