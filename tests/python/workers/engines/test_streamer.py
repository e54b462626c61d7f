"""A notebook's Keras model behind service-streamer's spawned workers, which use only pipes."""

import pickle
import sys

import pytest
from processes import output_of, python
from scenarios.keras_models import SCENARIOS
from toolchain import ROOT

pytestmark = pytest.mark.slow

_NOTEBOOK = """
import threading
from service_streamer import ManagedModel, Streamer

class Service:
    def __init__(self, model):
        self.lock, self.model = threading.RLock(), model

    def predict(self, batch):
        with self.lock:
            return [self.model(row[None]).numpy().tobytes() for row in batch]

class Managed(ManagedModel):
    def init_model(self, message):
        frameworks = sys.modules.keys() & {"keras", "tensorflow"}
        self.before = os.environ["CUDA_VISIBLE_DEVICES"], frameworks
        self.service = ip.loads(message)

    def predict(self, batch):
        return [(self.before, answer) for answer in self.service.predict(batch)]

service = Service(model)
seen = {"at home": service.predict(x)}
try:
    Streamer(service.predict, 4)
except TypeError as error:
    seen["without install"] = str(error)

ip.install()
streamers = {
    "direct": Streamer(service.predict, 4),
    "managed": Streamer(Managed, 4, cuda_devices=[3], model_init_args=[ip.dumps(service)]),
}
for name, streamer in streamers.items():
    seen[name] = streamer.submit(list(x)).result(200)
    streamer.destroy_workers()
send(pickle.dumps(seen))
"""


@pytest.fixture(scope="module")
def seen():
    return pickle.loads(python(SCENARIOS["subclassed, mid-training"], _NOTEBOOK))


def test_without_install_the_streamer_cannot_start(seen):
    assert "cannot pickle '_thread.RLock'" in seen["without install"]


def test_a_spawned_worker_answers_as_the_notebook_does(seen):
    assert seen["direct"] == seen["at home"]


def test_a_managed_worker_has_its_device_before_it_imports_tensorflow(seen):
    assert seen["managed"] == [(("3", set()), answer) for answer in seen["at home"]]


def test_the_example_runs():
    output = output_of([sys.executable, ROOT / "examples/streamer/serve_model.py"])
    assert output == b"[[3.0, 5.0]]\n[('0', [3.0, 5.0])]\n"
