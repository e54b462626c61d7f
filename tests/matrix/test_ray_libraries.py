"""Ray's Data, Train and Serve each run a notebook's C++ layer. One cluster serves all three."""

import pytest
from engine_notebook import run_notebook
from engine_scenarios import RAY, RAY_OFFLINE
from network import Machine

pytestmark = pytest.mark.slow

START = """
expected = [predict(x) for x in range(3)]
"""
DATA = """
import ray.data

class Predictor:
    def __init__(self, model):
        self.model = model

    def __call__(self, batch):
        return {"y": self.model(batch["id"].astype("float64"))}

rows = ray.data.range(3, override_num_blocks=1)
assert [row["y"] for row in rows.map(lambda row: {"y": predict(row["id"])}).take_all()] == expected
pool = ray.data.ActorPoolStrategy(size=1)
batches = rows.map_batches(Predictor, fn_constructor_args=[model], compute=pool)
assert [row["y"] for row in batches.take_all()] == expected
print("Data has run it")
"""
TRAIN = """
import ray.train, tempfile
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

def train(config):
    trained = config["model"]
    trained.slope += 1
    with tempfile.TemporaryDirectory() as folder:
        ip.save(trained, f"{folder}/model.ipk")
        checkpoint = ray.train.Checkpoint.from_directory(folder)
        ray.train.report({"y": trained(np.ones(1)).item(), "pid": os.getpid()}, checkpoint)

settings = ray.train.RunConfig(storage_path="/run/train")
result = DataParallelTrainer(train, train_loop_config={"model": model}, run_config=settings).fit()
assert result.metrics["y"] == Model(4)(np.ones(1)) and result.metrics["pid"] != os.getpid()
assert ip.restore(f"{result.checkpoint.path}/model.ipk", trust=True).slope == 4
print("Train has run it")
"""
SERVE = """
from ray import serve

@serve.deployment
class Service:
    def __init__(self, model):
        self.model = model

    def __call__(self, x):
        return self.model(np.full(1, float(x))).item(), self.model

serve.start(proxy_location="Disabled")
handle = serve.run(Service.bind(model), route_prefix=None)
answers = [handle.remote(x).result() for x in range(3)]
assert [y for y, _ in answers] == expected and type(answers[0][1]) is Model
serve.shutdown()
print("Serve has run it")
"""


def test_data_train_and_serve_run_a_notebooks_cpp_layer(tmp_path, tmp_path_factory):
    with Machine(tmp_path, **RAY_OFFLINE) as machine:
        cells = RAY.replace("num_cpus=1", "num_cpus=3"), START, DATA, TRAIN, SERVE
        printed = run_notebook(machine, tmp_path_factory, *cells)
    assert all(f"{name} has run it" in printed for name in ("Data", "Train", "Serve"))
