"""The exceptions, under the names that they have in C++."""

import pickle

from ironpickle import _native
from ironpickle._base import display
from ironpickle._base.stored_names import public


@public
class Error(Exception):
    """The base of ironpickle's exceptions."""

    def __str__(self) -> str:
        return display.printable_lines(super().__str__())


@public
class SaveError(Error, pickle.PicklingError):
    """A value cannot be written. Nothing was output."""


@public
class LoadError(Error, pickle.UnpicklingError):
    """A message or a plugin cannot be loaded."""


@public
class CorruptError(LoadError):
    """The bytes are damaged, or are not ours."""


@public
class SchemaError(LoadError):
    """The bytes are whole, but a type in them is unknown here or has changed too much."""


@public
class TrustError(LoadError):
    """Loading would run code that the caller has not allowed. None of it has run."""


@public
class IncompatibleError(LoadError):
    """The data or the code was made for another platform, ABI, Python or format version."""


@public
class VersionWarning(UserWarning):
    """This process has another major or minor version of a distribution that the data needs.

    A save gives it too, for a version of a framework that lacks what ironpickle uses.
    """


class OptionalStep:
    """Like `suppress(Exception)`, but a lack of memory is reported: a retry would get it right."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        return isinstance(error, Exception) and not isinstance(error, MemoryError)


_ALL: list[type[Exception]] = [Error, SaveError, LoadError, *LoadError.__subclasses__()]
_native.upcalls.errors = {cls.__name__: cls for cls in _ALL}
