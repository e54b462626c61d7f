"""Archives: plain data, code with a signature, parameters, and what came from safetensors."""

import argparse
import collections
import datetime
import importlib
import pickle
import random
import subprocess
import sys
import tempfile
import types
from pathlib import Path, PurePosixPath, PureWindowsPath

import numpy as np
import pytest
import safetensors.numpy
from forms import Case, File

import ironpickle as ip

# The public key of each folder's signed file. The secret keys were never kept.
SIGNERS = {"1": "ed25519:430c132d21587c65876af3e65f5c40b26897fa949f7ff948210bc7998cf45509"}


def command(*arguments):
    return subprocess.check_output([sys.executable, "-m", "ironpickle", *arguments], text=True)


class PlainData(File):
    def make(self):
        ordered, shared = collections.OrderedDict(b=1, a=2), ["twice"]
        ordered.version = 2
        whole, fixed = np.arange(4, dtype="uint8"), np.float32([0.5])
        fixed.flags.writeable = False
        return {
            "built_in": [None, True, 300, -1, 0.25, "é", b"\xff", {1: [2]}],
            "typed": [(1, "a"), {2}, frozenset([3]), bytearray(b"4"), 5 - 6j, -(2**70)],
            "counter": collections.Counter("aab"),
            "ordered": ordered,
            "scalars": [np.float16(1.5), np.int8(-3), np.bool_(True), np.complex64(2j)],
            "shared": [shared, shared],
            "arrays": [whole, whole[::-2], fixed],
        }

    def check(self, value):
        assert repr(value["built_in"]) == r"[None, True, 300, -1, 0.25, 'é', b'\xff', {1: [2]}]"
        assert repr(value["typed"]) == (
            "[(1, 'a'), {2}, frozenset({3}), bytearray(b'4'), (5-6j), -1180591620717411303424]"
        )
        assert value["counter"].most_common() == [("a", 2), ("b", 1)]
        assert type(value["ordered"]) is collections.OrderedDict
        assert list(value["ordered"].items()) == [("b", 1), ("a", 2)]
        assert value["ordered"].version == 2
        assert list(map(type, value["scalars"])) == [np.float16, np.int8, np.bool_, np.complex64]
        assert value["scalars"] == [1.5, -3, True, 2j]
        assert value["shared"] == [["twice"], ["twice"]]
        assert value["shared"][0] is value["shared"][1]
        whole, view, fixed = value["arrays"]
        assert [one.tolist() for one in value["arrays"]] == [[0, 1, 2, 3], [3, 1], [0.5]]
        assert np.shares_memory(whole, view)
        assert (whole.flags.writeable, fixed.flags.writeable) == (True, False)


class Settings(File):
    """Its check makes the values again, and draws on both sets of generators."""

    def make(self):
        east = datetime.timezone(datetime.timedelta(hours=2))
        generators = [np.random.default_rng(1), np.random.RandomState(2), random.Random(3)]
        generators[1].normal()
        return generators, [
            argparse.Namespace(out=Path("runs/a"), rate=0.5),
            types.SimpleNamespace(paths=[PurePosixPath("/b"), PureWindowsPath("C:/c")]),
            collections.deque([1, 2], 3),
            [datetime.date(2020, 1, 2), datetime.timedelta(1, 2, 3), np.dtype("float16")],
            datetime.datetime(2020, 1, 2, 3, tzinfo=east),
        ]

    def check(self, value):
        def draws(new, old, pythons):
            return new.random(), new.spawn(1)[0].random(), old.normal(), pythons.random()

        generators, settings = self.make()
        assert (draws(*value[0]), repr(value[1])) == (draws(*generators), repr(settings))


class WeightUpdates(Case):
    """A whole update, and one with each form of changes. A pickle of bytes holds the two."""

    suffix = ".pkl"

    def make(self):
        tied = np.arange(40, dtype="float16")
        model = {"few": tied, "tied": tied, "half": np.zeros(64, "int32"), "all": np.zeros((2, 1))}
        encoder = ip.Encoder()
        first = encoder.dumps_parameters(model)
        model["few"][30], model["half"][::2], model["all"][:] = -1, 5, 6
        return first, encoder.dumps_parameters(model)

    def write(self, value, path):
        path.write_bytes(pickle.dumps(value))

    def read(self, path):
        model = {name: np.ones(40, "float16") for name in ("few", "tied")}
        model |= {"half": np.ones(64, "int32"), "all": np.ones((2, 1))}
        decoder = ip.Decoder()
        for update in pickle.loads(path.read_bytes()):
            decoder.load_parameters(model, update)
        yield model

    def check(self, value):
        assert value["few"].tolist() == value["tied"].tolist() == [*range(30), -1, *range(31, 40)]
        assert (value["half"].tolist(), value["all"].tolist()) == ([5, 0] * 32, [[6], [6]])


class BareArray(File):
    def make(self):
        return np.int32([[1, 2], [3, 4]])

    def read(self, path):
        yield from super().read(path)
        yield ip.open(path).tensors["value"]

    def check(self, value):
        assert (value.dtype.name, value.tolist()) == ("int32", [[1, 2], [3, 4]])


class UnnamedTensor(File):
    """No attribute or key leads to an array in a closure, so it is called by its row."""

    trust = True

    def make(self):
        hidden = np.int64([8, 9])
        return lambda: hidden

    def read(self, path):
        yield from (function() for function in super().read(path))
        yield ip.open(path).tensors["#0"]

    def check(self, value):
        assert value.tolist() == [8, 9]


