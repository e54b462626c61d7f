"""The operators that a user's library registers with torch or Paddle."""

import pickle
import shutil

import pytest
from processes import NO_COMPILER, python, sent_by
from scenarios.tools_models import SCENARIOS
from user_packages import EDIT, write

pytestmark = pytest.mark.slow

TORCH_STEP = """
def step(model):
    import torch
    x = torch.linspace(-1, 1, 8).reshape(2, 4).requires_grad_()
    y = model(x)
    return y.tolist(), torch.autograd.grad(y.sum(), x)[0].tolist()
"""


@pytest.fixture(scope="module")
def torch_sent(tmp_path_factory):
    """Each is a message and what `step` gives for its value. The build stays in "folder"."""
    folder = tmp_path_factory.mktemp("torch")
    data = sent_by(
        f"os.chdir({str(folder)!r})",
        SCENARIOS["load_inline"],
        TORCH_STEP,
        """
        import warnings
        warnings.simplefilter("ignore")

        def by_name(x):
            return torch.ops.mine.cube(torch.ops.mine.scale(x))

        def builds_it_there(x):
            torch.ops.load_library(library)
            return torch.ops.mine.scale(x)

        library = inline.__file__
        values = {
            "model": model,
            "name": by_name,
            "operator": torch.ops.mine.cube,
            "traced": torch.jit.trace(by_name, torch.ones(2, 4)),
            "graph": torch.fx.symbolic_trace(by_name),
            "own": builds_it_there,
        }
        sent = {name: (ip.dumps(one), step(one)) for name, one in values.items()}
        assert len(ip.dumps(lambda x: torch.ops.aten.relu(x))) < 2000
        assert max(len(message) for message, _ in sent.values()) < os.path.getsize(library) + 50_000
        send(pickle.dumps(sent))
        """,
    )
    return pickle.loads(data) | {"folder": folder}


def in_children(checks, sent):
    """Each check runs in a process of its own, which has only imported torch."""
    python(
        TORCH_STEP,
        f"""
        import traceback, torch
        torch.set_num_threads(1)
        sent = pickle.loads(data)
        for check in {checks!r}:
            if (child := os.fork()) == 0:
                try:
                    exec(check)
                    os._exit(0)
                except BaseException:
                    traceback.print_exc()
                    os._exit(1)
            assert os.waitpid(child, 0)[1] == 0, check
        """,
        data=pickle.dumps(sent),
        env=NO_COMPILER,
    )


def test_a_model_arrives_with_its_gradients_in_a_process_that_has_not_imported_torch(torch_sent):
    message, expected = torch_sent["model"]
    check = f"model = pickle.loads(data); assert step(model) == {expected}"
    relayed = python(TORCH_STEP, check, "send(ip.dumps(model))", data=message, env=NO_COMPILER)
    python(TORCH_STEP, check, data=relayed, env=NO_COMPILER)


def test_every_way_to_name_an_operator_brings_it(torch_sent):
    checks = [
        f"assert step(ip.loads(sent[{name!r}][0])) == sent[{name!r}][1]"
        for name in ("name", "operator", "traced", "graph")
    ]
    fake = "assert ip.loads(sent['operator'][0])(torch.ones(3, device='meta')).shape == (3,)"
    twice = "; ".join(reversed(checks))
    in_children([*checks, fake, twice], torch_sent)


def test_one_that_is_only_passed_on_arrives_too(torch_sent):
    message, expected = torch_sent["name"]
    relayed = python("send(ip.dumps(ip.loads(data)))", data=message)
    python(TORCH_STEP, f"assert step(ip.loads(data)) == {expected}", data=relayed)


def test_a_worker_may_load_the_library_by_itself_as_with_cloudpickle(torch_sent):
    own = "assert step(ip.loads(sent['own'][0])) == sent['own'][1]"
    then = "assert step(ip.loads(sent['model'][0])) == sent['model'][1]"
    in_children([own, f"{own}; {then}"], torch_sent)


