"""Only the elements that a saved view covers leave the process, and shared ones stay shared."""

import copy
import io
import pickle
import random

import cloudpickle
import numpy as np
import pytest
from processes import python

import ironpickle as ip

SECRET = 0x5345435245542121
MARKER = np.int64(SECRET).tobytes()


def secrets(*shape):
    return np.full(shape, SECRET)


def holders(kit, *views):
    """Numbers the elements of the views, so that only the rest of their parent is secret."""
    layers = []
    for view in views:
        view[...] = np.arange(view.size).reshape(view.shape)
        layers.append(kit.Square())
        layers[-1].weight = view
    return layers


def check_weights(cases):
    python(
        """
        for message, right in pickle.loads(data):
            assert pickle.loads(message).weight.tolist() == right
        """,
        data=pickle.dumps(cases),
    )


def test_two_columns_and_a_flipped_image_arrive_dense_and_without_their_neighbours(tmp_path):
    table, image = secrets(2000, 50), np.arange(48, dtype="uint8").reshape(4, 4, 3)
    table[:, 3:5] = [3, 4]
    value = [table[:, 3], table[:, 4], image[..., ::-1]]
    ip.save(value, tmp_path / "file")
    for data in (ip.dumps(value), (tmp_path / "file").read_bytes()):
        assert MARKER not in data
        assert len(data) < len(cloudpickle.dumps(value)) + 500
    python(
        """
        three, four, flipped = got = pickle.loads(data)
        assert all(one.flags.c_contiguous for one in got)
        assert (set(three), set(four), flipped[0, 1].tolist()) == ({3}, {4}, [5, 4, 3])
        """,
        data=ip.dumps(value),
    )


def test_overlapping_blocks_stay_views_of_each_other_and_carry_nothing_else(kit):
    table = secrets(100, 1000)
    data = ip.dumps(holders(kit, table[:10, :10], table[5:15, 5:15]))
    assert MARKER not in data
    assert len(data) < len(ip.dumps(kit.Square())) + 3000
    python(
        """
        upper, lower = (layer.weight for layer in pickle.loads(data))
        assert lower.ravel().tolist() == list(range(100))
        lower[...] = -1
        assert (upper[5:, 5:] == -1).all() and (upper == -1).sum() == 25
        """,
        data=data,
    )


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_under_a_stock_pickler_a_slice_in_a_field_carries_only_its_own_values(kit, protocol):
    messages = []
    for index in np.s_[5, 3:3, (..., 7), (slice(9, 2, -2), slice(None, None, 40)), (4, 4, ...)]:
        [layer] = holders(kit, secrets(100, 200)[index])
        for dumps in (pickle.dumps, cloudpickle.dumps):
            data = dumps(layer, protocol)
            assert MARKER not in data
            assert len(data) < len(dumps(holders(kit, layer.weight.copy())[0], protocol)) + 700
        messages.append((data, layer.weight.tolist()))
    check_weights(messages)


def test_under_a_stock_pickler_slices_stay_tied_to_each_other_and_to_their_parent(kit):
    chance, cases = random.Random(0), []

    def some(length):
        start = chance.randrange(length)
        return slice(start, chance.randrange(start, length) + 1, chance.choice([1, 1, 2]))

    for number in range(60):
        parent = secrets(*chance.choice([(6, 7), (100, 101)]))
        views = [parent[some(6), some(7)][:: chance.choice([1, -1])] for _ in range(3)]
        views += [views[0].T] + [parent] * (number % 2)
        chance.shuffle(views)
        data = pickle.dumps(holders(kit, *views), chance.choice([4, 5]))
        assert MARKER not in data
        loaded = [view.tolist() for view in views]
        for view in views:
            view += 1000
        cases.append((data, loaded, [view.tolist() for view in views]))
    python(
        """
        for message, loaded, changed in pickle.loads(data):
            views = [layer.weight for layer in pickle.loads(message)]
            assert [view.tolist() for view in views] == loaded
            for view in views:
                view += 1000
            assert [view.tolist() for view in views] == changed
        """,
        data=pickle.dumps(cases),
    )


def test_stock_picklers_that_are_alive_together_each_write_what_they_were_given(kit):
    parent = secrets(50)
    [part], whole = holders(kit, parent[:5]), kit.Square()
    whole.weight = parent
    cases = []
    for order in [(part, whole), (whole, part)]:
        files = io.BytesIO(), io.BytesIO()
        picklers = [pickle.Pickler(file) for file in files]
        for pickler, file, layer in zip(picklers, files, order, strict=True):
            pickler.dump(layer)
            assert (MARKER in file.getvalue()) == (layer is whole)
            cases.append((file.getvalue(), layer.weight.tolist()))
        del picklers, pickler
    check_weights(cases)


def test_a_copy_shares_a_slice_and_a_deep_copy_keeps_slices_tied_to_each_other(kit):
    table = secrets(6, 6)
    layers = holders(kit, table[:, 2], table[3])
    copy.copy(layers[0]).weight[0] = -1
    column, row = (layer.weight for layer in copy.deepcopy(layers))
    column[3] = -2
    assert (table[0, 2], table[3, 2], row[2]) == (-1, 2, -2)
