"""Reads and edits the shared library that the linker has just written."""

import hashlib
import struct
from collections.abc import Iterator
from typing import NamedTuple

_HEADER = struct.Struct("<32xQQ6xHHHHH")
_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_BITS, _STRINGS, _NO_BITS = 1, 3, 8
_WRITABLE, _LOADED = 1, 2
_GLOBAL = 1
_VARIABLE_KINDS = 1, 6  # STT_OBJECT and STT_TLS


class _Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int = 0
    info: int = 0
    alignment: int = 1
    entry_size: int = 0


class Library:
    def __init__(self, contents: bytes) -> None:
        self._bytes = bytearray(contents)
        _, table, _, _, _, count, names = _HEADER.unpack_from(contents)
        rows = contents[table : table + count * _SECTION.size]
        self._sections = [*map(_Section._make, _SECTION.iter_unpack(rows))]
        self._names = [self._string(self._sections[names], one.name) for one in self._sections]
        # Only an inline variable has a guard, which keeps a second library from initialising it.
        exported = self._variables(".dynsym")
        self.shared_variables = {name for name, at in exported if contents[at + 4] >> 4 != _GLOBAL}
        every_variable = {name for name, _ in self._variables(".symtab")}
        self.private_variables = every_variable - self.shared_variables

    def undefine(self, variables: set[str]) -> None:
        """The dynamic loader will then find these in the libraries that this one links."""
        for name, place in list(self._variables(".dynsym")):
            if name in variables:
                start, info, *_ = _SYMBOL.unpack_from(self._bytes, place)
                _SYMBOL.pack_into(self._bytes, place, start, _GLOBAL << 4 | info & 0xF, 0, 0, 0, 0)

    def stripped(self, added: dict[str, bytes]) -> bytes:
        """Only what is loaded, and these sections. Linkers put all the rest last."""
        count = 1 + max(i for i, one in enumerate(self._sections) if one.flags & _LOADED)
        rows, names = self._sections[:count], self._names[:count]
        file = self._bytes[: max(one.offset + one.size * (one.kind != _NO_BITS) for one in rows)]
        names += [*added, ".shstrtab"]
        text = "".join(f"{name}\0" for name in names).encode()
        for contents in [*added.values(), text]:
            kind = _STRINGS if contents is text else _BITS
            rows.append(_Section(0, kind, 0, 0, len(file), len(contents)))
            file += contents
        file += bytes(-len(file) % 8)
        struct.pack_into("<Q", file, 40, len(file))
        struct.pack_into("<HH", file, 60, len(rows), len(rows) - 1)
        start = 0
        for row, name in zip(rows, names, strict=True):
            file += _SECTION.pack(*row._replace(name=start))
            start += len(name.encode()) + 1
        if ".note.gnu.build-id" in names:
            _renew_build_id(file, rows[names.index(".note.gnu.build-id")])
        return bytes(file)

    def _variables(self, table: str) -> Iterator[tuple[str, int]]:
        """Those that it defines and can change, each with the place of its entry."""
        if table not in self._names:
            return
        symbols = self._sections[self._names.index(table)]
        for place in range(symbols.offset, symbols.offset + symbols.size, _SYMBOL.size):
            name, info, _, home, _, _ = _SYMBOL.unpack_from(self._bytes, place)
            if info & 0xF in _VARIABLE_KINDS and self._is_changeable(home):
                yield self._string(self._sections[symbols.link], name), place

    def _is_changeable(self, section: int) -> bool:
        return (
            section < len(self._sections)
            and bool(self._sections[section].flags & _WRITABLE)
            and self._names[section] != ".data.rel.ro"
        )

    def _string(self, table: _Section, offset: int) -> str:
        start = table.offset + offset
        return self._bytes[start : self._bytes.index(0, start)].decode(errors="replace")


def _renew_build_id(file: bytearray, note: _Section) -> None:
    """The linker's covers the debug information, and so would differ from folder to folder."""
    place = slice(note.offset + 16, note.offset + note.size)
    size = len(file[place])
    file[place] = bytes(size)
    file[place] = hashlib.shake_128(file).digest(size)
