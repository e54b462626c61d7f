"""What the dynamic loader knows of the libraries that this process has open.

ctypes and cffi keep a handle or an address, and forget the mode and often the name. glibc's handle
is the library's entry in its list, which leads to the file and to the table of symbols in memory.
"""

import ctypes
import functools
import itertools
import os
from collections.abc import Iterator
from ctypes import c_char_p, c_int, c_size_t
from pathlib import Path
from typing import Any, NamedTuple

from ironpickle._base.lazy_numpy import Array, numpy

_RTLD_DI_ORIGIN, _RTLD_DL_LINKMAP = 6, 2
_DT_HASH, _DT_STRTAB, _DT_SYMTAB, _DT_GNU_HASH = 4, 5, 6, 0x6FFFFEF5
_DT_PLTRELSZ, _DT_RELA, _DT_RELASZ, _DT_JMPREL = 2, 7, 8, 23
_STB_GLOBAL, _STT_FUNC, _STT_GNU_IFUNC = 1, 2, 10
_SYMBOL = [
    *(("name", "u4"), ("info", "u1"), ("other", "u1")),
    *(("section", "u2"), ("value", "u8"), ("size", "u8")),
]
_RELOCATION = [("place", "u8"), ("kind", "u4"), ("symbol", "u4"), ("addend", "i8")]
_SIGNATURES = {
    "dlopen": (c_size_t, c_char_p, c_int),
    "dlclose": (c_int, c_size_t),
    "dlsym": (c_size_t, c_size_t, c_char_p),
    "dlinfo": (c_int, c_size_t, c_int, c_char_p),
    "dladdr1": (c_int, c_size_t, ctypes.c_void_p, ctypes.c_void_p, c_int),
    "mincore": (c_int, c_size_t, c_size_t, c_char_p),
}


@functools.cache
def _c(name: str) -> Any:
    function = ctypes.CDLL(None)[name]
    function.restype, *function.argtypes = _SIGNATURES[name]
    return function


class _Entry(ctypes.Structure):
    _fields_ = [("base", c_size_t), ("name", c_char_p), ("dynamic", c_size_t), ("next", c_size_t)]


class Library(NamedTuple):
    handle: int

    def is_open(self) -> bool:
        """Nothing else may be asked of one that is not."""
        entry = program().handle
        while entry and entry != self.handle:
            entry = _Entry.from_address(entry).next
        return bool(entry)

    def is_interpreter(self) -> bool:
        return self in _interpreter()

    def name(self) -> str:
        """The loader knows it by this, even once another file has taken its place."""
        return os.fsdecode(_Entry.from_address(self.handle).name)

    def path(self) -> Path:
        """It is absolute, even if the name was relative to a folder that the process has left."""
        path = Path(self.name())
        if path.is_absolute():
            return path
        folder = ctypes.create_string_buffer(2 * os.pathconf("/", "PC_PATH_MAX"))
        _c("dlinfo")(self.handle, _RTLD_DI_ORIGIN, folder)
        return Path(os.fsdecode(folder.value), path.name)

    def find(self, symbol: str) -> int:
        """Its address in this library or in one that it links, or 0."""
        return int(_c("dlsym")(self.handle, os.fsencode(symbol)))

    def exported(self) -> Iterator[str]:
        table, names = self._symbols()
        return _names_of(
            table[(table["section"] != 0) & (table["info"] >> 4 == _STB_GLOBAL)], names
        )

    def imported(self) -> Iterator[str]:
        table, names = self._symbols()
        return _names_of(
            table[(table["section"] == 0) & (table["info"] >> 4 == _STB_GLOBAL)], names
        )

    def functions_at(self, address: int) -> list[str]:
        """A function that is chosen for the CPU, such as `cos`, has no address in the table."""
        table, names = self._symbols()
        kinds, offset = table["info"] & 15, address - _Entry.from_address(self.handle).base
        is_there = (kinds == _STT_FUNC) & (table["value"] == offset % 2**64)
        candidates = _names_of(table[is_there | (kinds == _STT_GNU_IFUNC)], names)
        return [name for name in candidates if self.find(name) == address]

    def contested(self) -> dict[str, bool]:
        """The symbols that it uses, and that both the program and it or its links define. Each is
        true if it uses its own, as with RTLD_DEEPBIND."""
        tables, (table, names) = self._tables(), self._symbols()
        base = _Entry.from_address(self.handle).base
        found: dict[str, bool] = {}
        strong = numpy.flatnonzero(table["info"] >> 4 == _STB_GLOBAL)
        for start, size in (_DT_RELA, _DT_RELASZ), (_DT_JMPREL, _DT_PLTRELSZ):
            count = tables.get(size, 0) // numpy.dtype(_RELOCATION).itemsize
            rows = _array_at(tables.get(start, 0), count, _RELOCATION)
            rows = rows[numpy.isin(rows["symbol"], strong) & (rows["addend"] == 0)]
            for row, name in zip(rows, _names_of(table[rows["symbol"]], names), strict=True):
                if (other := program().find(name)) and (own := self.find(name)) not in (0, other):
                    bound = c_size_t.from_address(base + int(row["place"])).value
                    found |= {name: bound == own} if bound in (own, other) else {}
        return found

    def _tables(self) -> dict[int, int]:
        entry = _Entry.from_address(self.handle)
        endless: Any = ctypes.cast(entry.dynamic, ctypes.POINTER(c_size_t * 2))
        pairs = itertools.takewhile(lambda pair: pair[0], endless)
        # The loader has added the base to the addresses, unless their section is read-only.
        return {
            tag: value + entry.base * (value < entry.base and tag not in (_DT_RELASZ, _DT_PLTRELSZ))
            for tag, value in pairs
        }

    def _symbols(self) -> tuple[Array, int]:
        tables = self._tables()
        if _DT_HASH in tables:
            count = int(_array_at(tables[_DT_HASH], 2, "u4")[1])
        else:
            count = _count_hashed(tables[_DT_GNU_HASH])
        return _array_at(tables[_DT_SYMTAB], count, _SYMBOL), tables[_DT_STRTAB]


