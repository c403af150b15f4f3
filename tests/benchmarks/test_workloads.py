"""The benchmarks compare like with like: each way gives the plain result."""

import re
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[2]))

from benchmarks import catalogue, ways
from benchmarks.bench import Bench

FILES = sorted(path.stem for path in catalogue.FOLDER.glob("*.py"))
BY_NAME = {workload.name: workload for workload in catalogue.WORKLOADS}


def source_of(file):
    return (catalogue.FOLDER / f"{file}.py").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("variants"))


def faults(outcomes):
    return {way: outcome for way, outcome in outcomes.items() if not isinstance(outcome, float)}


@pytest.mark.parametrize("file", FILES)
def test_the_catalogue_lists_every_workload(file):
    listed = [workload.name for workload in catalogue.WORKLOADS if workload.file == file]
    assert listed == re.findall(r"^def work_(\w+)", source_of(file), re.MULTILINE)


@pytest.mark.parametrize("name", BY_NAME)
def test_each_interface_gives_the_plain_result(bench, name):
    assert faults(bench.speed(BY_NAME[name], "tiny", list(ways.OURS), rounds=0)) == {}


@pytest.mark.parametrize(
    ("rival", "taken", "refused"),
    [
        ("trampoline", "recursive_descent", "method_sum"),
        ("trampoline", "objects", "visitor"),
        ("tacopy", "gcd", "mutual_tail"),
    ],
)
def test_a_rival_runs_only_what_it_can_express(bench, rival, taken, refused):
    assert faults(bench.speed(BY_NAME[taken], "tiny", [rival], rounds=0)) == {}
    assert faults(bench.speed(BY_NAME[refused], "tiny", [rival], rounds=0)) == {rival: None}


def test_a_wrong_result_is_reported_in_place_of_a_time(tmp_path):
    (tmp_path / "bushy_loop.py").write_text("def work_fib(size): return lambda: -1")
    outcomes = Bench(tmp_path).speed(BY_NAME["fib"], "tiny", ["loop"], rounds=0)
    assert faults(outcomes) == {"loop": "wrong result"}
