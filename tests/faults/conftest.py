import types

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
        module = types.ModuleType(shape)
        module.path = tmp_path / f"{shape}.py"
        module.path.write_text(text or text_of(shape, options))
        exec(compile(module.path.read_text(), str(module.path), "exec"), vars(module))
        return module

    return load
