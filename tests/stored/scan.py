"""Lists the names that stored data uses. It runs none of the data, and nothing of ironpickle.

A name is a pair of its kind and its text, such as `("rebuilder", "torch.tensor")`. The kind of an
imported name is its module; of a key in a tensor's details, that tensor's rebuilder; and of a word
in a schema, that schema's C++ type. `("python", "3.11")` is a container's version stamp.
"""

import io
import itertools
import pickle
import re
from pathlib import Path

from reader import NAMES, rows, sections, varint

TYPES, PYTHON, PLAIN, NOTES = 1, 4, 5, 7
CONNECTION = b"\x89IPC"
CLOSURE = "closure … at BUILD+OFFSET"
REBUILD = "ironpickle._rebuild"


def names_in(path):
    """In a file, or in all the files under a folder."""
    files = [path] if path.is_file() else filter(Path.is_file, path.rglob("*"))
    scan = Scan()
    for file in files:
        if file.suffix == ".ipk":
            scan.container(file.read_bytes())
        elif file.suffix == ".pkl":
            scan.pickle(io.BytesIO(file.read_bytes()))
        elif file.suffix == ".message":
            scan.connection(file.read_bytes())
    return scan.found


def string(stream):
    return stream.read(varint(stream))


class Stub(type):
    """Stands for whatever a pickle imports or builds. It is a class, since NEWOBJ needs one."""

    def __call__(cls, *args, **_keywords):
        return cls.scan.call(cls.origin, args)

    def accept(cls, *_args):
        pass

    __setitem__ = __setstate__ = add = append = extend = accept


class Scan:
    def __init__(self):
        self.found = set()

    def stub(self, origin=None):
        namespace = {"scan": self, "origin": origin, "__new__": lambda *_, **__: self.stub()}
        return Stub("Stub", (), namespace)

    def imported(self, module, name):
        self.found.add((module, name))
        return self.stub((module, name))

    def call(self, origin, args):
        if origin == (REBUILD, "make"):
            self.rebuilder(*args)
        elif origin == (REBUILD, "finish"):
            self.rebuilder(*args[1])
        elif origin in ((REBUILD, "load"), (REBUILD, "load_with")):
            self.container(args[origin[1] == "load_with"])
        elif origin == (REBUILD, "attribute") and len(args) == 2:
            return self.imported(*args)
        elif origin == ("cloudpickle.cloudpickle", "subimport"):
            return self.stub(args[0])
        elif origin == ("builtins", "getattr") and isinstance(args[0].origin, str):
            return self.imported(args[0].origin, args[1])
        elif origin == ("_codecs", "encode"):  # Bytes, under protocol 2.
            return args[0].encode(args[1])
        return self.stub()

    def rebuilder(self, name, *args):
        self.found.add(("rebuilder", name))
        if name.endswith(".tensor"):
            self.details(name, args[1])

    def details(self, kind, details, prefix=""):
        for key, value in details.items():
            self.found.add((kind, prefix + key))
            if isinstance(value, dict) and not prefix:
                self.details(kind, value, f"{key}.")

    def pickle(self, stream):
        class Unpickler(pickle.Unpickler):
            find_class = self.imported
            persistent_load = self.stub

        Unpickler(stream, buffers=itertools.repeat(b"")).load()

    def connection(self, data):
        assert data.startswith(CONNECTION)
        kind = ("pickle", "definitions", "class", "slots", "groups")[data[16]]
        self.found.add(("connection", kind))
        stream = io.BytesIO(data[17:])
        count = int.from_bytes(stream.read(4), "little") if kind in ("slots", "groups") else 0
        stream.read(4 * count + 4 if kind in ("slots", "groups") else 0)
        for _ in range(count if kind == "groups" else 0):
            if group := stream.read(int.from_bytes(stream.read(8), "little")):
                self.pickle(io.BytesIO(group))
        if kind != "class":
            self.pickle(stream)

    def container(self, data):
        places = sections(data)[0]
        for _, name, _, schema in rows(data, TYPES, type_row):
            kind = re.sub(r"^closure .* at [0-9a-f]+\+[0-9a-f]+$", CLOSURE, name.decode())
            self.found.add(("type", kind))
            self.found |= {(kind, word.decode()) for word in re.findall(rb"\w+", schema)}
        for name, _ in rows(data, NAMES, lambda row: (string(row), varint(row))):
            self.found.add(("tensor", name.decode()))
        for key, _ in rows(data, NOTES, lambda row: (string(row), string(row))):
            self.found.add(("note", key.decode()))
        if PLAIN in places:
            self.plain(io.BytesIO(data[places[PLAIN]]))
        if PYTHON in places:
            stream = io.BytesIO(data[places[PYTHON]])
            if any(stamp := stream.read(2)):
                self.found.add(("python", "{}.{}".format(*stamp)))
            self.pickle(stream)  # The prelude.
            self.pickle(stream)

    def plain(self, stream):
        """Returns only the texts and the dicts, which is all that has names in it."""
        match stream.read(1)[0]:
            case 1 | 2 | 3 | 9 | 10 | 12:
                varint(stream)
            case 4:
                stream.read(8)
            case 5 | 6:
                return string(stream).decode(errors="replace")
            case 7:
                self.items(stream)
            case 8:
                return {self.plain(stream): self.plain(stream) for _ in range(varint(stream))}
            case 11:
                name, items = string(stream).decode(), self.items(stream)
                self.found.add(("typed", name))
                if name.endswith(".value"):
                    self.found.add(("rebuilder", name))
                if name.endswith(".tensor"):
                    self.details(name, items[1])
        return None

    def items(self, stream):
        return [self.plain(stream) for _ in range(varint(stream))]


def type_row(row):
    return varint(row), string(row), string(row), string(row)
