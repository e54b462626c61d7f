"""One notebook's model, with a C++ cell, gives the same result on every engine."""

import math
import sys

import pytest
from engine_notebook import COMMAND, run_notebook
from engine_scenarios import (
    MPIRUN,
    PARL_PYTHON,
    RAY,
    RAY_OFFLINE,
    SPARK,
    SPARK_OFFLINE,
    parl_cluster,
)
from network import Machine
from samples import sampled

pytestmark = pytest.mark.slow

# Each gives `results`, of `task` for each of `inputs`.
ENGINES = {
    "multiprocessing": """
        import multiprocessing
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            results = pool.map(task, inputs)
    """,
    "joblib": """
        import joblib
        results = joblib.Parallel(2)(map(joblib.delayed(task), inputs))
    """,
    "Ray": RAY + "results = ray.get([*map(ray.remote(task).remote, inputs)])",
    "Dask": """
        import distributed
        loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
        with distributed.LocalCluster(n_workers=1, processes=True, **loopback) as cluster:
            with distributed.Client(cluster) as client:
                results = client.gather(client.map(task, inputs))
    """,
    "PARL": """
        import parl
        parl.connect("127.0.0.1:8010")

        @parl.remote_class
        class Actor:
            def apply(self, function, x):
                return function(x)

        actor = Actor()
        results = [actor.apply(task, x) for x in inputs]
    """,
    "Spark": SPARK
    + 'results = start_spark("local[1]").sparkContext.parallelize(inputs).map(task).collect()',
    "mpi4py": """
        import mpi4py.futures
        with mpi4py.futures.MPIPoolExecutor() as executor:
            results = list(executor.map(task, inputs))
    """,
}
COMMANDS = {
    "PARL": [PARL_PYTHON, *COMMAND[1:]],
    "mpi4py": [*MPIRUN, "-n", "2", sys.executable, "-m", "mpi4py.futures", *COMMAND[-2:]],
}
BEFORE = """
inputs = [0, 1, 2]

def task(x):
    return os.getpid(), predict(x), Model(x)
"""
AFTER = """
for x, (pid, output, made_there) in zip(inputs, results, strict=True):
    assert pid != os.getpid() and type(made_there) is Model and made_there.slope == x
    assert output == predict(x)
print("outputs:", *(output for _, output, _ in results))
"""


@pytest.mark.parametrize("engine", sampled(ENGINES, "multiprocessing", "Dask"))
def test_a_notebooks_model_gives_the_same_result(engine, tmp_path, tmp_path_factory):
    if engine == "PARL":
        cluster = parl_cluster(tmp_path, lambda *command: command)
    else:
        cluster = Machine(tmp_path, **RAY_OFFLINE, **SPARK_OFFLINE)
    with cluster as machine:
        cells, command = (BEFORE, ENGINES[engine], AFTER), COMMANDS.get(engine, COMMAND)
        printed = run_notebook(machine, tmp_path_factory, *cells, command=command)
    outputs = printed.partition("outputs:")[2].split()[:3]
    expected = [math.sin((x * 0.1 + 1) * 3 + 1) for x in range(3)]
    assert [*map(float, outputs)] == pytest.approx(expected, rel=1e-14)
