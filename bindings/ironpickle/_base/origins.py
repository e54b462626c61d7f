"""Whose a module is: the standard library's, an installed distribution's, or the user's own."""

import contextlib
import functools
import os
import sys
import sysconfig
import threading
from importlib.machinery import ModuleSpec
from pathlib import Path

_STANDARD = sysconfig.get_path("stdlib") + os.sep
SITE_FOLDERS = {"site-packages", "dist-packages"}


def is_installed(module: object) -> bool:
    """Whether the module of that name is not the user's own. An editable install is theirs."""
    return _origin_of(module) != "user"


def is_standard(module: object) -> bool:
    return _origin_of(module) == "standard"


def is_library(module: str) -> bool:
    """Whether it is installed, and is not the application, whose state its workers need.

    A package counts as that while its code is running. The main thread's does too, since a pool
    writes its tasks on a thread of its own.
    """
    if (origin := _origin_of(module)) != "installed":
        return origin == "standard"
    frames, package = sys._current_frames(), module.partition(".")[0]
    for thread in {threading.get_ident(), threading.main_thread().ident or 0}:
        frame = frames.get(thread)
        while frame is not None:
            if getattr(frame.f_globals.get("__spec__"), "name", "").partition(".")[0] == package:
                return False
            frame = frame.f_back
    return True


def _origin_of(name: object) -> str:
    """A compiled class may name a module that does not exist, so its package answers for it."""
    package = name.partition(".")[0] if isinstance(name, str) else "__main__"
    module = None if package in ("__main__", "__mp_main__") else sys.modules.get(package)
    spec = getattr(module, "__dict__", {}).get("__spec__")
    if spec is None:
        return "user"
    if not spec.has_location and spec.origin in ("built-in", "frozen"):
        return "standard"
    return _origin_at(spec.origin or next(iter(spec.submodule_search_locations or ()), ""))


def is_users_spec(spec: ModuleSpec) -> bool:
    """The module need not be imported. A namespace package must be the user's throughout."""
    return _origins_of(spec) == {"user"}


def is_standard_spec(spec: ModuleSpec) -> bool:
    return _origins_of(spec) == {"standard"}


def _origins_of(spec: ModuleSpec) -> set[str]:
    if not spec.has_location and spec.origin in ("built-in", "frozen"):
        return {"standard"}
    return set(
        map(_origin_at, [spec.origin] if spec.origin else spec.submodule_search_locations or ())
    )


@functools.lru_cache(4096)
def _origin_at(path: str) -> str:
    if place_in_distribution(Path(path)):
        return "installed"
    return "standard" if path.startswith(_STANDARD) else "user"


def place_in_distribution(file: Path) -> Path | None:
    """Its path inside site-packages, or inside a folder that `pip install --target` has filled."""
    for folder in file.parents:
        if folder.name in SITE_FOLDERS:
            return file.relative_to(folder)
        if str(folder) in sys.path and file.relative_to(folder).parts[0] in _listed_in(folder):
            return file.relative_to(folder)
    return None


@functools.lru_cache(64)
def _listed_in(folder: Path) -> set[str]:
    names = set()
    with contextlib.suppress(OSError):
        for record in folder.glob("*.dist-info/RECORD"):
            lines = record.read_text(errors="replace").splitlines()
            names |= {line.partition(",")[0].partition("/")[0] for line in lines}
    return names
