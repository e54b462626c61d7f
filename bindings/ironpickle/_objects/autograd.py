"""One call of a layer, as a node of a framework's graph. It gives the right gradient, or raises.

The layer gets contiguous copies of the framework's tensors, and the framework gets copies of the
results. So a `forward` may write to its input, or return a buffer that it uses again.

A `forward` may also keep something for its `backward`, in a member that nobody has declared. If the
layer has been called again since, as when it is used twice in one graph, that belongs to the wrong
call. The same may be so if a member or a keyword has changed in any other way. So `forward` then
runs once more. Equal outputs show that it has kept the same again, and that no setting has changed.
What else that run changes, such as running statistics, is put back.
"""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ironpickle import _native
from ironpickle._base import adapters
from ironpickle._base.errors import Error
from ironpickle._base.lazy_numpy import Array, if_imported, numpy
from ironpickle._objects.binding import REMEDY, Binding
from ironpickle._objects.layer_arrays import (
    Member,
    checksum_of,
    describe,
    is_floating,
    members_of,
)
from ironpickle._objects.rewind import Rewind


class Call:
    """The framework's function takes `tensors`: the inputs that are tensors, then the parameters.

    Only `forward` and `backward` see those, so the call keeps none of the graph alive.
    """

    def __init__(self, binding: Binding, keywords: dict[str, Any], is_recording: bool) -> None:
        self._binding, self.title, self._is_recording = binding, binding.title, is_recording
        self._keywords = {name: self._constant(name, one) for name, one in keywords.items()}

    def tensors_for(self, inputs: Sequence[Any]) -> list[Any]:
        binding = self._binding
        self._members, self._layers = binding.follow()
        self._positions = [at for at, one in enumerate(inputs) if isinstance(one, binding.Tensor)]
        self._others = [
            None if at in self._positions else _copy(self._constant(f"input {at}", one))
            for at, one in enumerate(inputs)
        ]
        # By their first names.
        parameters: dict[str, Any] = {}
        self._stand_ins: dict[str, Array] = {}
        used: dict[int, Any] = {}
        for name, own in binding.shared.items():
            tensor = binding.in_use(name)
            if id(own) in used:
                if used[id(own)] is not tensor:
                    raise Error(f"{name!r} is tied in {self.title}. Replace all of its names.")
                continue
            used[id(own)] = tensor
            if tensor is not own and name in self._members:
                self._stand_ins[name] = binding.values_for(name, tensor, self._members[name].array)
            if name not in binding.buffer_names:
                parameters[name] = tensor
        self._names = list(parameters)
        tensors = [*(inputs[at] for at in self._positions), *parameters.values()]
        self.needed = [self._is_recording and binding.needs_gradient(one) for one in tensors]
        binding.note_values(is_inference=not any(self.needed))
        return tensors

    def saved(self, tensors: Sequence[Any]) -> Sequence[Any]:
        """What `backward` must be given again."""
        return tensors[: len(self._positions)]

    def forward(self, tensors: Sequence[Any]) -> tuple[Any, ...]:
        """The outputs that are not None."""
        binding, has_graph = self._binding, any(self.needed)
        inputs = self._inputs(self.saved(tensors))
        members, self._members = self._members, {}
        # Calls that need no gradient may run side by side.
        lock = binding.memory.lock if has_graph or self._stand_ins else contextlib.nullcontext()
        with lock, binding.standing_in(self._stand_ins, members):
            result, self._hooked = self._run_forward(inputs)
            outputs = [_copy(one) for one in _items(result)]
            self._kind = type(result) if isinstance(result, tuple) else None
            self._floating = [None if one is None else is_floating(one) for one in outputs]
            if binding.buffer_names or has_graph:
                members, self._layers = binding.follow()
            if has_graph:
                self._latest, self._state = (
                    _native.LatestCall(self._layers),
                    self._state_in(members),
                )
                self._was_training = _native.is_training(binding.layer)
                self._before, self._outputs = self._checksums(inputs, members), _checksums(outputs)
            elif self._is_recording and not (self._names or binding.is_chosen):
                self._probe(inputs, outputs)
        return tuple(binding.tensor_on(one) for one in outputs if one is not None)

    def constants_in(self, outputs: Sequence[Any]) -> list[Any]:
        """The outputs that have no gradient."""
        floating = [one for one in self._floating if one is not None]
        return [one for one, has_one in zip(outputs, floating, strict=True) if not has_one]

    def result_of(self, outputs: Sequence[Any]) -> Any:
        """As the layer has returned it."""
        rest = iter(outputs)
        items = [None if one is None else next(rest) for one in self._floating]
        return items[0] if self._kind is None else getattr(self._kind, "_make", tuple)(items)

    def backward(self, saved: Sequence[Any], gradients: Sequence[Any], keeps_graph: bool) -> Any:
        """The gradient of each of the tensors, or None where it needs none."""
        binding = self._binding
        _native.require_backward(binding.layer)
        self._require_first_order(keeps_graph)
        inputs = self._inputs(saved)
        constants = {id(one) for one in self.constants_in(gradients)}
        given = [None if id(one) in constants else _copy(self._values(one)) for one in gradients]
        has_rows = any(one is not None and one.size for one in given)
        with binding.memory.lock:
            members = binding.follow()[0]
            with binding.standing_in(self._stand_ins, members):
                self._require_unchanged(inputs, members)
                is_latest = self._latest.is_latest() and self._state == self._state_in(members)
                with contextlib.nullcontext() if is_latest else self._run_again(inputs, members):
                    result, by_place = self._run_backward(inputs, self.result_of(given))
                    found = [
                        *self._of_inputs(inputs, result),
                        *self._of_parameters(members, by_place, has_rows),
                    ]
        return tuple(None if one is None else binding.tensor_on(one) for one in found)

    def _constant(self, name: str, value: Any) -> Any:
        """An argument that is no node of the graph, so it must not hide one."""
        binding = self._binding
        for one in _leaves_of(value) if self._is_recording else ():
            if isinstance(one, binding.Tensor) and binding.needs_gradient(one):
                raise Error(
                    f"{name} of {self.title} would get no gradient. Pass each tensor that needs "
                    "one as a positional argument of its own, or detach it."
                )
        return self._values(value).copy() if isinstance(value, binding.Tensor) else value

    def _values(self, tensor: Any) -> Array:
        values = adapters.values_of(tensor) if self._binding.is_on_cpu(tensor) else None
        if values is None:
            raise Error(f"{self.title} runs on the CPU, and on real values. Pass it x.cpu().")
        return values  # type: ignore[no-any-return]

    def _inputs(self, tensors: Sequence[Any]) -> list[Array | None]:
        inputs = list(self._others)
        for at, tensor in zip(self._positions, tensors, strict=True):
            inputs[at] = self._values(tensor)
        return inputs

    def _run_forward(self, inputs: list[Array | None]) -> tuple[Any, str]:
        return _native.watched_call(self._binding.layer, tuple(map(_copy, inputs)), self._keywords)

    def _run_backward(
        self, inputs: list[Array | None], gradient: Any
    ) -> tuple[Any, list[tuple[Any, Array]]]:
        method = self._binding.layer.backward
        work = functools.partial(method, *map(_copy, inputs), gradient, **self._keywords)
        return _native.collect_gradients(work)

    def _checksums(self, inputs: list[Array | None], members: dict[str, Member]) -> dict[str, Any]:
        arrays = {f"the input {at}": inputs[at] for at in self._positions}
        arrays |= {f"the parameter {name!r}": members[name].array for name in self._names}
        return {what: checksum_of(one) for what, one in arrays.items()}

    def _summary(self, value: Any) -> object:
        """Of a part of a keyword, which the layer gets as it is."""
        array = self._values(value) if isinstance(value, self._binding.Tensor) else value
        if isinstance(array, if_imported.ndarray) and array.dtype.kind in "biufc":
            return checksum_of(array)
        return repr(value) if isinstance(value, int | float | str) else None

    def _state_in(self, members: dict[str, Member]) -> object:
        """What else `backward` may read."""
        trained = {members[name].place for name in self._names}
        return (
            self._binding.memory.assignment_count,
            {
                name: checksum_of(one.array)
                for name, one in members.items()
                if one.place not in trained
            },
            [self._summary(one) for value in self._keywords.values() for one in _leaves_of(value)],
        )

    def _require_first_order(self, keeps_graph: bool) -> None:
        if keeps_graph:
            raise Error(
                f"the backward of {self.title} cannot be differentiated in its turn. Do not pass "
                "create_graph=True."
            )

    def _require_unchanged(self, inputs: list[Array | None], members: dict[str, Member]) -> None:
        if self._hooked:
            raise Error(
                f"a hook of {self._hooked} has changed its input or its output, which no backward "
                "knows of. Register that hook on the framework's module, or do its work in forward."
            )
        if self._was_training != _native.is_training(self._binding.layer):
            raise Error(
                f"the mode of {self.title} has changed since its forward. Change it after the "
                "backward pass."
            )
        for what, checksum in self._checksums(inputs, members).items():
            if checksum != self._before[what]:
                raise Error(
                    f"{what} of {self.title} has changed since its forward. Change it after the "
                    f"backward pass. {REMEDY if 'parameter' in what else ''}".rstrip()
                )

    @contextlib.contextmanager
    def _run_again(self, inputs: list[Array | None], members: dict[str, Member]) -> Iterator[None]:
        trained = {members[name].place for name in self._names}
        rewind = Rewind(self._binding.layer, members, trained)
        try:
            outputs = [_copy(one) for one in _items(self._run_forward(inputs)[0])]
            rewind.keep_changed()
            if _checksums(outputs) != self._outputs:
                raise Error(
                    f"{self.title} was called again or changed before this backward pass, and its "
                    "forward no longer gives the same result. Change it after the pass. If it is "
                    "random, use one layer for each place, or take the noise as an input."
                )
            yield
        finally:
            rewind.put_back()

    def _of_inputs(self, inputs: list[Array | None], result: Any) -> Iterator[Array | None]:
        given = _items(result)
        if result is not None and len(given) != len(inputs):
            raise Error(
                f"the backward of {self.title} returned {len(given)} gradients for {len(inputs)} "
                "inputs. Return one for each, in a tuple."
            )
        for at, is_needed in zip(self._positions, self.needed, strict=False):
            if is_needed and (result is None or given[at] is None):
                raise Error(
                    f"the backward of {self.title} returned no gradient for the input {at}, "
                    "which needs one. Return it, or detach that input."
                )
            yield self._fitted(f"the input {at}", given[at], inputs[at]) if is_needed else None

    def _of_parameters(
        self, members: dict[str, Member], by_place: list[tuple[Any, Array]], has_rows: bool
    ) -> Iterator[Array | None]:
        self._require_known(members, by_place)
        given: dict[object, list[Array]] = {}
        for place, gradient in by_place:
            given.setdefault(place, []).append(gradient)
        for name, is_needed in zip(self._names, self.needed[len(self._positions) :], strict=True):
            array, place, _ = members[name]
            if is_needed and not has_rows:  # A loop over an empty batch never calls gradient_of.
                given.setdefault(place, [numpy.zeros_like(array)])
            if is_needed and place not in given:
                raise Error(
                    f"the backward of {self.title} gave no gradient for {name!r}. Add to "
                    f"gradient_of(member) there, or just call that if it is zero. {REMEDY}"
                )
            parts = [self._fitted(repr(name), one, array) for one in given.get(place, ())]
            yield functools.reduce(_add, parts) if is_needed else None

    def _require_known(self, members: dict[str, Member], by_place: list[tuple[Any, Array]]) -> None:
        """Unless the user has chosen, what gets a gradient is meant to be trained."""
        known = {members[name].place for name in self._binding.shared if name in members}
        for place, gradient in () if self._binding.is_chosen else by_place:
            if place in known or not gradient.size:
                continue
            if name := next((name for name, one in members.items() if one.place == place), None):
                raise Error(
                    f"the backward of {self.title} gives a gradient for {name!r}, which the "
                    "module does not train: it is a single number, or it came after the wrapping. "
                    f"Wrap the layer again, with parameters={[*self._names, name]}."
                )
            raise Error(
                f"the backward of {self.title} gives a gradient for a {describe(gradient)} that "
                "is not among its fields. Give gradient_of a whole member, and no copy or part of "
                "one. Declare that member, and do not make it const."
            )

    def _probe(self, inputs: list[Array | None], outputs: list[Array | None]) -> None:
        """No pass reaches a first layer with no parameters, so none would show what it lacks."""
        memory = self._binding.memory
        if memory.was_probed:
            return
        zeros = [numpy.zeros_like(one) for one in outputs if one is not None]
        try:
            by_place = self._run_backward(inputs, self.result_of(zeros))[1]
        except Exception as error:
            if str(error).startswith("gradient_of"):
                raise
            by_place = []  # Nobody has asked for a gradient, so it need have no backward.
        self._require_known(members_of(self._binding.layer)[0], by_place)
        memory.was_probed = True

    def _fitted(self, what: str, gradient: Any, like: Any) -> Array:
        array = numpy.asarray(gradient)
        loses_a_part = array.dtype.kind == "c" and like.dtype.kind != "c"
        if array.shape != like.shape or array.dtype.kind not in "fcV" or loses_a_part:
            raise Error(
                f"the backward of {self.title} gave {describe(array)} as the gradient of {what}, "
                f"which is {describe(like)}. Give it that shape, in floating point."
            )
        return array.astype(like.dtype, order="C")


def _items(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def _copy(values: Any) -> Array | None:
    return None if values is None else numpy.array(values, order="C")


def _add(total: Array, part: Array) -> Array:
    total += part
    return total


def _leaves_of(value: Any, depth: int = 0) -> Iterator[Any]:
    if isinstance(value, list | tuple | dict) and depth < 4:
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves_of(item, depth + 1)
    else:
        yield value


def _checksums(arrays: Iterable[Array | None]) -> list[object]:
    return [checksum_of(one) for one in arrays]
