import importlib.util

import pytest
from faults.shapes import text_of, write_all
from runtime.processes import Project


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    write_all(project)
    return project


@pytest.fixture
def load(tmp_path):
    """Imports a shape afresh, from a file of its own."""

    def load(shape, options="", text=None):
        path = tmp_path / f"{shape}.py"
        spec = importlib.util.spec_from_file_location(shape, path)
        module = importlib.util.module_from_spec(spec)
        module.path = path
        module.path.write_text(text or text_of(shape, options))
        exec(compile(module.path.read_text(), str(module.path), "exec"), vars(module))
        return module

    return load
