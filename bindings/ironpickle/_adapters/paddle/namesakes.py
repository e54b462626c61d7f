"""Keeps apart tensors that have the same name.

Every process counts out its own names, so two models that meet on a worker may both have a
`linear_0.w_0`. Paddle takes two such tensors for one wherever it looks them up by name: in an
optimizer's state, in a compiled program, and in what `paddle.jit.save` writes.

Renaming one as it arrives would cut it off from all that knows its name: an optimizer's state dict
that comes in a later message, or the set behind an `apply_decay_param_fun`. So tensors keep their
names, and we wrap those places. While one of them runs, the second `linear_0.w_0` in it is
called `linear_0.w_0.namesake1`. Where all names differ, the wrappers change nothing.
"""

import contextlib
import functools
import itertools
import re
import weakref
from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any

import paddle
from paddle.base.dygraph.base import in_to_static_mode
from paddle.incubate.optimizer import ModelAverage
from paddle.jit.dy2static.program_translator import _program_hash
from paddle.jit.pir_translated_layer import PirTranslatedLayer
from paddle.optimizer import Optimizer
from paddle.pir.core import _convert_into_value

try:
    from paddle.jit.pir_dy2static.parameter_recorder import ParametersRecorder
except ImportError:  # Paddle 3.3 has moved it.
    from paddle.jit.dy2static.parameter_recorder import ParametersRecorder

_MARK = ".namesake"
# An optimizer's attributes that hold a function of the user's, of a parameter or of its name.
_CALLBACKS = "_apply_decay_param_fun", "_lr_ratio", "_exclude_from_weight_decay_fn"
# The optimizers that have no namesakes, by their identity and their number of groups at the time.
_cleared: weakref.WeakValueDictionary[tuple[int, int], Optimizer] = weakref.WeakValueDictionary()


@functools.cache
def keep_apart() -> None:
    for cls, method in [
        (Optimizer, "_create_optimization_pass"),
        (ModelAverage, "_add_accumulator"),  # It steps without such a pass.
        (ModelAverage, "_get_accumulator"),
    ]:
        setattr(cls, method, _in_optimizer(getattr(cls, method)))
    ParametersRecorder.get = _in_program(ParametersRecorder.get)
    translated: Any = PirTranslatedLayer
    create = translated._execution_method_creator
    translated._execution_method_creator = staticmethod(lambda *args: _in_inlining(create(*args)))
    # What the public function calls, since the user may have imported that one already.
    save: Any = paddle.jit.save
    for name, cell in zip(save.__code__.co_freevars, save.__closure__ or (), strict=True):
        if name in ("decorated", "func"):  # The second is Paddle 3.0's.
            cell.cell_contents = _in_export(cell.cell_contents)


def reserve(names: Iterable[str], generator: Any) -> None:
    """After "linear_3.w_0", Paddle goes on with "linear_4", or with "linear_3.w_1".

    A tensor alone reserves nothing: a model that is built for a state dict needs the same names.
    """
    for name in names:
        for number in re.finditer(r"_(\d+)(?![^._])", name):
            key = name[: number.start()].removeprefix(generator.prefix)
            generator.ids[key] = max(generator.ids[key], int(number[1]) + 1)


def parameters_of(optimizer: Optimizer) -> list[Any]:
    groups = getattr(optimizer, "_param_groups", None) or ()
    lists = [group["params"] if isinstance(group, dict) else [group] for group in groups]
    return list(itertools.chain.from_iterable(lists))


def _in_optimizer(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def wrapper(optimizer: Any, *args: Any, **options: Any) -> Any:
        key = id(optimizer), len(getattr(optimizer, "_param_groups", None) or ())
        if key in _cleared or not paddle.in_dynamic_mode():
            return method(optimizer, *args, **options)
        aliases = _aliases(parameters_of(optimizer))
        if not aliases:
            _cleared[key] = optimizer
        own = vars(optimizer)
        callbacks = {name: own[name] for name in _CALLBACKS if own.get(name)}
        own.update({name: _with_real_name(function) for name, function in callbacks.items()})
        try:
            with _renamed(aliases):
                return method(optimizer, *args, **options)
        finally:
            own.update(callbacks)

    return wrapper


def _with_real_name(callback: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def wrapper(parameter: Any) -> Any:
        if isinstance(parameter, str):
            return callback(parameter.partition(_MARK)[0])
        with _renamed([(parameter, parameter.name.partition(_MARK)[0])]):
            return callback(parameter)

    return wrapper


def _in_program(get: Callable[..., Any]) -> Callable[..., Any]:
    """The recorder makes a program's parameter for each tensor that a traced function uses."""

    @functools.wraps(get)
    def wrapper(recorder: Any, program: Any, tensor: Any) -> Any:
        values = recorder.tensor2value.get(_program_hash(program), {})
        if id(tensor) in values:
            return get(recorder, program, tensor)
        with _renamed([(tensor, _free_name(tensor.name, {one.name for one in values.values()}))]):
            return get(recorder, program, tensor)

    return wrapper


def _in_inlining(method: Callable[..., Any]) -> Callable[..., Any]:
    """A `TranslatedLayer` copies its program into the traced one, and joins parameters by name."""

    @functools.wraps(method)
    def wrapper(self: Any, *inputs: Any) -> Any:  # Paddle looks for the name `self`.
        if not in_to_static_mode():
            return method(self, *inputs)
        holder = self._program_holder_dict[method.__name__]
        aliases = []
        for value, name in zip(holder.persistable_vars, holder.persistable_names, strict=True):
            attribute = self._persistable_var_name_dict[holder._suffix_varname_dict[name]]
            aliases.append((value, _convert_into_value(getattr(self, attribute)).name))
        with _renamed(aliases):
            return method(self, *inputs)

    return wrapper


def _in_export(save: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(layer: Any, *args: Any, **options: Any) -> Any:
        owner = getattr(layer, "class_instance", layer)
        state = owner.to_static_state_dict() if isinstance(owner, paddle.nn.Layer) else {}
        with _renamed(_aliases(state.values())):
            return save(layer, *args, **options)

    return wrapper


def _aliases(tensors: Iterable[Any]) -> list[tuple[Any, str]]:
    """A name for each tensor whose own belongs to an earlier one."""
    named: dict[str, Any] = {}
    for tensor in {id(one): one for one in tensors}.values():
        named[_free_name(tensor.name, named)] = tensor
    return [(tensor, name) for name, tensor in named.items() if name != tensor.name]


def _free_name(name: str, taken: Container[str]) -> str:
    choices = itertools.chain([name], (f"{name}{_MARK}{n}" for n in itertools.count(1)))
    return next(choice for choice in choices if choice not in taken)


@contextlib.contextmanager
def _renamed(aliases: list[tuple[Any, str]]) -> Iterator[None]:
    before = [(tensor, tensor.name) for tensor, _ in aliases]
    try:
        for tensor, name in aliases:
            tensor.name = name
        yield
    finally:
        for tensor, name in before:
            tensor.name = name
