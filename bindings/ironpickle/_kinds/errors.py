"""Our errors that are also built-in ones. Their classes are made on demand, and have no name."""

from ironpickle._errors import Error, also
from ironpickle._kinds import rebuilder


# `also` gives each such class the reducer, so that any pickler can send it.
@rebuilder("error")
def _rebuild_error(ours: type[Error], builtin: type[Exception], *args: object) -> Error:
    return also(ours, builtin)(*args)
