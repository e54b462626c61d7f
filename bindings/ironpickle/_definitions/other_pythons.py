"""What the standard library keeps in another form, or under another name, in another Python.

A class can arrive with no code, and so with no word of who sent it. Each change here therefore goes
by what the value has, and does nothing to one from the same version.
"""

import functools
import importlib
import sys
import typing
from typing import Any

from ironpickle._base import origins, versions
from ironpickle._definitions.annotations import CACHE, EVALUATOR
from ironpickle._definitions.evaluators import Evaluated
from ironpickle._reducing.dispatch import reducer
from ironpickle._reducing.session import Session
from ironpickle._reducing.steps import Step

_PLAIN = "__annotations__"
_FOREIGN = {_PLAIN} if versions.HAS_LAZY_ANNOTATIONS else {EVALUATOR, CACHE}
_NOTICED = frozenset({*_FOREIGN, "_is_protocol"})
_MEMBER_TABLES = "__protocol_attrs__", "__non_callable_proto_members__"
# An earlier Python would take these for members of a protocol.
_SINCE_3_13 = "__firstlineno__", "__static_attributes__"


def translated(
    cls: type, attributes: dict[str, Any], digests: dict[str, int]
) -> tuple[dict[str, Any], dict[str, int]]:
    """A message's attributes for a class, and their digests, as this Python would have them."""
    if _NOTICED.isdisjoint(attributes):
        return attributes, digests
    attributes, digests = dict(attributes), dict(digests)
    for name in _FOREIGN & attributes.keys():
        # From 3.14 on, only `from __future__ import annotations` gives a class the plain name.
        if name != _PLAIN or _PLAIN not in vars(cls):
            own, value = _PLAIN, attributes.pop(name)
            if name == _PLAIN and typing.is_typeddict(cls):  # A subclass asks for the evaluator.
                own, value = EVALUATOR, Evaluated(value, None)
            elif name == _PLAIN:
                own = CACHE
            attributes[own] = value() if name == EVALUATOR else value
            digests |= {own: digests.pop(name)} if name in digests else {}
    if attributes.get("_is_protocol") is True:
        _translate_protocol(cls, attributes)
    return attributes, {name: one for name, one in digests.items() if name in attributes}


def _translate_protocol(cls: type, attributes: dict[str, Any]) -> None:
    """From 3.12 on, a protocol lists its members, and those that are no methods."""
    for name in _SINCE_3_13 if sys.version_info < (3, 13) else ():
        attributes.pop(name, None)
    members, others = _MEMBER_TABLES
    if members not in vars(cls):
        for name in _MEMBER_TABLES:
            attributes.pop(name, None)
    elif members not in attributes:
        body = {name: one for name, one in attributes.items() if name not in (CACHE, "__slots__")}
        body[_PLAIN] = attributes.get(CACHE) or attributes.get(_PLAIN, {})
        twin: Any = type("Twin", (), body)
        attributes[members] = vars(cls)[members] | vars(typing)["_get_protocol_attrs"](twin)
        attributes[others] = {
            name
            for name in attributes[members]
            if not callable(getattr(twin, name, getattr(cls, name, None)))
        }


def public_name_of(cls: type) -> Any:
    """A reduction, if its own name is in one version only. Python 3.13 split `pathlib` up."""
    if cls.__module__ != "pathlib._local":
        return None
    return getattr, (Step(importlib.import_module, "pathlib"), cls.__name__)


def find(module: str, name: str, error: AttributeError) -> object:
    """For a name that a pickle has failed to import."""
    if (module, name) in versions.EQUIVALENTS:
        return versions.EQUIVALENTS[module, name]
    if origins.is_standard(module):
        raise versions.too_old(f"{module}.{name}") from error
    raise error


@reducer(functools.cached_property, functools.partialmethod)
def _reduce_descriptor(descriptor: Any, session: Session) -> Any:
    """The constructor adds what only this version has: a lock in 3.11, placeholders from 3.14."""
    state = {name: one for name, one in vars(descriptor).items() if name != "lock"}
    return type(descriptor), (id,), state