class Signed(File):
    """It loads for its signer's key or for its digest, and not without them."""

    suffix = ""

    def make(self):
        class Shift(ip.Layer):
            def forward(self, x):
                return x + self.bias

        layer = Shift()
        layer.bias = np.float32([10, 20])
        return layer

    def write(self, value, path):
        with tempfile.TemporaryDirectory() as folder:
            print("Add to SIGNERS:", command("keygen", Path(folder, "key")).strip())
            ip.save(value, path / "model.ipk", sign=Path(folder, "key"))
        (path / "digest.txt").write_text(ip.open(path / "model.ipk").digest() + "\n")

    def read(self, path):
        key, digest = SIGNERS[path.parents[1].name], (path / "digest.txt").read_text().strip()
        with ip.open(path / "model.ipk") as archive:
            archive.verify()
            assert (archive.signer, archive.digest()) == (key, digest)
            assert [one.name.rpartition(".")[2] for one in archive.code] == ["Shift"]
            with pytest.raises(ip.TrustError):
                archive.load()
            yield archive.load(trust=key)
            yield archive.load(trust=digest)

    def check(self, value):
        assert value(np.float32([1, 2])).tolist() == [11, 22]


class Parameters(File):
    def make(self):
        return {"weight": np.float32([[1.5, -2]]), "steps": np.int64([7])}

    def write(self, value, path):
        ip.save_parameters(value, path, prefix="encoder", dtype="bf16")

    def read(self, path):
        live = {"weight": np.zeros((1, 2), "float32"), "steps": np.zeros(1, "int64")}
        ip.load_parameters(live, path, prefix="encoder")
        assert ip.read_parameters(path)["encoder.weight"].dtype.name == "bfloat16"
        yield live
        yield ip.read_parameters(path, prefix="encoder")

    def check(self, value):
        values = {name: one.tolist() for name, one in value.items()}
        assert values == {"weight": [[1.5, -2]], "steps": [7]}


class SeparateParameters(Parameters):
    suffix = ""

    def write(self, value, path):
        ip.save_parameters(value, path, prefix="encoder", dtype="bf16", separate=True)


class UnfinishedParameters(SeparateParameters):
    """As a kill leaves them: an old file, and its successor, which has not been moved out yet."""

    def write(self, value, path):
        super().write(value | {"steps": np.int64([6])}, path)
        super().write({"steps": value["steps"]}, path / "+incoming.ipk")


class FromSafetensors(File):
    """Its metadata is in a note, which a conversion back restores."""

    def make(self):
        return {"embedding.weight": np.float16([[1, 2], [3, 4]])}

    def write(self, value, path):
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "model.safetensors")
            safetensors.numpy.save_file(value, source, {"format": "pt"})
            command("convert", source, path)

    def read(self, path):
        yield from super().read(path)
        with tempfile.TemporaryDirectory() as folder:
            target = Path(folder, "model.safetensors")
            command("convert", path, target)
            with safetensors.safe_open(target, "numpy") as file:
                assert file.metadata() == {"format": "pt"}
            yield safetensors.numpy.load_file(target)

    def check(self, value):
        found = [(name, one.dtype.name, one.tolist()) for name, one in value.items()]
        assert found == [("embedding.weight", "float16", [[1, 2], [3, 4]])]


class CerealForms(File):
    """C++ wrote it: an enum as its stand-in, and sets whose comparators have state."""

    def make(self):
        return """
        #include <ironpickle/ironpickle.hpp>
        enum class Access { read, write };
        template <class A> std::string save_minimal(const A&, const Access&) { return "write"; }
        template <class A> void load_minimal(const A&, Access&, const std::string&) {}
        struct Direction {
          bool operator()(int a, int b) const { return down ? a > b : a < b; }
          bool down = false;
        };
        IRONPICKLE_FIELDS(Direction, down);
        int main(int, char** arguments) {
          const std::set<int, Direction> declared({1, 2}, Direction{true});
          const std::set<int, std::function<bool(int, int)>> other({3, 4}, Direction{});
          ironpickle::save(std::tuple(declared, other, Access::write), arguments[1]);
        }
        """

    def write(self, value, path):
        package = Path(ip.__path__[0])
        library = ["-xnone", package / "lib/libironpickle.so.1", f"-Wl,-rpath,{package}/lib"]
        with tempfile.TemporaryDirectory() as folder:
            build = ["g++", "-std=c++20", f"-I{package}/include", f"-o{folder}/write", "-xc++", "-"]
            subprocess.run([*build, *library], input=value, text=True, check=True)
            subprocess.run([f"{folder}/write", path], check=True)

    def check(self, value):
        assert value == ({1, 2}, {3, 4}, "write")


class Requirements(File):
    trust = True

    def make(self):
        return pytest.approx

    def read(self, path):
        assert list(ip.open(path).requires) == ["pytest"]
        yield from super().read(path)

    def check(self, value):
        assert value is pytest.approx


class ListedSource(File):
    """Its notes list the module that it carries."""

    trust = True

    def make(self):
        return None

    def write(self, value, path):
        with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
            Path(folder, "listed.py").write_text("SIZE = 3")
            patch.syspath_prepend(folder)
            with ip.carry("listed"):
                ip.save(importlib.import_module("listed"), path)

    def read(self, path):
        source, _ = ip.open(path).code
        assert (source.kind, source.name, source.size) == ("source", "listed", 8)
        yield from super().read(path)

    def check(self, value):
        assert value.SIZE == 3
