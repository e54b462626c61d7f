"""mpi4py's communicators, `util.pkl5` and executors, after `install()`."""

import sys
import textwrap

import pytest
from engine_scenarios import MPIRUN, output_of_example
from network import Machine
from toolchain import ROOT

pytestmark = pytest.mark.slow

START = """
import pickle, threading
import numpy as np, ironpickle as ip
"""


def run_script(home, source, *through):
    (home / "script.py").write_text(START + textwrap.dedent(source))
    with Machine(home) as machine:
        return machine.run([*MPIRUN, "-n", "2", sys.executable, *through, "script.py"])


def test_ranks_send_all_that_dumps_can_and_keep_their_own_classes(tmp_path):
    printed = run_script(
        tmp_path,
        """
        ip.install()
        from mpi4py import MPI
        from mpi4py.util import pkl5

        rank = MPI.COMM_WORLD.rank

        class Common:
            def whose(self):
                return rank

        if __name__ == "__main__":
            class Guarded(Common):
                def twice(self):
                    return 2 * rank

            def message():
                class Local(ip.Layer):
                    def forward(self, x):
                        return x * self.gain
                layer = Local()
                layer.gain, layer.lock = np.full(100_000, 3.0), threading.Lock()
                layer.view = layer.gain[:1]
                return Common(), Guarded(), layer, lambda: "rank 0's"

            for comm in MPI.COMM_WORLD, pkl5.Intracomm(MPI.COMM_WORLD):
                common, guarded, layer, function = comm.bcast(message() if rank == 0 else None)
                assert (type(common), type(guarded)) == (Common, Guarded)
                assert (common.whose(), guarded.twice()) == (rank, 2 * rank)
                layer.view += 1
                assert layer(np.ones(1))[:2].tolist() == [4, 3] and function() == "rank 0's"
                assert comm.allgather({"rank": rank}) == [{"rank": 0}, {"rank": 1}]

            assert len(pkl5.pickle.dumps_oob(message())[1]) == 1
            ip.uninstall()
            assert MPI.pickle.dumps([Common]) == pickle.dumps([Common], MPI.pickle.PROTOCOL)

            MPI.pickle.__init__(lambda obj: b"mine", pickle.loads)
            ip.install()
            assert MPI.pickle.dumps(1) == b"mine"
            print("done")
        """,
    )
    assert printed.count("done") == 2


@pytest.mark.parametrize("use_pkl5", [False, True])
def test_an_executors_workers_follow_install_and_use_the_scripts_own_classes(tmp_path, use_pkl5):
    printed = run_script(
        tmp_path,
        f"""
        from mpi4py.futures import MPIPoolExecutor

        class Result:
            pass

        def work(given):
            result = Result()
            result.lock, result.is_own = threading.Lock(), type(given) is Result
            return result

        if __name__ == "__main__":
            ip.install()
            factor = 3

            def guarded(x):
                return x * factor

            with MPIPoolExecutor(use_pkl5={use_pkl5}) as executor:
                assert executor.submit(threading.RLock).result().acquire(blocking=False)
                result = executor.submit(work, Result()).result()
                assert type(result) is Result and result.is_own and result.lock.acquire()
                assert list(executor.map(guarded, [1, 2])) == [3, 6]
                assert isinstance(executor.submit(id, (x for x in ())).exception(), ip.SaveError)
            print("done")
        """,
        *("-m", "mpi4py.futures"),
    )
    assert printed == "done\n"


def test_the_example_runs(tmp_path):
    example = ROOT / "examples/mpi4py/on_mpi4py.py"
    command = [*MPIRUN, "-n", "3", sys.executable, "-m", "mpi4py.futures", example]
    assert output_of_example(command, tmp_path) == ["[0.0, 6.0, 12.0]"]
