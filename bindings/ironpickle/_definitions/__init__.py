"""Classes and functions that travel by value. Importing these modules adds their reducers."""

from ironpickle._definitions import classes, code, functions, type_parameters

__all__ = ["classes", "code", "functions", "type_parameters"]
