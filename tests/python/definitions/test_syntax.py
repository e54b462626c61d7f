"""Each Python's syntax travels. The cases are those that both ends' Pythons can parse."""

import functools
import pickle
import sys

import pytest
from processes import OLDEST, ONE_PYTHON, RECEIVER, python
from syntax_cases import CASES

# Each cell is a notebook of its own. It also has a secret, and something that cannot be saved.
SEND = """
import linecache, traceback, types
from ironpickle._reducing import change_hash

results = {}
for name, (cell, _) in pickle.loads(data).items():
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.password, main.stream = "hunter2", (one for one in "a")
    linecache.cache[name] = len(cell), None, cell.splitlines(keepends=True), name
    try:
        exec(compile(cell, name, "exec"), vars(main))
        results[name] = ip.dumps(main.obj), change_hash.of(main.obj), ""
    except Exception:
        results[name] = b"", 0, traceback.format_exc()
send(pickle.dumps(results))
"""
RECEIVE = """
import dataclasses, functools, inspect, traceback, typing
from ironpickle._reducing import change_hash

if sys.version_info >= (3, 14):
    import annotationlib
    value, forward, text = (
        functools.partial(annotationlib.get_annotations, format=annotationlib.Format[one])
        for one in ("VALUE", "FORWARDREF", "STRING")
    )

def is_undefined(owner, part, name):
    "Another Python has the expression's text, or cannot say which name is missing."
    try:
        return name in str(getattr(owner, part)) and not ONE_PYTHON
    except NameError as error:
        return name in str(error) or not ONE_PYTHON

cases, messages = pickle.loads(data)
results = {}
for name, (_, check) in cases.items():
    try:
        obj = pickle.loads(messages[name][0])
        again = ip.dumps(obj), change_hash.of(obj)
        exec(check, dict(globals()))
        results[name] = *again, ""
    except Exception:
        results[name] = b"", 0, traceback.format_exc()
send(pickle.dumps(results))
"""

each_case = pytest.mark.parametrize("name", CASES)


def since(minor):
    """Leaves a test out of the module where Python lacks its syntax."""
    return lambda test: test if (3, minor) <= OLDEST else None


@pytest.fixture(scope="module")
def hops():
    """For each of three processes and each case: its message, its change hash, and any failure."""
    env = {"PYTHONHASHSEED": 0}  # The order of a set shows in a pickle.
    hop = functools.partial(python, env=env, interpreter=sys.executable)
    hops = [pickle.loads(hop(SEND, data=pickle.dumps(CASES)))]
    for interpreter in RECEIVER, sys.executable:
        sent = pickle.dumps((CASES, hops[-1]))
        hops.append(pickle.loads(hop(RECEIVE, data=sent, interpreter=interpreter)))
    return hops


@each_case
def test_a_cell_behaves_the_same_after_one_hop_and_after_two(hops, name):
    for hop in hops:
        assert not hop[name][2], hop[name][2]


@each_case
def test_nothing_else_of_the_notebook_leaves_with_it(hops, name):
    assert hops[0][name][0]
    assert b"hunter2" not in hops[0][name][0]


def within_one_python(test):
    return test if ONE_PYTHON else None


# Pickle shares equal strings and code by their identity, which libraries' own records do not keep.
@within_one_python
@pytest.mark.parametrize("name", [name for name in CASES if "classes of" not in name])
def test_its_message_is_the_same_on_each_hop(hops, name):
    first, second, third = (hop[name][0] for hop in hops)
    assert first == second == third != b""


# These have an import that is done on arrival, or a part that stays behind.
@within_one_python
@pytest.mark.parametrize(
    "name", [name for name in CASES if name != "lazy imports" and "cannot be saved" not in name]
)
def test_its_change_hash_is_the_same_on_each_hop(hops, name):
    first, second, third = (hop[name][1] for hop in hops)
    assert first == second == third != 0


@since(12)
def test_type_parameters_and_named_aliases_are_one_object_in_a_process():
    messages = python(
        """
        class Box[T: int, *Ts, **P]: ...
        type Row = list[int]
        value = *Box.__type_params__, Row
        assert ip.loads(ip.dumps(value)) == value and Row.__value__ == list[int]
        send(pickle.dumps([ip.dumps(value), ip.dumps(value)]))
        """
    )
    python(
        "first, second = map(ip.loads, pickle.loads(data)); assert first == second", data=messages
    )


