"""Programs, in Paddle's own format: those of `load_inference_model`, and of `paddle.jit.load`."""

import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import paddle
from paddle.base import core, framework, unique_name
from paddle.jit.pir_translated_layer import _PirProgramHolder
from paddle.static.pir_io import get_pir_parameters

from ironpickle._adapters.paddle import dense, namesakes, operators, scopes
from ironpickle._base.envelope import Call
from ironpickle._base.errors import SaveError
from ironpickle._base.rebuilders import made, rebuilder, then
from ironpickle._reducing.session import Session

# An operation's place in the program's outermost block, and the number of one of its results.
_Position = tuple[int, int]
# Only Paddle 3.0 has no default for the version of its format.
_FORMAT = (1,) if paddle.__version__.startswith("3.0.") else ()
_VALUE_LISTS = "_input_vars", "_output_vars", "_parameter_vars"
# The operations that read or write a variable of the scope, with the attribute that names it.
_NAMED_BY = {
    "builtin.parameter": "parameter_name",
    "builtin.set_parameter": "parameter_name",
    "builtin.shadow_output": "output_name",
    "pd_op.data": "name",
}


def reduce_program(program: paddle.pir.Program, session: Session) -> Any:
    """Its parameters are not in it, but in the current scope, by name."""
    parameters = {}
    for name in (value.name for values in get_pir_parameters(program) for value in values):
        variable = paddle.static.global_scope().find_var(name)
        if variable is None or not variable.get_tensor()._is_initialized():
            raise SaveError(
                f"cannot save a Paddle program, because its parameter {name} is not in the current "
                "scope. Save it under the scope_guard that loaded it, run its startup program "
                "first, or send the layer that it came from."
            )
        with dense.dynamic_mode():
            parameters[name] = dense.unallocated(paddle.float32, [], name)
        parameters[name].get_tensor()._share_data_with(variable.get_tensor())
    identities = scopes.identities_of(name for _, _, name in _variables_in(program))
    reduced = made("paddle.program", _text_of(program, session), parameters, identities)
    attributes = vars(program).copy()
    if (
        "lr_var" in attributes
    ):  # The executor writes a schedule's rate to the variable of this name.
        attributes["lr_name"] = Call(getattr, attributes["lr_var"], "name")
    return then(reduced, "attributes", attributes)


@rebuilder("paddle.program")
def _rebuild_program(
    text: bytes, parameters: dict[str, paddle.Tensor], identities: dict[str, str] | None = None
) -> paddle.pir.Program:
    """Older data has no identities, and its parameters replace any of the same name."""
    operators.require(operators.used_in(text))
    program = paddle.pir.Program()
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        Path(file.name).write_bytes(text)
        core.deserialize_pir_program(file.name, program, *_FORMAT)
    expected = {name for _, _, name in _variables_in(paddle.static.default_startup_program())}
    names = scopes.local_names(identities or {}, expected)
    # Optimizers count in the first. Static layers count in the second, which Paddle 2 has left.
    for generator in (unique_name.generator, framework.default_main_program()._name_generator):
        namesakes.reserve(names.values(), generator)
    for operation, attribute, name in _variables_in(program):
        operation.set_str_attr(attribute, names.get(name, name))
    for name, tensor in parameters.items():
        variable = paddle.static.global_scope().var(names.get(name, name))
        variable.get_tensor()._share_data_with(tensor.get_tensor())
    return program


def _variables_in(program: paddle.pir.Program) -> Iterator[tuple[Any, str, str]]:
    """Each operation that names a variable of the scope, with its attribute and that name."""
    waiting = [program.global_block()]
    while waiting:
        for operation in waiting.pop().ops:
            waiting += operation.blocks()
            attribute = _NAMED_BY.get(operation.name())
            values = operation.results() or operation.operands_source()
            # The others are feeds and results, whose names are the user's to pass.
            if attribute and (attribute == "parameter_name" or values[0].persistable):
                yield operation, attribute, operation.str_attr(attribute)


def _text_of(program: paddle.pir.Program, session: Session) -> bytes:
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        core.serialize_pir_program(program, file.name, *_FORMAT)
        text = Path(file.name).read_bytes()
    session.manifest.add_operators(operators.used_in(text))
    return text


def reduce_value(value: paddle.pir.Value, session: Session) -> Any:
    """Such as a fetch target."""
    program = value.block.program
    return made("paddle.value", program, _position_of(value, program))


def _position_of(value: paddle.pir.Value, program: paddle.pir.Program) -> _Position:
    for index, operation in enumerate(program.global_block().ops):
        for number, result in enumerate(operation.results()):
            if result.is_same(value):
                return index, number
    raise SaveError(
        "cannot save a Paddle value from inside a branch or a loop. Send that operation's result."
    )


@rebuilder("paddle.value")
def _value_at(program: paddle.pir.Program, position: _Position) -> paddle.pir.Value:
    value = program.global_block().ops[position[0]].result(position[1])
    weakref.finalize(value, id, program)  # A value is a bare pointer into its program.
    return value


def reduce_holder(holder: _PirProgramHolder, session: Session) -> Any:
    """One method of a `TranslatedLayer`. The layer has the parameters."""
    state = vars(holder).copy()
    program = state.pop("_infer_program")
    positions = {
        name: [_position_of(value, program) for value in state.pop(name)] for name in _VALUE_LISTS
    }
    return made("paddle.holder", _text_of(program, session), positions, state)


@rebuilder("paddle.holder")
def _rebuild_holder(
    text: bytes, positions: dict[str, list[_Position]], state: dict[str, Any]
) -> _PirProgramHolder:
    holder = object.__new__(_PirProgramHolder)
    program = _rebuild_program(text, {})
    values = {name: [_value_at(program, at) for at in each] for name, each in positions.items()}
    vars(holder).update(state, _infer_program=program, **values)
    return holder


def refuse_legacy(obj: object, session: Session) -> Any:
    raise SaveError(
        f"cannot save a {type(obj).__name__} in the format of Paddle 2. Send the files that it was "
        "loaded from, or export the model again with Paddle 3."
    )
