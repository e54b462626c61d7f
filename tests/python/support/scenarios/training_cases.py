"""Layers inside a framework's models. Each case gets a framework, and training_layers.cpp."""

import collections
import copy
import gc
import io
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ironpickle as ip

CASES = {"Torch": {}, "Paddle": {}}
X = np.array([[1.0, -2.0, 0.5], [0.25, 3.0, -1.0]])


def case_in(*frameworks):
    def add(function):
        for name in frameworks:
            CASES[name][function.__name__] = function
        return function

    return add


case = case_in(*CASES)


class Scale(ip.Layer):
    def __init__(self):
        self.by = np.array([2.0, -1.0, 0.5])

    def forward(self, x):
        return x * self.by

    def backward(self, x, gradient):
        self.gradient_of(self.by)[...] += (gradient * x).sum(0)
        return gradient * self.by


def chain_of(cpp, first):
    chain = cpp.Chain()
    chain.blocks.append(first)
    return chain


def check(f, module):
    x = f.tensor(X, True)
    f.check_gradients(lambda: module(x), x, *module.parameters())


def backward(f, module, x=X):
    module(f.tensor(x, True)).sum().backward()


@case
def vectors_arrays_matrices_and_children_get_the_right_gradients(f, cpp):
    for first, name in (cpp.Dense(), "weight"), (Scale(), "by"):
        module = f.wrap(chain_of(cpp, first))
        assert f.names_in(module) == [f"blocks.0.{name}", "last.w", "last.b"]
        check(f, module)


@case
def the_parameters_are_the_layers_own_memory(f, cpp):
    chain = chain_of(cpp, cpp.Dense())
    module = f.wrap(chain)
    tensors = dict(module.named_parameters())
    addresses = [one.data_ptr() for one in tensors.values()]
    f.step(module, f.adam(module), f.tensor(X))
    assert chain.last.w == tensors["last.w"].tolist() != [1, 2, 3]
    assert chain.last.b == tensors["last.b"].tolist() != [0.5, 0, -0.5]
    assert chain.blocks[0].weight.ctypes.data == addresses[0]
    chain.last.w[1] = 7
    assert tensors["last.w"].tolist()[1] == 7
    assert [one.data_ptr() for one in tensors.values()] == addresses
    assert list(chain.state_dict()) == ["blocks.0.weight"]


@case
def a_layer_that_keeps_its_input_can_be_used_twice_in_a_graph(f, cpp):
    module, x = f.wrap(cpp.Affine()), f.tensor(X, True)
    f.check_gradients(lambda: module(module(x) ** 2), x, *module.parameters())
    before = module.layer.calls
    loss = module(x).sum()
    module.layer(np.zeros(3))
    assert_allclose(f.gradients(loss, [module.w])[0].numpy(), X.sum(0))
    assert module.layer.calls == before + 2


@case
def a_random_layer_is_refused_only_if_it_was_called_again(f, cpp):
    class Noisy(ip.Layer):
        random = np.random.default_rng(0)

        def forward(self, x):
            self.mask = self.random.normal(size=x.shape)
            return x * self.mask

        def backward(self, x, gradient):
            return gradient * self.mask

    module, x = f.wrap(Noisy()), f.tensor(X, True)
    assert_array_equal(f.gradients(module(x).sum(), [x])[0].numpy(), module.layer.mask)
    with f.refusal("Noisy was called again", "one layer for each place"):
        module(module(x)).sum().backward()


@case
def no_backward_raises_only_when_a_gradient_is_asked(f, cpp):
    module, x = f.wrap(cpp.Counter(), buffers=["seen"]), f.tensor(X, True)
    y = module(x)
    assert_array_equal([y.detach().numpy(), x.detach().numpy()], [X * 2, X])
    with f.refusal("training.Counter has no backward"):
        y.sum().backward()
    with f.refusal("training.Counter has no backward"):
        backward(f, f.wrap(chain_of(cpp, cpp.Counter()), buffers=["blocks"]))
    assert x.grad is None
    backward(f, lambda x: x + module(x.detach()))


