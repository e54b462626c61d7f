"""A part of a pyarrow array travels without the rest."""

from processes import python

# Rows 1003 to 1012 are the ones that are asked for.
ARRAYS = """
import decimal, pyarrow as pa
count = 2000
def word(i): return f"{'asked' if 1003 <= i < 1013 else 'SECRET'} for, row {i}"
def some(make): return [None if i % 7 == 0 else make(i) for i in range(count)]
words, numbers = pa.array(some(word)), pa.array(some(int))
lists = some(lambda i: [word(i)] * (i % 3))
codes = pa.array([i % 2 for i in range(count)], "int8")
arrays = [
    words, numbers, pa.nulls(count), pa.array(some(lambda i: i % 3 == 0)),
    pa.array(some(decimal.Decimal), pa.decimal128(9)), pa.array(some(int), pa.timestamp("s")),
    *(pa.array(some(word), kind) for kind in (pa.large_string(), pa.string_view(), pa.json_())),
    words.cast(pa.binary_view()),
    *(
        pa.array(lists, kind(item))
        for kind in (pa.list_, pa.large_list, pa.list_view, pa.large_list_view)
        for item in (pa.string(), pa.string_view())
    ),
    pa.array(some(lambda i: [word(i)] * 2), pa.list_(pa.string(), 2)),
    pa.array(some(lambda i: {"a": {"b": [word(i)]}, "n": i})),
    pa.array(some(lambda i: [(word(i), i)]), pa.map_(pa.string(), pa.int64())),
    pa.array(some(lambda i: "xyz"[i % 3])).dictionary_encode(),
    pa.DictionaryArray.from_arrays(codes, words[1003:1005]),
    pa.UnionArray.from_sparse(codes, [words, numbers]),
    pa.UnionArray.from_dense(codes, pa.array(range(count), "int32"), [words, numbers]),
    pa.RunEndEncodedArray.from_arrays(range(1, count + 1), words),
    pa.RunEndEncodedArray.from_arrays([1005, 1010, count], [1, None, 3]),
]
table = pa.table(arrays, names=[str(i) for i in range(len(arrays))])
"""


def test_a_slice_of_each_type_holds_only_its_rows():
    parts = """
        ranges = [(0, 0), (0, 3), (8, 16), (5, 1), (1003, 10), (1990, 10), (count, 0), (0, count)]
        parts = [whole.slice(*one) for whole in (*arrays, table) for one in ranges]
        """
    sent = python(
        ARRAYS,
        parts,
        """
        for whole in [*arrays, pa.chunked_array([words[:1005], words[1005:]])]:
            message = ip.dumps(whole[1003:1013])
            assert len(message) < 1500 and b"SECRET" not in message, whole.type
        scalars = [whole[1004] for whole in (words, arrays[10], arrays[19])]
        rows = [whole[1003:1013] for whole in (table, *table.to_batches())]
        assert b"SECRET" not in ip.dumps([rows, scalars])
        send(pickle.dumps([ip.dumps(parts, protocol) for protocol in (4, 5)]))
        """,
    )
    python(
        ARRAYS,
        parts,
        """
        for message in pickle.loads(data):
            for got, part in zip(pickle.loads(message), parts, strict=True):
                got.validate(full=True)
                assert got.equals(part) and got.to_pylist() == part.to_pylist(), part
        """,
        data=sent,
    )


def test_views_that_were_picked_leave_the_values_between_them_behind():
    sent = python(
        ARRAYS,
        """
        rows = [1010, 1004, 1010]
        views = arrays[7]
        picked = np.frombuffer(views.buffers()[1], "V16")[rows].tobytes()
        buffers = [None, pa.py_buffer(picked), *views.buffers()[2:]]
        parts = [pa.Array.from_buffers(views.type, 3, buffers)]
        parts.append(pa.ListViewArray.from_arrays(rows, [2, 1, 1], words))
        message = ip.dumps((parts, [part.to_pylist() for part in parts]))
        assert b"SECRET" not in message
        send(message)
        """,
    )
    python(
        """
        parts, values = pickle.loads(data)
        assert [part.to_pylist() for part in parts] == values
        """,
        data=sent,
    )


def test_rows_of_a_pandas_frame_with_arrow_columns_leave_the_others_behind():
    sent = python(
        ARRAYS,
        """
        import pandas as pd
        frame = pd.DataFrame({
            "text": some(word), "lists": pd.arrays.ArrowExtensionArray(arrays[10]),
            "views": pd.arrays.ArrowExtensionArray(arrays[11]),
        }, index=[word(i) for i in range(count)])
        message = ip.dumps(frame.iloc[1003:1013])
        assert b"SECRET" not in message
        send(message)
        """,
    )
    python(
        """
        frame = pickle.loads(data)
        assert len(frame) == 10 and frame.text.iloc[0] == frame.index[0] == "asked for, row 1003"
        """,
        data=sent,
    )


def test_a_whole_array_is_not_copied_and_pyarrow_is_imported_only_by_its_user():
    python(
        """
        import datetime
        ip.dumps([datetime.date.today(), ValueError()])
        assert "pyarrow" not in sys.modules and "wrapt" not in sys.modules
        """,
        ARRAYS,
        """
        for whole in (words, numbers, arrays[7], arrays[10], arrays[14]):
            buffers = []
            ip.dumps(whole, buffer_callback=buffers.append)
            own = {one.address for one in whole.buffers() if one}
            assert buffers and {pa.py_buffer(one).address for one in buffers} <= own, whole.type
        """,
    )
