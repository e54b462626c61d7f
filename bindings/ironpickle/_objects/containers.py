"""The values of C++ container fields. A change to one reaches the field, or raises.

They are no subclasses of list, dict or set, because C code such as `heapq` changes those directly.
Each is a copy, which `readings.py` puts off. A change is made to the field as it is now, since C++
may have changed it too, and the value then stands for the result.
"""

import functools
import operator
import sys
from collections.abc import (
    Callable,
    Iterable,
    Iterator,
    MutableMapping,
    MutableSequence,
    MutableSet,
)
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from ironpickle import _native
from ironpickle._objects.readings import Reading, reading_of

Arguments = ParamSpec("Arguments")
Guarded = TypeVar("Guarded", bound="_Guarded")
Result = TypeVar("Result")

_END = sys.maxsize
_MISSING: Any = object()
# Some containers walk to an index, so whoever asks for more elements than this gets the whole copy.
_MOST_SINGLE_READS = 8


def _changing(
    change: Callable[Concatenate[Guarded, Arguments], Result],
) -> Callable[Concatenate[Guarded, Arguments], Result]:
    @functools.wraps(change)
    def method(self: Guarded, /, *args: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if self._owner is None:
            raise TypeError(
                "this container is a copy of one inside a C++ object, so a change to it would be "
                "lost. Assign a new value to the field, or to the element that holds it."
            )
        self._reading = None  # So that it needs no copy, unless another value shares it.
        try:
            return self._field.exclusively(self._owner, lambda: change(self, *args, **keywords))
        finally:
            self._show(self._owner, self._field)

    return method


class _Guarded:
    """A copy of a container, and the field that it came from, if a change can go back there."""

    _field: _native.ContainerField

    def __init__(self, plain: Any) -> None:
        self._copy = plain
        self._owner: object = None
        self._reading: Reading | None = None
        self._seen: dict[int, Any] = {}

    def _show(self, owner: object, field: _native.ContainerField) -> None:
        self._owner, self._field, self._seen = owner, field, {}
        self._reading, self._copy = reading_of(owner, field), None

    def _is_unread(self) -> bool:
        reading = self._reading
        return self._copy is None and (reading is None or reading.result is None)

    @property
    def _plain(self) -> Any:
        if (plain := self._copy) is not None:
            return plain
        if (reading := self._reading) is None:  # It is being changed.
            return self._now()
        plain = reading.value()
        if seen := self._seen:  # An element that is a copy of a class stays the same object.
            plain = [seen.get(index, value) for index, value in enumerate(plain)]
        self._copy = plain
        return plain

    def _now(self) -> Any:
        return self._field.read(self._owner)._plain

    def _splice(self, start: int, stop: int, values: list[Any]) -> None:
        self._field.splice(self._owner, start, stop, values)

    @_changing
    def clear(self) -> None:
        self._splice(0, _END, [])

    def copy(self) -> Any:
        """An ordinary list, dict or set."""
        return self._plain.copy()

    def __len__(self) -> int:
        return self._field.size(self._owner) if self._is_unread() else len(self._plain)

    def __iter__(self) -> Iterator[Any]:
        yield from self._plain

    def __contains__(self, value: object) -> bool:
        return value in self._plain

    def __eq__(self, other: object) -> bool:
        return bool(self._plain == (other._plain if isinstance(other, _Guarded) else other))

    def __repr__(self) -> str:
        return repr(self._plain)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self._plain), (self._plain,)


class FieldList(_Guarded, MutableSequence[Any]):
    def __getitem__(self, index: Any) -> Any:
        if type(index) is not int or not self._is_unread() or len(self._seen) > _MOST_SINGLE_READS:
            return self._plain[index]
        place = self._place(index)
        return self._seen.setdefault(place, self._field.item(self._owner, place))

    def _places(self) -> range:
        return range(self._field.size(self._owner))

    def _place(self, index: Any) -> int:
        try:
            return self._places()[operator.index(index)]
        except IndexError:
            raise IndexError("list index out of range") from None

    def __setitem__(self, index: Any, value: Any) -> None:
        self._replace(index, list(value) if isinstance(index, slice) else [value])

    def __delitem__(self, index: Any) -> None:
        self._replace(index, None)

    @_changing
    def _replace(self, index: Any, values: list[Any] | None) -> None:
        if not isinstance(index, slice):
            place = self._place(index)
            self._splice(place, place + 1, values or [])
        elif (places := self._places()[index]).step == 1:
            self._splice(places.start, max(places.start, places.stop), values or [])
        else:
            sources: list[Any] = list(self._places())
            if values is None:
                del sources[index]
            else:
                sources[index] = [(value,) for value in values]
            self._field.rearrange(self._owner, sources)

    def insert(self, index: int, value: Any) -> None:
        self._replace(slice(operator.index(index), index), [value])

    def append(self, value: Any) -> None:
        self._extend([value])

    def extend(self, values: Iterable[Any]) -> None:
        self._extend(list(values))

    @_changing
    def _extend(self, values: list[Any]) -> None:
        self._splice(_END, _END, values)

    @_changing
    def pop(self, index: int = -1) -> Any:
        place = self._place(index)
        value = self._field.item(self._owner, place)
        self._splice(place, place + 1, [])
        return value

    @_changing
    def remove(self, value: Any) -> None:
        place = self._now().index(value)
        self._splice(place, place + 1, [])

    @_changing
    def reverse(self) -> None:
        self._field.rearrange(self._owner, list(reversed(self._places())))

    def sort(self, *, key: Callable[[Any], Any] | None = None, reverse: bool = False) -> None:
        """The order is found first, since `key` may wait for a thread that calls C++."""
        values = self._plain if self._owner is None else self._now()
        keys = values if key is None else [key(value) for value in values]
        self._reorder(sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse))

    @_changing
    def _reorder(self, order: list[Any]) -> None:
        if len(order) != len(self._places()):
            raise ValueError("list modified during sort")
        self._field.rearrange(self._owner, order)

    def __add__(self, other: Any) -> list[Any]:
        return [*self, *other]

    def __mul__(self, times: int) -> Any:
        return self._plain * times

    def __radd__(self, other: Any) -> list[Any]:
        return [*other, *self]