@case
def a_forgotten_gradient_raises_until_the_array_is_frozen_or_left_out(f, cpp):
    layer = Scale()
    layer.table = np.ones(2)
    module = f.wrap(layer)
    with f.refusal("gave no gradient for 'table'", "`buffers`"):
        backward(f, module)
    f.freeze(module.table)
    backward(f, module)
    assert module.table.grad is None
    assert list(f.wrap(layer, parameters=["by"]).state_dict()) == ["by"]


@case
def a_gradient_for_what_the_module_does_not_train_raises(f, cpp):
    x = f.tensor(X)
    for first in x, f.tensor(X, True):
        with f.refusal("a gradient for 'scale'", "parameters=['scale']"):
            f.wrap(cpp.Pair())(first, x)[0].sum().backward()
    layer = Scale()
    layer.by = np.zeros(0)
    module = f.wrap(layer)
    layer.by = np.ones(3)
    with f.refusal("a gradient for 'by'", "after the wrapping"):
        backward(f, module)


@case
def several_inputs_and_outputs_have_gradients_with_keywords(f, cpp):
    module = f.wrap(cpp.Pair(), parameters=["scale"])
    a, b = f.tensor(X, True), f.tensor(X[::-1] + 1, True)
    f.check_gradients(lambda: module(a, b, by=3), a, b, module.scale)
    f.check_gradients(lambda: module(a, X)[0], a, module.scale)
    with f.refusal("by of Pair would get no gradient"):
        module(a, b, by=a.sum())

    class Ranked(ip.Layer):
        def forward(self, x, missing):
            return collections.namedtuple("Ranks", "best none twice")(x.argmax(1), missing, x * 2)

        def backward(self, x, missing, gradient):
            assert gradient.best is gradient.none is None
            return gradient.twice * 2, None

    module = f.wrap(Ranked())
    assert module(a, None).best.tolist() == [0, 1]
    f.check_gradients(lambda: module(a, None).twice, a)


@case
def a_backward_that_was_written_for_another_forward_is_refused(f, cpp):
    class Doubled(cpp.Affine):
        def forward(self, x):
            return 2 * super().forward(x)

    class Negated(Scale):
        def forward(self, x):
            return -super().forward(x)

    class Mended(Doubled):
        def backward(self, x, gradient):
            self.gradient_of(self.w)[...] += (gradient * x).sum(0)
            self.gradient_of("b")[...] += gradient.sum(0)
            return 2 * super().backward(x, gradient)

    for layer in Doubled(), Negated(), cpp.Squared(), chain_of(cpp, Doubled()):
        with f.refusal("overrides forward, and inherits a backward"):
            backward(f, f.wrap(layer))
    chain = chain_of(cpp, Mended())
    check(f, f.wrap(chain))
    chain.last = Mended()
    with f.refusal("'last' is a pointer to training.Affine", "Mended"):
        backward(f, f.wrap(chain))


@case
def a_python_parent_calls_the_backward_of_its_children(f, cpp):
    class Residual(ip.Layer):
        def __init__(self):
            self.inner = {"one": cpp.Affine(), "two": cpp.Dense()}

        def forward(self, x):
            return x + sum(child(x) for child in self.inner.values())

        def backward(self, x, gradient):
            return gradient + sum(child.backward(x, gradient) for child in self.inner.values())

    class Twice(cpp.Dense):
        def backward(self, x, gradient):
            self.gradient_of(self.weight)[...] += x.T @ gradient / 2
            return 2 * super().backward(x, gradient / 2)

    check(f, f.wrap(chain_of(cpp, Twice())))
    layer = Residual()
    check(f, f.wrap(layer))
    assert_allclose(layer.backward(X, np.ones_like(X)), [[5, 3, 7.5]] * 2)
    assert_array_equal(Scale().backward(X, X), X * [2, -1, 0.5])


