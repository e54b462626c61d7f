"""Devices, by the names that `paddle.set_device` takes."""

from typing import Any

import paddle

from ironpickle._base.errors import IncompatibleError
from ironpickle._base.rebuilders import Loading, made, rebuilder
from ironpickle._reducing.session import Session
from ironpickle._reducing.steps import Step, followed_by, method

_PINNED = {"gpu_pinned": "CUDAPinnedPlace", "xpu_pinned": "XPUPinnedPlace"}

# In Paddle 3.0, the others do not derive from the first.
CLASSES = [
    getattr(paddle.base.core, f"{kind}Place")
    for kind in ("", "CPU", "CUDA", "CUDAPinned", "XPU", "Custom")
]


def name_of(place: Any) -> str:
    return str(place).removeprefix("Place(").removesuffix(")")


@rebuilder("paddle.place", takes_loading=True)
def find(loading: Loading, saved_on: str) -> Any:
    """The place for what was on that device, which the user may have overridden."""
    name = (loading.device or saved_on).replace("cuda", "gpu")
    if name == "cpu":
        return paddle.CPUPlace()
    # Paddle ends the process if it is asked for a place that does not exist.
    present = [*paddle.device.get_available_device(), *paddle.device.get_available_custom_device()]
    if name in _PINNED and name.replace("_pinned", ":0") in present:
        return getattr(paddle, _PINNED[name])()
    if name in present or f"{name}:0" in present:
        return paddle.device._convert_to_place(name)
    raise IncompatibleError(
        f"the data belongs on {name}, which Paddle lacks in this process. Load with device='cpu', "
        "or set IRONPICKLE_DEVICE=cpu."
    )


def reduce_place(place: Any, session: Session) -> Any:
    name = name_of(place)
    if name.startswith("undefined"):
        return type(place), ()
    function, args = reduced = made("paddle.place", name)
    if type(place) is not CLASSES[0] or issubclass(paddle.CPUPlace, CLASSES[0]):
        return reduced
    return followed_by(
        place, (type(place), ()), [method(place, "set_place", Step(function, *args))]
    )
