"""The pickles that `dumps` writes."""

import io
import pickle

import cloudpickle
import numpy as np
import pytest
from processes import python

import ironpickle as ip
from ironpickle._base import envelope


def test_plain_data_is_a_bare_pickle_after_a_short_line():
    value = {"a": [1, 2.5, None], "b": b"bytes"}
    line, _, rest = ip.dumps(value).partition(b"\n0")
    assert rest == cloudpickle.dumps(value)
    assert len(line) < 40
    assert ip.loads(pickle.dumps(value, 2)) == value


def test_several_messages_share_a_file(kit):
    file = io.BytesIO()
    for value in (kit.Square(2), "plain", lambda: 3):
        ip.dump(value, file)
    python(
        """
        import io
        file = io.BytesIO(data)
        assert (ip.load(file).side, pickle.load(file), ip.load(file)()) == (2, "plain", 3)
        """,
        data=file.getvalue(),
    )


def test_a_failed_dump_writes_nothing(kit):
    file = io.BytesIO()
    with pytest.raises((TypeError, pickle.PicklingError)):
        ip.dump([kit.Square(), (x for x in "")], file)
    assert file.getvalue() == b""


def test_a_plugin_travels_once_however_it_is_reached(kit):
    def make():
        return kit.Square(5)

    data = ip.dumps([make, kit.Point, kit.Square(), kit])
    assert len(data) < len(ip.dumps(kit.Point)) + 3000
    python(
        """
        make, Point, square, kit = ip.loads(data)
        assert type(make()) is type(square) is kit.Square
        """,
        data=data,
    )


def test_a_method_may_refer_to_an_instance_of_its_own_class(kit_file):
    data = python(
        """
        kit = ip.load_plugin("libkit.so")
        class Singleton(kit.Square):
            def forward(self, x):
                return only.side + only.extra
        only = Singleton(2)
        only.extra = 1
        send(ip.dumps(kit.Group([only])))
        """,
        files=[kit_file],
    )
    python("assert ip.loads(data).total() == 3", data=data)


def test_every_damaged_byte_of_a_container_and_every_cut_is_an_error():
    data = ip.dumps({"array": np.arange(3), "function": lambda: 1})
    for place in range(len(envelope.prefix(5)), len(data)):
        with pytest.raises(ip.CorruptError):
            ip.loads(data[:place] + bytes([data[place] ^ 16]) + data[place + 1 :])
        with pytest.raises(ip.CorruptError):
            ip.loads(data[:place])


def test_no_writer_keeps_the_value_alive():
    python("""
        class Model:
            def run(self): return self.weights
        gc.disable()
        for write in ip.dumps, ip.Encoder().dumps, ip.share, lambda it: ip.save(it, "model.ipk"):
            model = Model()
            model.weights = np.ones(3)
            weak = weakref.ref(model), weakref.ref(model.weights)
            write(model)
            del model
            assert [one() for one in weak] == [None, None], write
        """)


def test_errors_are_pickle_errors_too():
    assert issubclass(ip.SaveError, pickle.PicklingError)
    for error in (ip.CorruptError, ip.SchemaError, ip.TrustError, ip.IncompatibleError):
        assert {ip.LoadError, ip.Error, pickle.UnpicklingError} < set(error.__mro__)