@case
def a_hook_may_watch_but_not_change_what_backward_differentiates(f, cpp):
    def doubling(layer, x, y):
        y *= 2

    chain, seen = chain_of(cpp, Scale()), []
    module = f.wrap(chain)
    chain.register_forward_hook(lambda layer, x, y: seen.append(y.shape))
    chain.register_forward_pre_hook(lambda layer, x: x)
    backward(f, module)
    assert seen == [X.shape]
    for hook in doubling, lambda layer, x, y: y + 1:
        handle = chain.blocks[0].register_forward_hook(hook)
        with f.refusal("a hook of", "Scale", "framework's module"):
            backward(f, module)
        handle.remove()


@case
def a_gradient_that_does_not_fit_is_refused(f, cpp):
    class Wrong(Scale):
        def backward(self, x, gradient):
            return self.spoil(super().backward(x, gradient))

    module = f.wrap(Wrong())
    for module.layer.spoil, words in [
        (np.transpose, "float64[3, 2] as the gradient of the input 0"),
        (lambda g: g.astype(int), "int64[2, 3]"),
        (lambda g: None, "no gradient for the input 0"),
        (lambda g: (g, g), "2 gradients for 1 inputs"),
    ]:
        with f.refusal(words):
            backward(f, module)
    module.layer.spoil = np.float32
    backward(f, module)


@case
def changes_between_forward_and_backward_are_refused(f, cpp):
    for change, words in [
        (lambda module, x: module.layer.w.reverse(), "the parameter 'w' of Affine has changed"),
        (lambda module, x: f.memory_of(x).fill(1), "the input 0 of Affine has changed"),
        (lambda module, x: module.eval(), "the mode of Affine has changed"),
    ]:
        module, x = f.wrap(cpp.Affine()), f.tensor(X, True)
        loss = module(x).sum()
        change(module, x)
        with f.refusal(words):
            loss.backward()
    with f.refusal("create_graph"):
        f.gradients(module(x).sum(), [x], create_graph=True)


@case
def an_input_may_have_any_strides(f, cpp):
    module, x = f.wrap(cpp.Dense()), f.tensor(X.T.copy(), True)
    f.check_gradients(lambda: module(x.T), x, module.weight)


@case
def buffers_follow_the_layer_and_the_mode_follows_the_model(f, cpp):
    class Centred(Scale):
        def forward(self, x):
            self.mean, self.count = self.mean + x.mean(0), self.count + 1
            self.forwards += 1
            return x * self.by

        def backward(self, x, gradient):
            self.backwards += 1
            return super().backward(x, gradient)

    layer = Centred()
    layer.mean, layer.count = np.zeros(3), np.array([0])
    layer.forwards = layer.backwards = 0
    counter = f.wrap(cpp.Counter().eval(), buffers=["seen"])
    assert not counter.training
    model = f.nn.Sequential(counter, f.wrap(layer, buffers=["mean"]))
    assert f.names_in(model) == ["1.by"]
    model.train()
    (model(f.tensor(X)) + model(f.tensor(X))).sum().backward()
    model.eval()
    counter(f.tensor(X))
    assert (layer.training, layer.forwards, layer.backwards) == (False, 2, 2)
    state = {name: one.tolist() for name, one in model.state_dict().items()}
    mean = (4 * X.mean(0)).tolist()
    assert state == {"0.seen": [2], "1.by": [2, -1, 0.5], "1.mean": mean, "1.count": [2]}


