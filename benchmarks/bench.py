"""Writes each variant of the workloads to a scratch folder, and has workers measure them."""

import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks import catalogue, ways
from benchmarks.catalogue import Workload

WORKER = Path(__file__).with_name("worker.py")
TIME_LIMIT = 120  # seconds for one worker

# A figure, what went wrong, or None where the way cannot express the program.
Outcome = float | str | None


class Bench:
    def __init__(self, folder: Path, pypy: str | None = None) -> None:
        self.folder = folder
        self.pypy = pypy

    def speed(
        self, workload: Workload, size: str, chosen: list[str], rounds: int
    ) -> dict[str, Outcome]:
        """Seconds for plain recursion and each chosen way, whose results must agree."""
        modules = {way: self._module(workload.file, way) for way in ("plain", *chosen)}
        answer = self._ask(
            measure="speed",
            modules=modules,
            name=workload.name,
            size=workload.sizes[size],
            rounds=rounds,
        )
        if isinstance(answer, str):
            return dict.fromkeys(modules, answer)
        failed = [
            way for way in (*ways.COMPILERS, *ways.RIVALS) if isinstance(answer.get(way), str)
        ]
        return answer | dict.fromkeys(failed)  # they do not run every valid program

    def footprint(self, workload: Workload, size: int | None, way: str) -> dict[str, Outcome]:
        """The `seconds` and `bytes` of one run."""
        answer = self._ask(
            measure="footprint",
            module=self._module(workload.file, way),
            way=way,
            name=workload.name,
            size=size,
            warm_up_size=workload.sizes["usual"],
        )
        return answer if isinstance(answer, dict) else {"seconds": answer, "bytes": answer}

    def _module(self, file: str, way: str) -> str:
        path = self.folder / f"{file}_{way}{'_pypy' if self.pypy else ''}.py"
        if not path.exists():
            source = (catalogue.FOLDER / f"{file}.py").read_text(encoding="utf-8")
            if self.pypy:
                source = ways.for_python_39(source)
            path.write_text(ways.rewrite(source, way), encoding="utf-8")
            if way in ways.COMPILERS:  # its extension is imported in preference to the source
                command = [sys.executable, *ways.COMPILERS[way], path.name]
                subprocess.run(command, cwd=self.folder, check=True, stdout=sys.stderr)
        return path.stem

    def _ask(self, **request: object) -> dict[str, Outcome] | str | None:
        try:
            done = subprocess.run(
                [self.pypy or sys.executable, WORKER],
                input=json.dumps({"folder": str(self.folder), **request}),
                env=os.environ | {"UNRECURSE_CACHE_DIR": str(self.folder / "cache")},
                preexec_fn=_lift_stack_limit if self.pypy else None,
                capture_output=True,
                text=True,
                timeout=TIME_LIMIT,
            )
        except subprocess.TimeoutExpired:
            return "timed out"
        if done.returncode == 0:
            return json.loads(done.stdout)
        last_line = done.stderr.strip().rpartition("\n")[2]
        return last_line.partition(":")[0] or "crashed"


def _lift_stack_limit() -> None:
    """PyPy caps its recursion limit by the main stack's size, even in other threads."""
    import resource

    _, hard = resource.getrlimit(resource.RLIMIT_STACK)
    resource.setrlimit(resource.RLIMIT_STACK, (hard, hard))
