"""What a case is, and the forms in which its value is stored.

A case is a class in `cases/GROUP.py`. A release runs its `make` and `write`, once. Every later
build runs its `read` and `check`. The class `WeakReferences(Message)` of `cases/messages.py` is
stored as `messages/weak_references.pkl`.
"""

import contextlib
import linecache
import pickle
import re
import sys
from pathlib import Path

import cloudpickle

import ironpickle as ip


class Case:
    suffix = ""
    # The version of Python that writes it, for a case in that version's syntax.
    python = None
    # False if this machine lacks what `make` needs.
    can_be_made = True

    def store(self, path):
        value = self.make()
        with _short_module_paths():
            self.write(value, path)


class Message(Case):
    """Written by `dumps`. A stock unpickler must load it too."""

    suffix = ".pkl"
    dumps = staticmethod(ip.dumps)

    def write(self, value, path):
        path.write_bytes(self.dumps(value))

    def read(self, path):
        """Yields the value once for each way to load it."""
        yield pickle.loads(path.read_bytes())
        yield ip.loads(path.read_bytes())


class StockPickle(Message):
    dumps = staticmethod(pickle.dumps)


class StockCloudpickle(Message):
    dumps = staticmethod(cloudpickle.dumps)


class File(Case):
    """Written by `save`. Unless the case gives `trust`, it must load with none."""

    suffix = ".ipk"
    trust = None

    def write(self, value, path):
        ip.save(value, path)

    def read(self, path):
        with ip.open(path) as archive:
            archive.verify()
        yield ip.restore(path, trust=self.trust)


def cases_of(group):
    """By the names of their files. The group runs as a notebook's cell does, with no path."""
    source = (Path(__file__).parent / "cases" / f"{group}.py").read_text()
    label, scope = f"<{group}>", {"__name__": "__main__"}
    linecache.cache[label] = len(source), None, source.splitlines(keepends=True), label
    exec(compile(source, label, "exec"), scope)
    return {
        re.sub(r"\B([A-Z])", r"_\1", name).lower() + cls.suffix: cls()
        for name, cls in scope.items()
        if isinstance(cls, type) and issubclass(cls, Case) and hasattr(cls, "check")
    }


@contextlib.contextmanager
def _short_module_paths():
    """A library's lambda goes by value, and takes the `__file__` of its module along."""
    scopes = [getattr(module, "__dict__", {}) for module in sys.modules.copy().values()]
    files = [(scope, scope.get("__file__")) for scope in scopes]
    sources = [(scope, file) for scope, file in files if str(file).endswith(".py")]
    for scope, file in sources:
        scope["__file__"] = Path(file).name
    yield
    for scope, file in sources:
        scope["__file__"] = file
