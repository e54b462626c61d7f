"""cloudpickle's own tests, with our writer in place of its own.

Its wheels and its sdist have no tests, so its source package comes from this machine's Debian
mirror. That release of cloudpickle is then also the one that ironpickle runs on.
"""

import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from debian_sources import unpack_source

SOURCE = "pool/main/c/cloudpickle/cloudpickle_3.1.2.orig.tar.gz"
SHA256 = "7acae4307459d436eee740eea52ec9056f37b8b907d6aef7b0a97a1ccff90ff9"

# docs/cloudpickle.md gives the reason for each.
DIFFERENCES = {"test_plus_mode", "test_seek"}

SWAP = """
import cloudpickle, ironpickle
for name in ["dumps", "dump", "Pickler", "CloudPickler"]:
    setattr(cloudpickle, name, getattr(ironpickle, name))
"""

PROOF = """
import cloudpickle
from .testutils import assert_run_python_script, subprocess_pickle_string, subprocess_worker

def test_the_swap_holds_in_every_kind_of_process():
    assert cloudpickle.dumps.__module__.startswith("ironpickle")
    assert b"ironpickle._rebuild" in subprocess_pickle_string(lambda: 1, protocol=4)
    assert_run_python_script("import cloudpickle, threading; cloudpickle.dumps(threading.Lock())")
    with subprocess_worker() as worker:
        assert worker.run(lambda: cloudpickle.Pickler.__module__) == "ironpickle"
"""


@pytest.mark.slow
def test_it_passes_apart_from_the_listed_differences(tmp_path):
    root = unpack_source("python3-cloudpickle", SOURCE, SHA256, tmp_path)
    (root / "sitecustomize.py").write_text(SWAP)
    (root / "tests/swap_test.py").write_text(PROOF)
    (root / "_cloudpickle_testpkg").symlink_to("tests/cloudpickle_testpkg/_cloudpickle_testpkg")

    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--tb=short", "--junitxml=report.xml"],
        cwd=root,
        env=os.environ | {"PYTHONPATH": f"{root}:{os.environ.get('PYTHONPATH', root)}"},
        capture_output=True,
        text=True,
    )
    cases = list(ElementTree.parse(root / "report.xml").iter("testcase"))
    failed = [
        one for one in cases if one.find("failure") is not None or one.find("error") is not None
    ]
    assert {one.get("name") for one in failed} == DIFFERENCES, run.stdout
    passed = [one.get("name") for one in cases if len(one) == 0]
    assert "test_the_swap_holds_in_every_kind_of_process" in passed
    assert len(passed) + len(failed) > 262, run.stdout[-300:]
