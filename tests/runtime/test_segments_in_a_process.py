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


# On 3.11 the wrapper that `any_depth` makes calls through C on every level, and this does not.
DIRECT_DIVE = """
    import sys, threading
    from unrecurse.runtime.gauge import current_stack
    from unrecurse.runtime.segments import any_depth, crowded, gauge, hop

    def dive(depth, action=int):
        if () not in gauge.calls and crowded():
            return hop(dive, None, depth, action)
        return dive(depth - 1, action) + 1 if depth else action()

    def with_stack(mib, action):
        if not mib:
            return action()
        threading.stack_size(mib << 20)
        thread = threading.Thread(target=action)
        thread.start()
        thread.join()
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="not on Windows or macOS")


@on_linux
def test_the_same_stack_needs_no_greenlet(project):
    program = "    print(dive(30_000), 'greenlet' in sys.modules)"
    assert project.output(DIRECT_DIVE + program) == "30000 False"


@on_linux
@pytest.mark.parametrize(
    ("mib", "least", "most"), [(0, 5000, 5000), (8, 1000, 1400), (128, 5000, 5000)]
)
def test_segments_grow_with_the_depth_as_far_as_the_c_stack_allows(project, mib, least, most):
    program = f"""
    with_stack({mib}, lambda: dive(60_000, lambda: print(current_stack().top.length) or 0))
    """
    assert least <= int(project.output(DIRECT_DIVE + program)) <= most


@on_linux
def test_recursion_through_c_fills_the_grown_stack_before_it_needs_a_greenlet(project):
    program = """
    @any_depth
    def by_key(depth):
        return sorted([depth - 1], key=by_key)[0] + 1 if depth else 0

    for depth in (5000, 30_000, 5000):
        print(by_key(depth), "greenlet" in sys.modules)
    """
    assert project.output(DIRECT_DIVE + program) == "5000 False\n30000 True\n5000 True"


@on_linux
def test_long_segments_leave_the_limits_of_the_process_as_they_were(project):
    program = """
    import resource

    def limits():
        nested = ()
        for doublings in range(20):
            for _ in range(1 << doublings):
                nested = (nested,)
            try:
                isinstance(None, nested)
            except RecursionError:
                return doublings, resource.getrlimit(resource.RLIMIT_STACK)

    before = limits()
    dive(60_000)
    try:
        dive(60_000, lambda: 1 / 0)
    except ZeroDivisionError:
        print(before is not None and limits() == before)
    """
    assert project.output(DIRECT_DIVE + program) == "True"


@on_linux
@pytest.mark.parametrize("mib", [0, 8, 32])
def test_recursion_through_c_may_start_anywhere_in_a_long_segment(project, mib):
    program = f"""
    @any_depth
    def by_key(depth):
        return sorted([depth - 1], key=by_key)[0] + 1 if depth else 0

    @any_depth
    def by_map(depth):
        return sum(map(by_map, [depth - 1])) + 1 if depth else 0

    def unchecked(depth):
        return sorted([depth], key=unchecked)

    def each():
        try:
            unchecked(0)
        except RecursionError:
            return by_key(6000) + by_map(6000)

    starts = range(40_000, 45_000, 1000)
    with_stack({mib}, lambda: print({{dive(start, each) - start for start in starts}}))
    """
    assert project.output(DIRECT_DIVE + program) == "{12000}"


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
