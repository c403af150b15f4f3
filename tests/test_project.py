"""The manual's examples run, its links lead somewhere, and imports follow the pipeline."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
LAYERS = (
    "runtime analysis ir legality lower passes emit compiler readable "
    "jit attach rewrite views check cli hooks"
)
EXAMPLES = [
    pytest.param(code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, code in enumerate(re.findall(r"(?s)```python\n(.*?)```", page.read_text("utf-8")))
    if "from unrecurse import" in code
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_example_runs(code, tmp_path):
    script = tmp_path / "example.py"
    script.write_text(code, "utf-8")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text("utf-8"))
    for path, _, heading in (link.partition("#") for link in re.findall(r"\]\(([^):]+)\)", text)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if heading:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert heading in [
                re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
            ]


def imports_by_module():
    """What each module of the package imports from it, also inside functions and for types."""
    source = ROOT / "src"
    paths = {
        ".".join(path.relative_to(source).with_suffix("").parts).removesuffix(".__init__"): path
        for path in source.rglob("*.py")
    }
    graph = {name: set() for name in paths}
    for name, path in paths.items():
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                graph[name] |= {alias.name for alias in node.names} & paths.keys()
            elif isinstance(node, ast.ImportFrom) and node.module in paths:
                whole = (f"{node.module}.{alias.name}" for alias in node.names)
                graph[name] |= {other if other in paths else node.module for other in whole}
    del graph["unrecurse"]  # it imports each public name only when that is used
    return graph


def test_imports_point_one_way():
    ranks = {f"unrecurse.{layer}": rank for rank, layer in enumerate(LAYERS.split())}

    def rank_of(module):
        return ranks.get(".".join(module.split(".")[:2]))

    graph = imports_by_module()
    assert all(rank_of(module) is not None for module in graph if module.count(".") > 1)
    backwards = [
        (module, other)
        for module, others in graph.items()
        for other in others
        if rank_of(module) is not None and (rank_of(other) or 0) > rank_of(module)
    ]
    assert not backwards


def test_no_files_import_each_other_in_a_circle():
    graph = imports_by_module()
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= graph.keys()
