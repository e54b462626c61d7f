"""Parts of a value that go along if they can, but must never make a dump or a load fail."""

import contextlib
import io
import operator
import pickle
import types
from typing import Any

from ironpickle._reducing import steps
from ironpickle._reducing.destination import Destination
from ironpickle._reducing.session import Session
from ironpickle._reducing.steps import Step

_DEFINITIONS = type, types.FunctionType


class Trial(Session):
    """Writes one part alone."""

    def __init__(self, file: Any, session: Session) -> None:
        super().__init__(file, session.destination.protocol)
        self.destination = Destination(session.destination.protocol)
        self.main = session
        self.begin()


class _Probe(Trial):
    """What it writes is thrown away."""


class Findings:
    """What the trials of one pass have shown, so that none goes over the same objects again."""

    def __init__(self) -> None:
        # It serves until it fails, since its memo then holds objects that it has not finished.
        self.probe: _Probe | None = None
        self.verdicts: dict[int, tuple[object, bool]] = {}
        # By id, objects that the main pickle can hold.
        self.safe: dict[int, object] = {}


class Chain:
    """Guarded pickles that share objects. Each is loaded after the one before it."""

    def __init__(self) -> None:
        # By id, their objects so far, and the keys of those in the receiver's table.
        self.guarded: dict[int, tuple[object, str]] = {}
        self.table = Step(dict)
        self.latest: Step | None = None


def can_save(value: object, session: Session) -> bool:
    """A part that is free to stay behind cannot fail a probe, so a probe leaves it out."""
    if value is None or type(value) in (bool, int, float, str, bytes):
        return True
    if isinstance(session, _Probe):
        return False
    found = session.kept(Findings)
    if id(value) not in found.verdicts:
        probe = found.probe or _Probe(types.SimpleNamespace(write=id), session)
        found.probe, verdict = None, True
        try:
            probe.dump(value)
            found.probe = probe
        except MemoryError:
            raise
        except Exception as error:
            verdict = isinstance(error, RecursionError)  # The main pickle may have any depth.
        found.verdicts[id(value)] = value, verdict
    return found.verdicts[id(value)][1]


def first_of(attempt: Step, fallback: object) -> Step:
    """Loads as the item of an iterator, or as the fallback if the iterator raises."""
    # `with suppress(Exception): found.extend(attempt)`, in calls that a pickle can make.
    stack, found = Step(contextlib.ExitStack), [fallback]
    calls = (
        steps.method(stack, "enter_context", Step(contextlib.suppress, Exception)),
        steps.method(stack, "callback", list.extend, found, attempt),
        steps.method(stack, "close"),
    )
    return Step(list.pop, Step(list.pop, [calls, found]))


class Separate(Trial):
    """Refers to what the main pickle or an earlier guarded one holds, by its key in a table."""

    def __init__(self, file: io.BytesIO, session: Session, chain: Chain) -> None:
        super().__init__(file, session)
        self.chain, self._written = chain, file
        self.given: dict[int, tuple[object, str]] = {}

    def persistent_id(self, obj: Any) -> str | None:
        if known := self.chain.guarded.get(id(obj)) or self.given.get(id(obj)):
            return known[1]
        if not self.belongs_to_main(obj):
            return None
        return self.given.setdefault(id(obj), (obj, f"given {len(self.given)}"))[1]

    def belongs_to_main(self, obj: Any) -> bool:
        if id(obj) not in self.main.kept(Findings).safe:
            if not issubclass(type(obj), _DEFINITIONS) or self.goes_by_reference(obj):
                return False
            if not can_save(obj, self.main):
                raise pickle.PicklingError
        return True

    def loaded_or(self, fallback: object, held: list[Any]) -> Step:
        """Adds it to its chain, whose later pickles may refer to the `held` objects."""
        chain, table = self.chain, self.chain.table
        shared = {str(key): one for key, one in enumerate(held, len(chain.guarded))}
        self.dump(shared)
        chain.guarded.update((id(one), (one, key)) for key, one in shared.items())

        for name in self.manifest.required_imports():
            self.main.manifest.add_import(name, is_required=False)

        reader = Step(pickle.Unpickler, Step(io.BytesIO, self._written.getvalue()))
        prepared = (
            chain.latest,
            steps.method(table, "update", {key: one for one, key in self.given.values()}),
            Step(setattr, reader, "persistent_load", Step(getattr, table, "__getitem__")),
        )
        # Both maps are lazy. The first loads the value, and the second what later ones may share.
        load = Step(getattr, reader, "load")
        loading, sharing = (Step(map, operator.call, [load]) for _ in range(2))
        both = Step(zip, loading, Step(map, Step(getattr, table, "update"), sharing))
        loaded = first_of(Step(map, operator.itemgetter(0), both), fallback)
        chain.latest = Step(list.pop, [prepared, loaded])
        return chain.latest


def guarded(value: object, fallback: object, session: Session) -> object:
    """What to write so that the fallback arrives if the value cannot be saved or loaded.

    The value goes as a separate pickle, whose failure the main one can catch. Classes and functions
    that travel by value are in the main one, and so is a value that holds native objects.
    """
    trial = Separate(io.BytesIO(), session, session.kept(Chain))
    try:
        trial.dump(value)
    except MemoryError:
        raise
    except Exception:
        return fallback
    held = [one for _, one in sorted(trial.memo.copy().values()) if _is_worth_sharing(one)]
    if trial.needs_container():
        session.kept(Findings).safe.update((id(one), one) for one in held)
        return value
    session.manifest.definitions += trial.manifest.definitions
    return trial.loaded_or(fallback, held)


def _is_worth_sharing(obj: Any) -> bool:
    """A pickle that shares an object with an earlier one fails if that one does."""
    if type(obj) in (str, bytes, tuple):
        return len(obj) > 100
    return not issubclass(
        type(obj), (*_DEFINITIONS, types.BuiltinFunctionType, types.ModuleType, Step)
    )
