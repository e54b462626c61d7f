import contextlib
import random

import numpy as np
import pytest
import reader
from toolchain import LAYERS

import ironpickle as ip

PLAIN = 5


def test_the_format_page_is_enough_to_read_the_tensors(tmp_path):
    grid = np.arange(20_000.0).reshape(100, 200)
    arrays = {
        "grid": grid,
        "view": grid.T[::-3, 5:],
        "one": np.array(7),
        "none": np.ones((0, 2), "u1"),
    }
    model = ip.load_plugin(LAYERS).Linear(3, 2)
    ip.save({**arrays, "model": model, "code": lambda: 1}, tmp_path / "a.ipk")
    expected = arrays | {f"model.{name}": one for name, one in model.state_dict().items()}
    found = reader.tensors((tmp_path / "a.ipk").read_bytes())
    assert found == {name: array.tolist() for name, array in expected.items()}


def test_a_newer_version_says_to_upgrade(tmp_path):
    ip.save(1, path := tmp_path / "a.ipk")
    path.write_bytes(reader.reseal(bytearray(path.read_bytes()), version=2))
    with pytest.raises(ip.IncompatibleError, match=r"version 2.*Upgrade"):
        ip.open(path)


def test_forged_plain_data_loads_or_is_a_load_error(tmp_path):
    model = ip.load_plugin(LAYERS).Linear(1, 1)
    model.note = {(1, 2): np.float32(1), "z": 1j, "big": 2**80, "set": {b"a"}, "text": "é"}
    ip.save([model, bytearray(2), np.ones(1)], path := tmp_path / "a.ipk")
    whole, chance, refused = path.read_bytes(), random.Random(1), 0
    place = reader.sections(whole)[0][PLAIN]
    for _ in range(1500):
        data = bytearray(whole)
        data[chance.randrange(place.start, place.stop)] = chance.choice([*range(14), 255])
        path.write_bytes(reader.reseal(data))
        refused += 1
        with contextlib.suppress(ip.LoadError):
            ip.restore(path)
            refused -= 1
    assert 500 < refused < 1500
