from pathlib import Path

import pytest

from unrecurse.cli.converting.groups import independent_groups

CASES = {
    "a package stays together": ({"p/__init__.py": "", "p/q/__init__.py": "", "p/q/a.py": ""}, 1),
    "so do the scripts of a folder": ({"a.py": "", "b.py": ""}, 1),
    "an import one way joins nothing": ({"p/__init__.py": "", "tests/a.py": "import p"}, 2),
    "imports both ways": (
        {"p/__init__.py": "import os, q.a", "q/__init__.py": "from p import f"},
        1,
    ),
    "a script and a package": ({"p/__init__.py": "import main", "main.py": "import p"}, 1),
    "a namespace package": ({"n/a/x.py": "from ..b import y", "n/b/y.py": "import n.a.x"}, 1),
}


@pytest.mark.parametrize(("files", "count"), CASES.values(), ids=CASES)
def test_groups(write, files, count):
    write(files)
    groups = independent_groups({Path(name): text for name, text in files.items()})
    assert len(groups) == count
    assert sorted(path.as_posix() for group in groups for path in group) == sorted(files)
