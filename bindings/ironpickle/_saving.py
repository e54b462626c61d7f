"""`save`: as plain data if the value allows that, and otherwise as a pickle."""

import contextlib
import functools
import io
import os
import pickle
import types
from collections.abc import Callable, Sequence
from typing import Any

from ironpickle import _message, _native, _plain
from ironpickle._errors import SaveError
from ironpickle._kinds.native import Weight
from ironpickle._session import Session
from ironpickle._tensor_names import TensorNames

StrPath = str | os.PathLike[str]
Report = Callable[[float], None]

_MACHINERY = {"_operator", "builtins", "cloudpickle", "copyreg", "ironpickle"}


class _Inventory:
    """What a pass over the value has met."""

    def __init__(self) -> None:
        self.tensors: dict[int, tuple[Any, ...]] = {}
        self.definitions: dict[str, None] = {}

    def watch(self, root: object, session: Session) -> object:
        """Prepares a pass over `root`, and returns that."""
        session.is_for_file, session.observer = True, self.note
        return root

    def note(self, obj: Any, reduced: Any) -> None:
        if issubclass(type(obj), type | types.FunctionType):
            module = str(obj.__module__)
            is_ours = module.partition(".")[0] in _MACHINERY or module.startswith(
                "ironpickle_plugin_"
            )
            if not is_ours and (isinstance(obj, type) or "." not in obj.__qualname__):
                self.definitions[f"{module}.{obj.__qualname__}"] = None
        elif isinstance(reduced, tuple) and Weight in map(type, reduced[1]):
            self.tensors[id(obj)] = obj, *reduced[1]


def require_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(
            f"expected the path of an archive, and got a {type(path).__name__}. "
            "For a stream, use dump and load."
        )


def save(
    obj: object, path: StrPath, *, sign: StrPath | None = None, overwrite: bool = True
) -> None:
    """Writes an archive, and then puts it in place in one step. Parent folders are made.

    `sign` is the file of a secret key. After an error or a crash, the earlier file is whole.
    """
    save_with(obj, path, _native.SaveOptions(sign, overwrite))


def save_with(
    obj: object,
    path: StrPath,
    options: _native.SaveOptions,
    notes: Sequence[tuple[str, str]] = (),
    report: Report | None = None,
) -> None:
    require_path(path)
    inventory = _Inventory()
    session, plain = _as_plain(obj, inventory)
    section = []
    if plain is None:
        session = _message.write(
            obj, pickle.HIGHEST_PROTOCOL, False, functools.partial(inventory.watch, obj)
        )
        section = _message.python_section(session)
        notes = [*notes, *(("python", name) for name in inventory.definitions)]
    if session.native.has_tensors():
        with contextlib.closing(
            TensorNames(session.native, inventory.tensors | session.copies)
        ) as names:
            names.search(b"", obj)
    session.native.write_file(section, plain or b"", notes, path, options, report)


def _as_plain(obj: object, inventory: _Inventory) -> tuple[Session, bytes | None]:
    """The Plain section, or None if the value needs a pickle."""
    session = Session(io.BytesIO())
    session.begin()
    inventory.watch(obj, session)
    try:
        plain = _native.encode_plain(obj, functools.partial(_plain.split, session))
    except SaveError:  # The pickler refuses it too, and finds the path to it.
        return session, None
    # Only a pickle can carry an extension module, which a native object's class may be from.
    session.needs.add_homes_of(session.native.bound_classes())
    return session, plain if session.needs.is_empty() else None
