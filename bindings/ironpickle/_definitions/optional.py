"""What only an annotation, a bound or an alias names. It must fail neither a dump nor a load.

Nearly all of it can be saved, so the first pass takes it all. Only after a failure is each part
tried alone.

A load fails if the receiver lacks a module. So each part is first surveyed: if it imports only what
the message has imported by then, it is written like any other value. If not, it goes in a guarded
pickle of its own (`_kinds/trials.py`), and its spare arrives if that fails. The message may turn
out to hold some of the same objects, and to need their modules anyway. Then another pass writes
those objects in the main pickle, and the guarded ones refer to them.
"""

import contextlib
import io
import itertools
import types
import typing
from collections.abc import Callable, Iterator
from typing import Any

from ironpickle._base import origins, stock
from ironpickle._base.lazy_numpy import if_imported
from ironpickle._base.stored_names import REBUILD
from ironpickle._carried.imports import prefixes_of
from ironpickle._kinds import trials
from ironpickle._reducing import change_hash
from ironpickle._reducing.dispatch import reducer
from ironpickle._reducing.session import Session, Weight
from ironpickle._reducing.steps import Step

_CONSTANTS = type(None), bool, int, float, str, bytes, types.EllipsisType
_DEFINITIONS = type, types.FunctionType
_EVERYWHERE = {"__main__", "cloudpickle", "ironpickle", "numpy"}


def may_go(value: object, session: Session) -> bool:
    if isinstance(session, _Apart):
        session = session.main
    if session.lessons.doubts_optional_parts or isinstance(session, trials.Trial):
        return trials.can_save(value, session)
    session.lessons.has_optional_parts = True
    return True


def or_else(value: object, spare: object, session: Session) -> object:
    """What to write so that the spare arrives if the value cannot be loaded."""
    return value if _needs_no_survey(value, session) else _Part(value, spare)


def table(
    named: dict[Any, Any], session: Session, spare_for: Callable[[Any], object] | None = None
) -> Any:
    """What to write so that a dict arrives. An entry that cannot is missing, or has its spare."""
    kept = {stock.copied(name): one for name, one in named.items() if may_go(one, session)}
    if spare_for:
        return {name: or_else(one, spare_for(name), session) for name, one in kept.items()}
    if all(_needs_no_survey(one, session) for one in kept.values()):
        return kept
    entries = [or_else([pair], [], session) for pair in kept.items()]
    return Step(dict, Step(itertools.chain, *entries))


def _needs_no_survey(value: object, session: Session) -> bool:
    """Most are made of types that are sure to load. And a guarded pickle has no guards inside."""
    if session.is_for_digest or (
        isinstance(session, trials.Trial) and type(session) is not _Survey
    ):
        return True
    sure, parts = _sure_of(session), [value]
    for part in parts:
        if type(part) in (list, tuple):
            parts += typing.cast("list[object]", part)
        elif (origin := typing.get_origin(part)) is not None:
            parts += [origin, *typing.get_args(part)]
        elif type(part) not in _CONSTANTS and not sure.has(part):
            return False
        if len(parts) > 1000:  # A list may hold itself.
            return False
    return True


class _Sure:
    """What the main pickle holds or imports, as far as this pass knows."""

    def __init__(self) -> None:
        self.objects: dict[int, object] = {}
        self._modules: set[str] = set()
        self._definitions_read = self._imports_read = 0

    def catch_up(self, session: Session) -> None:
        definitions, imports = session.manifest.definitions, session.manifest.required_imports()
        if not self.objects:
            self.objects |= session.lessons.needed_anyway
        self.objects.update((id(one), one) for one in definitions[self._definitions_read :])
        if len(imports) != self._imports_read:
            self._modules.update(*map(prefixes_of, imports - self._modules))
        self._definitions_read, self._imports_read = len(definitions), len(imports)

    def has(self, obj: Any) -> bool:
        if type(obj).__module__ == "typing" and obj.__module__ == "typing":
            return True  # A special form, or a type parameter, whose bound is a part of its own.
        is_named = issubclass(type(obj), type) and stock.goes_by_reference(obj)
        return id(obj) in self.objects or (is_named and self.has_module(obj.__module__))

    def has_module(self, name: str) -> bool:
        is_present = name in self._modules or name.partition(".")[0] in _EVERYWHERE
        return is_present or origins.is_standard(name)


def _sure_of(session: Session) -> _Sure:
    if isinstance(session, _Apart):
        return session.sure
    sure = session.kept(_Sure)
    sure.catch_up(session)
    return sure


