"""std::chrono values as Python ones, and back, with no rounding."""

import datetime
import numbers
from fractions import Fraction
from typing import Any

from ironpickle import _native
from ironpickle._base.lazy_numpy import if_imported, numpy

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_MICROSECOND = datetime.timedelta(microseconds=1)
_NUMPY_UNITS = {"W": 604800, "D": 86400, "h": 3600, "m": 60, "s": 1} | {
    unit: Fraction(1, 1000**power)
    for power, unit in enumerate(["ms", "us", "ns", "ps", "fs", "as"], 1)
}


def from_ticks(ticks: Any, numerator: int, denominator: int, is_date: bool) -> Any:
    """The standard library's type where it is exact, NumPy's for nanoseconds, or else the ticks."""
    period = Fraction(numerator, denominator)
    if not isinstance(ticks, int):
        return ticks
    if period == _NUMPY_UNITS["ns"]:
        return numpy.datetime64(ticks, "ns") if is_date else numpy.timedelta64(ticks, "ns")
    if period % _NUMPY_UNITS["us"] != 0:
        return ticks
    try:
        elapsed = int(ticks * period / _NUMPY_UNITS["us"]) * _MICROSECOND
        return _EPOCH + elapsed if is_date else elapsed
    except OverflowError:
        return ticks


def to_ticks(value: Any, numerator: int, denominator: int, is_date: bool, whole: bool) -> Any:
    period = Fraction(numerator, denominator)
    if isinstance(value, if_imported.datetime64 if is_date else if_imported.timedelta64):
        unit, count = numpy.datetime_data(value.dtype)
        if unit not in _NUMPY_UNITS or (numpy.isnat(value) and period != _NUMPY_UNITS[unit]):
            raise ValueError(f"{value!r} has no fixed length. Convert it to days or a finer unit.")
        seconds = int(value.astype("int64")) * count * _NUMPY_UNITS[unit]
    elif is_date and isinstance(value, datetime.datetime):
        if value.utcoffset() is None:
            raise ValueError(f"{value!r} has no time zone. Give it one, such as datetime.UTC.")
        seconds = (value - _EPOCH) // _MICROSECOND * _NUMPY_UNITS["us"]
    elif not is_date and isinstance(value, datetime.timedelta):
        seconds = value // _MICROSECOND * _NUMPY_UNITS["us"]
    elif isinstance(value, numbers.Real) and not isinstance(value, if_imported.timedelta64):
        return value
    else:
        raise TypeError(
            f"expected a {'datetime' if is_date else 'timedelta'}, and got {type(value).__name__}."
        )

    ticks = seconds / period
    if whole and ticks.denominator != 1:
        raise ValueError(f"{value!r} is not a whole number of ticks of {period} s. Round it first.")
    return int(ticks) if whole else float(ticks)


_native.upcalls.from_ticks, _native.upcalls.to_ticks = from_ticks, to_ticks
