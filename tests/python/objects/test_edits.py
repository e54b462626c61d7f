"""A change to a container field touches only the elements that it is about."""

import itertools
import operator
import random

import pytest


def random_list_edit(rng, new):
    """A function of a list, which uses `new` to get the same new elements for each list."""
    index, count = rng.randint(-7, 7), rng.randint(0, 3)
    part = slice(rng.choice([None, index]), rng.randint(-7, 9), rng.choice([1, 1, 2, -1]))
    return rng.choice(
        [
            lambda items, make: items.append(make(new)),
            lambda items, make: items.extend(make(new + i) for i in range(count)),
            lambda items, make: items.insert(index, make(new)),
            lambda items, make: operator.setitem(items, index, make(new)),
            lambda items, make: operator.setitem(
                items, part, [make(new + i) for i in range(count)]
            ),
            lambda items, make: operator.delitem(items, index),
            lambda items, make: operator.delitem(items, part),
            lambda items, make: key_of(items.pop(index)),
            lambda items, make: key_of(items[index]),
            lambda items, make: items.reverse(),
            lambda items, make: items.sort(key=lambda one: key_of(one) % 3, reverse=count == 0),
        ]
    )


def key_of(element):
    return getattr(element, "key", element)


def outcome(edit, *arguments):
    try:
        return edit(*arguments)
    except (IndexError, KeyError, ValueError) as error:
        return type(error)


@pytest.mark.parametrize("name", ["vector", "fixed", "deque", "list", "forward", "optional"])
def test_a_sequence_changes_as_a_list_does_and_keeps_undeclared_members(tables, name):
    table, model, rng = tables.Table(optional=[]), [], random.Random(name)
    make = tables.Fixed if name == "fixed" else tables.Entry
    table.warm()
    for new in range(10, 3000, 10):
        edit = random_list_edit(rng, new)
        assert outcome(edit, getattr(table, name), make) == outcome(edit, model, int)
        assert [one.key for one in getattr(table, name)] == model
        assert table.warm() == [key for key in model if key >= new]


def test_bits_change_as_a_list_does(tables):
    table, model, rng = tables.Table(), [], random.Random(1)
    for new in range(300):
        edit = random_list_edit(rng, new)
        results = [outcome(edit, items, lambda n: n % 2 == 0) for items in (table.bits, model)]
        assert (results[0], table.bits) == (results[1], model)


def test_an_array_keeps_its_length_and_its_undeclared_members(tables):
    table = tables.Table()
    table.warm()
    table.array.reverse()
    table.array[1] = tables.Entry(5)
    table.array[::2] = [tables.Entry(6), tables.Entry(7)]
    assert table.warm() == [6, 5, 7]
    table.array.sort(key=key_of)
    with pytest.raises(ValueError, match="expected 3 values"):
        table.array.append(tables.Entry(8))
    assert ([one.key for one in table.array], table.warm()) == ([5, 6, 7], [])


def test_a_map_changes_as_a_dict_does_and_keeps_undeclared_members(tables):
    table, model, rng = tables.Table(), {}, random.Random(2)
    table.warm()
    edits = [
        lambda items, make, key: operator.setitem(items, key, make(new)),
        lambda items, make, key: items.update({key: make(new), key + 1: make(new + 1)}),
        lambda items, make, key: key_of(items.setdefault(key, make(new))),
        lambda items, make, key: operator.delitem(items, key),
        lambda items, make, key: key_of(items.pop(float(key), None)),
        lambda items, make, key: (key in items, str(key) in items, len(items), key_of(items[key])),
    ]
    for new in range(10, 3000, 10):
        edit, key = rng.choice(edits), rng.randint(0, 6)
        assert outcome(edit, table.map, tables.Entry, key) == outcome(edit, model, int, key)
        assert {key: one.key for key, one in table.map.items()} == model
        assert sorted(table.warm()) == sorted(one for one in model.values() if one >= new)


def test_sets_and_heaps_keep_their_own_order(tables):
    table = tables.Table(heap=[1, 5], bag=[2, 2, 9], set={1, 2})
    table.heap.append(9)
    table.heap[0] = 0
    table.bag.insert(0, 3)
    table.bag.remove(2)
    table.set |= {3, 4}
    table.set -= {1, "one"}
    table.set.remove(4)
    assert (table.heap.pop(0), table.heap[0], table.bag, table.set) == (5, 1, [2, 3, 9], {2, 3})
    assert ({table.set.pop(), table.set.pop()}, len(table.set)) == ({2, 3}, 0)


def test_a_comparator_with_state_outlasts_an_assignment_and_an_edit(tables):
    table = tables.Table(falling=[1, 3])
    table.falling.append(2)
    table.falling.sort()
    assert table.falling == [3, 2, 1]


def test_an_augmented_assignment_keeps_undeclared_members(tables):
    table = tables.Table(vector=[tables.Entry(4)], map={1: tables.Entry(5)})
    table.warm()
    table.vector += [tables.Entry(6)]
    table.map |= {2: tables.Entry(7)}
    assert table.warm() == [6, 7]


def test_the_work_of_an_edit_does_not_grow_with_the_length(tables):
    def touches(length):
        new = tables.Counted()
        table = tables.Table(counted=[new] * length, counted_map=dict.fromkeys(range(length), new))
        table.counted.pop()  # Leaves room for one.
        table.touches()
        table.counted.append(new)
        table.counted[1] = table.counted[-1]
        table.counted.pop()
        table.counted_map[len(table.counted)] = table.counted_map[0]
        del table.counted_map[1]
        return table.touches()

    assert touches(5) == touches(500)


def test_an_edit_that_fails_changes_nothing(tables):
    table = tables.Table(bits=[True], set={1})
    for edit in [
        lambda: table.bits.extend([False, "no"]),
        lambda: table.set.update([2, "no"]),
        lambda: table.bits.sort(key=len),
    ]:
        with pytest.raises(TypeError):
            edit()
    assert (table.bits, table.set) == ([True], {1})


def test_a_value_that_was_read_is_a_copy_whatever_changes_the_field(tables):
    table, other = tables.Table(bits=[False]), tables.Table(bits=[True, True])
    changes = [
        table.grow,
        lambda: table.bits.append(False),
        lambda: setattr(table, "bits", other.bits),
    ]
    for change in itertools.chain(*itertools.permutations(changes)):
        before = table.bits.copy()
        unread = table.bits
        change()
        assert unread == before
    table.bits, other.bits = [False], [True]
    table.bits, other.bits = other.bits, table.bits
    assert (table.bits, other.bits) == ([True], [False])