@since(12)
def test_an_importable_alias_goes_by_name(tmp_path):
    (tmp_path / "shapes.py").write_text("type Row = list[int]")
    message = python("import shapes; send(ip.dumps(shapes.Row))", files=[tmp_path])
    python("import shapes; assert ip.loads(data) is shapes.Row", data=message, files=[tmp_path])


@since(14)
def test_a_class_loads_without_the_module_that_only_its_annotations_name(tmp_path):
    (tmp_path / "frames.py").write_text("class Frame: ...")
    message = python(
        """
        import frames
        class Job:
            size: int
            rows: list[frames.Frame]
            parent: Job | frames.Frame
        class Lazy:
            rows: frames.Frame
            other: Missing
        send(ip.dumps((Job, Lazy)))
        """,
        files=[tmp_path],
    )
    start = """
        from annotationlib import Format, get_annotations
        job, lazy = ip.loads(data)
        size, rows, parent = job.__annotations__.values()
        later = get_annotations(lazy, format=Format.FORWARDREF)["rows"]
        """
    python(
        start,
        """
        assert (size, rows, parent) == (int, "list[frames.Frame]", "Job | frames.Frame")
        assert later.__forward_arg__ == "frames.Frame"
        """,
        data=message,
    )
    python(
        start,
        """
        from frames import Frame
        assert (size, rows, parent, later) == (int, list[Frame], job | Frame, Frame)
        """,
        data=message,
        files=[tmp_path],
    )


@since(14)
def test_reading_annotations_is_no_change_to_a_class():
    messages = python(
        """
        import dataclasses, inspect
        class Counter(abc.ABC):
            calls: int = 0
            def count(self, step: int) -> Counter:
                type(self).calls += step
                return self.calls
            def other(self, x: Missing): ...
        @dataclasses.dataclass
        class Link:
            next: Link | None = None
        encoder, value = ip.Encoder(), (Counter(), Link())
        plain, encoded = [ip.dumps(value)], [encoder.dumps(value)]
        Counter.__annotations__, Link.__annotate__, inspect.signature(Counter.count)
        plain.append(ip.dumps(value))
        encoded.append(encoder.dumps(value))
        assert plain[0] == plain[1] and len(encoded[1]) < 200
        send(pickle.dumps((plain, encoded)))
        """
    )
    python(
        """
        import inspect
        plain, encoded = pickle.loads(data)
        decoder, counts = ip.Decoder(), []
        for load, message in zip([ip.loads] * 2 + [decoder.loads] * 2, plain + encoded):
            counter, _ = load(message)
            type(counter).__annotations__, inspect.signature(counter.count)
            counts.append(counter.count(1))
        assert counts == [1, 2, 3, 4], counts
        """,
        data=messages,
    )


def test_a_later_message_changes_and_removes_the_annotations_of_a_class():
    messages = python(
        """
        class Job:
            size: int
        encoder = ip.Encoder()
        messages = [encoder.dumps(Job)]
        Job.__annotations__["size"] = float
        messages.append(encoder.dumps(Job))
        Job.__annotations__ = {"name": str}
        messages.append(encoder.dumps(Job))
        del Job.__annotations__
        send(pickle.dumps([*messages, encoder.dumps(Job)]))
        """
    )
    python(
        """
        decoder = ip.Decoder()
        found = [dict(decoder.loads(one).__annotations__) for one in pickle.loads(data)]
        assert found == [{"size": int}, {"size": float}, {"name": str}, {}], found
        """,
        data=messages,
    )


@since(15)
def test_a_sentinel_is_one_object_in_a_process_and_a_script_keeps_its_own():
    start = "NAMED, unnamed = sentinel('NAMED'), [sentinel('NAMED')]"
    message = python(
        start,
        """
        assert ip.loads(ip.dumps([NAMED, *unnamed])) == [NAMED, *unnamed]
        send(ip.dumps([NAMED, *unnamed]))
        """,
    )
    python(
        start,
        """
        first, second = ip.loads(data), ip.loads(data)
        assert first == second and first[0] is NAMED and first[1] not in (NAMED, *unnamed)
        """,
        data=message,
    )
