"""Properties, adapters and Eigen, as Python sees them."""

import contextlib
import copy
import gc
import pickle
import subprocess
import threading
import weakref

import numpy as np
import pytest
from once import built_once
from processes import python
from toolchain import IRONPICKLE, Toolchain

import ironpickle as ip


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    def build(folder):
        flags = subprocess.check_output(["pkg-config", "--cflags", "eigen3"], text=True)
        eigen = flags.replace("-I/", "-isystem/").split()
        Toolchain().library(folder / "libmatrices.so", "matrices.cpp", *eigen, *IRONPICKLE)

    return built_once(tmp_path_factory, "matrices", build) / "libmatrices.so"


@pytest.fixture(scope="session")
def matrices(library):
    return ip.load_plugin(library)


@pytest.fixture
def body(matrices):
    return matrices.Body(dense=[[1, 2, 3], [4, 5, 6]])


@pytest.mark.parametrize("dumps", [ip.dumps, pickle.dumps])
def test_eigens_types_arrive_in_a_fresh_process(body, dumps):
    body.position = [7, 8, 9]
    body.pixels = [[1, 2], [3, 255]]
    body.turn = [0, 1, 0, 0]
    body.links = (([1, 2, 3], ([2, 0, 2], [1, 3, 1])), (3, 4))
    body.few = (([5], ([8], [0])), (9, 1))
    body.path.append([1, 1, 2])
    python(
        """
        body = pickle.loads(data)
        assert body.dense.tolist() == [[1, 2, 3], [4, 5, 6]] and body.total() == 45
        assert body.pixels.tolist() == [[1, 2], [3, 255]] and body.pixels.dtype == np.uint8
        assert body.turn.tolist() == [0, 1, 0, 0]
        assert body.links == (([4, 2], ([2, 0], [1, 3])), (3, 4))
        assert body.few == (([5], ([8], [0])), (9, 1))
        assert [point.tolist() for point in body.path] == [[1, 1, 2]]
        """,
        data=dumps(body),
    )


def test_an_array_is_on_the_matrixs_own_memory(body):
    address = body.address()
    dense, position = body.dense, body.position
    assert dense.ctypes.data == address
    dense[0, 0] = 11
    position[:] = 1
    assert body.total() == 34
    body.scale(2)
    assert dense.tolist() == [[22, 4, 6], [8, 10, 12]]
    assert np.shares_memory(dense, body.dense)
    body.dense -= 2
    dense[0, 0] = 0
    assert body.total() == 33


def test_an_assignment_leaves_the_old_values_to_earlier_arrays(body, matrices):
    other = matrices.Body(dense=np.zeros((2, 3)))
    before = body.dense
    body.dense, other.dense = other.dense, body.dense
    assert (body.total(), other.total(), before.sum()) == (0, 21, 21)
    assert not before.flags.writeable


@contextlib.contextmanager
def another_thread_in(tally):
    thread = threading.Thread(target=tally.stay)
    thread.start()
    try:
        type(tally)().wait()
        yield
    finally:
        type(tally)().leave()
        thread.join()


def test_an_array_follows_its_own_objects_calls_while_another_thread_is_in_cpp(matrices):
    tally = matrices.Tally()
    counts = tally.counts
    with another_thread_in(matrices.Tally()):
        for step in (1, 3):
            tally.count()
            assert counts[0] == step
            counts += 1
    assert tally.counts.tolist() == [4, 2]


def test_a_write_to_one_element_keeps_what_cpp_has_written_to_another(matrices):
    tally = matrices.Tally()
    counts = tally.counts
    with another_thread_in(tally):
        counts[1] = 5
    assert counts.tolist() == tally.counts.tolist() == [1, 5]


def test_an_array_is_recalled_once_cpp_can_reach_its_object(matrices):
    body = matrices.Body()
    body.grow(2100)
    dense, rig = body.dense, matrices.Rig()
    assert rig.body.total() == 0  # This cannot reach it, so calls stop watching it.
    rig.spare = body
    del body
    rig.grow_spare(1)
    assert (dense.sum(), dense.flags.writeable) == (2100**2, False)


def test_an_object_that_keeps_arrays_on_itself_is_freed(matrices):
    body = matrices.Body()
    body.grow(2100)
    body.views = outside = body.dense, body.position
    alive = weakref.ref(body)
    del body
    gc.collect()
    assert alive() is None
    assert [one.sum() for one in outside] == [2100**2, 0]


def test_what_an_object_points_to_lasts_as_long_as_its_arrays(matrices):
    tally, body = matrices.Tally(), matrices.Body()
    body.note = "has a Python half"
    tally.follow(body)
    counts, alive = tally.counts, weakref.ref(body)
    del tally, body
    gc.collect()
    gc.collect()
    assert alive() is not None
    del counts
    gc.collect()
    assert alive() is None


