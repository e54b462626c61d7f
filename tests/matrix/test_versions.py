"""The tests of each adapter, Spark, mpi4py and NumPy's arrays, on three versions of each."""

import os
import subprocess

import pytest
from once import built_once
from toolchain import ROOT
from version_sets import SETS, interpreter_with

SUITES = {
    "torch": ["adapters/test_torch.py"],
    "paddle": ["adapters/test_paddle.py", "adapters/test_paddle_cases.py"],
    "training": ["adapters/test_training.py"],
    "keras": ["adapters/test_keras.py", "adapters/test_keras_tensors.py"],
    "jax": ["adapters/test_jax.py"],
    "spark": ["workers/engines/test_spark.py"],
    "mpi4py": ["workers/engines/test_mpi4py.py"],
    "numpy": [
        *("kinds/test_arrays.py", "objects/test_tensors.py", "objects/test_dlpack.py"),
        *("files/test_archive.py", "files/test_parameters.py", "messages/test_properties.py"),
    ],
}


@pytest.mark.parametrize("suite", SUITES)
@pytest.mark.parametrize("name", SETS)
def test_it_passes(tmp_path_factory, interpreter, name, suite):
    built_once(tmp_path_factory, f"versions-{name}", lambda _: interpreter_with(name, interpreter))
    python = interpreter_with(name, interpreter)
    settings = {"PATH": f"{python.parent}:{os.environ['PATH']}", "IRONPICKLE_EVERY_CASE": "1"}
    own = {key: one for key, one in os.environ.items() if not key.startswith("PYTEST_")}
    files = [ROOT / "tests/python" / one for one in SUITES[suite]]
    command = [python, "-m", "pytest", "-p", "no:cacheprovider", "--tb=short", *files]
    result = subprocess.run(command, cwd=ROOT, env=own | settings, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-20_000:]
