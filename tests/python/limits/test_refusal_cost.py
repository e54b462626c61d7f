"""A refusal takes work in proportion to the value. It is counted, not timed."""

import collections
import sys

import pytest

import ironpickle as ip


def calls_to_refuse(value, path):
    calls = collections.Counter()

    def count(frame, event, function):
        calls[function.__name__ if event == "c_call" else event] += 1

    sys.setprofile(count)
    try:
        with pytest.raises(ip.SaveError) as raised:
            ip.dumps(value)
    finally:
        sys.setprofile(None)
    assert path in str(raised.value)
    return calls


def test_the_fields_of_a_parent_of_ten_thousand_are_searched_once(kit):
    class Tile(kit.Square):
        pass

    tiles = [Tile(1) for _ in range(10_000)]
    tiles[-1].rows = (one for one in ())
    assert calls_to_refuse(kit.Group(members=tiles), ".members[9999].rows")["native_path"] == 1


def test_each_function_costs_the_globals_that_it_reads():
    def cost(count):
        scope = {"__name__": "__main__", "rows": (one for one in ())}
        exec("".join(f"def f{i}(): return 0\n" for i in range(count)), scope)
        exec("def last(): return [rows for _ in 'a']", scope)
        functions = [scope[f"f{i}"] for i in range(count)] + [scope["last"]]
        return calls_to_refuse(functions, f'[{count}].__globals__["rows"]')["call"]

    assert cost(800) < 5 * cost(200)
