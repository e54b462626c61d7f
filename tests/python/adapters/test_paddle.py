"""Paddle models: one process defines and sends them all, and another, with no source, runs them."""

import hashlib
import json
import sys
from pathlib import Path

import pytest
from processes import output_of, python
from scenarios.paddle_models import SCENARIOS
from toolchain import ROOT

pytestmark = pytest.mark.slow

NOTEBOOK = Path(__file__).parents[1] / "support/scenarios/paddle_notebook.py"
COMMON = """
    import json, pathlib
    from paddle_notebook import *
    report, post = Report(), pathlib.Path(os.environ["FOLDER"])

    def exercise(name, model, x, optimizer):
        report.attempt(f"{name} output", output, model, x)
        report.attempt(f"{name} training", three_steps, model, x, optimizer)
        report.attempt(f"{name} export", exported_output, model, x)
        report.attempt(f"{name} hop", lambda: output(onward(model), x))
    """
SENDER = """
    onward = lambda model: model

    def send_one(name):
        (post / name).write_bytes(ip.dumps((model, x, optimizer)))

    for name, source in json.loads(data).items():
        optimizer = None
        run_cell(name, source)
        report.attempt(f"{name} message", send_one, name)
        exercise(name, model, x, optimizer)
    report.write(post / "home.json")
    """
WORKER = """
    onward = lambda model: ip.loads(ip.dumps(model))

    def receive(name):
        exercise(name, *pickle.loads((post / name).read_bytes()))

    for name in json.loads(data):
        report.attempt(f"{name} message", receive, name)
    report.write(post / "worker.json")
    """


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Gives what one check found at home, and on the worker."""
    folder = tmp_path_factory.mktemp("paddle")
    for part, given in [(SENDER, SCENARIOS), (WORKER, list(SCENARIOS))]:
        data = json.dumps(given).encode()
        python(COMMON, part, data=data, files=[NOTEBOOK], env={"FOLDER": folder, "HOME": folder})
    reports = [json.loads((folder / f"{end}.json").read_text()) for end in ("home", "worker")]

    def of(name, check):
        for key in (f"{name} message", f"{name} {check}"):
            for end, report in zip(("home", "worker"), reports, strict=True):
                assert "error" not in report[key], f"{end}: {report[key]['error']}"
        return [hashlib.sha256(report[key]["result"].encode()).hexdigest() for report in reports]

    return of


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_worker_gives_the_same_bits(results, name):
    home, worker = results(name, "output")
    assert worker == home


@pytest.mark.parametrize("name", SCENARIOS)
def test_three_more_steps_on_a_worker_equal_three_at_home(results, name):
    home, worker = results(name, "training")
    assert worker == home


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_worker_exports_what_it_received_with_jit_save(results, name):
    home, worker = results(name, "export")
    assert worker == home


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_model_travels_on_after_it_was_trained_and_exported(results, name):
    home, worker = results(name, "hop")
    assert worker == home


def test_the_example_runs():
    printed = output_of([sys.executable, "send_paddle.py"], files=[ROOT / "examples/paddle"])
    assert printed.splitlines() == [
        b"the worker's loss is ours: True",
        b"its model is a Line: True",
    ]
