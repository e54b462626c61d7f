"""What each release stored and built meets today's package, as each compiler builds it.

The Python is 3.11, which wrote that data. The release itself is built with the system's g++.
"""

import json
import os
import sysconfig
import types

import pytest
from environments import COMPILED_WITH, environment
from processes import output_of
from releases import check, on_library
from toolchain import ROOT

STORED = ROOT / "tests/stored"
COMPILERS = {f"gxx={version}": "g++" for version in range(13, 17)} | {"clangxx=23": "clang++"}


@pytest.fixture(scope="module", params=COMPILERS)
def today(request, tmp_path_factory):
    prefix = ROOT / "build/conda" / request.param.replace("=", "-")
    programs = environment(prefix, "python=3.11", request.param, *COMPILED_WITH)
    site = tmp_path_factory.mktemp("site")
    # NumPy, the frameworks and the build's own tools are those of this environment.
    variables = {"PYTHONPATH": f"{site}:{sysconfig.get_path('purelib')}"}
    check(
        *(programs / "python", "-m", "pip", "install", "--no-deps", "--no-build-isolation"),
        *("--target", site, "-Ccmake.build-type=None", ROOT),
        env=os.environ | variables | {"CXX": str(programs / COMPILERS[request.param])},
    )
    package = site / "ironpickle"
    comment = check("readelf", "-p", ".comment", package / "lib/libironpickle.so.1", text=True)
    assert f" {request.param.partition('=')[2]}." in comment
    return types.SimpleNamespace(
        prefix=prefix, package=package, python=programs / "python", variables=variables
    )


def test_everything_that_a_release_stored_loads_whole(today, compiled):
    where = [today.python, "-c", "import ironpickle; print(ironpickle.__path__[0])"]
    assert output_of(where, env=today.variables).decode().strip() == str(today.package)
    for group in [*sorted(STORED.glob("1/*")), compiled]:
        items = sorted(group.iterdir())
        output = output_of([today.python, STORED / "check.py", *items], env=today.variables)
        assert json.loads(output.splitlines()[-1]) == {item.name: "whole" for item in items}


@pytest.mark.parametrize("what", ["model", "class"])
def test_a_releases_host_and_plugin_run_unchanged(today, release, old, what, tmp_path):
    send = [old / "courier", f"send-{what}", old / "liblayers.so"]
    # As on any machine, the C++ runtime must be as new as the newest compiler.
    runtime = {"LD_PRELOAD": today.prefix / "lib/libstdc++.so.6"}
    then = on_library(release.site / "ironpickle", *send, tmp_path / "then")
    assert on_library(today.package, *send, tmp_path / "now", env=runtime) == then
    digest, output = then.split("\n", 1)
    receive = [old / "courier", f"run-{what}", tmp_path / "then", digest]
    assert on_library(today.package, *receive, env=runtime) == output