@case
def an_assignment_on_either_side_keeps_the_optimizer_tied(f, cpp):
    for layer, name in (cpp.Affine(), "w"), (cpp.Dense(), "weight"), (Scale(), "by"):
        module = f.wrap(layer)
        optimizer, parameter = f.adam(module), getattr(module, name)
        values = np.arange(1.0, 1 + np.size(getattr(layer, name))).reshape(parameter.shape)
        setattr(layer, name, values.copy())
        f.step(module, optimizer, f.tensor(X))
        assert_allclose(np.abs(getattr(layer, name) - values), 0.05, rtol=1e-4)
        parameter.data = f.tensor(-values)
        f.step(module, optimizer, f.tensor(X))
        assert_allclose(getattr(layer, name), -values, atol=0.06)
        assert getattr(module, name) is parameter
        assert_array_equal(getattr(layer, name), f.memory_of(parameter))

        setattr(module, name, new := f.parameter(values))
        f.step(module, f.adam(module), f.tensor(X))
        assert_array_equal(getattr(layer, name), f.memory_of(new))
        assert_allclose(f.memory_of(new), values, atol=0.06)
        assert_allclose(f.memory_of(parameter), -values, atol=0.06)


@case
def a_step_and_an_assignment_both_count_in_either_order(f, cpp):
    for child, name in (cpp.Affine(), "w"), (cpp.Dense(), "weight"), (Scale(), "by"):
        module = f.wrap(chain_of(cpp, child))
        optimizer, child = f.adam(module), module.layer.blocks[0]
        values = np.full(np.shape(getattr(child, name)), 5.0)
        backward(f, module)
        setattr(child, name, values.copy())
        optimizer.step()
        module(f.tensor(X))
        assert_allclose(np.abs(getattr(child, name) - values), 0.05, rtol=1e-4)
        optimizer.step()
        setattr(child, name, values.copy())
        assert_array_equal(f.memory_of(next(iter(module.parameters()))), values)


@case
def a_replacement_that_nobody_sees_is_refused_only_beside_a_step(f, cpp):
    module = f.wrap(chain_of(cpp, Scale()))
    optimizer, blocks = f.adam(module), module.layer.blocks
    parameter = next(iter(module.parameters()))
    for between in module.state_dict, lambda: module(f.tensor(X)):
        f.step(module, optimizer, f.tensor(X))
        with f.no_grad():
            between()
        blocks[0] = Scale()
        backward(f, module)
        assert parameter.tolist() == blocks[0].by.tolist() == [2, -1, 0.5]
    blocks[0] = Scale()
    optimizer.step()
    for use in lambda: backward(f, module), module.state_dict, lambda: copy.deepcopy(module):
        with f.refusal("'blocks.0.by' has been replaced in Chain and changed in its module"):
            use()
    blocks[0].by[...] = parameter.tolist()
    check(f, module)


@case
def any_change_to_the_layer_between_the_passes_gives_the_right_gradient_or_none(f, cpp):
    class Tempered(Scale):
        def forward(self, x, mask=1):
            self.kept = x
            return super().forward(x) * self.heat * mask

        def backward(self, x, gradient, mask=1):
            return super().backward(self.kept, gradient * self.heat * mask)

    tempered, mask = f.wrap(Tempered()), np.ones(3)
    tempered.layer.heat = 1
    for module, method in (tempered, "forward"), (f.wrap(cpp.Affine()), "predict"):
        loss = module(f.tensor(X)).sum()
        getattr(module.layer, method)(X * 0)
        assert_allclose(f.gradients(loss, list(module.parameters())[:1])[0].numpy(), X.sum(0))
    for change in [
        lambda: setattr(tempered.layer, "heat", 4),
        lambda: setattr(tempered.layer, "heat", np.full(3, 2)),
        lambda: tempered.layer.heat.fill(3),
        lambda: mask.fill(0),
    ]:
        loss = tempered(f.tensor(X), mask=mask).sum()
        change()
        with f.refusal("Tempered was called again or changed"):
            loss.backward()


@case
def an_empty_batch_gives_zeros(f, cpp):
    module = f.wrap(cpp.Affine())
    backward(f, module, X[:0])
    assert module.w.grad.tolist() == [0, 0, 0]


@case_in("Torch")
def under_autocast_the_layer_gets_float32(f, cpp):
    model, seen = f.nn.Sequential(f.nn.Linear(3, 3), f.wrap(Scale())), []
    model[1].layer.register_forward_pre_hook(lambda layer, x: seen.append(x.dtype))
    with f.torch.autocast("cpu"):
        y = model(f.tensor(X).float())
    y.sum().backward()
    assert seen == [np.float32]
    assert_allclose(model[0].bias.grad, 2 * model[1].layer.by)


