"""One pass of a pickler over a value, and the choice of a reducer for each object."""
