"""C++ refuses what it would take only a part of: an object's Python half, or several results."""

import collections

import numpy as np
import pytest

import ironpickle as ip


@pytest.fixture(params=["dumps", "clone", "encode", "save"])
def save(request, tmp_path):
    arguments = [str(tmp_path / "node.ipk")] if request.param == "save" else []
    return lambda node: getattr(node, request.param)(*arguments)


def test_cpp_refuses_an_object_for_as_long_as_it_has_an_attribute(tables, save):
    root = tables.Node(child=tables.Node(child=tables.Node()))
    root.child.child.label = "fragile"
    with pytest.raises(ip.SaveError, match=r"at value\.child\.child.*'label'.*ironpickle\.dumps"):
        save(root)
    with pytest.raises(ip.SaveError, match="'label'"):
        save(root.child.child)
    del root.child.child.label
    save(root)


def test_cpp_refuses_a_subclass_of_a_class_that_is_no_layer(tables, save):
    class Special(tables.Node):
        __slots__ = ()

    for node in [Special(), tables.Node(child=Special()), ip.loads(ip.dumps(Special()))]:
        with pytest.raises(ip.SaveError, match="Python class Special"):
            save(node)


def test_cpp_refuses_a_layer_with_an_attribute(kit):
    layer = kit.Square(2)
    layer.note = 1
    with pytest.raises(ip.SaveError, match="'note'"):
        kit.Host().dumps(layer)


Pair = collections.namedtuple("Pair", "values indices")


@pytest.mark.parametrize(
    "several",
    [
        lambda x: (x, x.argsort()),
        lambda x: Pair(x, x.argsort()),
        lambda x: [x, x.argsort()],
        lambda x: [[x, x]],
        lambda x: (x.sum(), x.argmax()),
    ],
)
def test_several_arrays_are_refused_where_cpp_takes_one(kit, several):
    class Several(ip.Layer):
        def forward(self, x):
            return several(x)

    with pytest.raises(TypeError, match=r"Several\.forward returned .* several values"):
        kit.Host().on_threads(Several(), 1)
    layer = kit.Final()
    layer.register_forward_hook(lambda layer, x, y: several(y))
    with pytest.raises(TypeError, match=r"returned a (tuple of 2 tensors|list of several)"):
        kit.Host().on_threads(layer, 1)


def test_a_tuple_of_arrays_is_no_input_but_rows_of_numbers_are(kit):
    class Rows(ip.Layer):
        def forward(self, x):
            return [[x[0], 2.0]]

    with pytest.raises(TypeError, match="tuple of them"):
        kit.Final()((np.ones(2), np.arange(2)))
    assert Rows()((1.0, np.float64(3))).tolist() == [[1, 2]]