def test_after_a_reload_no_kept_array_writes_to_the_old_object(library, tmp_path):
    # Bytes at the end make it another build, with no need to compile.
    rebuilt = tmp_path / "libmatrices.so"
    rebuilt.write_bytes(library.read_bytes() + b"next")
    python(
        """
        first, second = pickle.loads(data)
        body = ip.load_plugin(first).Body(dense=[[1, 2], [3, 4]])
        body.views, body.plain = [body.dense, body.dense[1], body.position], np.ones(2)
        moved = ip.reload(body, ip.load_plugin(second))
        assert type(moved) is not type(body) and moved.plain is body.plain
        assert [(one.sum(), one.flags.writeable) for one in moved.views] == [
            (10, False), (7, False), (0, False)
        ]
        body.views[0][0, 0] = 11
        assert (body.total(), moved.total(), moved.views[0].sum()) == (20, 10, 10)
        """,
        data=pickle.dumps((library, rebuilt)),
    )


@pytest.mark.parametrize(
    "resize", [lambda one: one.grow(2), lambda one: setattr(one, "dense", [[1]])]
)
def test_an_array_keeps_its_values_when_its_matrix_is_resized(body, resize):
    body.grow(2100)  # So large that freeing it would unmap it.
    dense = body.dense
    row = dense[5]
    resize(body)
    assert (dense.sum(), row.sum()) == (2100**2, 2100)
    assert not dense.flags.writeable
    assert body.dense.size < 5


def test_an_array_outlives_its_object_and_then_frees_it(matrices):
    net, child = matrices.Net(), matrices.Net()
    child.note = "has a Python half"
    net.next, alive = child, weakref.ref(child)
    weights = net.state_dict()["stack.0"]
    del net, child
    gc.collect()
    assert alive() is not None
    assert weights.sum() == 6
    del weights
    gc.collect()
    assert alive() is None


def test_python_that_cpp_calls_reads_and_writes_the_matrix(body):
    kept = []

    def call(column):
        body.dense[1, 2] = 60
        assert ip.loads(ip.dumps(body)).dense[1, 2] == 60
        kept.extend([body.dense, column])
        kept[0][0, 1] = 20
        return column * 2

    assert body.around(call) == 10
    assert body.dense.tolist() == kept[0].tolist() == [[101, 20, 3], [4, 5, 60]]
    assert kept[1].tolist() == [1, 4]


def test_an_array_is_safe_while_another_thread_resizes_its_matrix(body, matrices):
    body.grow(2100)
    dense, other = body.dense, matrices.Body()
    thread = threading.Thread(target=lambda: [body.grow(rows) for rows in range(50)])
    thread.start()
    while thread.is_alive():
        assert (dense[-1, -1], other.total()) == (1, 0)
    assert body.dense.shape == (49, 49)


def test_a_message_and_a_copy_do_not_follow_the_matrix(body):
    buffers = []
    body.grow(300)
    message = ip.dumps(body, protocol=5, buffer_callback=buffers.append)
    duplicate = copy.copy(body)
    body.dense[:] = 2
    body.grow(1)
    assert ip.loads(message, buffers=buffers).total() == duplicate.total() == 300**2


def test_an_override_changes_the_matrices_that_it_gets_by_reference(matrices):
    class Steady(matrices.Pilot):
        def steer(self, body, force):
            body.position[1] = 3
            body.dense[0, 0] = 5
            force += 7
            self.seen = body.position, body.dense

    pilot = Steady()
    assert pilot.fly().tolist() == [3, 8, 7]
    assert [(one.sum(), one.flags.writeable) for one in pilot.seen] == [(3, False), (8, False)]
    force = np.ones(2)
    matrices.Pilot.negate(force)
    assert force.tolist() == [-1, -1]


def test_methods_take_and_return_matrices(body):
    result = body.times(np.array([1, 0, 1], np.float32))
    result += 1
    assert result.tolist() == [5, 11]


@pytest.mark.parametrize(
    ("name", "value", "error", "words"),
    [
        ("position", [1, 2], ValueError, r"expected float64\[3\], and got float64\[2\]"),
        ("position", None, ValueError, "got undefined tensor"),
        ("position", "abc", TypeError, "expected a tensor"),
        ("dense", np.ones((2, 2, 2)), ValueError, r"float64\[any, any\], and got float64\[2, 2, 2"),
        ("turn", np.ones(4), ValueError, r"expected float32\[4\], and got float64\[4\]"),
        ("pixels", [[0.5, 1]], ValueError, r"expected uint8\[any, 2\]"),
        ("pixels", [[256, 1]], OverflowError, "does not fit uint8"),
        ("links", (([1], ([3], [0])), (3, 3)), ValueError, r"\(3, 0\) is outside the shape"),
        ("links", (([1], ([], [0])), (3, 3)), ValueError, "one row and one column"),
        ("few", (([], ([], [])), (3, 3)), ValueError, r"cannot have the shape \(3, 3\)"),
    ],
)
def test_a_wrong_value_is_refused_and_changes_nothing(body, name, value, error, words):
    before = ip.dumps(body)
    with pytest.raises(error, match=words):
        setattr(body, name, value)
    assert ip.dumps(body) == before


