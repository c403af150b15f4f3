"""Python workers get the large stack of the process that starts them."""

import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="not on Windows or macOS")

LIBRARY = """
def nest(n):
    return [nest(n - 1)] if n else []

def size(rows):
    return 1 + sum(map(size, rows))
"""


@pytest.fixture
def library(project):
    project.write("library.py", LIBRARY)
    return project


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("by_install", [False, True])
def test_a_pool(library, method, by_install):
    text = f"""
        import multiprocessing, multiprocessing.util, multiprocessing.spawn, unrecurse
        from library import nest, size
        {"" if by_install else "AT_IMPORT = nest(5000)"}
        if __name__ == "__main__":
            {"unrecurse.install()" if by_install else ""}
            with multiprocessing.get_context({method!r}).Pool(1) as pool:
                print(size(pool.apply(nest, (20_000,))), pool.apply(size, (nest(20_000),)))
        """
    library.write("job.py", text)
    done = library.python("job.py") if by_install else library.run("job.py")
    assert (done.stdout, done.stderr) == ("20001 20001\n", "")


def test_max_depth_reaches_a_workers_worker(library):
    text = """
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor
        from library import nest

        def in_worker(function, *arguments):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                return pool.submit(function, *arguments).result()

        def fits(depth):
            try:
                return bool(nest(depth))
            except RecursionError:
                return False

        if __name__ == "__main__":
            print(in_worker(in_worker, fits, 5000), in_worker(in_worker, fits, 6000))
        """
    library.write("job.py", text)
    assert library.run("--max-depth", "5000", "job.py").stdout == "True False\n"


def test_joblib(library):
    text = """
        from joblib import Parallel, delayed
        from library import nest, size
        print(*map(size, Parallel(2)(delayed(nest)(n) for n in (20_000, 30_000))))
        """
    library.write("job.py", text)
    done = library.run("job.py")
    assert (done.stdout, done.stderr) == ("20001 30001\n", "")


def test_pytest_xdist(library):
    text = """
        import os
        from library import nest, size

        def test_deep():
            assert os.environ["PYTEST_XDIST_WORKER"] and size(nest(20_000)) == 20_001
        """
    library.write("test_deep.py", text)
    assert "1 passed" in library.run("pytest", "-n", "1", "test_deep.py").stdout


def test_another_python_program_is_no_worker(library):
    text = """
        import subprocess, sys
        subprocess.run([sys.executable, "-c", "import library; library.nest(5000)"])
        """
    library.write("job.py", text)
    assert library.run("job.py").stderr.splitlines()[-1].startswith("RecursionError")
