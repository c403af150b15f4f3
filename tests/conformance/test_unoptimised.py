"""The passes in passes/optimise change no behaviour: each case holds without them too."""

import functools

import pytest
from conformance.test_conformance import CASES, expected, outcomes, require_depth
from ways import IMPORT, execute

from unrecurse import convert_source


@functools.lru_cache(maxsize=1)
def converted(text):
    return convert_source(text if IMPORT in text else IMPORT + text, "fast")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", [case for case in CASES if "machine" in case.ways], ids=str)
def test_same_as_cpython(case, tmp_path, monkeypatch):
    monkeypatch.setenv("UNRECURSE_SHALLOW", "0")
    monkeypatch.setenv("UNRECURSE_OPTIMISE", "nothing")
    module = execute(converted(case.text), tmp_path)
    assert outcomes(module, case) == expected(case, tmp_path)
    if not case.needs_decorator:
        require_depth(module, case)
