import gc
import os
import re
import signal
import sys

import pytest

os.environ["UNRECURSE_VERIFY"] = "1"  # check the IR after each pass


def pytest_addoption(parser):
    parser.addoption("--update-snapshots", action="store_true", help="rewrite the expected output")
    parser.addoption(
        "--strict-skips",
        action="store_true",
        help="fail a skipped test, unless its reason names a version of Python or a platform",
    )


EXPECTED_SKIP = re.compile(r"\b3\.\d+|Windows|macOS")


def fail_unexpected_skip(report, config):
    is_skip = report.skipped and not hasattr(report, "wasxfail")
    if is_skip and config.getoption("--strict-skips"):
        reason = report.longrepr[2]
        if not EXPECTED_SKIP.search(reason):
            report.outcome, report.longrepr = "failed", f"unexpected skip: {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return fail_unexpected_skip((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return fail_unexpected_skip((yield), collector.config)


@pytest.fixture(scope="session", autouse=True)
def own_code_cache(tmp_path_factory):
    os.environ["UNRECURSE_CACHE_DIR"] = str(tmp_path_factory.mktemp("code-cache"))


@pytest.fixture
def ctrl_c_raises():
    """A background job ignores it, and Python drops one that strikes during a collection."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.collect()
    gc.disable()
    yield
    gc.enable()
    signal.signal(signal.SIGINT, previous)


@pytest.fixture
def small_c_stack(monkeypatch):
    """Deep calls go to a machine, a driver or a greenlet, as they do outside Linux."""
    monkeypatch.setattr("unrecurse.runtime.same_stack.has_room", lambda stack: False)


@pytest.fixture(params=["same stack", "small C stack"])
def either_stack(request):
    if request.param == "small C stack":
        request.getfixturevalue("small_c_stack")
    elif sys.platform != "linux":
        pytest.skip("Windows and macOS cannot tell how full the C stack is")
    return request.param
