"""The plugin's initialiser writes a marker file, so its absence shows that nothing ran."""

import pytest
from processes import error_of, output_of
from test_native_code import digests_in


@pytest.fixture
def marker(tmp_path):
    return {"MARKER": tmp_path / "marker"}


def sent(builds, folder, *words):
    return output_of(
        [builds.host, "send", *(words or ["libbase.so", "base.Adder"])], files=[folder]
    )


def test_only_the_right_digest_lets_the_code_run(builds, marker):
    message = sent(builds, builds.first)
    (digest,) = digests_in(message)
    for trust in ([], digests_in(sent(builds, builds.second))):
        error = error_of([builds.host, "read", *trust], message, env=marker)
        assert "TrustError" in error
        assert f"'base', digest '{digest}'" in error
    assert not marker["MARKER"].exists()
    assert output_of([builds.host, "read", digest], message, env=marker) == b"5"
    assert marker["MARKER"].exists()


@pytest.mark.parametrize(
    "text", ["the initialiser ran", "deep_offset"], ids=["plugin", "private library"]
)
def test_a_changed_byte_with_recomputed_checksums_runs_nothing(builds, marker, text):
    message = sent(builds, builds.first)
    forged = output_of([builds.host, "tamper", text], message)
    assert "does not match its digest" in error_of(
        [builds.host, "read", *digests_in(message)], forged, env=marker
    )
    assert not marker["MARKER"].exists()


def test_nothing_runs_unless_every_plugin_is_trusted(build, marker):
    message = sent(build, build.first, "libderived.so", "derived.Doubler")
    for digest in digests_in(message):
        assert "TrustError" in error_of([build.host, "read", digest], message, env=marker)
    assert not marker["MARKER"].exists()


def test_a_reference_to_a_local_file_needs_trust_too(build, marker):
    message = sent(build, build.first, build.first / "libbase.so", "base.Adder", "by-reference")
    assert "TrustError" in error_of([build.host, "read"], message, env=marker)
    assert not marker["MARKER"].exists()
    assert output_of([build.host, "read", *digests_in(message)], message) == b"5"
