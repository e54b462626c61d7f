"""One C++ process sends to another, which lacks the plugin."""

import pytest
from processes import error_of, output_of
from toolchain import EXAMPLES


@pytest.mark.parametrize("what", ["model", "class"])
def test_it_runs_with_trust_and_is_refused_without(tmp_path, what):
    courier, message = EXAMPLES / "courier", tmp_path / "message"
    sent = output_of(
        [courier, f"send-{what}", "liblayers.so", message], files=[EXAMPLES / "liblayers.so"]
    )
    digest, output = sent.decode().split("\n", 1)
    assert output_of([courier, f"run-{what}", message, digest]).decode() == output

    error = error_of([courier, f"run-{what}", message])
    assert error.startswith("TrustError")
    assert f"'layers', digest '{digest}'" in error
