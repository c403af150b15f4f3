"""A scratch directory in which to write programs and run them, for what changes a whole process."""

import os
import subprocess
import sys
import textwrap


class Project:
    def __init__(self, root):
        self.root = root
        self.cache = root / "cache"

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def python(self, *arguments, stdin="", **environment):
        return subprocess.run(
            [sys.executable, *arguments],
            cwd=self.root,
            env={**os.environ, "UNRECURSE_CACHE_DIR": str(self.cache), **environment},
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
            check=False,
        )

    def run(self, *arguments, **options):
        return self.python("-m", "unrecurse", "run", *arguments, **options)

    def output(self, program, **options):
        """What a program prints. It must succeed, and with nothing on stderr."""
        self.write("program.py", program)
        done = self.python("program.py", **options)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.strip()
