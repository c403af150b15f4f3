import pytest
from runtime.processes import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
