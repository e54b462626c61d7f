"""Keeps the tensors of a framework's module on the memory of a layer's members.

The module has the layer, and a tensor for each chosen member, under the member's name:

    module.blocks[0].weight      # A Parameter, which an optimizer changes in place,
    layer.blocks[0].weight       # and so changes this vector.

Either side may get new memory: C++ assigns a matrix, a user sets `parameter.data`, or a load builds
the two apart. So before each use, `follow` compares both sides with what it saw last time, takes
the values of the side that has moved, and points the tensor at the layer's memory again. The tensor
stays the same object, and so stays in its optimizer.

An optimizer that steps before that would write to the old memory. So `layer.weight = ...` in Python
is followed at once. Nobody is told if C++ replaces a Tensor, or if an item of a container is
replaced. If the parameter's values have changed too, nothing shows which came last: a conflict.

Until then a tensor is on memory that it keeps alive: see `bindings/native/objects/loans.hpp`.
"""

import abc
import contextlib
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from ironpickle import _native
from ironpickle._base import adapters
from ironpickle._base.errors import Error
from ironpickle._base.lazy_numpy import Array, numpy
from ironpickle._objects import assignments
from ironpickle._objects.chosen_members import Names, choose
from ironpickle._objects.layer import Layer
from ironpickle._objects.layer_arrays import (
    Member,
    can_share,
    checksum_of,
    describe,
    members_of,
    view_of,
)

REMEDY = (
    "If it is not to be trained, wrap the layer with its name in `buffers`, or with `parameters` "
    "that leave it out."
)

# A layer that is wrapped twice has one lock, and each of its parameters one tensor.
_locks: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_parameters: weakref.WeakValueDictionary[object, Any] = weakref.WeakValueDictionary()


class _Memory:
    """What a module knows only in this process."""

    def __init__(self, binding: "Binding") -> None:
        self._kind, self._module = type(binding), weakref.ref(binding.module)
        self.lock = _locks.setdefault(id(binding.layer), threading.RLock())
        # By name: the member's array, and the tensor's view, as they were when they last agreed.
        self.seen: dict[str, tuple[Array, object]] = {}
        # Of the parameters' values, at some time when they agreed.
        self.checksums: dict[str, object] = {}
        self.may_have_stepped = True
        self.was_probed = False
        # To any attribute of the layer or of a descendant.
        self.assignment_count = 0
        self._layers: list[int] = []
        self._watchers: list[assignments.Watchers] = []
        # The attributes that lead to a parameter: "blocks" and "w" for "blocks.0.w".
        self._steps: set[str] = set()

    def watch(self, layers: list[int], parameters: Iterable[str]) -> None:
        if layers != self._layers:
            self._layers, self._watchers = layers, assignments.watch(self, layers, self._watchers)
            self._steps = {step for name in parameters for step in name.split(".")}

    @contextlib.contextmanager
    def assigning(self, name: str) -> Iterator[None]:
        """A thread that `forward` has started must not wait for the lock."""
        self.assignment_count += 1
        module = self._module() if name in self._steps else None
        if module is None or not self.lock.acquire(blocking=False):
            yield
            return
        try:
            with self._kind(module).following_assignment():
                yield
        finally:
            self.lock.release()


