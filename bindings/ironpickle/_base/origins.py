"""Whose a module is: the standard library's, an installed distribution's, or the user's own."""

import functools
import os
import sys
import sysconfig
import threading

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


@functools.lru_cache(4096)
def _origin_at(path: str) -> str:
    if not SITE_FOLDERS.isdisjoint(path.split(os.sep)):  # noqa: PTH206
        return "installed"
    return "standard" if path.startswith(_STANDARD) else "user"
