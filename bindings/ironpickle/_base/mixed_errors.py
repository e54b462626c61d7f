"""Our errors that are also built-in ones, such as a `SaveError` that is a `TypeError`.

Their classes are made on demand and have no importable name, so each has a reducer of its own.
"""

import errno
from typing import Any, TypeVar, cast

from ironpickle import _native
from ironpickle._base.errors import Error
from ironpickle._base.rebuilders import made, rebuilder

E = TypeVar("E", bound=Error)

_mixed: dict[tuple[type, type], Any] = {}


def also(ours: type[E], builtin: type[Exception]) -> type[E]:
    """A subclass of both, for code that catches what Python itself raises in that case."""
    if (ours, builtin) not in _mixed:
        body = {
            "__module__": "ironpickle",
            "__reduce__": lambda it: (*made("error", ours, builtin, *it.args), _state_of(it)),
        }
        bases = (ours, OSError, builtin) if builtin is MemoryError else (ours, builtin)
        _mixed.setdefault((ours, builtin), type(ours.__name__, bases, body))
    return cast(type[E], _mixed[ours, builtin])


def _state_of(error: Error) -> dict[str, Any] | None:
    fields = {name: getattr(error, name, None) for name in ("errno", "name")}
    return vars(error) | {name: one for name, one in fields.items() if one is not None} or None


@rebuilder("error")
def _rebuild_error(ours: type[Error], builtin: type[Exception], *args: object) -> Error:
    return also(ours, builtin)(*args)


def from_system(ours: type[Error], code: int, message: str) -> Error:
    """An error that is also the OSError for that `errno`, and for ENOMEM a MemoryError too."""
    builtin = MemoryError if code == errno.ENOMEM else type(OSError(code, ""))
    error: Any = also(ours, builtin)(message)
    error.errno = code
    return cast(Error, error)


_native.upcalls.system_error = from_system
