"""Decorated functions reach other processes, by name and by value."""

import pytest
from faults.shapes import SHAPES

ALL_RIGHT = str([3000] * len(SHAPES))
# A cache stays the real one, which cloudpickle only sends by name.
UNCACHED = [shape for shape in SHAPES if shape != "cached"]
ALL_SENT = str([3000] * len(UNCACHED))

# A function whose module cannot be imported is sent by value, like those of a script or notebook.
BY_VALUE = f"""
        def script(shape):
            space = dict(__name__="__main__")
            name = f"the_{{shape}}.py"
            exec(compile(open(name).read(), name, "exec"), space)
            return space["run"]

        runs = [script(shape) for shape in {UNCACHED}]
"""


def test_pickle_finds_functions_by_name(project):
    program = """
        import pickle, everything

        for module in everything.modules:
            walk = module.Walker.walk if hasattr(module, "Walker") else module.walk
            if "<locals>" not in walk.__qualname__:
                assert pickle.loads(pickle.dumps(walk)) is walk
        print("done")
        """
    assert project.output(program) == "done"


def test_a_process_pool_with_spawn(project):
    program = """
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context

        import everything
        from unrecurse import unrecurse

        @unrecurse
        def count(n):
            return n and count(n - 1) + 1

        if __name__ == "__main__":
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                print([pool.submit(module.run, 3000).result() for module in everything.modules])
                assert pool.submit(count, 3000).result() == 3000
                assert type(pool.submit(everything.the_direct.run, "").exception()) is TypeError
        """
    assert project.output(program) == ALL_RIGHT


@pytest.mark.parametrize("first_call", ["", "run(3000)"])
def test_cloudpickle_by_value(first_call, project):
    sending = f"""
        import cloudpickle, pathlib

        for number, run in enumerate(runs):
            {first_call}
            pathlib.Path(f"{{number}}.pickle").write_bytes(cloudpickle.dumps(run))
        for path in pathlib.Path().glob("the_*.py"):
            path.unlink()
        """
    project.output(BY_VALUE + sending)
    receiving = f"""
        import pathlib, pickle

        paths = [pathlib.Path(f"{{number}}.pickle") for number in range({len(UNCACHED)})]
        runs = [pickle.loads(path.read_bytes()) for path in paths]
        print([run(3000) for run in runs])
        # Deeper than segments may go, so only the compiled form can do it.
        assert [run(600_000) for run in runs[:-1]] == [600_000] * (len(runs) - 1)
        """
    assert project.output(receiving) == ALL_SENT


def test_a_local_dask_cluster(project):
    program = """
        if __name__ == "__main__":
            from distributed import Client, LocalCluster

            options = dict(n_workers=1, threads_per_worker=2, processes=True, host="127.0.0.1")
            options.update(dashboard_address=None, worker_dashboard_address="127.0.0.1:0")
            options.update(scheduler_kwargs=dict(dashboard=False, dashboard_address="127.0.0.1:0"))
            with LocalCluster(**options) as cluster, Client(cluster) as client:
                print(client.gather([client.submit(run, 3000, pure=False) for run in runs]))
        """
    project.write("program.py", BY_VALUE + program)
    done = project.python("program.py")
    assert done.stdout.strip() == ALL_SENT, done.stderr
