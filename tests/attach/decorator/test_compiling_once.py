"""A cycle is compiled once for all its members, and not again after an unrelated edit."""

import importlib.util
import traceback

import pytest

from unrecurse.attach.decorator.build import Job

MEMBERS = 6
HEADER = "from unrecurse import unrecurse\n"
CYCLE = "".join(
    f"@unrecurse\ndef f{number}(n):\n"
    f"    if not n: return bottom([n][:1][0])\n"
    f"    return f{(number + 1) % MEMBERS}(n - 1) + 1\n"
    for number in range(MEMBERS)
)
BOTTOM = "def bottom(n): return n\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Gives the module, and how many compilations it took."""
    runs, run, path = [], Job.run, tmp_path / "ring.py"
    monkeypatch.setattr(Job, "run", lambda job: runs.append(job) or run(job))

    def load(text):
        runs.clear()
        path.write_text(text)
        module = importlib.util.module_from_spec(importlib.util.spec_from_file_location("r", path))
        exec(compile(text, str(path), "exec"), vars(module))
        return module, len(runs)

    return load


def test_once_for_all_members(load):
    module, compilations = load(HEADER + CYCLE + BOTTOM)
    assert (module.f3(5000), compilations) == (5000, 1)


def test_not_again_after_an_edit_elsewhere(load):
    load(HEADER + CYCLE + BOTTOM)
    module, compilations = load(HEADER + "\n\ndef bottom(n):\n    return 1 / n\n" + CYCLE)
    assert compilations == 0
    with pytest.raises(ZeroDivisionError) as caught:
        module.f0(5000)
    *calls, last, _ = traceback.extract_tb(caught.value.__traceback__)[1:]
    assert last.line == "if not n: return bottom([n][:1][0])"
    for call in calls:
        assert call.line == f"return f{(int(call.name[1]) + 1) % MEMBERS}(n - 1) + 1"


def test_again_after_an_edit_of_a_member(load):
    load(HEADER + CYCLE + BOTTOM)
    module, compilations = load(HEADER + CYCLE.replace("f2(n - 1) + 1", "f2(n - 1) + 2") + BOTTOM)
    assert (module.f0(6000), compilations) == (7000, 1)