def test_a_write_that_would_be_lost_is_refused(body, matrices):
    body.path = [[1, 2, 3]]
    net = matrices.Net()
    state = net.state_dict()
    for array in (body.path[0], net.gain, net.bias, state["gain"], state["bias"]):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 5


def test_matrices_are_parameters_that_train_in_place(matrices):
    net = matrices.Net()
    parameters = dict(net.named_parameters())
    assert list(parameters) == ["stack.0", "bias", "gain"]
    for step in (1, 2):
        parameters["stack.0"] += 1
        net.bias = net.bias - 1
        assert net([0]).tolist() == [6 + 6 * step, -2 * step, 2]
    net.clear()
    assert parameters["stack.0"].sum() == 18
    assert not parameters["stack.0"].flags.writeable


def test_state_dicts_and_files_name_and_load_matrices(matrices, tmp_path):
    net, other = matrices.Net(), matrices.Net()
    state = {"stack.0": np.arange(6.0).reshape(2, 3), "bias": np.ones(2), "gain": np.full(2, 4.0)}
    net.load_state_dict(state)
    assert net.stack[0].tolist() == state["stack.0"].tolist()
    ip.save(net, tmp_path / "net.ipk")
    stored = ip.read_parameters(tmp_path / "net.ipk")
    assert {name: one.tolist() for name, one in stored.items()} == {
        name: one.tolist() for name, one in state.items()
    }
    ip.load_parameters(other, tmp_path / "net.ipk")
    assert other([0]).tolist() == [15, 2, 8]


def test_a_part_of_an_object_lends_and_names_its_matrices(matrices, body, tmp_path):
    rig = matrices.Rig(body=body)
    dense = rig.body.dense
    rig.body.scale(2)
    ip.save(rig.body, tmp_path / "body.ipk")
    stored = ip.read_parameters(tmp_path / "body.ipk")
    assert stored.keys() == {"dense", "position", "pixels", "turn"}
    assert stored["dense"].sum() == dense.sum() == 42
    rig.body = matrices.Body()
    assert (dense.sum(), rig.body.dense.size) == (42, 0)


def test_a_tensor_and_a_plain_file_load_as_a_matrix(matrices, tmp_path):
    values = np.arange(12, dtype=np.float32).reshape(3, 4)[::-1, ::2]
    assert matrices.Reader().through_matrix(values).tolist() == values.tolist()
    with pytest.raises(ip.SchemaError, match=r"expected float64\[any, any\], and got int8\[1\]"):
        matrices.Reader().through_matrix(np.ones(1, np.int8))
    ip.save({"m": values}, tmp_path / "plain.ipk")
    assert matrices.Reader().sum_of(str(tmp_path / "plain.ipk")) == values.sum()


def test_a_property_is_an_attribute_whose_setter_may_refuse(matrices):
    net = matrices.Net(depth=3)
    with pytest.raises(ValueError, match="'depth' refused the value: a depth is not negative"):
        net.depth = -1
    net.gain = [2, 3]
    net.next = net
    python(
        """
        net = ip.loads(data)
        assert (net.depth, net.gain.tolist()) == (3, [2, 3]) and net.next is net
        """,
        data=ip.dumps(net),
    )
    net.next = None


def test_the_collector_frees_a_cycle_through_a_property(matrices):
    parent, child = matrices.Net(), matrices.Net()
    parent.next, child.parent = child, parent
    alive = weakref.ref(child)
    del parent, child
    gc.collect()
    assert alive() is None


def test_an_override_changes_a_matrix_through_a_reference_and_keeps_no_view_of_a_lent_one(matrices):
    class Shifted(matrices.Filter):
        def apply(self, x, y, body):
            super().apply(x, y, body)
            y += 1
            self.position = body.position
            body.position = [1, 2, 4]

    shifted = Shifted()
    assert matrices.filter_columns(shifted, [[1, 0], [2, 0]]).tolist() == [[7, 3], [2, 5]]
    assert (shifted.position.tolist(), shifted.position.flags.writeable) == ([0, 0, 0], False)


def test_a_change_that_an_array_cannot_hold_is_refused_and_not_rounded(matrices):
    even, odd = np.array([2, 4]), np.array([1, 3])
    matrices.halve(even)
    with pytest.raises(ValueError, match="float64 values in an array of int64"):
        matrices.halve(odd)
    assert (even.tolist(), odd.tolist()) == ([1, 2], [1, 3])


def test_an_untouched_argument_does_not_undo_a_change_to_the_field_that_it_is(matrices):
    class Direct(matrices.Filter):
        def apply(self, x, y, body):
            body.position[2] = 5

    body = matrices.Body()
    matrices.apply_to_own(Direct(), body)
    assert body.position.tolist() == [0, 0, 5]