def _array_at(address: int, count: int, kind: Any) -> Array:
    dtype = numpy.dtype(kind)
    return numpy.frombuffer(ctypes.string_at(address, count * dtype.itemsize), dtype)


def _count_hashed(address: int) -> int:
    """The last symbol ends the chain that begins latest."""
    bucket_count, first, filter_words = map(int, _array_at(address, 3, "u4"))
    buckets = address + 16 + 8 * filter_words
    last = int(_array_at(buckets, bucket_count, "u4").max(initial=0))
    if last < first:
        return first
    chains = ctypes.cast(buckets + 4 * bucket_count, ctypes.POINTER(ctypes.c_uint32))
    while not chains[last - first] & 1:
        last += 1
    return last + 1


def _names_of(symbols: Array, names: int) -> Iterator[str]:
    return (os.fsdecode(ctypes.string_at(names + int(one))) for one in symbols["name"])


@functools.cache
def program() -> Library:
    """It finds the symbols of every library that is open with RTLD_GLOBAL too."""
    return Library(_c("dlopen")(None, os.RTLD_NOW))


@functools.cache
def _interpreter() -> tuple[Library | None, ...]:
    return program(), library_at(program().find("Py_IsInitialized"))


def library_at(address: int) -> Library | None:
    details, handle = (c_size_t * 4)(), c_size_t()
    if not _c("dladdr1")(address, details, ctypes.byref(handle), _RTLD_DL_LINKMAP):
        return None
    # The entry of one that is only linked is no handle until it has been opened.
    name = _Entry.from_address(handle.value).name
    return library_named(os.fsdecode(name)) if name else program()


def library_named(name: str) -> Library | None:
    """Only if it is open already."""
    if not (handle := _c("dlopen")(os.fsencode(name), os.RTLD_LAZY | os.RTLD_NOLOAD)):
        return None
    _c("dlclose")(handle)
    return Library(handle)


def open_library(name: str, mode: int, is_lazy: bool) -> Library:
    """Raises OSError. ctypes goes first, since a name is also looked for on its own run path."""
    try:
        return Library(ctypes.CDLL(name, mode)._handle)
    except OSError:
        if is_lazy and (handle := _c("dlopen")(os.fsencode(name), mode | os.RTLD_LAZY)):
            return Library(handle)
        raise


def is_mapped(address: int) -> bool:
    page = address - address % os.sysconf("SC_PAGE_SIZE")
    return not _c("mincore")(page, 1, ctypes.create_string_buffer(1))
