"""The `ironpickle` command."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import reader
import safetensors
import safetensors.numpy
from processes import python

import ironpickle as ip

COMMAND = Path(sys.executable).with_name("ironpickle")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words, code=0):
        result = subprocess.run([COMMAND, *words], capture_output=True, text=True)
        assert result.returncode == code, result.stderr
        assert "Traceback" not in result.stderr
        assert code != 0 or result.stderr == ""
        return result.stdout + result.stderr

    return run


def test_inspect_shows_sizes_code_and_signer_and_no_escapes(run):
    key = run("keygen", "key").strip()
    assert Path("key").stat().st_mode & 0o777 == 0o600
    ip.save({"a\x1b[2J": {"w": np.ones(500), "b": np.ones(1)}, "f": lambda: 0}, "m.ipk", sign="key")
    tree = run("inspect", "m.ipk")
    assert all(
        part in tree for part in (key, "python", "a\\x1b[2J  4.01 kB", "w  float64[500]  4 kB")
    )
    text = run("inspect", "--json", "m.ipk")
    assert "\x1b" not in tree + text
    facts = json.loads(text)
    assert (facts["signer"], facts["code"][0]["kind"]) == (key, "python")
    assert facts["tensors"]["a\x1b[2J.w"] == {"dtype": "float64", "shape": [500], "size": 4000}


def test_each_failure_has_its_exit_code(run):
    key = run("keygen", "key").strip()
    assert "exists" in run("keygen", "key", code=1)
    ip.save(np.ones(9), "m.ipk")
    digest = run("verify", "m.ipk").split()[-1]
    assert "not signed" in run("verify", "m.ipk", "--key", key, code=4)
    assert run("sign", "m.ipk", "--key", "key").strip() == key
    assert run("verify", "m.ipk", "--key", key).split()[-1] == digest == ip.open("m.ipk").digest()

    whole = Path("m.ipk").read_bytes()
    Path("m.ipk").write_bytes(whole[:-1] + b"x")
    run("verify", "m.ipk", code=3)
    run("sign", "m.ipk", "--key", "key", code=3)
    Path("m.ipk").write_bytes(reader.reseal(bytearray(whole), version=9))
    run("inspect", "m.ipk", code=5)
    run("inspect", "missing", code=1)
    run("convert", "missing", "new.ipk", code=1)
    assert "not an ironpickle archive" in run("convert", "key", "new.ipk", code=3)
    run(code=2)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_key_file_survives_a_windows_editor(run, encoding):
    key = run("keygen", "key").strip()
    Path("key").write_text(f" {Path('key').read_text()}\n", encoding, newline="\r\n")
    ip.save(1, "m.ipk", sign="key")
    assert ip.open("m.ipk").signer == key
    Path("key").write_text(key)
    with pytest.raises(ip.SaveError, match="public key"):
        ip.save(1, "m.ipk", sign="key")


def test_every_dtype_and_the_metadata_convert_in_and_out(run):
    dtypes = ["?", "i1", "u2", "i8", "f2", "f4", "f8", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn]
    tensors = {f"t.{i}": np.arange(6).reshape(2, 3).astype(one) for i, one in enumerate(dtypes)}
    tensors |= {"scalar": np.array(1.5), "empty": np.ones((0, 2))}
    safetensors.numpy.save_file(tensors, "in.safetensors", {"format": "pt"})
    run("convert", "in.safetensors", "m.ipk")
    assert repr(sorted(ip.restore("m.ipk").items())) == repr(sorted(tensors.items()))
    run("convert", "m.ipk", "out.safetensors")
    assert Path("out.safetensors").read_bytes() == Path("in.safetensors").read_bytes()
    run("convert", "m.ipk", "out.safetensors", code=1)
    Path("cut.safetensors").write_bytes(Path("in.safetensors").read_bytes()[:-1])
    run("convert", "cut.safetensors", "cut.ipk", code=3)


def test_views_are_converted_by_their_values(run):
    grid = np.arange(6.0).reshape(2, 3)
    ip.save({"grid": grid, "view": grid.T[::-1]}, "m.ipk")
    run("convert", "m.ipk", "m.safetensors")
    assert safetensors.numpy.load_file("m.safetensors")["view"].tolist() == grid.T[::-1].tolist()


def test_progress_shows_on_a_terminal(run):
    ip.save([np.ones(1), np.ones(2)], "m.ipk")
    screen, terminal = pty.openpty()
    subprocess.run([COMMAND, "convert", "m.ipk", "m.safetensors"], stderr=terminal, check=True)
    os.close(terminal)
    assert b"50%" in os.read(screen, 4096)
    os.close(screen)


@pytest.mark.slow
def test_distilbert_converts_in_and_out(run, tmp_path):
    source = python(f"""
        from huggingface_hub import hf_hub_download
        name = "distilbert/distilbert-base-uncased"
        print(hf_hub_download(name, "model.safetensors", local_dir={str(tmp_path)!r}), end="")
        """).decode()
    run("convert", source, "m.ipk")
    run("convert", "m.ipk", "out.safetensors")
    before, after = map(safetensors.numpy.load_file, (source, "out.safetensors"))
    assert before.keys() == after.keys() == ip.open("m.ipk").tensors.keys()
    assert len(before) > 100
    for name, array in before.items():
        assert (array.dtype, array.shape, array.tobytes()) == (
            after[name].dtype,
            after[name].shape,
            after[name].tobytes(),
        )
