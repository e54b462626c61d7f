"""Fields of every kind, as Python reads and writes them."""

import copy
import datetime
import heapq
import pickle
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
from processes import python

import ironpickle as ip

PLAIN = {
    "flag": True,
    "letter": "é",
    "small": -128,
    "large": 2**64 - 1,
    "single": 0.5,
    "extended": np.longdouble(1) / 3,
    "complex": 1 - 2j,
    "text": "naïve \udcff",
    "wide": "\U0001f952",
    "path": Path("/a b/c"),
    "timeout": datetime.timedelta(milliseconds=1500),
    "moment": np.datetime64("2024-02-29T01:02:03.123456789"),
    "date": datetime.datetime(1960, 1, 2, tzinfo=datetime.UTC),
    "list": [1, 2, 3],
    "array": [0.5, 1.5],
    "set": {(1, 2), ()},
    "map": {"a": [1], "b": []},
    "multimap": [(1, 3), (1, 2)],
    "optional": 4,
    "variant": "text",
    "tuple": (1, "one"),
    "shared": [7],
}


@pytest.mark.parametrize("dumps", [ip.dumps, cloudpickle.dumps])
def test_every_kind_reads_back_and_travels(kit, dumps):
    values = kit.Values(
        **PLAIN, colour="green", points=[kit.Point(1, 2)], owned=kit.Square(3), type=kit.Square
    )
    values.segment.end.x = 9
    values.share()
    values.scale_by(3)
    values.set_legacy(6)
    assert {name: getattr(values, name) for name in PLAIN} == PLAIN
    python(
        """
        got, plain = pickle.loads(data)
        assert {name: getattr(got, name) for name in plain} == plain
        assert (got.colour.name, got.points[0].y, got.segment.end.x) == ("green", 2, 9)
        assert (got.owned(1.0), got.type(2).side, got.get_legacy()) == (9, 2, 6)
        assert got.is_shared() and got.apply(2) == got.function(2) == 6
        """,
        data=dumps((values, PLAIN)),
    )


@pytest.mark.parametrize("value", [None, 0.5, 0.1, 3, True, "text"])
def test_a_variant_takes_the_alternative_that_is_exact(kit, value):
    got = kit.Values(variant=value).variant
    assert (got, type(got)) == (value, type(value))


def test_a_variant_does_not_round_what_another_alternative_can_hold(kit):
    assert kit.Values(variant=2**40 + 1).variant == 2**40 + 1
    assert kit.Values(variant=np.True_).variant is True


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("flag", 2, TypeError),
        ("small", 128, OverflowError),
        ("small", 1.5, TypeError),
        ("large", -1, OverflowError),
        ("large", 2**64, OverflowError),
        ("single", 1e39, OverflowError),
        ("single", 1j, TypeError),
        ("colour", "blue", ValueError),
        ("text", 1, TypeError),
        ("timeout", datetime.timedelta(microseconds=1), ValueError),
        ("date", datetime.datetime(2000, 1, 1), ValueError),
        ("list", "12", TypeError),
        ("list", [1, None], TypeError),
        ("array", [1], ValueError),
        ("map", [("a", []), ("a", [])], ValueError),
        ("variant", [], TypeError),
        ("function", 1, TypeError),
        ("type", int, TypeError),
    ],
)
def test_a_value_that_does_not_fit_raises_and_changes_nothing(kit, name, value, error):
    values = kit.Values(**PLAIN)
    before = getattr(values, name)
    with pytest.raises(error):
        setattr(values, name, value)
    assert getattr(values, name) == before


def test_enums_are_python_enums(kit):
    assert kit.Values().colour is kit.Colour.red
    assert kit.Values(colour=3).colour == 3
    python(
        "assert repr(pickle.loads(data)) == '<Colour.green: 5>'",
        data=cloudpickle.dumps(kit.Colour.green),
    )


def test_changing_a_container_field_in_place_reaches_it(kit):
    values = kit.Values(**PLAIN)
    earlier = values.list
    values.list.append(0)
    values.list += [9]
    earlier.sort()
    del values.list[0]
    values.array[0] = 2
    values.map.setdefault("c", [5])
    values.map.pop("a")
    values.set.discard(())
    assert (values.list, values.array, values.map, values.set) == (
        [1, 2, 3, 9],
        [2, 1.5],
        {"b": [], "c": [5]},
        {(1, 2)},
    )
    assert type(pickle.loads(pickle.dumps(values.map))["c"]) is list


def test_a_change_that_would_be_lost_raises(kit):
    values = kit.Values(**PLAIN, points=[kit.Point(1, 2)])
    for change in [
        lambda: values.map["a"].append(2),
        lambda: values.map.setdefault("new", []).append(2),
        lambda: values.shared.append(2),
        lambda: heapq.heappush(values.list, 0),
        lambda: setattr(values.points[0], "x", 5),
        lambda: values.points[0].shift(1),
        lambda: kit.Host().move(values.points[0]),
        lambda: kit.Host().append(()),
        lambda: kit.Point().forward().shift(1),
    ]:
        with pytest.raises(TypeError):
            change()
    with pytest.raises(AttributeError, match="part of another"):
        values.segment.note = "lost"
    point = copy.copy(values.points[0])
    point.shift(by=1)
    values.points[0] = point
    assert values.points[0].sum() == 4


def test_a_class_in_a_field_is_live_until_the_field_is_rebound(kit):
    segment = kit.Values().segment
    start = segment.start
    start.x = 1
    kit.Host().move(segment.start)
    assert (segment.start is start, start.x) == (True, 2)
    segment.start, segment.end = segment.end, segment.start
    assert (segment.start.x, segment.end.x, start.x) == (0, 2, 2)


def test_a_uniquely_owned_object_cannot_dangle_or_be_shared(kit):
    values = kit.Values(owned=kit.Square(2))
    owned = values.owned
    owned.side = 3
    assert values.owned(1.0) == 9
    with pytest.raises(TypeError, match="cannot be shared"):
        kit.Group([owned])
    with pytest.raises(TypeError, match="lose its Python half"):
        values.owned = type("Mine", (kit.Square,), {})(1)
    values.disown()
    with pytest.raises(ReferenceError):
        owned(1.0)


def test_a_const_field_cannot_be_assigned(kit):
    with pytest.raises(AttributeError, match="const"):
        kit.Sized(1).size = 2


@pytest.mark.parametrize("dumps", [ip.dumps, cloudpickle.dumps])
def test_a_function_field_takes_a_python_callable(kit, dumps):
    values = kit.Values(function=lambda x: x + 0.5)
    python(
        "got = pickle.loads(data); assert got.apply(1) == got.function(1) == 1.5",
        data=dumps(values),
    )
