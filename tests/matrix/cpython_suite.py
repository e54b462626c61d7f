"""Runs CPython's own pickle tests on one library, and prints why each one failed, as JSON.

The tests come from this interpreter's `test` package.
"""

import collections
import contextlib
import io
import json
import pickle
import re
import resource
import sys
import unittest

import cloudpickle
from test import pickletester

import ironpickle


def groups_for(library):
    class Functions:
        bad_stack_errors = truncated_errors = (pickle.UnpicklingError, EOFError)
        pickler = pickler_class = Pickler = library.Pickler
        unpickler = unpickler_class = Unpickler = pickle.Unpickler
        dump = staticmethod(library.dump)
        load = staticmethod(library.load)

        def dumps(self, value, proto=None, **options):
            return library.dumps(value, options.pop("protocol", proto), **options)

        def loads(self, data, **options):
            return library.loads(data, **options)

    class Streams(Functions):
        def dumps(self, value, proto=None, **options):
            file = io.BytesIO()
            library.Pickler(file, options.pop("protocol", proto), **options).dump(value)
            return file.getvalue()

        def loads(self, data, **options):
            return library.load(io.BytesIO(data), **options)

    class Persistent:
        def dumps(self, value, proto=None):
            file, hook = io.BytesIO(), staticmethod(self.persistent_id)
            type("Writer", (library.Pickler,), {"persistent_id": hook})(file, proto).dump(value)
            return file.getvalue()

        def loads(self, data):
            hook = staticmethod(self.persistent_load)
            return type("Reader", (pickle.Unpickler,), {"persistent_load": hook})(
                io.BytesIO(data)
            ).load()

    class Table(Functions):
        def get_dispatch_table(self):
            return collections.ChainMap({}, pickle.dispatch_table)

    class Hooks:
        class pickler_class(pickletester.AbstractCustomPicklerClass, library.Pickler):
            pass

    return {
        "dumps": (Functions, pickletester.AbstractPickleTests),
        "Pickler": (Streams, pickletester.AbstractPickleTests),
        "loads": (Functions, pickletester.AbstractUnpickleTests),
        "load": (Streams, pickletester.AbstractUnpickleTests),
        "module": (Functions, pickletester.AbstractPickleModuleTests),
        "objects": (Functions, pickletester.AbstractPicklerUnpicklerObjectTests),
        "persistent": (Persistent, pickletester.AbstractPersistentPicklerTests),
        "identity": (Persistent, pickletester.AbstractIdentityPersistentPicklerTests),
        "table": (Table, pickletester.AbstractDispatchTableTests),
        "hooks": (Hooks, pickletester.AbstractHookTests),
    }


def outcomes(name):
    """For each test that ran, its failures. A subtest's is under its parameters."""
    # Some values have no end. A pickler that follows them must not take the machine's memory.
    resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
    if name == "installed":
        ironpickle.install()
    found = {}
    for group, bases in groups_for(ironpickle if name == "ironpickle" else cloudpickle).items():
        cls = type(group, (*bases, unittest.TestCase), {})
        for method in unittest.defaultTestLoader.getTestCaseNames(cls):
            result = cls(method).run(unittest.TestResult())
            if not result.skipped:
                failures = [*result.errors, *result.failures]
                found[f"{group}.{method}"] = {
                    re.sub("0x[0-9a-f]+", "", test.id()): text for test, text in failures
                }
    return found


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        report = outcomes(sys.argv[1])
    json.dump(report, sys.stdout)
