"""A refusal gives the path to its cause, and the remedy."""

import io
import pickle
import socket
import threading

import pytest
from processes import python
from toolchain import LAYERS

import ironpickle as ip


class Holder:
    __slots__ = ("__dict__", "slot")

    def __init__(self, **attributes):
        for name, value in attributes.items():
            setattr(self, name, value)


def refusal(model):
    file = io.BytesIO()
    with pytest.raises(ip.SaveError) as caught:
        ip.dump(model, file)
    assert file.getvalue() == b""
    return str(caught.value)


def test_each_kind_is_found_three_levels_down(tmp_path):
    with (tmp_path / "log").open("w+") as log, socket.socket(socket.AF_UNIX) as channel:
        log.write("unflushed")
        for culprit, name, remedy in [
            ((x for x in ()), "a generator", "Make it a list"),
            (channel, "a socket", "Send its address"),
            (threading.Thread(), "a thread", "start a new one"),
            (log, "a file that is open for writing", "Send its path"),
        ]:
            text = refusal(Holder(blocks=[1, 2, Holder(slot={"rows": culprit})]))
            assert f'cannot save {name} at model.blocks[2].slot["rows"]' in text
            assert remedy in text
        assert (tmp_path / "log").read_text() == ""


def test_the_path_leads_through_methods_globals_closures_and_cpp_fields():
    python(
        """
        rows = (x for x in ())
        class Model:
            def run(self): return next(rows)
        model = Model()
        with raises(ip.SaveError, 'model.__class__.run.__globals__["rows"]'):
            ip.dumps(model)
        with raises(TypeError, "value.<closure held>"):
            ip.dumps((lambda held: lambda: held)(rows))

        demo = ip.load_plugin("liblayers.so")
        class Leaf(ip.Layer):
            def forward(self, x): return x
        leaf = Leaf()
        leaf.config = {"rows": rows}
        net = demo.Residual(demo.Sequential([demo.Activation(), leaf]))
        with raises(ip.SaveError, 'net.body.layers[1].config["rows"]'):
            ip.dumps(net)
        """,
        files=[LAYERS],
    )


def test_a_fault_in_a_reducer_keeps_its_type_and_gains_the_path():
    class Broken:
        def __reduce__(self):
            raise KeyError("oops")

    things = [0, Broken()]
    with pytest.raises(KeyError) as caught:
        ip.dumps(things)
    assert caught.value.__notes__ == ["This was raised while saving things[1]."]


def test_a_refusal_can_itself_be_sent():
    with pytest.raises(TypeError) as caught:
        ip.dumps(x for x in ())
    assert type(pickle.loads(pickle.dumps(caught.value))) is caught.type
