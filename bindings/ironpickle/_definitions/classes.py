"""Classes that go by value.

A class's methods and attributes may refer back to it. So the pickle first makes a skeleton, an
empty class with the right name and bases, and then gives it its attributes. A class has one id in
every process, and a process that has it already uses its own in place of a new skeleton.
"""

import abc
import builtins
import enum
from typing import Any, NamedTuple

from ironpickle import _native
from ironpickle._base import stock
from ironpickle._base.errors import SchemaError
from ironpickle._base.rebuilders import Loading, made, rebuilder, then
from ironpickle._carried import references
from ironpickle._definitions import (
    annotations,
    c_types,
    hooks,
    other_pythons,
    registries,
    skeletons,
    structs,
    updates,
)
from ironpickle._kinds import foreign, pytrees
from ironpickle._kinds.bridges import boost, wrapped
from ironpickle._reducing import change_hash
from ironpickle._reducing.dispatch import Family, finder
from ironpickle._reducing.session import Session

_BUILT_IN = {
    id(one): one
    for name, one in vars(builtins).items()
    if type(one) is type and (one.__module__, one.__name__) == ("builtins", name)
}
_MOST_OUTLINES = 1024
_CONSTANTS = type(None), bool, int, float, str


class _Outline(NamedTuple):
    """What it takes long to find out about a class that has no metaclass and no hooks. It holds
    until the class or a base is assigned to, and has nothing that could keep the class alive."""

    class_id: str
    namespace: dict[str, Any]
    # By name, in the order of `attributes_of`: the attribute if it is a constant, or else None.
    constants: dict[str, Any]
    # The names of the others.
    others: list[str]
    # Of the attributes that are no methods. Those in `mutable` must be taken anew.
    digests: dict[str, int]
    mutable: list[str]

    def contents_of(self, cls: type) -> tuple[dict[str, Any], dict[str, int]]:
        own, attributes, digests = vars(cls), self.constants.copy(), self.digests.copy()
        for name in self.others:
            attributes[name] = own[name]
        for name in self.mutable:
            digests[name] = change_hash.of(attributes[name])
        return attributes, digests


# By the version of the class.
_outlines: dict[int, _Outline] = {}


def _reduce_class(cls: type, session: Session) -> Any:
    if _BUILT_IN.get(id(cls)) is cls:
        return NotImplemented
    session.definitions.append(cls)
    if session.goes_by_reference(cls):
        named = references.by_name(cls, session.manifest) or other_pythons.public_name_of(cls)
        return named or NotImplemented
    outline = _outlines.get(version := _native.version_of(cls))
    if outline is None and (special := _reduce_special(cls, session)):
        return special
    connection = session.destination.connection
    if connection and (known := connection.refer_to_class(cls)):
        return known
    # From Python 3.13 on, a new name leaves the version as it is.
    is_current = outline and outline.namespace["__qualname__"] == cls.__qualname__
    if outline is None or not is_current or pytrees.entries_of(cls):
        return _reduce_in_full(cls, version, session)
    session.manifest.class_count += 1
    attributes, digests = outline.contents_of(cls)
    author = updates.author_of(cls, attributes, digests)
    definition = outline.class_id, type, cls.__name__, cls.__bases__, outline.namespace
    return then(made("class", *definition), "class.state", author, attributes, digests, [], {})


def _reduce_special(cls: type, session: Session) -> Any:
    """For a class that compiled code has made. Otherwise None."""
    if unlisted := references.unlisted(cls, session.manifest):
        return unlisted
    if _native.is_compiled(cls):
        return stock.reduce_builtin_class(cls) or foreign.reduce_hidden_class(cls, session)
    return boost.reduce_class(cls) if wrapped.is_boosts(cls) else None


def _reduce_in_full(cls: type, version: int, session: Session) -> Any:
    if c_types.is_c_type(cls) and (derived := c_types.reduce_derived(cls)):
        return derived

    session.manifest.class_count += 1
    foreign.note_metaclasses(cls, session)
    entries = pytrees.entries_of(cls)
    if c_types.is_c_type(cls):
        made_empty = c_types.laid_out(cls, lambda one: _skeleton_of(one, {}, session), session)
    else:
        made_empty = _skeleton_of(cls, entries, session)
    attributes = skeletons.attributes_of(cls)
    digests = updates.digests_of(attributes)
    author = updates.author_of(cls, attributes, digests)
    state = (
        author,
        annotations.as_written(cls, attributes, session),
        digests,
        virtual_subclasses(cls),
    )
    if version and type(cls) is type and not hooks.exist_for(type, cls.__bases__):
        _keep_outline(cls, version, attributes, digests)
    members = skeletons.member_attributes(cls) if issubclass(cls, enum.Enum) else {}
    return then(made_empty, "class.state", *state, members, *[entries] * bool(entries))


