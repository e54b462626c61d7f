"""The values of C++ container fields. A change to one reaches the field, or raises.

They are no subclasses of list, dict or set, because C code such as `heapq` changes those directly.
"""

import operator
from collections.abc import Callable, Iterator, MutableMapping, MutableSequence, MutableSet
from typing import Any, Self

from ironpickle import _native


class _Guarded:
    """A copy of a container, and the field that it came from, if a change can go back there."""

    def __init__(self, plain: Any) -> None:
        self._plain = plain
        self._field: tuple[object, str] | None = None

    def _write_to(self, owner: object, name: str) -> None:
        self._field = owner, name

    def _change(self, change: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
        """Applies a change to the field as it is now, since C++ may have changed it too."""
        if self._field is None:
            raise TypeError(
                "this container is a copy of one inside a C++ object, so a change to it would be "
                "lost. Assign a new value to the field, or to the element that holds it."
            )
        current = getattr(*self._field)
        if not isinstance(current, type(self)):
            raise TypeError("the C++ field no longer holds this container. Read the field again.")
        plain = current.copy()
        result = change(plain, *args, **keywords)
        setattr(*self._field, plain)
        self._plain = getattr(*self._field).copy()
        return result

    def copy(self) -> Any:
        """An ordinary list, dict or set."""
        return self._plain.copy()

    def __len__(self) -> int:
        return len(self._plain)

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


def _changing(change: Callable[..., Any]) -> Any:
    def method(self: _Guarded, /, *args: Any, **keywords: Any) -> Any:
        return self._change(change, *args, **keywords)

    return method


class FieldList(_Guarded, MutableSequence[Any]):
    __setitem__ = _changing(operator.setitem)
    __delitem__ = _changing(operator.delitem)
    insert = _changing(list.insert)
    append = _changing(list.append)
    extend = _changing(list.extend)
    pop = _changing(list.pop)
    remove = _changing(list.remove)
    clear = _changing(list.clear)
    reverse = _changing(list.reverse)
    sort = _changing(list.sort)

    def __getitem__(self, index: Any) -> Any:
        return self._plain[index]

    def __add__(self, other: Any) -> list[Any]:
        return [*self, *other]

    def __mul__(self, times: int) -> Any:
        return self._plain * times

    def __radd__(self, other: Any) -> list[Any]:
        return [*other, *self]


class FieldDict(_Guarded, MutableMapping[Any, Any]):
    __setitem__ = _changing(operator.setitem)
    __delitem__ = _changing(operator.delitem)
    update = _changing(dict.update)
    clear = _changing(dict.clear)

    def __getitem__(self, key: Any) -> Any:
        return self._plain[key]

    def setdefault(self, key: Any, default: Any = None, /) -> Any:
        """Returns what the field holds, since a later change to `default` would not reach it."""
        self._change(dict.setdefault, key, default)
        return self[key]

    def __or__(self, other: Any) -> dict[Any, Any]:
        return {**self, **other}

    def __ror__(self, other: Any) -> dict[Any, Any]:
        return {**other, **self}

    def __ior__(self, other: Any) -> Self:
        self.update(other)
        return self


class FieldSet(_Guarded, MutableSet[Any]):
    add = _changing(set.add)
    discard = _changing(set.discard)
    update = _changing(set.update)
    clear = _changing(set.clear)

    @classmethod
    def _from_iterable(cls, values: Any) -> set[Any]:
        return set(values)


def guard(plain: list[Any] | dict[Any, Any] | set[Any]) -> _Guarded:
    return {list: FieldList, dict: FieldDict, set: FieldSet}[type(plain)](plain)


_native.upcalls.guard = guard
