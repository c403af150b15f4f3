"""Draws docs/trace.png: `PYTHONPATH=tests python -m views.picture`, from the project's root."""

import tempfile
from pathlib import Path

from views.browser import Browser

from unrecurse.cli.main import main

if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        page = Path(folder, "trace.html")
        main(["trace", "examples/fibonacci.py", "fib(5)", "--html", str(page)])
        browser = Browser("chromium", folder)
        browser.open(f"{page.as_uri()}#22", width=1100, height=760, scale=1.5)
        Path("docs/trace.png").write_bytes(browser.screenshot())
        browser.close()
