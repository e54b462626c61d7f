"""Decides whether a source that has arrived replaces the receiver's module of that name.

A process that is no worker is its user's, who edits and reloads. If it would send that module
itself, it keeps its own.

Any other receiver that has the same files uses those. It must be sure that they are also what it
has imported, since a worker on the sender's machine sees each edit on disk, and still runs the old
code. So they count only if they are older than the process.
"""

import sys
import types
import warnings
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path

from ironpickle import _native
from ironpickle._base import tasks
from ironpickle._base.errors import CorruptError, IncompatibleError
from ironpickle._base.rebuilders import Loading, rebuilder
from ironpickle._carried import choices, finder, unpacking
from ironpickle._carried.imports import is_within
from ironpickle._carried.sources import Source
from ironpickle._carried.stamps import Stamps
from ironpickle._carried.unpacking import ALONE

_arrived: dict[tuple[str, str], Source] = {}


@rebuilder("source")
def _receive(name: str, digest: str, files: dict[str, bytes]) -> None:
    if (name, digest) in _arrived or finder.is_echo(name, digest):
        return
    source = Source(name, files, has_arrived=True)
    paths = [] if files.keys() == {ALONE} else files
    parts = [*name.split("."), *(part for path in paths for part in path.split("/"))]
    if any(part in ("", ".", "..") or "/" in part or "\0" in part for part in parts):
        raise CorruptError(f"the module {name!r} has a file outside its folder. Send it again.")
    if source.digest != digest:
        raise CorruptError(f"the module {name!r} does not match its digest. Send it again.")
    _arrived[name, digest] = source


@rebuilder("source.offer", takes_loading=True)
def _offer(
    loading: Loading, name: str, digest: str, needs: Sequence[str], versions: Mapping[str, str]
) -> None:
    """Makes it the module of that name."""
    with finder.finder.lock:
        earlier = finder.finder.offers.get(name)
        if finder.is_echo(name, digest) or (earlier is None and _is_the_users(name, digest)):
            return
        if loading.keeps_modules and (earlier or name in sys.modules):
            return
        running = finder.spec_of(sys.modules.get(name))
        own = running if running and earlier is None else finder.locate(name)
        if loading.prefer_local_plugins and own:
            if earlier is not None:
                finder.cancel_offer(name)
            return
        source = _arrived[name, digest]
        source.needs, source.versions = needs, versions
        if earlier is source and source.is_in_use():
            return
        source.own = _stamps_of_same_files(source, own) if own else None
        source.place = own if source.own else None
        is_running = earlier is None and source.own is not None and _is_running(name)
        if running and not is_running:
            _check_libraries(source, running)
        finder.make_offer(source, keeps_imported=is_running)


def _is_the_users(name: str, digest: str) -> bool:
    """A module that travels unasked gives way to another version, since its name may be chance."""
    if tasks.is_worker() or not (found := choices.Search().modules_for(name)):
        return False
    return found[-1].digest == digest or choices.is_chosen(name, must_be_imported=False)


def _stamps_of_same_files(source: Source, own: ModuleSpec) -> Stamps | None:
    stamps, folders = Stamps(), own.submodule_search_locations
    if (folders is None) != (ALONE in source.files):
        return None
    for path, contents in source.files.items():
        places = [Path(folder, path) for folder in folders or [str(own.origin)]]
        stamps.add(file := next(filter(Path.is_file, places), places[0]))
        try:
            if file.stat().st_size != len(contents) or file.read_bytes() != contents:
                return None
        except OSError:
            return None
    return stamps if stamps.are_older_than_this_process() else None


def _is_running(package: str) -> bool:
    """A forked child has its parent's modules, which may be older than their files."""
    for name, module in list(sys.modules.items()):
        spec = finder.spec_of(module) if is_within(name, package) else None
        if spec is not None and type(spec.loader) is SourceFileLoader and spec.origin:
            try:
                with warnings.catch_warnings(action="ignore"):
                    code = spec.loader.source_to_code(Path(spec.origin).read_bytes(), spec.origin)
            except (OSError, SyntaxError):
                return False
            if choices.was_edited(spec) or not _functions_of(module, spec.origin) <= _code_in(code):
                return False
    return True


def _functions_of(module: types.ModuleType, file: str) -> set[types.CodeType]:
    values = list(vars(module).values())
    values += [one for cls in values if issubclass(type(cls), type) for one in vars(cls).values()]
    functions = (one for one in values if type(one) is types.FunctionType)
    return {one.__code__ for one in functions if one.__code__.co_filename == file}


def _code_in(code: types.CodeType) -> set[types.CodeType]:
    inner = (one for one in code.co_consts if type(one) is types.CodeType)
    return {code}.union(*map(_code_in, inner))


def _check_libraries(source: Source, running: ModuleSpec) -> None:
    """The package will load its libraries again, and torch would end the process at a second."""
    for path in filter(unpacking.is_library, source.files):
        folders = running.submodule_search_locations or ()
        loaded = [file for one in folders if (file := _native.running_file(Path(one, path)))]
        if loaded and b"libc10.so" in source.files[path]:
            new = Path(next(iter(source.spec().submodule_search_locations or ())), path)
            if not (loaded[0].exists() and new.exists() and new.samefile(loaded[0])):
                raise IncompatibleError(
                    f"the data has another version of {source.name!r}, and this process has loaded "
                    f"its {path}. torch can register an operator only once, so the two cannot live "
                    "in one process. Use a new worker."
                )
