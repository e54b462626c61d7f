"""A model with a compiled operator trains on a Ray actor, and then the operator is edited.

Each test builds its operator three times, which takes minutes.
"""

import shutil
import sys
import textwrap

import pytest
from engine_scenarios import RAY_CLUSTER, RAY_OFFLINE
from network import Machine, without
from processes import script
from scenarios.tools_models import PADDLE_BUILD, SCENARIOS, START, TORCH_BUILD
from toolchain import ROOT

CONNECT = """
import ray

ray.init(address=open("/run/address").read(), namespace="tests")
ip.install()

class Actor:
    def run(self, function, *arguments):
        return function(*arguments)

actor = ray.remote(Actor).options(name="actor", lifetime="detached", get_if_exists=True).remote()

def there(function, *arguments):
    return ray.get(actor.run.remote(function, *arguments))
"""
BLIND = """
import shutil
assert os.listdir("built") and not there(os.listdir, os.getcwd())
assert shutil.which("g++") and not there(shutil.which, "g++")
"""
TORCH_STEP = """
def step(model):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    model(torch.from_numpy(x)).sum().backward()
    optimizer.step()
    return [(one.grad.tolist(), one.tolist()) for one in model.parameters()]
"""
PADDLE_STEP = """
def step(model):
    optimizer = paddle.optimizer.SGD(0.1, model.parameters())
    model(paddle.to_tensor(x)).sum().backward()
    optimizer.step()
    return [(one.grad.tolist(), one.tolist()) for one in model.parameters()]
"""
REFUSED = """
# Ray would turn an error in an argument into one of its own.
with raises(ip.IncompatibleError, "cannot live in one process", "Use a new worker"):
    there(ip.loads, ip.dumps(edited))
assert there(os.getpid) == int(open("pid").read())
"""


@pytest.fixture
def notebook(tmp_path):
    """Each call is a new notebook, which finds the actor of the one before."""
    (home := tmp_path / "home").mkdir()
    (sender := tmp_path / "sender").mkdir()
    (tools := tmp_path / "tools").mkdir()
    (tools / "bash").symlink_to(shutil.which("bash"))  # Ray starts a worker with it.
    with Machine(home, **RAY_OFFLINE) as machine:
        cluster = ["env", f"PATH={tools}", sys.executable, "-c", RAY_CLUSTER]
        machine.start(without([sender, ROOT / "tests"], *cluster))
        machine.wait_for("the cluster is up")

        def run(*cells):
            source = "\n".join(map(textwrap.dedent, [CONNECT, *cells]))
            machine.run(script("exec(compile(data, '<cell>', 'exec'))"), source, sender, 900)

        yield run


def test_torch(notebook):
    notebook(
        SCENARIOS["load_inline"],
        BLIND,
        TORCH_STEP,
        """
        assert there(step, model) == step(model)
        pathlib.Path("pid").write_text(str(there(os.getpid)))

        inline, model = build(3, has_operators=False), Net()
        assert there(step, model) == step(model)
        assert there(inline.scaled, torch.ones(1)).item() == 3
        """,
    )
    # This build has the first one's name, since its process has made no other.
    notebook(START, TORCH_BUILD, "edited = build(4).scaled", REFUSED)


def test_paddle(notebook):
    notebook(
        SCENARIOS["custom operator"],
        BLIND,
        PADDLE_STEP,
        """
        assert there(step, model) == step(model)
        pathlib.Path("pid").write_text(str(there(os.getpid)))

        my_scale, model = build(3, "my_other_scale"), Net()
        assert there(step, model) == step(model)
        assert there(my_scale, paddle.ones([1])).item() == 3
        """,
    )
    notebook(START, PADDLE_BUILD, "edited = build(4)", REFUSED)


def test_a_function_that_is_rebuilt_under_its_name_by_a_new_notebook_replaces_the_old(notebook):
    for factor in (2, 3):
        check = f"assert there(scaled, torch.ones(1)).item() == {factor}"
        notebook(START, TORCH_BUILD, f"scaled = build({factor}, has_operators=False).scaled", check)
