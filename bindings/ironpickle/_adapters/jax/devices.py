"""Where an array lies, as plain data, and the same place in another process.

Unlike the other frameworks, JAX computes wherever its arrays are, and moves those that nobody has
placed. So an array whose devices a receiver lacks is not refused: it arrives whole and unplaced.
"""

from typing import Any

import jax
import numpy
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ironpickle._base.errors import IncompatibleError
from ironpickle._base.rebuilders import made, rebuilder
from ironpickle._reducing.session import Session


def place_of(array: Any) -> dict[str, Any]:
    """Empty for one that nobody has placed."""
    sharding = array.sharding
    if isinstance(sharding, NamedSharding) and isinstance(mesh := sharding.mesh, Mesh):
        return {
            "devices": [*map(_name_of, mesh.devices.flat)],
            "axes": list(mesh.axis_names),
            "sizes": list(mesh.devices.shape),
            "types": [one.name for one in mesh.axis_types],
            "spec": [list(one) if isinstance(one, tuple) else one for one in sharding.spec],
        }
    devices = sharding.device_set
    return {"devices": [*map(_name_of, devices)]} if array.committed and len(devices) == 1 else {}


def find(place: dict[str, Any], wanted: str | None) -> Any:
    """What `device_put` takes. `wanted` is the load's device."""
    if wanted:
        return _required(wanted, "an array is to go on", "Load with device='cpu', or with none.")
    devices = [*map(_named, place.get("devices", ()))]
    if not devices or None in devices:
        return None
    if "axes" not in place:
        return devices[0]
    types = tuple(jax.sharding.AxisType[one] for one in place["types"])
    grid = numpy.array(devices, object).reshape(place["sizes"])
    spec = (tuple(one) if isinstance(one, list) else one for one in place["spec"])
    return NamedSharding(Mesh(grid, tuple(place["axes"]), axis_types=types), PartitionSpec(*spec))


def reduce_device(device: Any, session: Session) -> Any:
    return made("jax.device", _name_of(device))


@rebuilder("jax.device")
def _rebuild_device(name: str) -> Any:
    """A mesh or a sharding holds it, and would mean something else on other devices."""
    remedy = "Make the mesh or the sharding on the receiver, from its own jax.devices()."
    return _required(name, "the data holds", remedy)


def _required(name: str, need: str, remedy: str) -> Any:
    if (device := _named(name)) is None:
        raise IncompatibleError(f"{need} the device {name!r}, which JAX lacks here. {remedy}")
    return device


def _name_of(device: Any) -> str:
    return f"{device.platform}:{device.id}"


def _named(name: str) -> Any:
    platform, _, number = name.replace("cuda", "gpu").partition(":")
    try:
        devices = jax.local_devices(backend=platform)
    except RuntimeError:
        return None
    return next((one for one in devices if number in ("", str(one.id))), None)
