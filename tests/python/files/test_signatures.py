"""No carried code runs unless it is trusted."""

import subprocess
import sys
import types

import pytest
from processes import python
from reader import reseal
from toolchain import Toolchain

import ironpickle as ip

COMMAND = [sys.executable, "-m", "ironpickle"]


@pytest.fixture(scope="module")
def files(tmp_path_factory, build_with):
    """Both the plugin and the pickle create a file when they run."""
    folder = tmp_path_factory.mktemp("signed")
    keys = [
        subprocess.check_output([*COMMAND, "keygen", folder / name], text=True).strip()
        for name in "ab"
    ]
    digest = python(
        f"""
        plugin = ip.load_plugin("libbase.so")
        class Trap:
            def __reduce__(self):
                return eval, ("open('python ran', 'w').close()",)
        os.chdir({str(folder)!r})
        ip.save([plugin.Counter(), np.ones(4)], "native.ipk", sign="a")
        ip.save([plugin.Counter(), np.ones(4), Trap()], "both.ipk", sign="a")
        print(plugin.digest, end="")
        """,
        files=[build_with(Toolchain()).first],
    )
    return types.SimpleNamespace(folder=folder, key=keys[0], other=keys[1], digest=digest.decode())


def what_runs(code, *files):
    report = "print([name for name in ('native ran', 'python ran') if os.path.exists(name)])"
    return python(code, report, files=files, env={"MARKER": "native ran"}).decode().strip()


def test_nothing_runs_on_open_on_inspect_without_trust_or_under_a_wrong_key(files):
    code = f"""
        import subprocess
        for name in ("native.ipk", "both.ipk"):
            archive = ip.open(name)
            archive.verify(), repr(archive), dict(archive.tensors), archive.digest()
            assert archive.signer == {files.key!r}
            subprocess.check_output([*{COMMAND}, "inspect", name])
            for trust in (None, False, [], {files.other!r}, ["blake2b:" + "0" * 64]):
                with raises(ip.TrustError, "plugin 'base'", {files.digest!r}):
                    archive.load(trust=trust)
        with raises(ip.TrustError, "Python pickle"):
            ip.restore("both.ipk", trust=[{files.digest!r}])
        """
    assert what_runs(code, files.folder) == "[]"


def test_each_kind_of_trust_admits_what_it_covers(files):
    both = "['native ran', 'python ran']"
    whole = ip.open(files.folder / "both.ipk").digest()
    for name, trust, expected in [
        ("native.ipk", [files.digest], "['native ran']"),
        ("both.ipk", [files.other, files.key], both),
        ("both.ipk", whole, both),
        ("both.ipk", True, both),
    ]:
        assert what_runs(f"ip.restore({name!r}, trust={trust!r})", files.folder) == expected


@pytest.mark.parametrize("target", [b"python ran", b"\x7fELF", b"\xf0\x3f\0\0\0\0\0\0\xf0\x3f"])
def test_nothing_runs_from_a_changed_file_whose_checksums_fit(files, tmp_path, target):
    original = files.folder / "both.ipk"
    data = bytearray(original.read_bytes())
    data[data.rindex(target)] ^= 1
    (tmp_path / "changed.ipk").write_bytes(reseal(data))
    code = f"""
        for trust in (True, [{files.key!r}], [{ip.open(original).digest()!r}]):
            with raises(ip.TrustError, "changed after it was signed"):
                ip.restore("changed.ipk", trust=trust)
        """
    assert what_runs(code, tmp_path) == "[]"


def test_trust_is_never_guessed_from_a_truthy_value(files):
    for trust in (1, "yes", [True], (files.folder / "a").read_text()):
        with pytest.raises((TypeError, ip.Error), match="ed25519:") as caught:
            ip.restore(files.folder / "both.ipk", trust=trust)
        assert (files.folder / "a").read_text()[20:40] not in str(caught.value)