class Binding(abc.ABC):
    """It has no state of its own. The module's attributes are file format:

    - `layer`
    - `_shared`: the tensors, by their names.
    - `_buffer_names`: those that are no parameters.
    - `_is_chosen`: whether the user has named the parameters.
    - `_outdated`, in a saved state only: the tensors that may have been saved with older values
      than their members have.
    """

    Tensor: ClassVar[type]

    def __init__(self, module: Any) -> None:
        state = vars(module)
        self.module, self.layer = module, state["layer"]
        self.shared: dict[str, Any] = state["_shared"]
        self.buffer_names: list[str] = state["_buffer_names"]
        self.is_chosen: bool = state["_is_chosen"]
        self.memory: _Memory = state.get("_memory") or state.setdefault("_memory", _Memory(self))
        self.title = type(self.layer).__name__
        self.has_conflict = False

    @abc.abstractmethod
    def tensor_on(self, array: Array) -> Any: ...

    @abc.abstractmethod
    def parameter_on(self, array: Array) -> Any: ...

    @abc.abstractmethod
    def point_at(self, tensor: Any, array: Array) -> None: ...

    @abc.abstractmethod
    def view_of(self, tensor: Any) -> object:
        """Something cheap that changes when the tensor gets other memory."""

    @abc.abstractmethod
    def is_on_cpu(self, tensor: Any) -> bool: ...

    @abc.abstractmethod
    def is_local(self, tensor: Any) -> bool:
        """Whether it is dense, and in main memory."""

    @abc.abstractmethod
    def needs_gradient(self, tensor: Any) -> bool: ...

    @abc.abstractmethod
    def child_of(self, part: Any, name: str) -> Any:
        """The submodule of that name, which is made if there is none."""

    @abc.abstractmethod
    def was_assigned(self, part: Any, name: str) -> bool:
        """Whether the tensor under that name is there to stay, and not only for one call."""

    @classmethod
    def bind(cls, module: Any, layer: Layer, parameters: Names, buffers: Names) -> None:
        """Gives a new module its layer and its tensors."""
        if not isinstance(layer, Layer):
            kind = f"the class {layer.__name__}" if isinstance(layer, type) else repr(type(layer))
            raise TypeError(f"expected an instance of ironpickle.Layer, and got {kind}.")
        members = members_of(layer)[0]
        trained, kept = choose(type(layer).__name__, members, parameters, buffers)
        names = [name for name, one in members.items() if one.place in trained | kept]
        vars(module).update(
            layer=layer,
            _shared={},
            _buffer_names=[name for name in names if members[name].place in kept],
            _is_chosen=parameters is not None,
        )
        binding, made = cls(module), dict[object, Any]()
        for name in names:
            array, place, _ = members[name]
            binding._require_sharing(name, array)
            if place not in made:
                made[place] = binding.tensor_on(array) if place in kept else binding._find(array)
            binding._put(name, made[place])
        binding.follow()

    @classmethod
    def state_of(cls, module: Any, state: dict[str, Any]) -> dict[str, Any]:
        """For `__getstate__`. A module that has come apart is saved as it is."""
        binding = cls(module)
        before = dict(binding.memory.seen)
        try:
            binding.follow()
        except Error:
            if binding.has_conflict:  # A load would keep one side only.
                raise
        saved = {name: value for name, value in state.items() if name != "_memory"}
        # The pickler may have met such a tensor already, in an optimizer.
        outdated = [
            name
            for name, (array, _) in binding.memory.seen.items()
            if name in before and view_of(before[name][0]) != view_of(array)
        ]
        return saved | {"_outdated": outdated} if outdated else saved

    @classmethod
    def after_load(cls, module: Any) -> None:
        """In a cycle the layer may not be whole yet. Its first use then joins the two."""
        with contextlib.suppress(Error):
            cls(module).follow()

    def follow(self) -> tuple[dict[str, Member], list[int]]:
        """Joins what has come apart, and returns the layer's members."""
        with self.memory.lock:
            members, layers = members_of(self.layer)
            self.memory.watch(layers, self._parameter_names())
            self._adopt_assigned(members)
            places: dict[int, tuple[str, object]] = {}
            for name, tensor in self.shared.items():
                member = members.get(name)
                if name in self.buffer_names and (member is None or not member.array.size):
                    continue
                if member is None:
                    raise Error(f"{self.title} no longer has its parameter {name!r}. {REMEDY}")
                first, place = places.setdefault(id(tensor), (name, member.place))
                if first == name:
                    self._join(name, tensor, member.array)
                elif place != member.place:
                    raise Error(
                        f"{first!r} and {name!r} are one tensor in the module, and two arrays in "
                        f"{self.title}. Tie them in the layer, or else wrap it again."
                    )
            vars(self.module).pop("_outdated", None)
            return members, layers

    def settle(self) -> None:
        """Follows, and notes the values, so that what has changed them so far is no conflict."""
        with self.memory.lock:
            self.follow()
            self.note_values()

    def note_values(self, is_inference: bool = False) -> None:
        """Right after `follow`. In a run of calls that need no gradient, only the first pays."""
        memory = self.memory
        if is_inference and not memory.may_have_stepped:
            return
        with memory.lock:
            memory.may_have_stepped = not is_inference
            for name in memory.checksums:
                if name in memory.seen:
                    memory.checksums[name] = checksum_of(memory.seen[name][0])

    @contextlib.contextmanager
    def following_assignment(self) -> Iterator[None]:
        """What is replaced meanwhile is newer than its tensor. Errors wait for the next use."""
        before: dict[str, Member] = {}
        with contextlib.suppress(Error):
            before = members_of(self.layer)[0]
        yield
        with contextlib.suppress(Error):
            for name, member in members_of(self.layer)[0].items():
                if name not in before or view_of(before[name].array) != view_of(member.array):
                    self.memory.checksums.pop(name, None)
            self.follow()

    def in_use(self, name: str) -> Any:
        """What the module has under a name now. A parametrization, for one, computes it."""
        part, last = self._part_for(name)
        table = part._buffers if name in self.buffer_names else part._parameters
        tensor = table[last] if last in table else getattr(part, last, None)
        if not isinstance(tensor, self.Tensor):
            raise Error(f"the module has lost {name!r}, which {self.title} needs. Assign a tensor.")
        return tensor

    def values_for(self, name: str, tensor: Any, array: Array) -> Array:
        """Those of a tensor that is to take the place of a member."""
        values: Array | None = adapters.values_of(tensor) if self.is_local(tensor) else None
        if values is None:
            raise Error(
                f"{name!r} has left the memory of {self.title}, which is dense and on the CPU. "
                "Move it back, and move only the model's other modules."
            )
        if (values.dtype, values.shape) != (array.dtype, array.shape):
            raise Error(
                f"{name!r} is {describe(values)} in the module, and {describe(array)} in "
                f"{self.title}. The layer decides: change it there, and then wrap it again."
            )
        return values

    @contextlib.contextmanager
    def standing_in(self, values: dict[str, Array], members: dict[str, Member]) -> Iterator[None]:
        """Gives the layer these values for a while. Those of buffers get its changes."""
        own = {name: members[name].array.copy() for name in values}
        try:
            for name, array in values.items():
                numpy.copyto(members[name].array, array)
            yield
        finally:
            now = self.follow()[0] if values else members
            for name, array in own.items():
                if name in self.buffer_names and values[name].flags.writeable:
                    numpy.copyto(values[name], now[name].array)
                numpy.copyto(now[name].array, array)

    def refuse_move(self) -> None:
        raise Error(
            f"{self.title} keeps its parameters in its own memory, so they cannot get another "
            "dtype or device, or be shared between processes. Write the layer in that dtype, and "
            "convert or move only the model's other modules."
        )

    def _join(self, name: str, tensor: Any, array: Array) -> None:
        before, view = self.memory.seen.get(name, (None, None))
        layer_has_moved = before is not None and view_of(before) != view_of(array)
        if not layer_has_moved and view == self.view_of(tensor):
            return
        if name in vars(self.module).get("_outdated", ()):
            before, layer_has_moved = array, True
        if before is not None and layer_has_moved:
            is_alike = (before.dtype, before.shape) == (array.dtype, array.shape)
            if not is_alike and name not in self.buffer_names:
                raise Error(
                    f"the parameter {name!r} of {self.title} has gone from {describe(before)} to "
                    f"{describe(array)}. Wrap the layer again, and make a new optimizer. {REMEDY}"
                )
            self._require_sharing(name, array)
            self._require_no_conflict(name, tensor, array)
            self.point_at(tensor, array)
        elif view_of(values := self.values_for(name, tensor, array)) != view_of(array):
            self._require_sharing(name, array)
            numpy.copyto(array, values)
            self.point_at(tensor, array)
        self._joined(name, tensor, array)

    def _joined(self, name: str, tensor: Any, array: Array) -> None:
        self.memory.seen[name] = array, self.view_of(tensor)
        if name not in self.buffer_names:
            _parameters[type(self), view_of(array)] = tensor
            self.memory.checksums[name] = checksum_of(array)

    def _require_no_conflict(self, name: str, tensor: Any, array: Array) -> None:
        noted = self.memory.checksums.get(name)
        if noted is None or not self.is_local(tensor):
            return
        now = checksum_of(adapters.values_of(tensor))
        if now != noted and now != checksum_of(array):
            self.has_conflict = True
            raise Error(
                f"{name!r} has been replaced in {self.title} and changed in its module, as by an "
                "optimizer's step, and nothing shows which came last. Copy the values that you "
                "want to the other side. To avoid this, write into the member, as "
                "Tensor::copy_from does, or call module.state_dict() between the two."
            )

    def _parameter_names(self) -> Iterator[str]:
        return (name for name in self.shared if name not in self.buffer_names)

    def _adopt_assigned(self, members: dict[str, Member]) -> None:
        """After `module.weight = Parameter(...)`. The old one keeps its values, as any would."""
        for name in self.shared:
            part, last = self._part_for(name)
            old = self.shared[name]
            new = (part._buffers if name in self.buffer_names else part._parameters).get(last)
            if new is None or new is old or name not in members:
                continue
            if self.was_assigned(part, last):
                array = members[name].array
                self.values_for(name, new, array)
                self.point_at(old, self.values_for(name, old, array).copy())
                for alias in [one for one, tensor in self.shared.items() if tensor is old]:
                    self._put(alias, new)
                    self.memory.seen.pop(alias, None)

    def _find(self, array: Array) -> Any:
        known = _parameters.get((type(self), view_of(array)))
        values = adapters.values_of(known) if known is not None else None
        is_there = values is not None and view_of(values) == view_of(array)
        return known if is_there else self.parameter_on(array)

    def _require_sharing(self, name: str, array: Array) -> None:
        if not can_share(array):
            raise Error(
                f"{name!r} of {self.title} cannot share its memory: it is empty, read-only or "
                "reversed, or it is a property, or a fixed-size array that may move with its "
                "container. Give it memory of its own, such as a Tensor or a std::vector, or wrap "
                "the layer with `parameters` that leave it out."
            )

    def _part_for(self, name: str) -> tuple[Any, str]:
        *path, last = name.split(".")
        part = self.module
        for step in path:
            part = self.child_of(part, step)
        return part, last

    def _put(self, name: str, tensor: Any) -> None:
        """Not by `setattr`, which refuses a member with a name such as `type` or `bias.0`."""
        part, last = self._part_for(name)
        (part._buffers if name in self.buffer_names else part._parameters)[last] = tensor
        self.shared[name] = tensor


def _is_training(module: Any) -> bool:
    return _native.is_training(module.layer) if "layer" in vars(module) else True


def _set_mode(module: Any, mode: bool) -> None:
    if "layer" in vars(module):
        _native.train(module.layer, bool(mode))


# A module's `training` is its layer's mode.
training = property(_is_training, _set_mode)