class _Keyed(_Guarded):
    """An entry is a set's element, or a pair of a dict's key and its value."""

    @staticmethod
    def _key_of(entry: Any) -> Any:
        return entry

    def _look_up(self, key: Any) -> list[Any] | None:
        """A list of the entry that has this key, or an empty one. None if it takes the copy."""
        found = self._field.find(self._owner, key) if self._is_unread() else None
        return None if found and self._key_of(found[0]) != key else found

    def __contains__(self, key: object) -> bool:
        found = self._look_up(key)
        return key in self._plain if found is None else bool(found)

    def _search(self, key: Any) -> tuple[list[Any], int | None]:
        """In the field. If C++ cannot look for this key, it also gives the entry's position."""
        if (found := self._field.find(self._owner, key)) is not None:
            return found, None
        entries = enumerate(self._field.entries(self._owner))
        return next((([one], at) for at, one in entries if self._key_of(one) == key), ([], None))

    @_changing
    def _take(self, key: Any) -> list[Any]:
        found, place = self._search(key)
        if place is not None:
            self._splice(place, place + 1, [])
        elif found:
            self._field.erase(self._owner, key)
        return found

    @_changing
    def _take_first(self) -> Any:
        if not self._field.size(self._owner):
            raise KeyError("the container is empty")
        entry = self._field.item(self._owner, 0)
        self._splice(0, 1, [])
        return entry

    @_changing
    def _put(self, entries: list[Any]) -> None:
        self._field.put(self._owner, entries)


class FieldDict(_Keyed, MutableMapping[Any, Any]):
    @staticmethod
    def _key_of(entry: Any) -> Any:
        return entry[0]

    def __getitem__(self, key: Any) -> Any:
        if (found := self._look_up(key)) is None:
            return self._plain[key]
        if not found:
            raise KeyError(key)
        return found[0][1]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._put([(key, value)])

    def __delitem__(self, key: Any) -> None:
        self.pop(key)

    def pop(self, key: Any, default: Any = _MISSING) -> Any:
        if found := self._take(key):
            return found[0][1]
        if default is _MISSING:
            raise KeyError(key)
        return default

    def popitem(self) -> Any:
        return self._take_first()

    def update(self, /, *args: Any, **keywords: Any) -> None:
        self._put(list(dict(*args, **keywords).items()))

    @_changing
    def setdefault(self, key: Any, default: Any = None, /) -> Any:
        """Returns what the field holds, since a later change to `default` would not reach it."""
        if not self._search(key)[0]:
            self._field.put(self._owner, [(key, default)])
        found = self._search(key)[0]
        if not found:
            raise KeyError(key)
        return found[0][1]

    def __or__(self, other: Any) -> dict[Any, Any]:
        return {**self, **other}

    def __ror__(self, other: Any) -> dict[Any, Any]:
        return {**other, **self}

    def __ior__(self, other: Any) -> Self:
        self.update(other)
        return self


class FieldSet(_Keyed, MutableSet[Any]):
    def add(self, value: Any) -> None:
        self._put([value])

    def update(self, *others: Iterable[Any]) -> None:
        self._put([value for other in others for value in other])

    def discard(self, value: Any) -> None:
        self._take(value)

    def remove(self, value: Any) -> None:
        if not self._take(value):
            raise KeyError(value)

    def pop(self) -> Any:
        return self._take_first()

    @classmethod
    def _from_iterable(cls, values: Any) -> set[Any]:
        return set(values)


_CLASSES: dict[type, type[_Guarded]] = {list: FieldList, dict: FieldDict, set: FieldSet}


def guard(plain: list[Any] | dict[Any, Any] | set[Any]) -> _Guarded:
    return _CLASSES[type(plain)](plain)


def _show_field(
    plain_type: type, owner: object, field: _native.ContainerField, read: _Guarded | None
) -> _Guarded:
    """`read` is the copy, if it had to be made at once."""
    if read is not None:
        read._owner, read._field = owner, field
        return read
    value = _CLASSES[plain_type](None)
    value._show(owner, field)
    return value


def _is_unchanged(value: object, owner: object, field: _native.ContainerField) -> bool:
    return (
        isinstance(value, _Guarded)
        and value._owner is owner
        and value._field is field
        and value._is_unread()
    )


_native.upcalls.guard, _native.upcalls.show_field = guard, _show_field
_native.upcalls.is_unchanged = _is_unchanged
