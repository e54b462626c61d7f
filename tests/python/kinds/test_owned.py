"""What an imported module owns, and the weak references that point to it."""

import pytest
from processes import python

LIBRARY = """
import enum, logging, random, socket, threading
class _Unset: pass
class Marker:
    def __init__(self, name): self._name = name
class Settings:
    def __init__(self): self.mode = "slow"
class Field:
    EMPTY = object()
class EventLogger:
    def __init__(self): self.events = []
    debug = info = warning = print
class MetricLogger:
    def __init__(self): self.losses = []
class Client:
    def __init__(self): self.port, self.channels = 1, [socket.socket(socket.AF_UNIX)]
class Unhashable(type):
    __eq__ = type.__eq__
class Level(enum.Enum):
    LOW = 1
UNSET, NOTHING, LOCK, settings = _Unset(), Marker("nothing"), threading.Lock(), Settings()
log, direct, client, late = EventLogger(), logging.Logger("direct"), Client(), None
metrics, odd = MetricLogger(), Unhashable("Odd", (), {})()
"""
IMPORT = "sys.path.append('site-packages'); import library"


@pytest.fixture
def installed(tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/library.py").write_text(LIBRARY)
    return [tmp_path]


def test_a_modules_sentinels_locks_and_loggers_are_the_receivers_own(installed):
    owned = """
        import dataclasses
        owned = [dataclasses.MISSING, library.Field.EMPTY, library.UNSET, library.NOTHING]
        owned += [library.LOCK, library.log, library.direct, library.client]
        """
    sent = python(IMPORT, owned, "send(ip.dumps([owned, library._Unset()]))", files=installed)
    python(
        IMPORT,
        owned,
        """
        arrived, other = pickle.loads(data)
        assert list(map(id, arrived)) == list(map(id, owned)) and other is not library.UNSET
        """,
        data=sent,
        files=installed,
    )


def test_what_the_sender_may_have_changed_travels_by_value(installed):
    sent = python(
        IMPORT,
        """
        library.settings.mode, library.metrics.losses, library.NOTHING._name = "fast", [1], "new"
        send(ip.dumps((library.settings, library.metrics, library.NOTHING, library.UNSET)))
        """,
        files=installed,
    )
    python(
        IMPORT,
        """
        library.UNSET.used = True
        settings, metrics, marker, empty = pickle.loads(data)
        assert (settings.mode, metrics.losses, marker._name) == ("fast", [1], "new")
        assert not vars(empty)
        assert library.settings.mode == "slow"
        """,
        data=sent,
        files=installed,
    )


def test_a_changed_object_that_cannot_travel_is_refused(installed):
    sent = python(
        IMPORT,
        """
        library.client.port = 2
        with raises(ip.SaveError, "a socket at"):
            ip.save([library.client], "client.ipk")
        send(ip.dumps(library.client))
        """,
        files=installed,
    )
    refused = "with raises(ip.LoadError, 'one with another port'): ip.loads(data)"
    python(IMPORT, refused, data=sent, files=installed)


def test_a_receiver_that_lacks_it_gets_a_copy_or_a_remedy(installed):
    sent = python(
        IMPORT,
        """
        copied = ip.dumps([library.Field.EMPTY, library.LOCK])
        library.late = library.Client()
        send(pickle.dumps((copied, ip.dumps(library.late))))
        """,
        files=installed,
    )
    python(
        """
        sentinel, lock = pickle.loads(pickle.loads(data)[0])
        assert type(sentinel) is object and lock.acquire(False)
        """,
        IMPORT,
        """
        with raises(ip.LoadError, "Client at library.late", "Set it up"):
            ip.loads(pickle.loads(data)[1])
        """,
        data=sent,
        files=installed,
    )


def test_a_weak_reference_to_what_the_receiver_has_is_alive(installed):
    targets = """
        import logging
        targets = [logging.getLogger(), logging.getLogger("a.b"), library.Level.LOW]
        targets += [library.settings, library.UNSET]
        """
    sent = python(
        IMPORT,
        targets,
        """
        import enum
        Stage = enum.Enum("Stage", "FIT")
        send(ip.dumps(([*map(weakref.ref, [Stage.FIT, *targets])], Stage)))
        """,
        files=installed,
    )
    python(
        IMPORT,
        targets,
        """
        references, Stage = pickle.loads(data)
        gc.collect()
        assert [id(one()) for one in references] == list(map(id, [Stage.FIT, *targets]))
        """,
        data=sent,
        files=installed,
    )


def test_a_weak_reference_to_a_child_in_a_native_field_is_alive(kit_file):
    sent = python(
        """
        kit = ip.load_plugin("libkit.so")
        parent, child = kit.Group(), kit.Square(1)
        parent.members = [child]
        send(ip.dumps((weakref.ref(child), weakref.WeakSet([child]), parent)))
        """,
        files=[kit_file],
    )
    python(
        """
        reference, members, parent = pickle.loads(data)
        gc.collect()
        assert reference() is parent.members[0] and len(members) == 1
        del parent
        gc.collect()
        assert reference() is None
        """,
        data=sent,
    )


def test_weak_references_to_what_getstate_has_just_made_are_alive():
    sent = python("""
        import signal
        class Part: pass
        class Machine:
            def __getstate__(self):
                parts = [Part(), Part()]
                weak = weakref.WeakSet([*parts, OUTSIDE[0]()])
                return {"weak": weak, "first": weakref.ref(parts[0]), "parts": parts}
        outside = Part()
        outside.secret, OUTSIDE = "stays behind", [weakref.ref(outside)]
        signal.alarm(20)
        send(ip.dumps(Machine()))
        """)
    assert b"stays behind" not in sent
    python(
        """
        machine = pickle.loads(data)
        assert set(machine.weak) == set(machine.parts) and machine.first() is machine.parts[0]
        """,
        data=sent,
    )
