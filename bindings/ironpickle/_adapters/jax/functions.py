"""What `jit`, `custom_vjp` and the like make of a function. The receiver traces it again."""

import operator
import sys
from typing import Any

import jax

from ironpickle._base import stock
from ironpickle._base.errors import SaveError
from ironpickle._base.rebuilders import then
from ironpickle._reducing.dispatch import Reducer
from ironpickle._reducing.session import Session

# By class name, since JAX exports few of these classes.
_WRAPPERS = "PjitFunction", "custom_jvp", "custom_vjp", "ufunc"
_TRACED = "Send the function that it was made from, or the bytes of jax.export."
_REFUSED = "Compiled", "Jaxpr", "LoadedExecutable", "Lowered"


def reducer_for(cls: type) -> Reducer | None:
    if cls.__name__ in _WRAPPERS:
        return _reduce_wrapper
    return _refuse if cls.__name__ in _REFUSED else None


def _reduce_wrapper(wrapper: Any, session: Session) -> Any:
    """A module's own, such as `jax.nn.relu`, stays itself: pytrees compare it by identity."""
    own = vars(wrapper)
    name, home = own.get("__qualname__") or own.get("__name__"), own.get("__module__")
    if home is None and getattr(jax.numpy, str(name), None) is wrapper:
        return operator.attrgetter(str(name)), (jax.numpy,)
    is_named = "__qualname__" in own and home in sys.modules and stock.is_named(wrapper)
    if is_named and session.is_imported(home):
        return operator.attrgetter(name), (sys.modules[home],)
    if not isinstance(wrapper, jax.custom_vjp):
        return NotImplemented
    return then((object.__new__, (type(wrapper),)), "attributes", own)  # Its own wants arguments.


def _refuse(obj: object, session: Session) -> Any:
    raise SaveError(f"cannot save JAX's {type(obj).__name__}, which a trace has made. {_TRACED}")
