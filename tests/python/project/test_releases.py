"""Each release is built from its commit, without Python. Its output then meets today's library."""

import pytest
from processes import output_of, python
from releases import COMMITS, build_with_cmake, check, export
from toolchain import ROOT


@pytest.mark.slow
@pytest.mark.parametrize("commit", COMMITS)
def test_its_plugin_and_its_messages_load_today(commit, tmp_path):
    source, prefix = export(commit, tmp_path / "source"), tmp_path / "prefix"
    check("cmake", "--install", build_with_cmake(source, tmp_path / "library"), "--prefix", prefix)
    old = build_with_cmake(
        source / "examples", tmp_path / "examples", f"-DCMAKE_PREFIX_PATH={prefix}"
    )
    today = ROOT / "build/release/examples/courier"

    for what in ("model", "class"):
        sent = output_of([old / "courier", f"send-{what}", old / "liblayers.so", tmp_path / what])
        digest, output = sent.decode().split("\n", 1)
        assert output_of([today, f"run-{what}", tmp_path / what, digest]).decode() == output

    data = python(
        """
        layers = ip.load_plugin("liblayers.so")
        class Negated(layers.Activation):
            def forward(self, x):
                return -super().forward(x)
        send(ip.dumps(layers.Residual(Negated("relu"))))
        """,
        files=[old / "liblayers.so"],
    )
    python("assert ip.loads(data)(np.float32([-1, 2])).tolist() == [-1, 0]", data=data)
