"""Compiled code counts by what the dynamic loader maps of it.

A plugin's digest covers its whole files, and so its source's lines and its table for crashes, which
a comment changes. What is mapped has none of that, and has all that headers and flags have done.
"""

import json
import os
import re
import struct
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

from ironpickle import _native
from ironpickle._base import origins
from ironpickle._carried import libraries
from ironpickle._fingerprint.modules import Modules
from ironpickle._fingerprint.outline import Outline, value
from ironpickle._objects import plugin_source

_HEADER = struct.Struct("<40xQ12xHH")
_SECTION = struct.Struct("<IIQQQQ24x")
_LOADED, _NO_BITS = 2, 8
# A cell links an earlier one by a name that has the start of its digest.
_CELL = re.compile(rb"cell-([0-9a-f]{16})\.so")
# The name of a closure's type ends with its library's build id and its place there.
_BUILD = re.compile(r"(?<= at )\w+(?=\+\w+$)")

# By the digest of a package. Compiled code is never unloaded, and never changes.
_known: dict[str, bytes] = {}


def of_plugin(plugin: _native.Plugin) -> bytes:
    if plugin.digest not in _known:
        linked = {one.digest.partition(":")[2][:16]: of_plugin(one) for one in plugin.dependencies}
        package = plugin.package
        # One that goes by reference has only its path there.
        code = plugin.digest.encode() if package[:1] == b"R" else _of_package(package, linked)
        flags = json.loads(plugin.section(plugin_source.RECIPE) or "{}").get("flags", [])
        parts = code, json.dumps(flags).encode(), *sorted(linked.values())
        _known[plugin.digest] = sha256(b"".join(sha256(one).digest() for one in parts)).digest()
    return _known[plugin.digest]


def of_library(library: libraries.Library, modules: Modules) -> Outline:
    if library.digest not in _known:
        _known[library.digest] = _of_package(library.contents, {})
    borrowed = (of_installed(one.place or one.package, modules) for one in library.borrowed)
    return value(b"compiled", _known[library.digest], *borrowed)


def of_installed(place: str, modules: Modules) -> Outline | None:
    """For the path of a file inside site-packages."""
    return modules.library_of(re.split(r"[/.]", place)[0])


def of_type(native: _native.Type, modules: Modules) -> Outline:
    """A C++ type, with the code that declares it."""
    code: object
    if plugin := _native.plugin_of(native):
        code = of_plugin(plugin)
    elif native.name.startswith("ironpickle."):
        code = None
    else:
        file = os.fsdecode(_native.file_of(native))
        place = origins.place_in_distribution(Path(file))
        code = place and of_installed(str(place), modules)
        code = code or of_library(libraries.at(file), modules)
    name = _BUILD.sub("", native.name) if native.name.startswith("closure ") else native.name
    return value(b"native type", name, code, modules.library_of("ironpickle"))


def _of_package(package: bytes, linked: Mapping[str, bytes]) -> bytes:
    def by_its_code(cell: re.Match[bytes]) -> bytes:
        return linked.get(cell[1].decode(), cell[0])

    whole = sha256()
    for name, subfolder, file in _native.libraries_in(package):
        for part in (name, subfolder):
            whole.update(sha256(part).digest())
        loaded = sha256()
        for section, layout, contents in _loaded_sections(file):
            if section != b".note.gnu.build-id":
                loaded.update(struct.pack("<4Q", *layout))
                loaded.update(
                    _CELL.sub(by_its_code, contents) if section == b".dynstr" else contents
                )
        whole.update(loaded.digest())
    return whole.digest()


def _loaded_sections(file: bytes) -> list[tuple[bytes, tuple[int, ...], bytes]]:
    """Each one's name; its kind, flags, address and size; and its contents. The loader needs no
    table of sections, so a file may lack it, and then counts whole."""
    try:
        table, count, names = _HEADER.unpack_from(file)
        rows = list(_SECTION.iter_unpack(file[table : table + count * _SECTION.size]))
        text = file[rows[names][4] :][: rows[names][5]]
    except (IndexError, struct.error):
        rows = []
    return [
        (
            text[name:].partition(b"\0")[0],
            (kind, flags, address, size),
            b"" if kind == _NO_BITS else file[offset : offset + size],
        )
        for name, kind, flags, address, offset, size in rows
        if flags & _LOADED
    ] or [(b"", (0, 0, 0, len(file)), file)]
