"""Dask. The workers are in a second network, and each test has its own, since `install` lasts."""

import sys

import pytest
from engine_frameworks import CELLS, TRAINING
from engine_scenarios import Scenarios, output_of_example
from network import FAR, NEAR, Machine, far_away
from processes import python
from samples import sampled
from scenarios.tools_models import PACKAGE, START
from toolchain import ROOT

pytestmark = pytest.mark.slow

SCHEDULER = f"tcp://{NEAR}:8786"


class TestDask(Scenarios):
    connect = f"""
        import distributed, time

        client = distributed.Client({SCHEDULER!r})

        def start(cls, *arguments):
            return client.submit(cls, *arguments, actor=True, pure=False).result()

        def call(actor, method, *arguments):
            return getattr(actor, method)(*arguments).result()

        def kept_for_restarts(model):
            return model

        def restarted(actor, cls, *arguments):
            wait_for_a_worker_other_than(actor._address)
            return start(cls, *arguments)

        def wait_for_a_worker_other_than(address):
            while list(client.nthreads()) in ([], [address]):
                time.sleep(0.05)
    """

    @pytest.fixture
    def machine(self, files, tmp_path):
        dask = [sys.executable, "-m", "dask"]
        quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        with Machine(tmp_path, PYTHONPATH=files.site) as machine:
            machine.add_second_network()
            machine.start(self.blind(files, *dask, "scheduler", "--host", SCHEDULER, *quiet))
            worker = [*dask, "worker", SCHEDULER, "--host", FAR, "--nthreads", "1", *quiet]
            machine.start(far_away(*self.blind(files, *worker)))
            machine.wait_for("Registered to:")
            yield machine

    def test_the_worker_is_in_another_network(self, notebook):
        notebook(f"""
            def network():
                return os.readlink("/proc/self/ns/net")

            [(address, theirs)] = client.run(network).items()
            assert address.startswith("tcp://{FAR}:") and theirs != network()
        """)

    def test_a_package_arrives_after_one_carry_and_so_does_an_edit(self, notebook):
        notebook(
            START,
            PACKAGE,
            """
            import signals
            ip.install()
            ip.carry(data=["data/*.json"])
            model = signals.Model()
            assert client.submit(os.listdir, os.getcwd()).result() == []
            assert client.submit(model, x).result().tolist() == model(x).tolist()
            assert type(client.submit(signals.Model).result()) is signals.Model

            write("signals/data/gain.json", "2.5")
            assert client.submit(model, 2).result() == model(2) == 10
        """,
        )

    def test_a_model_is_a_task_a_result_and_scattered_data(self, notebook):
        notebook("""
            model = build_model(1 << 18)
            assert client.submit(model, X).result().tolist() == EXPECTED
            for there in client.submit(build_model), client.scatter(model):
                assert client.submit(lambda model: model(X), there).result().tolist() == EXPECTED
                assert type(there.result().next) is Twice
        """)

    def test_a_task_is_not_mistaken_for_one_with_other_weights_or_code(self, notebook):
        notebook("""
            def submit(model):
                return client.submit(lambda model: model(X).tolist(), model)

            three, four = np.full(1, 3, "float32"), np.full(1, 4, "float32")
            futures = [
                submit(engine.Affine(weight=three)),
                submit(engine.Affine(weight=four)),
                submit(ip.load_plugin("second.so").Affine(weight=three)),
            ]
            assert client.gather(futures) == [[4, 7], [5, 9], [5, 8]]
        """)

    def test_a_worker_follows_install_even_if_the_task_is_a_library_function(self, notebook):
        notebook("""
            ip.install()
            assert client.submit(threading.RLock).result().acquire(blocking=False)
        """)

    def test_a_model_and_its_optimizer_stay_together_in_one_tuple(self, notebook):
        notebook("""
            import torch
            ip.install()

            def build():
                model = torch.nn.Linear(1, 1)
                return model, np.ma.ones(2), {"optimizer": torch.optim.SGD(model.parameters(), 0.1)}

            def is_tied(run):
                return run[2]["optimizer"].param_groups[0]["params"][0] is run[0].weight

            [scattered] = client.scatter([build()])
            assert client.submit(is_tied, scattered).result() and is_tied(scattered.result())
            assert is_tied(client.submit(build).result())
            actor = start(Actor, None)
            call(actor, "replace", build())
            assert call(actor, "apply", is_tied) and is_tied(call(actor, "give_back"))
        """)

    def test_dasks_own_collections_work_after_install(self, notebook):
        notebook("""
            import dask.array
            ip.install()
            rows = dask.array.from_array(np.tile(X, (4, 1)), chunks=(1, 2))
            outputs = rows.map_blocks(build_model(), dtype="float32")
            assert outputs.sum(axis=0).compute().tolist() == [4 * value for value in EXPECTED]
            for array in np.zeros(3, "i4,f8"), np.array([{1}, None]), np.ma.masked_equal(X, 1):
                assert client.scatter(array).result().tolist() == array.tolist()
        """)

    def test_the_scheduler_sends_a_model_again_to_a_restarted_worker(self, notebook):
        notebook("""
            future = client.submit(lambda model: (os.getpid(), model(X).tolist()), build_model())
            distributed.wait(future)
            [(address, killed)] = client.run(os.getpid).items()
            os.kill(killed, signal.SIGKILL)
            wait_for_a_worker_other_than(address)
            pid, output = future.result()
            assert pid != killed and output == EXPECTED
        """)

    @pytest.mark.parametrize("framework", sampled(CELLS, "paddle"))
    def test_after_install_an_actor_trains_a_model_as_the_driver_does(self, notebook, framework):
        notebook("ip.install(); actor = start(Actor, None)", CELLS[framework], TRAINING)


def test_the_example_runs(tmp_path):
    command = [sys.executable, ROOT / "examples/dask/on_dask.py"]
    assert output_of_example(command, tmp_path) == ["[ 6. 12.] [ 60. 120.]", "[ 6. 12.]"]


def test_install_reaches_a_dask_that_is_imported_later_until_uninstall():
    python("""
        import threading, types
        ip.install()
        from distributed.protocol import deserialize, serialize

        def sends_locks():
            header, frames = serialize(types.SimpleNamespace(lock=threading.Lock()))
            return header["serializer"] != "error" and deserialize(header, frames).lock.acquire()

        from distributed.protocol.pickle import dumps
        assert sends_locks()
        ip.uninstall()
        assert not sends_locks()

        # Dask by itself writes this twice.
        class Tried:
            def __reduce__(self):
                tries.append(1)
                return str, ("__main__",)
        tries = []
        dumps(Tried())
        assert len(tries) == 2
    """)


def test_a_value_that_names_the_main_module_is_written_once():
    python("""
        ip.install()
        from distributed.protocol import deserialize, serialize

        class Counted:
            calls = []
            def __getstate__(self):
                self.calls.append(1)
                return {"weights": np.arange(4)}

        header, frames = serialize(Counted())
        assert len(Counted.calls) == 1
        assert len(frames) == 2
        assert deserialize(header, frames).weights.tolist() == [0, 1, 2, 3]
    """)


def test_a_machine_notices_an_attempt_to_leave_it(tmp_path):
    def reach_over_an_unplugged_cable():
        with Machine(tmp_path) as machine:
            machine.add_second_network()
            machine.run(["ip", "link", "set", "near", "down"])
            attempt = f"import socket; socket.socket().connect_ex(({FAR!r}, 1))"
            machine.run([sys.executable, "-c", attempt])

    with pytest.raises(AssertionError, match="tried to reach"):
        reach_over_an_unplugged_cable()
