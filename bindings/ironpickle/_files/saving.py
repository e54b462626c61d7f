"""`save`: as plain data if the value allows that, and otherwise as a pickle."""

import dataclasses
import functools
import io
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Literal, TypedDict, Unpack, overload

from ironpickle import _native
from ironpickle._base import display, secret_keys
from ironpickle._base.errors import OptionalStep, SaveError
from ironpickle._base.progress import Progress, checked, reporting
from ironpickle._base.stored_names import public
from ironpickle._files import background as in_background
from ironpickle._files import locations, plain
from ironpickle._files.locations import LocalPath, Location, StorageOptions, StrPath, Target
from ironpickle._files.saved_value import SavedValue
from ironpickle._messages import requirements, writer
from ironpickle._reducing.destination import Destination
from ironpickle._reducing.session import Session


class SaveOptions(TypedDict, total=False):
    """For the overloads, which tell whether a save returns a future."""

    sign: StrPath | None
    overwrite: bool
    storage_options: StorageOptions
    progress: Progress


@overload
def save(
    obj: object, path: Target, *, background: Literal[True], **options: Unpack[SaveOptions]
) -> Future[None]: ...
@overload
def save(
    obj: object, path: Target, *, background: bool = False, **options: Unpack[SaveOptions]
) -> Future[None] | None: ...
@public
@secret_keys.refused(SaveError)
def save(
    obj: object,
    path: Target,
    *,
    sign: StrPath | None = None,
    overwrite: bool = True,
    background: bool = False,
    storage_options: StorageOptions = None,
    progress: Progress = None,
) -> Future[None] | None:
    """Writes an archive to a path, an fsspec URL or a binary file object.

    At a path or a URL it takes its place in one step, so after an error or a crash the earlier file
    is whole. Parent folders are made. `sign` is the file of a secret key.

    With `background`, it returns a future as soon as it has a snapshot. `progress` is whether to
    show a bar, or a function that gets the fraction that is done.
    """
    order = Order.of(path, sign, overwrite, background, storage_options, progress)
    return order.write(sealed(obj, order.options))


@dataclasses.dataclass
class Order:
    """Where and how a file is to be written."""

    location: Location
    options: _native.SaveOptions
    background: bool
    progress: Progress

    @classmethod
    def of(
        cls,
        path: Target,
        sign: StrPath | None,
        overwrite: bool,
        background: bool,
        storage_options: StorageOptions,
        progress: Progress,
    ) -> "Order":
        location = locations.of(path, storage_options, SaveError)
        if background:
            location, sign = location.pinned(), sign and LocalPath(sign).pinned().path
            # A bar would get in the way of what the caller prints meanwhile.
            progress = False if progress is None else progress
        return cls(location, _native.SaveOptions(sign, overwrite), background, checked(progress))

    def write(self, file: _native.SealedFile) -> Future[None] | None:
        if self.background:
            return in_background.start(file, self.location, self._write_now)
        in_background.wait_for(self.location)
        self._write_now(file)
        return None

    def _write_now(self, file: _native.SealedFile) -> None:
        with reporting(self.progress, self.location.label("saving")) as report:
            self.location.write(file, self.options, report)


def sealed(
    obj: object, options: _native.SaveOptions, notes: Sequence[tuple[str, str]] = ()
) -> _native.SealedFile:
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
    return session.native.seal_file(python_section, plain_section or b"", notes, options)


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
