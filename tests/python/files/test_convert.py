"""`ironpickle convert` is as safe as `save`, and names what it cannot read or write."""

import json
import os
import pickle
import signal
import struct
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from processes import python

import ironpickle as ip
from ironpickle.__main__ import main

ONE = np.ones(2, "f4")
INDEX = "model.safetensors.index.json"


@pytest.fixture
def convert(tmp_path, monkeypatch, capfd):
    """In this process, which is quicker. test_command.py starts the program."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def convert(*words, code=0):
        before = {one: one.read_bytes() for one in tmp_path.rglob("*") if one.is_file()}
        monkeypatch.setattr(sys, "argv", ["ironpickle", "convert", *words])
        try:
            result = main()
        except SystemExit as stop:
            result = stop.code
        said = capfd.readouterr().err
        assert result == code, said
        after = {one: one.read_bytes() for one in tmp_path.rglob("*") if one.is_file()}
        assert code == 0 or after == before
        return said

    return convert


def write_shards(weight_map=None, **shards):
    shards = shards or {"one": {"a": ONE, "b": 2 * ONE}, "two": {"c": 3 * ONE}}
    for file, tensors in shards.items():
        safetensors.numpy.save_file(tensors, file, {"format": "pt", "part": file})
    weight_map = weight_map or {name: file for file in shards for name in shards[file]}
    Path(INDEX).write_text(json.dumps({"metadata": {}, "weight_map": weight_map}, indent=2))


def write_raw(dtype, shape, size):
    header = json.dumps({"packed": {"dtype": dtype, "shape": shape, "data_offsets": [0, size]}})
    Path("raw").write_bytes(struct.pack("<Q", len(header)) + header.encode() + bytes(size))


def firsts(path):
    return {name: one[0] for name, one in ip.read_parameters(path).items()}


@pytest.mark.parametrize("source", ["archive", "one", INDEX])
def test_no_input_is_replaced_under_any_of_its_names(convert, source):
    ip.save({"w": ONE, "step": 7}, "archive")
    write_shards()
    Path("soft").symlink_to(source)
    os.link(source, "hard")
    for target in (source, "soft", "hard", *["two"] * (source == INDEX)):
        assert "is the file to convert" in convert(source, target, "--overwrite", code=2)


def test_a_target_keeps_its_mode_a_link_stays_one_and_a_pipe_is_refused(convert):
    ip.save({"w": ONE}, "m.ipk")
    Path("old").touch(0o600)
    Path("link").symlink_to("old")
    convert("m.ipk", "link", "--overwrite")
    assert (Path("link").is_symlink(), Path("old").stat().st_mode & 0o777) == (True, 0o600)
    os.mkfifo("pipe")
    for source in ("m.ipk", "old"):
        assert "regular file" in convert(source, "pipe", "--overwrite", code=1)
    assert Path("pipe").is_fifo()


@pytest.mark.parametrize("target", ["out.pt", "OUT.PTH", "pytorch_model.bin", "a.npz", "a.gguf"])
def test_nothing_is_written_under_the_name_of_another_format(convert, target):
    ip.save({"w": ONE}, "m.ipk")
    write_shards()
    assert "End the name with .safetensors" in convert("m.ipk", target, code=2)
    assert "End the name with .ipk" in convert("one", target, code=2)
    convert("m.ipk", "M.IPK", code=2)


def test_every_dtype_of_both_formats_goes_out_as_the_library_writes_it_and_comes_back(convert):
    small = [
        "bfloat16",
        *(f"float8_{one}" for one in ["e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"]),
    ]
    dtypes = [*"?bBhHiIlLefdF", *(getattr(ml_dtypes, name) for name in small)]
    tensors = {f'é"\x1b{i}': np.arange(1, 4).astype(one) for i, one in enumerate(dtypes)}
    ip.save(tensors, "m.ipk")
    convert("m.ipk", "m.safetensors")
    assert Path("m.safetensors").read_bytes() == safetensors.numpy.save(tensors)
    convert("m.safetensors", "back.ipk")
    assert repr(sorted(ip.restore("back.ipk").items())) == repr(sorted(tensors.items()))


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("w", "complex128"), ("w", ml_dtypes.float8_e3m4), ("__metadata__", "f4")],
)
def test_a_tensor_that_safetensors_cannot_hold_is_named(convert, name, dtype):
    ip.save({"fine": ONE, name: np.ones(2, dtype)}, "m.ipk")
    assert repr(name) in convert("m.ipk", "new/m.safetensors", code=1)
    assert not Path("new").exists()


@pytest.mark.parametrize(
    ("dtype", "shape", "size", "words"),
    [
        ("F4", [4], 2, ["'packed'", "F4"]),
        ("F6_E2M3", [4], 3, ["'packed'", "F6_E2M3"]),
        ("F3", [8], 3, ["F3"]),
        ("U8", [1] * 65, 1, ["'packed'", "shape"]),
    ],
)
def test_a_tensor_that_an_archive_cannot_hold_is_named(convert, dtype, shape, size, words):
    write_raw(dtype, shape, size)
    said = convert("raw", "m.ipk", code=1)
    assert all(word in said for word in words)


def test_a_tensor_with_no_name_is_not_given_one(convert):
    safetensors.numpy.save_file({"": ONE, "value": ONE}, "in")
    assert "the tensor ''" in convert("in", "m.ipk", code=1)


@pytest.mark.parametrize("protocol", [2, 4])
def test_the_older_format_of_torch_is_recognised(convert, protocol):
    Path("old.pt").write_bytes(pickle.dumps(0x1950A86A20F9469CFC6C, protocol))
    assert "torch.load" in convert("old.pt", "m.ipk", code=3)


@pytest.mark.slow
def test_that_is_what_torch_writes():
    python("""
        import torch
        torch.save({"w": torch.ones(2)}, "old.pt", _use_new_zipfile_serialization=False)
        with raises(ip.CorruptError, "torch.load"):
            ip.open("old.pt")
        """)


@pytest.mark.parametrize("source", [INDEX, "."])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_shards_become_one_archive_with_the_metadata_that_they_agree_on(convert, source, encoding):
    write_shards()
    Path(INDEX).write_text(Path(INDEX).read_text(), encoding, newline="\r\n")
    convert(source, "m.ipk")
    assert firsts("m.ipk") == {"a": 1, "b": 2, "c": 3}
    convert("m.ipk", "m.safetensors")
    with safetensors.safe_open("m.safetensors", "numpy") as file:
        assert file.metadata() == {"format": "pt"}


def test_the_index_chooses_between_two_shards_and_what_it_omits_is_kept(convert):
    write_shards({"a": "two", "b": "one"}, one={"a": ONE, "b": ONE}, two={"a": 2 * ONE, "c": ONE})
    convert(INDEX, "m.ipk")
    assert firsts("m.ipk") == {"a": 2, "b": 1, "c": 1}
    write_shards({"c": "two", "b": "one"}, one={"a": ONE, "b": ONE}, two={"a": 2 * ONE, "c": ONE})
    assert "two shards hold 'a'" in convert(INDEX, "new.ipk", code=3)


@pytest.mark.parametrize(
    ("weight_map", "code", "words"),
    [
        ({"a": "one", "c": "three"}, 1, "'three' is missing"),
        ({"a": "one", "c": "one"}, 3, "'c' is not in 'one'"),
        ({"a": "../one"}, 3, "not the name of a file in its folder"),
        ({"a": "/one"}, 3, "not the name of a file in its folder"),
        ({"a": 1}, 3, "not the name of a file in its folder"),
        ({"a": "o\0ne"}, 1, "is missing"),
        ({"a": "pointer"}, 3, "git lfs pull"),
        (["a"], 3, "no weight_map"),
    ],
)
def test_an_index_that_does_not_fit_its_shards_says_how(convert, weight_map, code, words):
    write_shards(weight_map)
    Path("pointer").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert words in convert(INDEX, "m.ipk", code=code)


@pytest.mark.parametrize(
    ("text", "words"), [('{"weight_map": {', "line 1"), ("<html>", "error page"), ("", "empty")]
)
def test_an_index_that_is_not_json_says_what_it_is(convert, text, words):
    Path(INDEX).write_text(text)
    assert words in convert(INDEX, "m.ipk", code=3)
