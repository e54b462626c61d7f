"""Outlines from reductions, by which an object counts by just what `dumps` would send of it."""

import pickle
import sys
from collections.abc import Iterator
from typing import Any

import numpy

from ironpickle import _native
from ironpickle._base.errors import SaveError
from ironpickle._carried import extensions
from ironpickle._fingerprint import serials
from ironpickle._fingerprint.outline import Outline, value
from ironpickle._fingerprint.passes import Pass
from ironpickle._reducing import steps
from ironpickle._reducing.session import home_of

# By package: the attributes that hold what has been computed, the mark of a view, or an address.
_CACHES = {"pandas": ("_cache", "_readonly"), "sklearn": ("_stop_words_id",)}


def by_reduction(obj: Any, session: Pass) -> Outline:
    cls, reduced = type(obj), session.reduction_of(obj)
    if isinstance(reduced, str):
        return _by_name(obj, reduced, session)
    if not isinstance(reduced, tuple) or not 2 <= len(reduced) <= 6:
        raise pickle.PicklingError("its reducer must return a string, or a tuple of 2 to 6 items")
    reduced = serials.without_serials(reduced, session)
    make, args, state, items, pairs, setter = steps.padded(reduced)
    if caches := _CACHES.get(str(cls.__module__).partition(".")[0]):
        state = _without(caches, state)
    parts = [cls, make, len(args), *args, state, setter, _all_of(items), _all_of(pairs)]
    return Outline(b"reduction", parts, is_reduced=not cls.__module__.startswith("ironpickle"))


def _without(names: tuple[str, ...], state: Any) -> Any:
    if type(state) is tuple and state and type(state[-1]) is dict:
        return (*state[:-1], own) if (own := _without(names, state[-1])) else state[:-1]
    if type(state) is not dict:
        return state
    return {name: one for name, one in state.items() if name not in names} or None


def _all_of(items: Iterator[object] | None) -> object:
    return None if items is None else tuple(items)


def _by_name(obj: Any, name: str, session: Pass) -> Outline:
    home = home_of(obj)
    if type(obj) is numpy.ufunc or obj is Ellipsis or obj is NotImplemented:
        home = vars(pickle)["whichmodule"](obj, name)
    module = sys.modules.get(home)
    if session.is_imported(home) or extensions.is_compiled(module):
        return value(b"named", name, module)
    if any(map(_native.is_compiled, type(obj).__mro__[:-1])):
        raise SaveError(
            f"cannot fingerprint the {type(obj).__name__} {name!r}: it goes by its name, which "
            "does not tell what is in it. Give it a reducer with ironpickle.register."
        )
    return Outline(b"named", [name, type(obj), object.__getstate__(obj)])


def of_librarys_value(obj: Any, session: Pass) -> Outline:
    hides = type(obj) is not slice or None
    return by_reduction(obj, session)._replace(has_identity=False, hides_sharing=hides)


def of_frozen(obj: Any, session: Pass) -> Outline:
    """What it holds may well be changed. The dict or list that has its fields is a part of it."""
    outline, cls = by_reduction(obj, session), obj.__class__
    if outline.label != b"reduction" or cls.__reduce__ is not object.__reduce__:
        return outline
    *start, state, setter, items, pairs = outline.parts
    if type(state) in (dict, list):
        state = type(state), *(state.items() if isinstance(state, dict) else state)  # type: ignore[misc]
    return outline._replace(parts=[*start, state, setter, items, pairs], has_identity=False)
