"""Whoever names a key gets only what it signed. Keys are read as typed, and are kept secret."""

import contextlib
import io
import subprocess
import sys
import traceback
from pathlib import Path

import numpy as np
import pytest
from processes import python, run
from toolchain import EXAMPLES, LAYERS

import ironpickle as ip
from ironpickle import _native
from ironpickle.__main__ import main

AS_TYPED = {
    "as printed": lambda text: text + "\n",
    "byte-order mark": lambda text: f"\ufeff{text}\r\n",
    "mark read as cp1252": lambda text: text.encode("utf-8-sig").decode("cp1252"),
    "UTF-16 read as bytes": lambda text: text.encode("utf-16").decode(errors="surrogateescape"),
    "upper case": str.upper,
    "quotes": lambda text: f' "{text}" ',
    "curly quotes": lambda text: f"\u201c{text}\u201d\u00a0",
    "blanks and a wrapped line": lambda text: f"\t{text[:50]}\n{text[50:]}".replace(":", ": "),
}
as_typed = pytest.mark.parametrize("typed", AS_TYPED.values(), ids=AS_TYPED)


@pytest.fixture
def key(tmp_path, monkeypatch):
    """The public key of the file "key", which has signed "m.ipk"."""
    monkeypatch.chdir(tmp_path)
    public = _native.generate_key("key")
    ip.save({"w": np.ones(3), "code": int}, "m.ipk", sign="key")
    return public


@pytest.fixture
def command(monkeypatch):
    """The exit code, and all that the command printed."""

    def call(*words):
        monkeypatch.setattr(sys, "argv", ["ironpickle", *words])
        monkeypatch.setattr("signal.signal", lambda *_: None)
        output = io.TextIOWrapper(io.BytesIO(), write_through=True, errors="backslashreplace")
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
            try:
                code = main()
            except SystemExit as stop:
                code = stop.code
        return code, output.buffer.getvalue().decode()

    return call


@pytest.mark.parametrize(("sign", "words"), [(None, "not signed"), ("other", "signed by ed25519:")])
def test_a_file_with_no_code_needs_the_named_key_or_its_digest(key, sign, words):
    _native.generate_key("other")
    ip.save({"w": np.ones(3)}, "plain.ipk", sign="key")
    signed_digest = ip.open("plain.ipk").digest()
    assert ip.restore("plain.ipk", trust=key)["w"].sum() == 3

    ip.save({"w": np.zeros(3)}, "plain.ipk", sign=sign)
    for trust in (key, [key], [signed_digest, key], iter([key])):
        with pytest.raises(ip.TrustError, match=words):
            ip.restore("plain.ipk", trust=trust)
    for trust in (None, True, [key, ip.open("plain.ipk").digest()]):
        assert ip.restore("plain.ipk", trust=trust)["w"].sum() == 0


def test_beside_a_key_a_plugins_digest_does_not_vouch_for_the_weights(key):
    layers = ip.load_plugin(LAYERS)
    ip.save(layers.Linear(2, 2), "unsigned.ipk")
    python(
        f"""
        with raises(ip.TrustError, "not signed"):
            ip.restore("unsigned.ipk", trust=[{key!r}, {layers.digest!r}])
        assert ip.restore("unsigned.ipk", trust=[{layers.digest!r}]).weight.shape == (2, 2)
        """,
        files=["unsigned.ipk"],
    )


def test_a_host_without_python_is_offered_the_tensors_only_of_what_the_key_signed(key):
    ip.save({"w": np.ones(3), "code": int}, "unsigned.ipk")
    signed, unsigned = (
        run([EXAMPLES / "predictor", name, key, "1"], files=[name])
        for name in ("m.ipk", "unsigned.ipk")
    )
    assert (signed.returncode, signed.stdout) == (5, b"w float64[3]\n")
    assert (unsigned.stdout, b"not signed" in unsigned.stderr) == (b"", True)


@as_typed
def test_a_public_key_or_a_digest_works_however_it_was_typed(key, typed, command):
    for entry in (key, ip.open("m.ipk").digest()):
        assert ip.restore("m.ipk", trust=[typed(entry)])["code"] is int
    assert command("verify", "m.ipk", "--key", typed(key))[0] == 0


@as_typed
def test_a_secret_keys_file_works_however_it_was_typed(key, typed):
    Path("typed").write_text(typed(Path("key").read_text().strip()), errors="surrogateescape")
    ip.save(1, "n.ipk", sign="typed")
    assert ip.open("n.ipk").signer == key