@case
def a_resized_vector_leaves_its_parameter_valid_and_is_refused(f, cpp):
    module = f.wrap(cpp.Affine())
    parameter = module.w
    module.layer.grow()
    with f.refusal(
        "'w' of Affine has gone from float64[3] to float64[1000]", "Wrap the layer again"
    ):
        module(f.tensor(X))
    assert list(f.wrap(module.layer).w.shape) == [1000]
    layer = weakref.ref(module.layer)
    del module
    gc.collect()
    assert layer() is None
    assert parameter.tolist() == [1, 2, 3]


@case
def another_dtype_is_refused_and_changes_nothing(f, cpp):
    model = f.nn.Sequential(f.wrap(cpp.Affine()))
    with f.refusal("Affine keeps its parameters in its own memory"):
        f.to_float32(model)
    model.to("cpu")
    check(f, model)


@case
def tied_parameters_and_a_layer_that_is_wrapped_twice_have_one_tensor(f, cpp):
    chain = cpp.Chain()
    chain.blocks.append(Scale())
    model = f.nn.Sequential(f.wrap(chain), f.wrap(chain.last), f.wrap(chain))
    assert len(list(model.parameters())) == 3
    check(f, model)

    class Tied(ip.Layer):
        def __init__(self):
            self.a, self.b = Scale(), Scale()
            self.b.by = self.a.by

        def forward(self, x):
            return self.b(self.a(x))

        def backward(self, x, gradient):
            return self.a.backward(x, self.b.backward(self.a(x), gradient))

    module = f.wrap(Tied())
    assert (f.names_in(module), list(module.state_dict())) == (["a.by"], ["a.by", "b.by"])
    check(f, module)
    module.layer.b.by = np.ones(3)
    with f.refusal("'a.by' and 'b.by' are one tensor in the module"):
        backward(f, module)


@case
def a_state_dict_loads_into_the_layer(f, cpp):
    chain = chain_of(cpp, cpp.Dense())
    model = f.nn.Sequential(f.wrap(chain))
    state = {"0.blocks.0.weight": np.arange(9.0).reshape(3, 3), "0.last.w": X[0], "0.last.b": X[1]}
    f.load(model, state)
    assert_array_equal(chain.blocks[0].weight, state["0.blocks.0.weight"])
    assert [chain.last.w, chain.last.b] == X.tolist()
    ip.save_parameters(model, "parameters.ipk")
    ip.save(model, "model.ipk")
    assert state.keys() <= ip.open("model.ipk").tensors.keys()
    other = chain_of(cpp, cpp.Dense())
    ip.load_parameters(f.nn.Sequential(f.wrap(other)), "parameters.ipk")
    assert_array_equal(other(X), chain(X))


@case
def a_copy_trains_by_itself_with_the_same_numbers(f, cpp):
    model = f.nn.Sequential(f.wrap(chain_of(cpp, cpp.Dense())), f.wrap(Scale()))
    copies = [copy.deepcopy(model), ip.loads(ip.dumps(model))]
    runs = []
    for one in [*copies, model]:
        optimizer = f.adam(one)
        runs.append([f.step(one, optimizer, f.tensor(X)) for _ in range(3)])
        for layer in one[0].layer, one[1].layer:
            runs[-1].append(layer(X).tolist())
    assert runs[0] == runs[1] == runs[2]
    assert runs[0][0] > runs[0][2]


@case
def the_newer_side_is_saved_whichever_the_pickler_meets_first(f, cpp):
    module = f.wrap(cpp.Dense())
    module.layer.weight = np.eye(3)
    parameter, loaded = ip.loads(ip.dumps((module.weight, module)))
    assert parameter.tolist() == loaded.layer.weight.tolist() == np.eye(3).tolist()
    module = f.wrap(cpp.Affine())
    module.w.data = f.tensor(X[0])
    layer, loaded = ip.loads(ip.dumps((module.layer, module)))
    assert layer.w == loaded.w.tolist() == X[0].tolist()