class _Apart(trials.Separate):
    """Writes a part, without what the main pickle has or must have."""

    def __init__(self, session: Session) -> None:
        self.guards, self.sure = session.kept(_Guards), _sure_of(session)
        super().__init__(io.BytesIO(), session, self.guards)
        self.stand_ins = session.stand_ins

    def belongs_to_main(self, obj: Any) -> bool:
        if issubclass(type(obj), _DEFINITIONS):
            if obj.__module__ == REBUILD:  # The main pickle binds these to its load.
                return True
            if self.goes_by_reference(obj):
                return False
            if self.main.goes_by_reference(obj):  # A pool's workers have the script's own.
                return True
        is_shared = id(obj) in self.sure.objects or self.stand_ins.get(id(obj), ()) is None
        return is_shared or type(obj) in (if_imported.ndarray, Weight)

    def has_written(self, value: object) -> bool:
        with contextlib.suppress(Exception):  # The main pickle then tries, and explains.
            self.dump(value)
            return True
        return False


class _Survey(_Apart):
    """It leaves out the optional parts inside, which will get surveys of their own."""

    is_tied = False

    def persistent_id(self, obj: Any) -> str | None:
        self.is_tied |= id(obj) in self.chain.guarded
        return super().persistent_id(obj)

    def finds_need(self, value: object) -> bool:
        if not self.has_written(value):
            return False
        return self.is_tied or not all(map(self.sure.has_module, self.manifest.required_imports()))


class _Guard(_Apart):
    def belongs_to_main(self, obj: Any) -> bool:
        if super().belongs_to_main(obj):
            return True
        if not issubclass(type(obj), type) or self.goes_by_reference(obj):
            return False
        # An `Encoder` sends each class by itself.
        return bool(self.main.destination.connection) or not self.guards.needs(obj, self.main)

    def can_be_guarded(self) -> bool:
        """Code can, but not what the container must hold, such as native objects."""
        own, main = self.manifest, self.main.manifest
        main.sources |= own.sources
        main.class_count += own.class_count
        own.sources.clear()
        own.class_count = 0
        return not (self.needs_another_pass() or self.needs_container())


class _Guards(trials.Chain):
    def __init__(self) -> None:
        super().__init__()
        self.definitions: list[Any] = []
        # By id: what the main pickle has written for them, and the verdicts on classes.
        self.ready: dict[int, object] = {}
        self._verdicts: dict[int, tuple[type, bool]] = {}

    def needs(self, cls: type, session: Session) -> bool:
        if id(cls) not in self._verdicts:
            self._verdicts[id(cls)] = cls, _Survey(session).finds_need(cls)
        return self._verdicts[id(cls)][1]

    def has_learnt(self, session: Session) -> bool:
        session.manifest.definitions += self.definitions
        twice = {key: one for key, (_, one) in session.memo.copy().items() if key in self.guarded}
        is_new = not twice.keys() <= session.lessons.needed_anyway.keys()
        session.lessons.needed_anyway |= twice
        return is_new


class _Part:
    __slots__ = ("__reduction__",)  # A refusal's path leaves out slots with such names.

    def __init__(self, value: object, spare: object, given: dict[int, Any] | None = None) -> None:
        """With `given`, it has been surveyed, and those objects have just been written."""
        self.__reduction__ = value, spare, given


@reducer(_Part)
def _reduce_part(part: _Part, session: Session) -> Any:
    value, spare, given = part.__reduction__
    if isinstance(session, _Survey):
        return _last_of(spare)
    if given is None and not _Survey(session).finds_need(value):
        return _last_of(value)
    guard = _Guard(session)
    guard.guards.ready |= given or {}
    if not (guard.has_written(value) and guard.can_be_guarded()):
        return _last_of(value)
    # What it refers to may have guards of its own, which must come before this one in the chain.
    if waiting := {id(one): one for one in _lasting(guard) if id(one) not in guard.guards.ready}:
        return _last_of(*waiting.values(), _Part(value, spare, waiting))
    session.review(_Guards).definitions += guard.manifest.definitions
    held = [one for _, one in sorted(guard.memo.copy().values()) if _has_identity(one, guard)]
    return _last_of(guard.loaded_or(spare, held))


def _last_of(*values: object) -> Any:
    return list.pop, (list(values),)


def _lasting(guard: _Guard) -> Iterator[object]:
    """What it takes from the main pickle, apart from what each trial makes anew."""
    for one, _ in guard.given.values():
        if issubclass(type(one), _DEFINITIONS):
            if one.__module__ != REBUILD:  # type: ignore[attr-defined, unused-ignore]
                yield one
        elif id(one) in guard.sure.objects:
            yield one


def _has_identity(obj: Any, session: Session) -> bool:
    cls = type(obj)
    if issubclass(cls, _DEFINITIONS):
        return not session.goes_by_reference(obj)
    is_value = cls in (*_CONSTANTS, tuple, frozenset, types.CodeType, types.ModuleType, Step, _Part)
    return not is_value and change_hash.has_identity(obj)
