"""The manual's examples run, its links lead somewhere, and imports follow the pipeline."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
LAYERS = "runtime analysis ir legality lower passes emit compiler attach rewrite views check cli"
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


def test_imports_point_one_way():
    layers, backwards = LAYERS.split(), []
    for path in (ROOT / "src/unrecurse").glob("*/**/*.py"):
        own = layers.index(path.relative_to(ROOT / "src/unrecurse").parts[0])
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("unrecurse."):
                other = node.module.split(".")[1]
                if other in layers[own + 1 :]:
                    backwards.append((path.name, node.module))
    assert not backwards