def test_another_build_or_another_torch_is_refused_and_the_worker_lives(torch_sent, tmp_path):
    """One more byte at its end makes a library another build."""
    (library,) = torch_sent["folder"].rglob("mine.so")
    (tmp_path / "mine.so").write_bytes(library.read_bytes() + b"\0")
    other = python(
        """
        import torch
        torch.ops.load_library("mine.so")
        send(ip.dumps(lambda x: torch.ops.mine.scale(x)))
        """,
        files=[tmp_path / "mine.so"],
    )
    refuse = "\nwith raises(ip.IncompatibleError, 'mine::scale', 'cannot live in one process'):\n"
    use = "step(ip.loads(sent['{}'][0]))"
    checks = [
        use.format("model") + refuse + " ip.loads(sent['other'][0])\n" + use.format("model"),
        use.format("other") + refuse + " ip.loads(sent['model'][0])\n" + use.format("other"),
        "torch.__version__ = '2.1.0'\n"
        "with raises(ip.IncompatibleError, 'mine.so', 'has 2.1'): ip.loads(sent['name'][0])",
    ]
    in_children(checks, torch_sent | {"other": (other,)})


def test_a_package_that_loads_its_operators_takes_an_edit_but_no_rebuild(torch_sent, tmp_path):
    package = """
        import torch
        torch.ops.load_library(__path__[0] + "/libmine.so")
        def run(): return 10, torch.ops.mine.scale(torch.ones(1)).item()
        """
    (library,) = torch_sent["folder"].rglob("mine.so")
    shutil.copy(library, write(tmp_path, {"lab/__init__.py": package}) / "lab/libmine.so")
    data = python(
        EDIT,
        """
        ip.carry("lab", data="*.so")
        def run():
            import lab
            return lab.run()
        sent = [ip.dumps(run)]
        edit("lab/__init__.py", "10", "20")
        sent.append(ip.dumps(run))
        with open("lab/libmine.so", "ab") as file:
            file.write(bytes(1))
        send(pickle.dumps([*sent, ip.dumps(run)]))
        """,
        files=[tmp_path],
    )
    python(
        """
        first, edited, rebuilt = pickle.loads(data)
        assert [ip.loads(one)() for one in (first, edited)] == [(10, 2), (20, 2)]
        with raises(ip.IncompatibleError, "libmine.so", "cannot live in one process"):
            ip.loads(rebuilt)
        assert ip.loads(edited)() == (20, 2)
        """,
        data=data,
    )


@pytest.mark.wide
def test_a_paddle_operator_arrives_with_its_gradient_also_in_a_program():
    step = """
        def step(model):
            import paddle
            x = paddle.linspace(-1, 1, 8).reshape([2, 4])
            x.stop_gradient = False
            y = model(x)
            return y.tolist(), paddle.grad(y.sum(), x)[0].tolist()
        """
    data = sent_by(
        SCENARIOS["custom operator"],
        step,
        """
        import runpy
        write("layer.py", "class Net(Layer):\\n def forward(self, x): return op(self.linear(x))")
        net = runpy.run_path("layer.py", {"Layer": paddle.nn.Layer, "op": my_scale})["Net"]()
        net.linear = copy.deepcopy(model.linear)
        paddle.jit.save(net, "saved/net", [paddle.static.InputSpec([2, 4])])
        translated = ip.dumps(paddle.jit.load("saved/net"))
        send(pickle.dumps([ip.dumps(model), translated, step(model)]))
        """,
    )
    relayed = python(
        step,
        """
        message, translated, expected = pickle.loads(data)
        assert step(model := pickle.loads(message)) == expected
        assert len(message) > 50_000 < len(again := ip.dumps(model))
        send(pickle.dumps([again, translated, expected]))
        """,
        data=data,
        env=NO_COMPILER,
    )
    python(
        step,
        """
        message, translated, expected = pickle.loads(data)
        program = ip.loads(translated)
        import paddle
        assert program(paddle.linspace(-1, 1, 8).reshape([2, 4])).tolist() == expected[0]
        assert step(ip.loads(message)) == expected
        """,
        data=relayed,
        env=NO_COMPILER,
    )
