"""The public `loads`. It needs little of this package, so a plain value loads without the rest."""

from typing import Any

from ironpickle import _native
from ironpickle._base import envelope
from ironpickle._base.stored_names import public


def _loads(
    data: Any, /, *, prefer_local_plugins: bool = False, device: str | None = None, **options: Any
) -> Any:
    """Like `pickle.loads`, with the same options, and with one copy fewer. It runs carried code.

    With `prefer_local_plugins`, objects load into the build of their plugin that `load_plugin`
    last loaded, if there is one, and the carried build does not run. `device`, such as "cpu", takes
    every framework's tensors there.
    """
    return _native.upcalls.loads(data, prefer_local_plugins, device, options)


# It answers the usual call with no Python frame, and gives any other to `_loads`.
loads = public(_native.fast_loads(_loads, envelope.prefix(5), envelope.SUFFIX))
