"""pandas: each dtype as each kind of holder, and the library's other objects."""

import numpy as np  # noqa: F401
import pandas as pd  # noqa: F401
import pyarrow as pa  # noqa: F401
from sweep import Case

_NUMPYS = ["f8", "f4", "i8", "u1", "?", "c16", "O", "M8[ns]", "M8[s]", "m8[ms]"]
_OWN = ["Int64", "UInt8", "Float32", "int32[pyarrow]", "double[pyarrow]", "category"]
_TEXTS = ["str", "string[python]", "string[pyarrow]", "category", "object"]
_COLUMNS = {
    **{dtype: f"np.arange(6).astype({dtype!r})" for dtype in _NUMPYS},
    **{dtype: f"pd.array([1, None, 3, 4, 5, 6], {dtype!r})" for dtype in _OWN},
    **{f"text as {one}": f"pd.array(['a', None, 'c', 'd', 'é', 'f'], {one!r})" for one in _TEXTS},
    "boolean": "pd.array([True, None, False] * 2)",
    "zoned times": "pd.date_range('2020', periods=6, tz='Europe/Paris').array",
    "periods": "pd.period_range('2020', periods=6, freq='M').array",
    "intervals": "pd.interval_range(0, 6).array",
}
# pandas cannot assign to one cell of these.
_FIXED_COLUMNS = {
    "sparse": "pd.arrays.SparseArray([0, 0, 1, 0, 2, 3])",
    "Arrow lists": "pd.array([[1], None, [2, 3]] * 2, pd.ArrowDtype(pa.list_(pa.int8())))",
}
_HOLDERS = {
    "a series": "whole = pd.Series({}, name='x')\nvalue = [whole, whole[1:], whole[::-2]]",
    "a frame": "whole = pd.DataFrame({{'x': {}, 'y': 1.0}})\nvalue = [whole, whole[2:], whole.x]",
    "an index": "whole = pd.Series(np.arange(6.0), {})\nvalue = [whole, whole.iloc[1:].index]",
    "an array": "whole = pd.array({})\nvalue = [whole]",
}


def edited(value):
    """The first one's first cell gets the last one's value, and the others must not notice."""
    first = value[0]
    if first.ndim == 2:
        first.iloc[0, 0] = first.iloc[-1, 0]
    else:
        cells = getattr(first, "iloc", first)
        cells[0] = cells[-1]
    return value, [repr(one) for one in value]


_FRAME = "frame = pd.DataFrame({'k': list('abab'), 'x': [1.0, 2, 3, 4], 'y': [5, 6, 7, 8]})\n"
_OTHERS = {
    "a grouping": ("frame.groupby('k')", "value.sum()"),
    "a grouping by a lambda": ("frame.groupby(lambda row: row % 2).x", "value.mean()"),
    "a rolling window": ("frame.x.rolling(2)", "value.sum()"),
    "a weighted window": ("frame.x.ewm(span=2)", "value.mean()"),
    "a resampler": (
        "frame.x.set_axis(pd.date_range('2020', periods=4)).resample('2D')",
        "value.sum()",
    ),
    "a pivot table": ("frame.pivot_table(['x', 'y'], 'k', aggfunc=['sum', 'max'])", "value.T"),
    "several levels": ("frame.set_index(['k', 'y']).iloc[1:]", "value.loc['b'], value.unstack()"),
    "a transposed frame": ("frame[['x', 'y']].T", "value @ value.T"),
    "an empty frame": ("frame.iloc[:0]", "value.describe()"),
    "a large frame": ("pd.DataFrame(np.arange(4e5).reshape(-1, 40)).iloc[::50]", "value.sum()"),
    "attrs and flags": (
        "frame.set_flags(allows_duplicate_labels=False); value.attrs['unit'] = np.arange(2)",
        "value.head(1)",
    ),
    "a frame of lambdas": ("frame.assign(f=[lambda: 1] * 4)[['x', 'f']].to_dict()", "value"),
    "scalars": (
        "pd.NA, pd.NaT, pd.Timestamp(1, tz='UTC'), pd.Timedelta(1), pd.Period('2020Q1')",
        "value[0] is pd.NA, value[1] is pd.NaT, repr(value)",
    ),
    "offsets": (
        "pd.offsets.BDay(2), pd.DateOffset(months=1), pd.offsets.CDay(holidays=['2020-01-02'])",
        "[str(pd.Timestamp('2020') + one) for one in value]",
    ),
    "dtypes": (
        "pd.CategoricalDtype(['b', 'a'], True), pd.Int8Dtype(), pd.PeriodDtype('D')",
        "[pd.Series([], dtype=one) for one in value]",
    ),
    "a range index": ("pd.RangeIndex(2, 20, 3, name='n')", "value.get_loc(8), value[::-1]"),
    "a grouper": ("frame, pd.Grouper(key='k')", "value[0].groupby(value[1]).max()"),
}

CASES = {
    **{
        f"{holder} of {dtype}": Case(template.format(column), use)
        for holder, template in _HOLDERS.items()
        for columns, use in [(_COLUMNS, "edited(value)"), (_FIXED_COLUMNS, "repr(value)")]
        for dtype, column in columns.items()
    },
    **{name: Case(f"{_FRAME}value = {made}", use) for name, (made, use) in _OTHERS.items()},
    "a notebook's subclass of a frame": Case(
        """
        class Prices(pd.DataFrame):
            _metadata = ["currency"]
            @property
            def _constructor(self): return Prices
            def total(self): return self.sum().sum(), self.currency
        value = Prices({"x": [1.0, 2.0]})
        value.currency = "EUR"
        """,
        "value.head(1).total()",
    ),
}
