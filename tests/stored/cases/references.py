"""Our own functions and classes, which a pickle names by the module that had them at the time."""

import operator
import pickle
import tempfile
from pathlib import Path

import numpy as np
from forms import Message, StockCloudpickle, StockPickle

import ironpickle as ip

PUBLIC = """
    Archive CorruptError Decoder Encoder Error IncompatibleError Layer LoadError Pickler SaveError
    SchemaError TrustError compile_plugin dump dumps install list_registry_pickle_by_value load
    load_ipython_extension load_parameters load_plugin loads open read_parameters register
    register_pickle_by_value restore save save_parameters share types uninstall
    unregister_pickle_by_value wrap
    Layer.__call__ Layer.forward Layer.load_state_dict Layer.named_children Layer.named_parameters
    Layer.register_forward_hook Layer.register_forward_pre_hook Layer.state_dict
    Archive.load Decoder.loads Encoder.dumps Pickler.dump
    """


class PublicNames(Message):
    def make(self):
        return {name: operator.attrgetter(name)(ip) for name in PUBLIC.split()}

    def check(self, value):
        assert len(value) >= 46
        assert value == {name: operator.attrgetter(name)(ip) for name in value}


class PublicNamesUnderStockPickle(StockPickle, PublicNames):
    pass


class NotebookFunction(StockCloudpickle):
    """It was written after `from ironpickle import restore, save`."""

    def make(self):
        from ironpickle import restore, save

        def round_trip(value, path):
            save(value, path)
            return restore(path)

        return round_trip

    def check(self, value):
        with tempfile.TemporaryDirectory() as folder:
            assert value({"step": 3}, Path(folder, "file.ipk")) == {"step": 3}


class Descriptions(StockPickle):
    """What an archive says about itself."""

    def make(self):
        class Constant(ip.Layer):
            def forward(self, x):
                return x

        with tempfile.TemporaryDirectory() as folder:
            ip.save({"layer": Constant(), "bias": np.zeros(3, "float32")}, Path(folder, "file.ipk"))
            with ip.open(Path(folder, "file.ipk")) as archive:
                return archive.tensors.info("bias"), archive.types[0], archive.code[0]

    def check(self, value):
        tensor, native, code = value
        assert [type(one).__name__ for one in value] == ["TensorInfo", "TypeInfo", "CodeInfo"]
        assert (tensor.dtype, tensor.shape, tensor.size) == ("float32", (3,), 12)
        assert (native.name, native.fields) == ("ironpickle.Layer", {})
        assert native.python_class.endswith(".Constant")
        assert code.kind == "python"
        assert code.name.endswith(".Constant")


class PrivateClasses(StockPickle):
    """Those that a user can get with `type`. The writer finds them by their stored names."""

    def make(self):
        containers = [
            pickle.loads(f"cironpickle._containers\nField{kind}\n.".encode())
            for kind in ("List", "Dict", "Set")
        ]
        shared = pickle.loads(b"cironpickle._sharing\nShared\n.")
        return ip.Layer.__mro__[1:3], type(ip.Layer), containers, shared

    def check(self, value):
        bases, metaclass, containers, shared = value
        assert (bases, metaclass) == (ip.Layer.__mro__[1:3], type(ip.Layer))
        plain = [[1], {"a": 2}, {3}]
        assert [cls(one).copy() for cls, one in zip(containers, plain, strict=True)] == plain
        assert type(ip.share(np.zeros(1))) is shared
