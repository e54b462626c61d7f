"""pyarrow: each type whole and sliced, in each kind of holder, and the library's other objects."""

import decimal  # noqa: F401

import numpy as np  # noqa: F401
import pyarrow as pa  # noqa: F401
import pyarrow.compute as pc  # noqa: F401
from sweep import Case

_NUMBERS = "[0, 1, None, 3, 4, 5, None, 7, 8, 9, 10, 11]"
_WORDS = "['a', None, 'a string that is not short', ''] * 3"
_LISTS = "[[1, 2], None, [3, None], [5, 6]] * 3"
_ARRAYS = {
    **{
        kind: f"pa.array({_NUMBERS}, pa.{kind})"
        for kind in [
            *("int8()", "uint64()", "float32()", "date32()", "time64('us')", "duration('s')"),
            *("timestamp('ms', 'UTC')", "decimal128(5, 2)"),
        ]
    },
    **{
        kind: f"pa.array({_WORDS}, pa.{kind}())"
        for kind in ("string", "large_string", "binary", "string_view", "binary_view")
    },
    **{
        kind: f"pa.array({_LISTS}, pa.{kind}(pa.int16()))"
        for kind in ("list_", "large_list", "list_view")
    },
    "null": "pa.nulls(12)",
    "bool": "pa.array([True, None, False] * 4)",
    "on NumPy's memory": "pa.array(np.arange(12.0))",
    "fixed binary": "pa.array([b'ab', None, b'cd'] * 4, pa.binary(2))",
    "fixed list": f"pa.array({_LISTS}, pa.list_(pa.int16(), 2))",
    "struct": "pa.array([{'n': 1, 'w': 'a'}, None, {'n': None, 'w': 'bc'}] * 4)",
    "nested": "pa.array([[{'w': ['a', 'b']}], None, [{'w': []}, None]] * 4)",
    "map": "pa.array([[('a', 1)], None, [('b', 2), ('c', 3)]] * 4, pa.map_(pa.utf8(), pa.int8()))",
    "dictionary": f"pa.array({_WORDS}).dictionary_encode()",
    "run ends": "pc.run_end_encode(pa.array([1, 1, 1, None, 2, 2] * 2))",
    "sparse union": "pa.UnionArray.from_sparse("
    f"pa.array([0, 1] * 6, 'int8'), [pa.array({_NUMBERS}), pa.array({_WORDS})])",
    "dense union": "pa.UnionArray.from_dense(pa.array([0, 1] * 6, 'int8'), "
    f"pa.array(np.arange(12) // 2, 'int32'), [pa.array({_NUMBERS}), pa.array({_WORDS})])",
    "tensors": "pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(48.0).reshape(12, 2, 2))",
    "uuid": "pa.array([bytes(range(16)), None] * 6, pa.uuid())",
}
_HOLDERS = {
    "an array": "whole",
    "chunks": "pa.chunked_array([whole[:5], whole[5:5], whole[5:]])",
    "a batch": "pa.record_batch({'x': whole}, metadata={'by': 'me'})",
    "a table": "pa.concat_tables([pa.table({'x': whole, 'y': whole}, metadata={'by': 'me'})] * 2)",
}
_OTHERS = {
    "a schema": ("pa.schema([pa.field('x', 'int8', False, {'a': 'b'})], {'c': 'd'})", "value[0]"),
    "scalars": (
        "pa.scalar(1), pa.scalar([1, None]), pa.scalar(decimal.Decimal('1.5')), pa.NA",
        "[one.is_valid for one in value]",
    ),
    "buffers": (
        "pa.py_buffer(b'abcdef')[1:4], pa.py_buffer(bytearray(b'abc'))",
        "[one.size for one in value]",
    ),
    "a table with no columns": ("pa.table({'x': [1, 2]}).select([])", "value.shape"),
    "no chunks": ("pa.chunked_array([], pa.int8())", "len(value)"),
    "an expression": ("pc.field('x') > 1", "pa.table({'x': [1, 2]}).filter(value)"),
    "a table from pandas": (
        "pa.Table.from_pandas(pa.table({'k': ['a', 'b'], 'x': [1, 2]}).to_pandas().set_index('k'))",
        "value[1:].to_pandas()",
    ),
}

CASES = {
    **{
        f"{holder} of {kind}": Case(
            f"whole = {array}\nwhole = {template}\n"
            "value = whole, whole[3:10], whole[11:], whole[:0]",
            "[(one.validate(full=True), one[1:], one.equals(value[1])) for one in value]",
        )
        for holder, template in _HOLDERS.items()
        for kind, array in _ARRAYS.items()
    },
    **{name: Case(f"value = {made}", use) for name, (made, use) in _OTHERS.items()},
    "a notebook's extension type": Case(
        """
        class Metres(pa.ExtensionType):
            def __init__(self): super().__init__(pa.float32(), "notebook.metres")
            def __arrow_ext_serialize__(self): return b""
            @classmethod
            def __arrow_ext_deserialize__(cls, storage, data): return cls()
        value = Metres().wrap_array(pa.array([1, 2, 3], "float32"))[1:]
        """,
        "value.storage, type(value.type).__name__",
    ),
}
