"""A module or a package as the contents of its files."""

import copy
import dataclasses
import functools
import hashlib
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from importlib.machinery import ModuleSpec
from typing import ClassVar, Literal

from ironpickle._base.envelope import Call
from ironpickle._base.rebuilders import make
from ironpickle._carried import finder, unpacking
from ironpickle._carried.imports import File, Imports, Statement, in_file
from ironpickle._carried.stamps import Stamps
from ironpickle._carried.unpacking import ALONE


@dataclasses.dataclass(eq=False)
class Source:
    kind: ClassVar[Literal["source"]] = "source"
    name: str
    # By their paths inside the package's folder.
    files: Mapping[str, bytes]
    # On the sender, the paths of the compiled modules in it, by their names.
    compiled: Mapping[str, str] = dataclasses.field(default_factory=dict)
    needs: Sequence[str] = ()
    has_arrived: bool = False
    # Of the editable installs that it belongs to, if its code asks for those.
    versions: Mapping[str, str] = dataclasses.field(default_factory=dict)
    # On the receiver: where it is, and the stamps of those files if they are the receiver's own.
    place: ModuleSpec | None = None
    own: Stamps | None = None
    _read: dict[str, File] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def digest(self) -> str:
        whole = hashlib.blake2b(digest_size=32)
        for name, contents in [(self.name, b""), *sorted(self.files.items())]:
            whole.update(os.fsencode(name) + b"\0" + len(contents).to_bytes(8, "little"))
            whole.update(contents)
        return f"blake2b:{whole.hexdigest()}"

    @property
    def size(self) -> int:
        return sum(map(len, self.files.values()))

    def calls(self) -> list[Call]:
        return [Call(make, "source", self.name, self.digest, self.files)]

    # What it imports.

    def learn_from(self, earlier: "Source") -> None:
        """So that an edit costs only the reading of the files that it has changed."""
        same = (path for path in earlier._read if self.files.get(path) == earlier.files[path])
        self._read = {path: earlier._read[path] for path in same}

    @functools.cached_property
    def imports(self) -> Imports:
        """Of all of its files, with every name in full."""
        each = [(path, self._imports_of(path).everywhere) for path in self._python_files()]
        statements = {one for path, its in each for one in self._in_full(its.statements, path)}
        texts = frozenset().union(*(its.texts for _, its in each))
        return Imports(tuple(sorted(statements)), texts, any(its.computes_names for _, its in each))

    @functools.cached_property
    def words(self) -> frozenset[str]:
        found = {
            word for path in self._python_files() for word in re.findall(rb"\w+", self.files[path])
        }
        return frozenset(map(bytes.decode, found))

    def certain_imports_of(self, module: str) -> list[Statement]:
        inside = module.removeprefix(self.name).replace(".", "/")
        for path in (f"{inside}/__init__.py"[1:], f"{inside}.py"[1:] if inside else ALONE):
            if path in self.files:
                return list(self._in_full(self._imports_of(path).certain, path))
        return []

    def _python_files(self) -> list[str]:
        return [path for path in self.files if path == ALONE or path.endswith(".py")]

    def _imports_of(self, path: str) -> File:
        if path not in self._read:
            self._read[path] = in_file(self.files[path])
        return self._read[path]

    def _in_full(self, statements: Sequence[Statement], path: str) -> Iterator[Statement]:
        folders = [self.name, *path.split("/")[:-1]]
        package = self.name.rpartition(".")[0] if path == ALONE else ".".join(folders)
        return (Statement(name, one.names) for one in statements if (name := one.target(package)))

    # On the receiver.

    def spec(self) -> ModuleSpec:
        if self.place is None:
            self.place = unpacking.unpack(self.name, self.digest, self.files)
        return copy.copy(self.place)

    def start_afresh(self) -> None:
        """Each import runs its files anyway."""

    def is_in_use(self) -> bool:
        running = finder.spec_of(sys.modules.get(self.name))
        if running is not None and running.origin != (self.place and self.place.origin):
            return False
        return self.own is None or self.own.are_the_same()
