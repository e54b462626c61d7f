"""Names a file's tensors by the way to them, such as `model.blocks.0.weight`."""

import types
from collections.abc import Iterable
from typing import Any

import numpy

from ironpickle import _adapters, _native
from ironpickle._kinds.native import Weight

_LEAVES = type(None), bool, int, float, str, bytes
_DEEPEST = 100
# Shared objects can have exponentially many ways to them.
_MOST_REPEATS = 100_000


class TensorNames:
    def __init__(self, dump: _native.Dump, tensors: dict[int, tuple[Any, ...]]) -> None:
        """`tensors` has the arguments that each framework tensor was reduced to, by its id."""
        self._dump, self._tensors = dump, tensors
        self._entered: dict[int, object] = {}
        self._open: set[int] = set()
        self._repeats = 0

    def search(self, name: bytes, obj: Any, in_fields: bool = True) -> None:
        if type(obj) is numpy.ndarray or type(obj) is Weight:
            self._dump.name_array(name, obj.array if isinstance(obj, Weight) else obj)
            return
        if id(obj) in self._open or len(self._open) == _DEEPEST:
            return
        if id(obj) in self._entered and id(obj) not in self._tensors:
            self._repeats += 1
            if self._repeats > _MOST_REPEATS:
                return
        self._entered[id(obj)] = obj
        self._open.add(id(obj))
        if in_fields and _native.owns_native(obj):
            for inner, half in self._dump.name_fields(name, obj):
                self.search(inner, half, in_fields=False)
        for key, member in self._members_of(obj):
            if type(member) not in _LEAVES:
                step = str(key).encode(errors="backslashreplace")
                self.search(name + b"." + step if name and step else name + step, member)
        self._open.remove(id(obj))

    def _members_of(self, obj: Any) -> Iterable[tuple[object, object]]:
        cls = type(obj)
        if id(obj) in self._tensors:
            return [("", part) for part in self._tensors[id(obj)][1:]]
        if issubclass(cls, type | types.ModuleType | types.FunctionType):
            return ()
        if cls not in (dict, list, tuple) and (members := _adapters.members(obj)) is not None:
            return members.items()
        if issubclass(cls, dict):
            keys = (key if isinstance(key, str | int) else index for index, key in enumerate(obj))
            return zip(keys, dict.values(obj) if cls is dict else obj.values(), strict=False)
        if issubclass(cls, list | tuple):
            return zip(getattr(obj, "_fields", range(len(obj))), obj, strict=False)
        slots = [
            (name, getattr(obj, name, None))
            for base in cls.__mro__
            for name, slot in vars(base).items()
            if type(slot) is types.MemberDescriptorType and "__slots__" in vars(base)
        ]
        is_bare = _native.is_native(obj) and not _native.has_python_half(obj)
        return [*({} if is_bare else getattr(obj, "__dict__", {})).items(), *slots]
