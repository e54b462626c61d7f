"""A layer takes and returns several arrays, and takes keywords."""

import collections

import numpy as np
import pytest
from processes import python

import ironpickle as ip

Pair = collections.namedtuple("Pair", "values order")


class Mix(ip.Layer):
    def forward(self, a, b, *, scale=1):
        return (a + b) * scale, a - b


def layer_of(function):
    return type("Given", (ip.Layer,), {"forward": staticmethod(function)})()


def test_python_and_cpp_call_a_python_forward_with_several_arguments(mixers):
    for layer in Mix(), mixers.Relay(Mix()):
        assert layer(3, 1) == (4, 2)
        assert layer(3, 1, scale=2) == (8, 2)
    assert Mix()(3, b=1) == (4, 2)


@pytest.mark.parametrize("make", [tuple, Pair._make, lambda values: tuple(values[:1])])
def test_a_tuple_keeps_its_class_its_dtypes_and_its_memory(make):
    x = np.float32([2, 1])
    expected = make([x, x.argsort()])
    result = layer_of(lambda x: expected)(x)
    assert type(result) is type(expected)
    assert [one.dtype for one in result] == [one.dtype for one in expected]
    assert all(map(np.shares_memory, result, expected))


def test_there_may_be_no_inputs_and_no_outputs_and_none_among_them(mixers):
    echo = mixers.Relay(layer_of(lambda *inputs: inputs))
    assert (echo(), echo(None, 1)) == ((), (None, 1))


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (None, "returned None"),
        ([np.ones(1), np.ones(1)], "list of several values"),
        ((np.ones(1), (1, 2)), "tuple inside a tuple"),
        ((np.ones(1), [np.ones(1)]), "list inside a tuple"),
        ((np.ones(1), {}), "expected a tensor"),
    ],
)
def test_a_result_that_is_no_flat_tuple_of_arrays_is_refused(result, words):
    with pytest.raises(TypeError, match=words):
        layer_of(lambda: result)()


def test_keywords_pass_through_cpp_as_they_are_and_come_from_it_converted(mixers):
    seen = []
    relay = mixers.Relay(layer_of(lambda **keywords: seen.append(keywords) or ()))
    given = {"self": object(), "cache": [], "\udc80": None}
    relay(**given)
    relay.with_keywords()
    assert list(seen[0]) == list(given)
    assert all(seen[0][name] is given[name] for name in given)
    assert seen[1] == {"count": 2, "word": "sum", "mask": None}


def test_a_cpp_layer_takes_several_and_so_does_its_forward_under_super(mixers):
    class Doubled(mixers.Scale):
        def forward(self, x, *, by):
            return super().forward(x, x + 1, by=2 * by)

    class Same(mixers.Scale):
        pass

    for layer in mixers.Scale().eval(), Same().eval():
        assert layer(2.0, by=3) == 6
        assert layer(2.0, 3.0, by=np.int8(3)) == layer.forward(2.0, 3.0, by=3) == (6, 9)
    assert mixers.Relay(Doubled().eval())(2.0, by=3) == (12, 18)


def test_arguments_that_a_layer_does_not_take_are_refused(mixers, kit):
    for call, words in [
        (lambda: kit.Final()(1, 2), "kit.Final takes 1 tensor, and was given 2"),
        (lambda: kit.Final()(), "takes 1 tensor, and was given 0"),
        (lambda: kit.Final()(1, by=2), "takes no keywords, and was given 'by'"),
        (lambda: mixers.Scale()(), "at least 1 tensor"),
        (lambda: mixers.Scale()(1, 2, 3), "at most 2 tensors"),
        (lambda: mixers.Scale()(1.0, bye=2), "the keywords 'by', and was given 'bye'"),
        (lambda: mixers.Scale()(1.0, by=0.5), "keyword 'by' does not fit: expected int32"),
        (lambda: mixers.Relay(Mix())(1, 2, scael=2), "unexpected keyword argument 'scael'"),
    ]:
        with pytest.raises(TypeError, match=words):
            call()


def test_one_input_may_be_anything_like_an_array_and_may_be_named_x(kit):
    for layer in kit.Final(), layer_of(lambda values: values):
        assert layer((1, 2)).tolist() == layer(x=[1, 2]).tolist() == [1, 2]
        assert layer([np.ones(2), np.ones(2)]).shape == (2, 2)


def test_hooks_get_and_give_tuples_and_leave_the_keywords(mixers):
    layer, seen = Mix(), []
    layer.register_forward_pre_hook(lambda layer, x: x[::-1])
    layer.register_forward_hook(lambda *given: seen.append(given))
    layer.register_forward_hook(lambda layer, x, y: (*y, x[0]))
    assert mixers.Relay(layer)(1, 3, scale=2) == (8, 2, 3)
    assert seen == [(layer, (3, 1), (8, 2))]


def test_hooks_fit_a_layer_to_a_cpp_caller_that_takes_one_tensor(kit):
    layer = Mix()
    layer.register_forward_pre_hook(lambda layer, x: (x * 0 + 3, x * 0 + 1))
    layer.register_forward_hook(lambda layer, x, y: y[0])
    assert kit.Host().on_threads(layer, 4) == 16


def test_a_model_of_both_languages_arrives_with_its_hooks_and_its_modes(mixers):
    class Outer(mixers.Relay):
        def forward(self, a, *, by):
            return super().forward(a, a + self.training, by=by)

    model = Outer(mixers.Scale(), [mixers.Scale()]).eval()
    model.inner.train()
    model.register_forward_hook(lambda layer, x, y: (*y, x))
    python(
        """
        model = pickle.loads(data)
        assert (model.training, model.held[0].training) == (False, False)
        assert model(2.0, by=3) == (7, 7, 2)
        """,
        data=ip.dumps(model),
    )