@case_in("Torch")
def threads_get_their_own_gradients(f, cpp):
    """Two threads must not be in `paddle.grad` at once, whatever the model."""
    module = f.wrap(chain_of(cpp, cpp.Affine()))

    def gradient_at(number):
        return f.gradients(module(f.tensor(X * number)).sum(), [module.last.w])[0].tolist()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(gradient_at, range(12))) == list(map(gradient_at, range(12)))


@case
def wrong_arguments_say_what_there_is(f, cpp):
    with pytest.raises(TypeError, match="got the class Affine"):
        f.wrap(cpp.Affine)
    with pytest.raises(ValueError, match=r"no array named 'mean'\. It has: w, b, calls"):
        f.wrap(cpp.Affine(), buffers=["mean"])
    with pytest.raises(ValueError, match="no floating-point array named 'calls'"):
        f.wrap(cpp.Affine(), parameters=["calls"])
    with pytest.raises(TypeError, match="Put the name in a list"):
        f.wrap(cpp.Affine(), parameters="w")
    layer = Scale()
    layer.by = layer.by[::-1]
    with f.refusal("'by' of Scale cannot share its memory"):
        f.wrap(layer)


@case_in("Torch")
def gradcheck_passes_with_other_tensors_in_place_of_the_parameters(f, cpp):
    module = f.wrap(chain_of(cpp, cpp.Dense()))
    others = {name: (one.detach() + 1).requires_grad_() for name, one in module.named_parameters()}

    def call(x, *tensors):
        return f.torch.func.functional_call(module, dict(zip(others, tensors, strict=True)), x)

    assert f.torch.autograd.gradcheck(call, (f.tensor(X, True), *others.values()))
    assert module.layer.last.w == [1, 2, 3]


@case_in("Torch")
def parametrizations_checkpoints_and_torch_save_work(f, cpp):
    from torch.utils.checkpoint import checkpoint

    module, x = f.wrap(cpp.Affine()), f.tensor(X, True)
    f.check_gradients(lambda: checkpoint(module, x, use_reentrant=False), x, module.w)
    f.torch.save(module, file := io.BytesIO())
    loaded = f.torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    f.memory_of(loaded.w)[0] = 5
    assert loaded.layer.w == [5, 2, 3]
    f.nn.utils.parametrize.register_parametrization(module, "w", f.nn.Softplus())
    check(f, module)
    assert_array_equal(ip.loads(ip.dumps(module))(x).detach(), module(x).detach())
    with f.refusal("shared between processes"):
        loaded.share_memory()
    with f.refusal("runs on the CPU"):
        loaded(x.to("meta"))
    if hasattr(f.torch.jit, "trace"):  # torch 2.16 has none.
        with f.refusal("Affine cannot be a part of TorchScript"):
            f.torch.jit.trace(loaded, x)


@case_in("Paddle")
def a_second_backward_pass_is_refused_where_paddle_would_crash(f, cpp):
    module = f.wrap(Scale())
    loss = module(f.tensor(X, True)).sum()
    for _ in range(2):
        assert_array_equal(f.gradients(loss, [module.by], retain_graph=True)[0], X.sum(0))
    loss.backward(retain_graph=True)
    with f.refusal("one call of Scale twice"):
        loss.backward()


@case_in("Paddle")
def to_static_calls_the_layer_between_its_graphs_or_refuses_it(f, cpp):
    check(f, f.paddle.jit.to_static(f.nn.Sequential(f.wrap(Scale()), f.nn.Tanh())))
    static = f.paddle.jit.to_static(f.nn.Sequential(f.wrap(Scale())), full_graph=True)
    with f.refusal("Scale cannot be a part of a static program"):
        static(f.tensor(X))
