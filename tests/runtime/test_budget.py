"""A runaway ends when it has taken its share of memory, in each way that a function can run."""

import sys

import pytest

from unrecurse import convert_source
from unrecurse.runtime import budget, memory
from unrecurse.runtime.segments import any_depth

MIB = 1 << 20
# Each level holds a longer path than the one before it.
SHAPES = {
    "one loop": "return walk(path + [0], n - 1) + len(path)",
    "tail calls": "return walk(path + [0], n - 1)",
    "two calls": "return walk(path + [0], n - 1) + walk(path, 0) + len(path)",
    "tail and other calls": "return walk(path + [walk(path, 0)], n - 1)",
    "handler": "with contextlib.nullcontext(): return walk(path + [0], n - 1) + len(path)",
    "driver": "try: pass\n    finally: n = walk(path + [0], n - 1) + len(path)\n    return n",
    "segments": "return sorted([path + [0]], key=lambda longer: walk(longer, n - 1)) and 1",
}
PROGRAM = """\
import contextlib, resource
from unrecurse import unrecurse
from unrecurse.runtime import budget
{setup}
@unrecurse({options})
def walk(path, n):
    if n == 0: return 0
    {body}
try:
    walk([], {depth})
    print("finished")
except RecursionError as error:
    print(error)
"""
SMALL_BUDGET = f"budget.DEFAULT_GROWTH = {16 * MIB}"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="not on Windows or macOS")


def outcome(project, body, setup=SMALL_BUDGET, options="", depth=6000):
    program = PROGRAM.format(setup=setup, options=options, body=body, depth=depth)
    project.write("program.py", program)
    return project.python("program.py").stdout


@on_linux
@pytest.mark.parametrize("body", SHAPES.values(), ids=SHAPES)
def test_memory_ends_a_runaway_unless_max_depth_is_given(project, body):
    said = outcome(project, body)
    assert "MiB" in said and "cyclic data" in said and "max_depth" in said
    assert outcome(project, body, options="max_depth=100_000") == "finished\n"


def test_a_machine_that_takes_over_from_segments_shares_their_budget(monkeypatch):
    in_use = [0]
    monkeypatch.setattr(memory, "in_use", lambda: (0, in_use[0]))
    monkeypatch.setattr(budget, "SECONDS_UNSEEN", 0)

    @any_depth
    def dive(depth):
        if depth:
            return dive(depth - 1)
        in_use[0] = budget.DEFAULT_GROWTH + 1
        return budget.look(2000, None, None)

    with pytest.raises(RecursionError, match="1024 MiB"):
        dive(3000)


@on_linux
def test_what_the_recursion_limit_allows_is_never_measured(project):
    setup = f"{SMALL_BUDGET}; import sys; sys.setrecursionlimit(7000)"
    assert outcome(project, SHAPES["one loop"], setup) == "finished\n"


@on_linux
def test_max_depth_does_not_lift_an_address_space_limit(project):
    setup = f"resource.setrlimit(resource.RLIMIT_AS, ({400 * MIB},) * 2)"
    said = outcome(project, SHAPES["one loop"], setup, "max_depth=10**9", depth=-1)
    assert "memory limit" in said


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/a/b", {"a/b/memory.max": "max\n", "a/memory.max": "4096\n", "memory.max": "8192\n"}),
        ("0::/", {"memory.max": "4096\n"}),
        ("3:cpu:/x\n4:memory:/not/mounted", {"memory/memory.limit_in_bytes": "4096\n"}),
    ],
)
def test_the_limit_of_a_container(tmp_path, monkeypatch, groups, files):
    for name, text in {**files, "self/cgroup": groups}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory, "PROC", str(tmp_path))
    monkeypatch.setattr(memory, "CGROUPS", str(tmp_path))
    assert memory.container_limit() == 4096


def test_half_of_a_containers_room_and_the_same_error_again(monkeypatch):
    monkeypatch.setattr(budget, "SECONDS_UNSEEN", 0)
    monkeypatch.setattr(memory, "container_limit", lambda: 300 * MIB)
    readings = iter((0, mib * MIB) for mib in (100, 199, 201, 201, 150))
    monkeypatch.setattr(memory, "in_use", readings.__next__)
    run = budget.Budget()
    run.check(10_000, None, None)
    run.check(20_000, None, None)
    run.check(15_000, None, None)  # no deeper than before, so nothing is read
    for _ in range(2):
        with pytest.raises(RecursionError, match="30000 levels have taken 101 MiB"):
            run.check(30_000, None, None)
    run.check(30_000, None, None)


def test_other_systems_measure_about_the_same(monkeypatch):
    resident = memory.in_use()[1]
    monkeypatch.setattr(memory, "IS_LINUX", False)
    assert memory.in_use()[1] == pytest.approx(resident, abs=32 * MIB)


def test_a_very_deep_run_leaves_the_collector_as_it_was(project):
    program = """
        import gc
        from unrecurse import unrecurse

        @unrecurse
        def nest(n):
            row = [n]
            return n and nest(n - 1) + len(row)

        before = gc.get_threshold(), gc.get_freeze_count()
        print(nest(1_500_000), before == (gc.get_threshold(), gc.get_freeze_count()))
        gc.freeze()
        print(nest(1_500_000), gc.get_freeze_count() > 1000)
        """
    assert project.output(program).split() == ["1500000", "True"] * 2


@pytest.mark.parametrize("shape", ["one loop", "two calls", "handler", "driver"])
def test_fast_source_stops_at_250_000_or_a_higher_recursion_limit(shape):
    body = SHAPES[shape].replace("path + [0]", "path")
    text = f"import contextlib\ndef walk(path, n):\n    if n == 0: return 0\n    {body}\n"
    exec(convert_source(text, style="fast"), names := {})
    walk, limit = names["walk"], sys.getrecursionlimit()
    with pytest.raises(RecursionError, match=r"250000.*setrecursionlimit"):
        walk([], 255_000)
    sys.setrecursionlimit(300_000)
    try:
        assert not walk([], 255_000)
    finally:
        sys.setrecursionlimit(limit)
