"""Arrays and random keys. On the CPU, neither a save nor a load copies their memory."""

import contextlib
from typing import Any

import jax
import ml_dtypes
import numpy
from jax.extend.core.primitives import convert_element_type_p
from numpy.typing import NDArray

from ironpickle._adapters.jax import devices
from ironpickle._base.errors import CorruptError, SaveError
from ironpickle._base.rebuilders import Loading, made, rebuilder
from ironpickle._reducing.session import Session, Weight


def is_array_class(cls: type) -> bool:
    """JAX exports neither of the two, and an abstract `jax.Array` would admit tracers."""
    return cls.__name__ in ("ArrayImpl", "PRNGKeyArray")


def values_of(array: Any) -> NDArray[Any] | None:
    """Read-only. Those of a key are its data."""
    if not is_array_class(type(array)):
        return None
    if array.is_deleted():
        raise SaveError(
            "cannot save a JAX array that has been deleted, as by donate_argnums. Send the result "
            "of the call that it was donated to."
        )
    if not (array.is_fully_addressable or array.is_fully_replicated):
        raise SaveError(
            "cannot save a JAX array whose parts are in other processes. Send what "
            "jax.experimental.multihost_utils.process_allgather gives."
        )
    with jax.ensure_compile_time_eval():
        values = numpy.asarray(jax.random.key_data(array) if is_key(array) else array).view()
    values.flags.writeable = False
    return values


def is_key(array: Any) -> bool:
    return bool(jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key))


def details_of(array: Any) -> dict[str, Any]:
    """What its values do not tell."""
    details = devices.place_of(array)
    if is_key(array):
        details["key"] = str(jax.random.key_impl(array))
    elif array.weak_type:
        details["weak"] = True
    return details


def reduce_array(array: Any, session: Session) -> Any:
    values, details = session.once(_split, array)
    return made("jax.tensor", Weight(values), details)


def _split(array: Any) -> list[Any]:
    values: Any = values_of(array)
    details = details_of(array)
    if not Weight.can_have(values.dtype):
        values, details["dtype"] = values.view(f"u{values.itemsize}"), values.dtype.name
    return [values, details]


@rebuilder("jax.tensor", takes_loading=True)
def _rebuild(loading: Loading, values: NDArray[Any], details: dict[str, Any]) -> Any:
    """Files call this without trust."""
    try:
        if "dtype" in details:
            narrow = numpy.dtype(getattr(ml_dtypes, details["dtype"]))
            if narrow.itemsize != values.itemsize:
                raise ValueError(f"{values.dtype} values are not {narrow}")
            values = values.view(narrow)
        return from_values(values, details, loading.device)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise CorruptError(
            f"what was stored is no JAX array ({type(error).__name__}: {reason}). Save it again."
        ) from error


def from_values(values: NDArray[Any], details: dict[str, Any], device: str | None = None) -> Any:
    """It may take over the memory. Without `jax_enable_x64`, JAX would cut wide numbers short."""
    place = devices.find(details, device)
    is_cut = jax.dtypes.canonicalize_dtype(values.dtype) != values.dtype
    with jax.ensure_compile_time_eval(), _with_x64() if is_cut else contextlib.nullcontext():
        if "weak" in details:
            # JAX's own pickling assigns the `aval`, after which jit takes others for weak too.
            options = {"new_dtype": values.dtype, "weak_type": True, "sharding": None}
            return jax.device_put(
                convert_element_type_p.bind(jax.device_put(values), **options), place
            )
        array = jax.device_put(values, place, may_alias=True)
        return jax.random.wrap_key_data(array, impl=details["key"]) if "key" in details else array


def _with_x64() -> Any:
    return (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True)


def refuse_tracer(tracer: object, session: Session) -> Any:
    raise SaveError(
        "cannot save a JAX tracer: inside jit, grad or vmap an array has no values. Return it "
        "from the transformed function, and save that result."
    )
