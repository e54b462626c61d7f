"""Paddle's tensors, layers, programs and files. One sender and one worker run all the cases."""

import json
import textwrap
from pathlib import Path

import pytest
from processes import python
from scenarios import (
    paddle_files,
    paddle_hooks,
    paddle_layers,
    paddle_names,
    paddle_programs,
    paddle_tensors,
)

pytestmark = pytest.mark.slow

CASES = paddle_tensors.CASES | paddle_layers.CASES | paddle_programs.CASES | paddle_files.CASES
CASES |= paddle_hooks.CASES | paddle_names.CASES
NOTEBOOK = Path(__file__).parents[1] / "support/scenarios/paddle_notebook.py"
COMMON = """
    import contextlib, functools, json, pathlib, warnings
    from paddle_notebook import *
    from paddle import nn
    from paddle.static import InputSpec
    report, post = Report(), pathlib.Path(os.environ["FOLDER"])
    """
SENDER = """
    def send_one(name, source):
        run_cell(name, source)
        (post / name).write_bytes(ip.dumps(value))

    for name, source in json.loads(data).items():
        report.attempt(name, send_one, name, source)
    report.write(post / "home.json")
    """
WORKER = """
    def check_one(name, source):
        global value
        value = pickle.loads((post / name).read_bytes())
        run_cell(name, source)

    for name, source in json.loads(data).items():
        report.attempt(name, check_one, name, source)
    report.write(post / "worker.json")
    """


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paddle")
    for end, part in enumerate([SENDER, WORKER]):
        data = json.dumps({name: textwrap.dedent(one[end]) for name, one in CASES.items()}).encode()
        python(COMMON, part, data=data, files=[NOTEBOOK], env={"FOLDER": folder, "HOME": folder})
    return {end: json.loads((folder / f"{end}.json").read_text()) for end in ("home", "worker")}


@pytest.mark.parametrize("sentence", CASES)
def test_that(reports, sentence):
    for end, report in reports.items():
        assert "error" not in report[sentence], f"{end}: {report[sentence]['error']}"
