"""Ray. The tests share a cluster, which starts new workers for each notebook."""

import ast
import subprocess
import sys

import pytest
from engine_frameworks import CELLS, TRAINING
from engine_scenarios import RAY_CLUSTER, RAY_OFFLINE, Scenarios, output_of_example
from network import Machine
from samples import sampled
from toolchain import EXAMPLES, ROOT

pytestmark = pytest.mark.slow

# For each weight: whether it lies in the object store, and whether it is writable.
PLACES = """
def in_object_store(array):
    for line in open("/proc/self/maps"):
        begin, end = (int(address, 16) for address in line.split()[0].split("-"))
        if begin <= array.ctypes.data < end:
            return "/plasma" in line

def places(model):
    weights = [model.weight, model.next.weight, model.next.shift]
    return [(in_object_store(weight), weight.flags.writeable) for weight in weights]

OWN, SHARED = (False, True), (True, False)
"""


class TestRay(Scenarios):
    connect = """
        import ray

        ray.init(address=open("/run/address").read())

        def start(cls, *arguments):
            return ray.remote(max_restarts=1, max_task_retries=-1)(cls).remote(*arguments)

        def call(actor, method, *arguments):
            return ray.get(getattr(actor, method).remote(*arguments))

        kept_for_restarts = ray.put

        def restarted(actor, cls, *arguments):
            return actor
    """

    @pytest.fixture(scope="class")
    @classmethod
    def machine(cls, files, tmp_path_factory):
        with Machine(
            tmp_path_factory.mktemp("ray"), PYTHONPATH=files.site, **RAY_OFFLINE
        ) as machine:
            machine.start(cls.blind(files, sys.executable, "-c", RAY_CLUSTER))
            machine.wait_for("the cluster is up")
            yield machine

    def test_tasks_pass_a_model_to_each_other(self, notebook):
        notebook("""
            built = ray.remote(build_model).remote()
            assert ray.get(ray.remote(lambda model: model(X)).remote(built)).tolist() == EXPECTED
            assert type(ray.get(built).next) is Twice
        """)

    def test_a_worker_follows_install_even_if_the_task_is_a_library_function(self, notebook):
        notebook("""
            ip.install()
            assert ray.get(ray.remote(threading.RLock).remote()).acquire(blocking=False)
        """)

    def test_with_no_set_up_cpp_weights_are_writable_copies(self, notebook):
        notebook(
            PLACES,
            """
            actor = start(Actor, ray.put(build_model(1 << 18)))
            assert call(actor, "apply", places)[:2] == [OWN, OWN]
        """,
        )

    def test_after_install_all_weights_are_writable_copies(self, notebook):
        notebook(
            PLACES,
            """
            ip.install()
            stored = ray.put(build_model(1 << 18))
            assert call(start(Actor, stored), "apply", places) == [OWN, OWN, OWN]
            assert places(ray.get(stored)) == [OWN, OWN, OWN]
        """,
        )

    def test_install_with_zero_copy_reads_weights_in_the_object_store(self, notebook):
        notebook(
            PLACES,
            """
            ip.install(zero_copy=True)
            stored = ray.put(build_model(1 << 18))
            actor = start(Actor, stored)
            assert places(ray.get(stored)) == [SHARED, SHARED, SHARED]
            assert places(ray.get(actor.give_back.remote())) == [SHARED, SHARED, SHARED]

            del stored
            for _ in range(30):  # More than the store holds, so that it reuses what is free.
                ray.put(np.zeros(1 << 20))
            assert call(actor, "apply", places) == [SHARED, SHARED, SHARED]
            assert call(actor, "predict", X) == EXPECTED
        """,
        )

    def test_install_with_zero_copy_serves_torch_from_the_object_store(self, notebook):
        notebook(
            PLACES,
            CELLS["torch"],
            """
            ip.install(zero_copy=True)
            model.layer = torch.nn.Linear(2, 1 << 16)
            actor = start(Actor, ray.put(model))

            def serve(model):
                weight = model.layer.weight.detach().numpy()
                return in_object_store(weight), model.layer(torch.ones(2)).tolist()

            assert call(actor, "apply", serve) == (True, serve(model)[1])
        """,
        )

    def test_references_and_actor_handles_in_a_model_work_after_install(self, notebook):
        notebook("""
            ip.install()
            model = build_model()
            model.next.table = ray.put(np.arange(1 << 18))
            model.next.peer = start(Actor, build_model())
            actor = start(Actor, model)
            del model
            gc.collect()
            assert call(actor, "apply", lambda model: ray.get(model.next.table)[7]) == 7
            peers = call(actor, "apply", lambda model: call(model.next.peer, "predict", X))
            assert peers == EXPECTED
        """)

    @pytest.mark.parametrize("framework", sampled(CELLS, "torch"))
    def test_after_install_an_actor_trains_a_model_as_the_driver_does(self, notebook, framework):
        notebook("ip.install(); actor = start(Actor, None)", CELLS[framework], TRAINING)


def test_the_example_runs(tmp_path):
    command = [sys.executable, ROOT / "examples/ray/on_ray.py"]
    assert output_of_example(command, tmp_path) == ["[ 6. 12.]"]


def test_four_actors_and_a_cpp_process_follow_a_learner_and_a_killed_one_rejoins(tmp_path):
    follower = EXAMPLES / "follower"
    assert "libpython" not in subprocess.check_output(["ldd", follower], text=True)
    command = [sys.executable, ROOT / "examples/updates/learner.py", follower]
    rejoined, followed, size = output_of_example(command, tmp_path)
    assert rejoined == "actor 0 has rejoined"
    assert followed == "all five have the learner's bits after 50 steps"
    assert int(size.split()[3]) > 15


def test_actors_roll_out_the_simulators_example_with_a_local_runs_results(tmp_path):
    command = [sys.executable, ROOT / "examples/simulator/rollouts.py"]
    remote, local = (
        ast.literal_eval(line.partition(": ")[2]) for line in output_of_example(command, tmp_path)
    )
    assert remote == local
    assert len({one for returns, _ in remote for one in returns}) == 6