def _keep_outline(
    cls: type, version: int, attributes: dict[str, Any], digests: dict[str, int]
) -> None:
    own, namespace = vars(cls), skeletons.namespace_of(cls)
    constants = {name: one if _is_constant(one) else None for name, one in attributes.items()}
    others = [name for name, one in attributes.items() if not _is_constant(one)]
    is_whole = all(own.get(name) is attributes[name] for name in others)
    if not is_whole or len(namespace) != 2 or annotations.EVALUATOR in own:
        return
    if len(_outlines) >= _MOST_OUTLINES:
        _outlines.clear()
    mutable = [name for name in others if name in digests]
    outline = _Outline(stock.id_of(cls), namespace, constants, others, dict(digests), mutable)
    if _native.version_of(cls) == version:  # Another thread may have changed it meanwhile.
        _outlines[version] = outline


def _is_constant(value: object) -> bool:
    if type(value) is tuple:
        return len(value) < 100 and all(type(one) is str and len(one) < 100 for one in value)
    return type(value) in _CONSTANTS and (type(value) is not str or len(value) < 10_000)


def _skeleton_of(cls: type, entries: pytrees.Entries, session: Session) -> Any:
    class_id = stock.id_of(cls, is_ours=stock.is_named(cls))
    definition = class_id, type(cls), cls.__name__, cls.__bases__, skeletons.namespace_of(cls)
    if issubclass(cls, enum.Enum):
        return made("enum", *definition, skeletons.members_of(cls))
    inputs = session.kept(registries.Registries).inputs_of(cls)
    if structs.is_struct(cls):
        return made("class", *definition, inputs, structs.layout_of(cls))
    if entries:
        return made("class", *definition, inputs, None, pytrees.outline_of(cls, entries))
    return made("class", *definition, *(() if inputs is None else (inputs,)))


@rebuilder("class", takes_loading=True)
def _rebuild_class(loading: Loading, class_id: str, *definition: Any) -> type:
    return _known_or_new(loading, class_id, _new_class, definition)


def _new_class(
    metaclass: type,
    name: str,
    bases: tuple[type, ...],
    namespace: dict[str, Any],
    inputs: registries.Inputs | None = None,
    struct_layout: tuple[Any, ...] | None = None,
    pytree_outline: pytrees.Outline | None = None,
) -> type:
    made_here: list[type] = []
    keywords = {}
    if struct_layout is not None:
        fields, keywords, has_post_init = struct_layout
        namespace = namespace | structs.namespace_for(fields, has_post_init, made_here)
    attributes, for_hooks, keys = inputs or ({}, {}, {})
    if pytree_outline is not None:
        attributes = attributes | pytrees.namespace_for(pytree_outline, made_here)
    before = registries.Before(metaclass, bases, keys)
    cls = skeletons.skeleton(metaclass, name, bases, namespace, keywords, (attributes, for_hooks))
    made_here.append(cls)
    before.correct(cls)
    return cls


@rebuilder("enum", takes_loading=True)
def _rebuild_enum(loading: Loading, class_id: str, *definition: Any) -> type:
    return _known_or_new(loading, class_id, skeletons.enum_skeleton, definition)


def _known_or_new(loading: Loading, class_id: str, make: Any, definition: tuple[Any, ...]) -> type:
    if replacements := loading.replacements:
        _, _, bases, namespace, *_ = definition
        if given := replacements.for_carried(namespace["__module__"], namespace["__qualname__"]):
            _require_same_kind(given, bases)
            return given
        # The class of that id has other bases, so this one is kept apart from it.
        if any(replacements.has(one) for base in bases for one in base.__mro__):
            return make(*definition)  # type: ignore[no-any-return]
    known = stock.class_with(class_id)
    return known if known is not None else stock.track(class_id, make(*definition))


def _require_same_kind(given: type, stored_bases: tuple[type, ...]) -> None:
    """Which native class it is, is checked as each object is made."""
    was_native = any(hasattr(base, "__native_type__") for base in stored_bases)
    if was_native != hasattr(given, "__native_type__"):
        raise SchemaError(
            f"{given.__qualname__} cannot take the stored class's place: only one of the two "
            "derives from a native class. Give it the same native base."
        )


def virtual_subclasses(cls: type) -> list[type]:
    if not isinstance(cls, abc.ABCMeta):
        return []
    registry = abc._get_dump(cls)[0]  # type: ignore[attr-defined]
    return [subclass for reference in registry if (subclass := reference()) is not None]


finder(Family.CLASSES)(lambda cls: _reduce_class)
_native.upcalls.virtual_subclasses = virtual_subclasses
