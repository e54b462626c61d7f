"""Installs into new environments, outside the checkout."""

import shutil
import sys
import zipfile

import pytest
from processes import output_of, python, script
from releases import COMMITS, build_with_cmake, check
from toolchain import ROOT

pytestmark = pytest.mark.slow


def install(requirement, folder):
    check(sys.executable, "-m", "venv", folder / "venv")
    interpreter = folder / "venv/bin/python"
    check(interpreter, "-m", "pip", "install", requirement, "ipykernel", "nbclient", cwd=folder)
    return interpreter


def run_demo(interpreter, folder):
    shutil.copytree(ROOT / "examples", folder / "examples")
    assert b"identical, bit for bit" in check(interpreter, "examples/notebook/demo.py", cwd=folder)


def test_the_wheel_runs_the_demo_and_serves_an_outside_cmake_project(tmp_path):
    check(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = {name.removeprefix("ironpickle/") for name in archive.namelist()}
    assert {
        "py.typed",
        "_native.pyi",
        "include/cereal/cereal.hpp",
        "licenses/cereal.txt",
        "licenses/pybind11.txt",
    } <= names

    interpreter = install(wheel, tmp_path)
    run_demo(interpreter, tmp_path)
    assert check(interpreter.with_name("ironpickle"), "keygen", tmp_path / "key").startswith(b"ed")
    package = check(interpreter, "-m", "ironpickle", "--cmake-dir", text=True).strip()
    built = build_with_cmake(
        tmp_path / "examples", tmp_path / "built", f"-Dironpickle_DIR={package}"
    )
    sent = output_of(
        [built / "courier", "send-model", built / "liblayers.so", tmp_path / "message"]
    )
    digest, output = sent.decode().split("\n", 1)
    (built / "liblayers.so").unlink()
    assert (
        output_of([built / "courier", "run-model", tmp_path / "message", digest]).decode() == output
    )


@pytest.mark.parametrize("commit", COMMITS)
def test_an_install_from_git_runs_the_demo_and_what_it_stores_loads_today(commit, tmp_path):
    revision = check("git", "-C", ROOT, "rev-parse", commit, text=True).strip()
    interpreter = install(f"git+{ROOT.as_uri()}@{revision}", tmp_path)
    if commit == "HEAD":
        run_demo(interpreter, tmp_path)

    sender = script(
        """
        layers = ip.compile_plugin(data.decode())
        class Shifted(layers.Linear):
            def forward(self, x):
                return super().forward(x) + self.shift
        model, x = layers.Sequential([Shifted(2, 2)]), np.float32([1, 2])
        model.layers[0].shift = np.float32([3, 4])
        model.register_forward_hook(lambda layer, x, y: -y)
        messages = [dumps((model, x, model(x))) for dumps in (ip.dumps, cloudpickle.dumps)]
        ip.save((model, x, model(x)), "code.ipk")
        ip.save({"state": model.state_dict(), "betas": (0.9, np.float32(2))}, "plain.ipk")
        files = {name: open(name, "rb").read() for name in ("code.ipk", "plain.ipk")}
        send(pickle.dumps((messages, files)))
        """
    )
    data = output_of(
        [interpreter, *sender[1:]],
        check("git", "-C", ROOT, "show", f"{commit}:examples/layers/layers.cpp"),
    )
    python(
        """
        messages, files = pickle.loads(data)
        for name, contents in files.items():
            with open(name, "wb") as file:
                file.write(contents)
        for model, x, y in [*map(pickle.loads, messages), ip.restore("code.ipk", trust=True)]:
            assert model(x).tobytes() == y.tobytes()
        plain = ip.restore("plain.ipk")
        assert repr(plain) == repr({"state": model.state_dict(), "betas": (0.9, np.float32(2))})
        """,
        data=data,
    )
