"""The dumps of one pickler share a memo: ours, and one that `install()` has patched."""

import pytest
from processes import python

pytestmark = pytest.mark.parametrize(
    "pickler",
    ["Pickler = ip.Pickler", "ip.install(); Pickler = cloudpickle.Pickler"],
    ids=["ours", "patched"],
)

STREAMS = """
import io
def stream(*values, protocol=None):
    file = io.BytesIO()
    pickler = Pickler(file, protocol)
    for value in values:
        pickler.dump(value)
    return file.getvalue()
def read(message, Unpickler=pickle.Unpickler):
    file = io.BytesIO(message)
    unpickler = Unpickler(file)
    while file.tell() < len(message):
        yield unpickler.load()
"""


def test_a_later_dump_refers_to_the_objects_of_earlier_ones(pickler):
    sent = python(
        pickler,
        STREAMS,
        """
        plain, array, count = [0], np.arange(3), 0
        def add():
            global count
            count += 1
        values = plain, 1, (array, plain, add), [array, plain], lambda: count
        streams = [stream(*values[start:], protocol=one) for one in range(6) for start in (0, 2)]
        large = np.zeros(10_000)
        assert len(stream(large, large, [large])) < 1.1 * large.nbytes
        send(pickle.dumps(streams))
        """,
    )
    python(
        STREAMS,
        """
        for message in pickle.loads(data):
            for Unpickler in pickle.Unpickler, pickle._Unpickler:
                *before, (array, plain, add), again, count = read(message, Unpickler)
                assert again[0] is array and again[1] is plain
                assert not before or before[0] is plain
                add()
                assert count() == 1
        """,
        data=sent,
    )


def test_a_dump_loads_alone_if_it_shares_nothing_or_the_memo_was_cleared(pickler):
    sent = python(
        pickler,
        """
        import fractions, io
        file, row = io.BytesIO(), [0]
        pickler = Pickler(file)
        for number in 1, 2:
            pickler.dump({"part": fractions.Fraction(1, number), "array": np.ones(number)})
        pickler.dump(row)
        with raises(TypeError):
            pickler.dump([row, (one for one in row)])
        row[0] = 1
        pickler.clear_memo()
        pickler.dump(row)
        send(file.getvalue())
        """,
    )
    python(
        """
        import io
        file = io.BytesIO(data)
        _, second, *rows = (pickle.load(file) for _ in range(4))
        assert (second["part"], rows) == (0.5, [[0], [1]])
        """,
        data=sent,
    )


def test_native_objects_and_persistent_ids_work_across_dumps(pickler, kit_file):
    sent = python(
        pickler,
        STREAMS,
        """
        class Pickler(Pickler):
            def persistent_id(self, obj):
                return "outside" if obj is ... else None
        kit = ip.load_plugin("libkit.so")
        class Gain(kit.Shape):
            def forward(self, x):
                return x * self.by
        gain = Gain()
        gain.by = 3
        send(stream([gain, ...], [gain, ...], kit.Group(members=[gain])))
        """,
        files=[kit_file],
    )
    python(
        STREAMS,
        """
        class Unpickler(pickle.Unpickler):
            def persistent_load(self, name):
                return name.upper()
        first, second, group = read(data, Unpickler)
        assert first[0] is second[0] and first[1] == second[1] == "OUTSIDE"
        assert group.total() == 3
        """,
        data=sent,
    )
