"""The versions of editable installs, for a package that reads its own from the metadata."""

import functools
import json
import urllib.parse
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ironpickle._base import distributions
from ironpickle._base.errors import OptionalStep


def versions_for(module: str, file: Path) -> dict[str, str]:
    """Of the distribution that has this module, or of the projects in which its file lies."""
    if (provided := distributions.provider_of(module)) and (owner := provided[1]):
        return {owner.name: owner.version}
    file = file.resolve()
    return {name: version for folder, name, version in _projects() if file.is_relative_to(folder)}


@functools.cache
def _projects() -> list[tuple[Path, str, str]]:
    import importlib.metadata  # It is slow to import, and rarely needed.

    found = []
    for one in importlib.metadata.distributions():
        with OptionalStep():
            origin = json.loads(one.read_text("direct_url.json") or "{}")
            if origin.get("dir_info", {}).get("editable"):
                folder = urllib.parse.unquote(urllib.parse.urlsplit(origin["url"]).path)
                found.append((Path(folder).resolve(), one.name, one.version))
    return found


def described(versions: Mapping[str, str], wanted: str) -> Iterator[Any]:
    import importlib.metadata

    class Described(importlib.metadata.Distribution):
        def __init__(self, text: str) -> None:
            self._text = text

        def read_text(self, filename: str) -> str | None:
            return self._text if filename == "METADATA" else None

        def locate_file(self, path: Any) -> Path:
            return Path(path)

    for name, version in versions.items():
        if distributions.normalized(name) == distributions.normalized(wanted):
            yield Described(f"Name: {name}\nVersion: {version}\n")
