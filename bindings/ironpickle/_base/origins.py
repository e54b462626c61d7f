"""Whose a module is: the standard library's, an installed distribution's, or the user's own."""

import functools
import os
import sys
import sysconfig

_STANDARD = sysconfig.get_path("stdlib") + os.sep
_INSTALLED = {"site-packages", "dist-packages"}


def is_installed(module: object) -> bool:
    """Whether the module of that name is not the user's own. An editable install is theirs."""
    return _origin_of(module) != "user"


def is_standard(module: object) -> bool:
    return _origin_of(module) == "standard"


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
    if not _INSTALLED.isdisjoint(path.split(os.sep)):  # noqa: PTH206
        return "installed"
    return "standard" if path.startswith(_STANDARD) else "user"
