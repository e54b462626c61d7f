"""`torch_module` and `paddle_layer`. One process for each framework runs all of its cases."""

import json
import subprocess
from pathlib import Path

import pytest
from notebooks import output_of_notebook
from once import built_once
from processes import run, script
from scenarios.training_cases import CASES
from toolchain import IRONPICKLE, Toolchain

pytestmark = pytest.mark.slow

SCENARIOS = Path(__file__).parents[1] / "support/scenarios"
RUN_CASES = """
    import json, traceback, training_cases, training_frameworks
    name, failures = data.decode(), {}
    framework, cpp = getattr(training_frameworks, name)(), ip.load_plugin("libtraining.so")
    for key, case in training_cases.CASES[name].items():
        print(key, file=sys.stderr, flush=True)  # Paddle may end the process without a word.
        try:
            failures[key] = case(framework, cpp)
        except Exception:
            failures[key] = traceback.format_exc()
    print(json.dumps(failures))
    """


@pytest.fixture(scope="module")
def failures_in(tmp_path_factory):
    def build(folder):
        flags = subprocess.check_output(["pkg-config", "--cflags", "eigen3"], text=True)
        eigen = flags.replace("-I/", "-isystem/").split()
        source = SCENARIOS / "training_layers.cpp"
        Toolchain().library(folder / "libtraining.so", source, *eigen, *IRONPICKLE)

    def failures_in(framework):
        files = [built_once(tmp_path_factory, "training", build), *SCENARIOS.glob("training_*.py")]

        def run_cases(folder):
            result = run(script(RUN_CASES), framework.encode(), files)
            crash = json.dumps(dict.fromkeys(CASES[framework], result.stderr.decode()))
            report = crash if result.returncode else result.stdout.decode().splitlines()[-1]
            (folder / "failures").write_text(report)

        folder = built_once(tmp_path_factory, f"training_{framework}", run_cases)
        return json.loads((folder / "failures").read_text())

    return failures_in


@pytest.mark.parametrize(
    ("framework", "case"), [(framework, case) for framework in CASES for case in CASES[framework]]
)
def test_in_a_model(failures_in, framework, case):
    failure = failures_in(framework)[case]
    assert failure is None, failure


CELL = """%%cpp
struct Affine : ip::Layer {
  ip::Tensor forward(const ip::Tensor& x) override {
    ip::Tensor y = x.clone();
    for (std::size_t i = 0; double& value : y.values<double>()) {
      value = value * w[i % 3] + b.values<double>()[i % 3];
      ++i;
    }
    return y;
  }
  ip::Tensor backward(const ip::Tensor& x, const ip::Tensor& gradient) {
    ip::Tensor result = gradient.clone();
    for (std::size_t i = 0; double& value : result.values<double>()) {
      gradient_of(w)[i % 3] += value * x.values<double>()[i];
      gradient_of(b).values<double>()[i % 3] += value;
      value *= w[i++ % 3];
    }
    return result;
  }
  std::vector<double> w{1, 2, 3};
  ip::Tensor b = ip::Tensor::zeros({3}, ip::DType::float64);
};
"""
MODELS = {
    "Torch": """
f.torch.manual_seed(0)
f.torch.set_default_dtype(f.torch.float64)
""",
    "Paddle": """
f.paddle.seed(0)
f.paddle.set_default_dtype("float64")
""",
}
TRAINING = """
model = f.nn.Sequential(f.nn.Linear(2, 3), f.wrap(Affine()), f.nn.Tanh(), f.nn.Linear(3, 1))
x = f.tensor(np.random.default_rng(0).normal(size=(4, 2)), True)
assert len(list(model.parameters())) == 6
f.check_gradients(lambda: model(x), x, *model.parameters())

def train(model, optimizer, x):
    losses = []
    for _ in range(5):
        loss = (model(x) ** 2).mean()
        loss.backward()
        optimizer.step()
        (getattr(optimizer, "clear_grad", None) or optimizer.zero_grad)()
        losses.append(loss.item())
    layer = model[1].layer
    return losses, list(layer.w), layer.b.tolist(), [one.tolist() for one in model.parameters()]

optimizer = f.adam(model)
first = train(model, optimizer, x)
"""
WORKER = """
work = "import pickle, sys; f, *args = pickle.load(sys.stdin.buffer); print(f(*args))"
message = ip.dumps((train, model, optimizer, x))
there = output_of([sys.executable, "-c", work], message, env=NO_COMPILER)
here = train(model, optimizer, x)
assert there.decode().splitlines()[-1] == repr(here)
assert here[0][-1] < first[0][0] and [1, 2, 3] != first[1] != here[1]
assert list(here[1:3]) == here[3][2:4]
print("the same")
"""


@pytest.mark.parametrize("framework", MODELS)
def test_a_cells_layer_trains_in_a_kernel_and_goes_on_in_a_worker(framework, tmp_path):
    start = f"""
import sys, numpy as np, ironpickle as ip
sys.path += [{str(SCENARIOS)!r}, {str(SCENARIOS.parent)!r}]
from processes import NO_COMPILER, output_of
from training_frameworks import {framework}
f = {framework}()
%load_ext ironpickle
"""
    cells = [start, CELL, MODELS[framework], TRAINING, WORKER]
    assert output_of_notebook(cells, tmp_path) == "the same\n"
