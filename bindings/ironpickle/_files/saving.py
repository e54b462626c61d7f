"""`save`: as plain data if the value allows that, and otherwise as a pickle."""

import functools
import io
import os
from collections.abc import Callable, Sequence

from ironpickle import _native
from ironpickle._base import display, secret_keys
from ironpickle._base.errors import OptionalStep, SaveError
from ironpickle._files import plain
from ironpickle._files.saved_value import SavedValue
from ironpickle._messages import requirements, writer
from ironpickle._reducing.destination import Destination
from ironpickle._reducing.session import Session

StrPath = str | os.PathLike[str]
Report = Callable[[float], None]


def require_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(
            f"expected the path of an archive, and got a {type(path).__name__}. "
            "For a stream, use dump and load."
        )


@secret_keys.refused(SaveError)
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
    saved = SavedValue()
    session, plain_section = _as_plain(obj, Destination(file=saved, is_plain=True))
    python_section = []
    if plain_section is None:
        session = writer.write(obj, Destination(file=saved))
        python_section = writer.python_section(session)
        listed = [one.name for one in session.manifest.entries() if one.kind == "python"]
        notes = [*notes, *(("python", name) for name in listed)]
        notes += [
            ("carries", f"{one.kind} {one.size} {one.digest} {display.printable(one.name)}")
            for one in session.manifest.parcels()
        ]
    if needed := requirements.of_modules(session.manifest.required_imports()):
        notes = [*notes, ("requires", requirements.as_text(needed))]
    if session.native.has_tensors():
        with OptionalStep():  # Numbered tensors are better than no checkpoint.
            saved.name_tensors(session, plain_section)
    session.native.write_file(python_section, plain_section or b"", notes, path, options, report)


def _as_plain(
    obj: object, destination: Destination, earlier: Session | None = None
) -> tuple[Session, bytes | None]:
    """The Plain section, or None if the value needs a pickle."""
    session = Session(io.BytesIO())
    session.destination, session.earlier = destination, earlier
    session.begin()
    try:
        section = _native.encode_plain(obj, functools.partial(plain.split, session))
    except SaveError:  # The pickler refuses it too, and finds the path to it.
        return session, None
    if section is not None and session.has_learnt_of_graph():
        return _as_plain(obj, destination, session)
    # Only a pickle can carry an extension module, which a native object's class may be from.
    return session, None if session.manifest.parcels() else section
