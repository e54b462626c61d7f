"""JAX on a GPU."""

import pytest
from on_gpu import NO_GPU
from processes import python
from scenarios.jax_models import PRELUDE, SCENARIOS

# Without these, it takes most of the GPU's memory, and may choose other kernels in each process.
SETTINGS = {
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "XLA_FLAGS": "--xla_gpu_deterministic_ops=true --xla_gpu_autotune_level=0",
}
START = """
assert jax.default_backend() == "gpu", "these tests need JAX with a GPU"

def train(step, state):
    for _ in range(3):
        state, loss = step(state)
    return state, [one.tobytes() for one in arrays_in((state, loss))]
"""


@pytest.mark.parametrize("name", SCENARIOS)
def test_training_goes_on_with_the_same_bits(name):
    sender = "state = train(step, state)[0]; message = ip.dumps((step, state))\n"
    sender += "send(pickle.dumps((message, train(step, state)[1])))"
    sent = python(PRELUDE, START, SCENARIOS[name], sender, env=SETTINGS)
    receiver = "message, expected = pickle.loads(data)\n"
    receiver += "assert train(*ip.loads(message))[1] == expected"
    python(PRELUDE, START, receiver, data=sent, env=SETTINGS)


def test_arrays_return_to_their_devices_and_arrive_on_a_worker_with_no_gpu():
    sender = """
        placed = [jax.device_put(x, jax.devices(one)[0]) for one in ("gpu", "cpu")]
        send(ip.dumps([x, *placed, np.array(x)]))
    """
    receiver = """
        def platforms(**options):
            *arrays, expected = ip.loads(data, **options)
            assert all(np.array_equal(one, expected) for one in arrays)
            return [one.device.platform for one in arrays]
    """
    sent = python(PRELUDE, START, sender, env=SETTINGS)
    with_gpu = """
        assert platforms() == ["gpu", "gpu", "cpu"]
        assert platforms(device="cpu") == ["cpu"] * 3 and platforms(device="cuda") == ["gpu"] * 3
    """
    python(PRELUDE, receiver, with_gpu, data=sent, env=SETTINGS)
    without = NO_GPU | {"JAX_PLATFORMS": "cpu"}
    python(PRELUDE, receiver, "assert platforms() == ['cpu'] * 3", data=sent, env=without)