def test_an_entry_that_is_no_key_is_refused_and_never_passed_over(key):
    for entry in ("", "\ufeff", key[:-1], key + "0", key[:-1] + "g", key + key, key[8:]):
        with pytest.raises(ip.Error, match="entry 2 of trust is"):
            ip.restore("m.ipk", trust=[key, entry])


def shows(text, secret):
    digits = "".join(filter(str.isalnum, text.replace("\\x00", "").lower()))
    return secret[-64:-48] in digits or secret[-12:] in digits


@as_typed
def test_no_error_shows_a_secret_key_wherever_it_is_given(key, typed, command):
    secret = Path("key").read_text().strip()
    live, archive = {"w": np.ones(3)}, ip.open("m.ipk")
    calls = [
        ip.open,
        ip.restore,
        ip.Archive,
        ip.read_parameters,
        ip.load_plugin,
        archive.tensors.__getitem__,
        lambda it: archive.tensors.rows(it, 0, 1),
        lambda it: archive.load(trust=it),
        lambda it: archive.load(trust=iter([it])),
        lambda it: ip.restore("m.ipk", trust=key, device=it),
        lambda it: ip.open("m.ipk", mmap=it),
        lambda it: ip.save(1, it),
        lambda it: ip.save(1, "n.ipk", sign=it),
        lambda it: ip.save(1, "n.ipk", overwrite=it),
        lambda it: ip.save_parameters(live, "n.ipk", sign=it),
        lambda it: ip.save_parameters(live, "n.ipk", prefix=it),
        lambda it: ip.load_parameters(live, "m.ipk", only=it),
        lambda it: ip.read_parameters("m.ipk", dtype=it),
    ]
    text = typed(secret)
    for call in calls:
        for given in (text, [text], Path(text), text.encode(errors="surrogateescape")):
            with pytest.raises((ip.Error, TypeError)) as caught:
                call(given)
            said = "".join(traceback.format_exception(caught.value)) + repr(caught.value)
            assert not shows(said, secret), said
    for words in (
        [text],
        ["inspect", text],
        ["keygen", text],
        ["verify", "m.ipk", text],
        ["verify", "m.ipk", f"--key={text}"],
        ["sign", "m.ipk", "--key", text],
        ["convert", "m.ipk", text],
    ):
        code, said = command(*words)
        assert (code, "a secret key" in said, shows(said, secret)) == (2, True, False), said
    assert sorted(path.name for path in Path().iterdir()) == ["key", "m.ipk"]


def test_a_secret_key_without_its_prefix_is_not_shown_where_a_key_belongs(key, command):
    secret = Path("key").read_text().strip()
    for call in (lambda it: ip.restore("m.ipk", trust=it), lambda it: ip.save(1, "n.ipk", sign=it)):
        with pytest.raises(ip.Error) as caught:
            call(secret[-64:])
        assert not shows(str(caught.value), secret)
    for name in ("verify", "sign"):
        code, said = command(name, "m.ipk", "--key", secret[-64:])
        assert (code != 0, shows(said, secret)) == (True, False)


def test_a_secret_key_can_still_be_saved_as_data(key):
    secret = Path("key").read_text()
    ip.save([secret], "vault.ipk")
    assert ip.restore("vault.ipk") == [secret]


@pytest.mark.parametrize(
    "use",
    [
        "_native.generate_key('new')",
        "ip.save(1, 'n.ipk', sign='new')",
        "with contextlib.suppress(ip.Error): ip.open('new')",
    ],
    ids=["keygen", "sign", "open"],
)
def test_no_copy_of_a_secret_key_stays_in_memory(key, use):
    if "generate_key" not in use:
        _native.generate_key("new")
    source = f"""if True:
        import contextlib, re, ironpickle as ip
        from ironpickle import _native
        with open("/proc/self/mem", "rb", 0) as memory, open("dump", "wb", 0) as dump:
            maps, piece = open("/proc/self/maps").read(), memoryview(bytearray(1 << 16))
            spans = re.findall(r"^(\\w+)-(\\w+) rw.*\\[(?:heap|stack)]", maps, re.M)
            {use}
            for start, end in spans:
                for at in range(int(start, 16), int(end, 16), len(piece)):
                    memory.seek(at)
                    with contextlib.suppress(OSError):
                        dump.write(piece[: memory.readinto(piece)])
        """
    subprocess.run([sys.executable, "-c", source], check=True)
    digits, dump = Path("new").read_text().strip()[-64:], Path("dump").read_bytes()
    assert b"ironpickle" in dump
    assert (digits[20:44].encode() in dump, bytes.fromhex(digits[32:]) in dump) == (False, False)
