import gc
import os
import signal

import pytest

os.environ["UNRECURSE_VERIFY"] = "1"  # check the IR after each stage


def pytest_addoption(parser):
    parser.addoption("--update-snapshots", action="store_true", help="rewrite the expected output")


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
