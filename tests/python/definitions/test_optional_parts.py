"""What only a lazy annotation, a bound or an alias names never makes a load fail."""

import sys

import pytest
from processes import OLDEST, python

LIBRARY = """
class Frame: ...
class Limit:
    def __init__(self, most): self.most = most
def check(): ...
"""
START = """
import annotationlib, typing
from typing import Annotated
forward = lambda owner: annotationlib.get_annotations(owner, format=annotationlib.Format.FORWARDREF)
"""


def with_lazy_annotations(receiver_since=11):
    """Leaves a test out of the module where the sender lacks them, or the receiver its syntax."""
    is_possible = sys.version_info >= (3, 14) and (3, receiver_since) <= OLDEST
    return lambda test: test if is_possible else None


@pytest.fixture
def library(tmp_path):
    (tmp_path / "frames.py").write_text(LIBRARY)
    return [tmp_path]


def sent(library, cell, dumps="ip.dumps(obj)"):
    return python(START, "import frames", cell, f"send({dumps})", files=library)


@with_lazy_annotations(receiver_since=12)
@pytest.mark.parametrize(
    "dumps",
    ["ip.dumps(obj)", "ip.dumps(obj, 2)", "(ip.install(), cloudpickle.dumps(obj))[1]"],
)
def test_it_arrives_as_its_text_where_its_module_is_missing_and_whole_elsewhere(library, dumps):
    cell = """
        limit = frames.Limit(3)
        type Rows = list[frames.Frame]
        class Table(frames.Frame):
            weights = np.arange(3)
            owner: Job
        class Checker:
            def run(self): return frames.check
        class Plain:
            frame: frames.Frame
        class Job[T: frames.Frame, U: (int, Table)]:
            size: Annotated[int, limit]
            again: Annotated[str, limit]
            rows: Rows
            table: Table | None
            both: tuple[Plain, Table]
            checker: Checker
            plain: Plain
            def run(self, table: Table, count: int) -> frames.Frame: return count
        obj = Job()
        """
    message = sent(library, cell, dumps)
    start = """
        job = pickle.loads(data)
        size, again, rows, table, both, checker, plain = type(job).__annotations__.values()
        t, u = type(job).__type_params__
        hints = job.run.__annotations__
        assert job.run(None, 2) == 2 and hints["count"] is int
        """
    without = """
        assert (size, again) == ("Annotated[int, limit]", "Annotated[str, limit]")
        assert (table, both, checker) == ("Table | None", "tuple[Plain, Table]", "Checker")
        assert (rows.__value__, t.__bound__) == ("list[frames.Frame]", "frames.Frame")
        assert u.__constraints__ == ("int", "__main__.Table")
        assert plain.__annotations__ == {"frame": "frames.Frame"}
        assert (hints["table"], hints["return"]) == ("Table", "frames.Frame")
        """
    whole = """
        import frames
        assert size.__metadata__[0] is again.__metadata__[0] and size.__metadata__[0].most == 3
        kind = hints["table"]
        assert (table, both, u.__constraints__) == (kind | None, tuple[plain, kind], (int, kind))
        assert kind.__bases__ == (frames.Frame,) and kind.weights.tolist() == [0, 1, 2]
        assert kind.__annotations__ == {"owner": type(job)} and checker().run() is frames.check
        assert (rows.__value__, t.__bound__) == (list[frames.Frame], frames.Frame)
        assert plain.__annotations__["frame"] is hints["return"] is frames.Frame
        """
    python(start, without, data=message)
    python(start, whole, data=message, files=library)


@with_lazy_annotations(receiver_since=14)
def test_in_annotations_that_stay_lazy_its_name_is_undefined(library):
    cell = """
        limit = frames.Limit(3)
        def make():
            class Table(frames.Frame): ...
            class Job:
                size: Annotated[int, limit]
                table: Table
                count: int
                other: Missing
            return Job
        obj = make()
        """
    start = "size, table, count, _ = forward(ip.loads(data)).values(); assert count is int"
    without = "assert (size.__metadata__[0].__forward_arg__, table.__forward_arg__) == NAMES"
    whole = "assert (size.__metadata__[0].most, table.__base__.__name__) == (3, 'Frame')"
    message = sent(library, cell)
    python(START, start, "NAMES = 'limit', 'Table'", without, data=message)
    python(START, start, whole, data=message, files=library)


@with_lazy_annotations()
def test_what_the_message_also_holds_is_one_object_and_is_needed(library):
    cell = """
        limit, calls, token = frames.Limit(3), 0, object()
        class Table(frames.Frame):
            mark = token
        class Unseen(frames.Frame):
            mark = token
            def count(self):
                global calls
                calls += 1
        class Job:
            size: Annotated[int, limit]
            table: Table
            unseen: Unseen
            def calls(self): return calls
        obj = Job, limit, Table(), token
        """
    message = sent(library, cell)
    whole = """
        job, limit, instance, token = ip.loads(data)
        size, table, unseen = job.__annotations__.values()
        assert size.__metadata__[0] is limit and type(instance) is table
        assert table.mark is unseen.mark is token
        unseen().count()
        assert job().calls() == 1
        """
    python(whole, data=message, files=library)
    python("with raises(ip.LoadError, 'frames'): ip.loads(data)", data=message)


@with_lazy_annotations()
def test_classes_that_name_each_other_are_written_once(library):
    cell = """
        for n in range(40):
            fields = "".join(f"f{step}: C{(n + step) % 40}; " for step in (1, 2, 7))
            base = "frames.Frame" if n % 3 else "object"
            exec(f"class C{n}({base}): {fields}mark = b'mark %d.' % {n}")
        obj = C0
        assert [ip.dumps(obj).count(b"mark %d." % n) for n in range(40)] == [1] * 40
        """
    message = sent(library, cell)
    python("assert ip.loads(data).__annotations__['f1'] == 'C1'", data=message)
    whole = """
        first = cls = ip.loads(data)
        for n in range(40):
            assert cls.mark == b"mark %d." % n
            cls = cls.__annotations__["f1"]
        assert cls is first
        """
    python(whole, data=message, files=library)


@with_lazy_annotations()
def test_a_file_lists_such_a_class_for_trust_and_loads_without_its_module(library):
    cell = """
        class Table(frames.Frame): ...
        class Job:
            table: Table
        job = Job()
        job.weight = np.ones(2)
        ip.save(job, "job.ipk")
        assert "__main__.Table" in ip.open("job.ipk").code[0].name
        assert list(ip.open("job.ipk").tensors) == ["weight"]
        """
    message = sent(library, cell, "open('job.ipk', 'rb').read()")
    python(
        """
        with open("job.ipk", "wb") as file:
            file.write(data)
        assert type(ip.restore("job.ipk", trust=True)).__annotations__ == {"table": "Table"}
        """,
        data=message,
    )


@with_lazy_annotations(receiver_since=12)
def test_a_connection_does_without_the_module_of_an_object_or_an_alias(library):
    cell = """
        type Rows = list[frames.Frame]
        class Job:
            size: Annotated[int, frames.Limit(3)]
            rows: Rows
        encoder = ip.Encoder()
        """
    messages = sent(library, cell, "pickle.dumps([encoder.dumps(Job()) for _ in range(2)])")
    python(
        """
        decoder = ip.Decoder()
        for message in pickle.loads(data):
            size, rows = type(decoder.loads(message)).__annotations__.values()
            assert size == "Annotated[int, frames.Limit(3)]"
            assert rows.__value__ == "list[frames.Frame]"
        """,
        data=messages,
    )
