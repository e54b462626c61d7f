"""Notices that a framework is in a version that its adapter does not know.

An adapter needs some of its framework's private names, and any release may change those. No list
of version numbers could keep up with that, so the use itself is the check. It has failed if an
adapter's own line cannot find a module, an attribute or a key, or makes a call that does not fit.
What the framework's code or the user's raises is not taken for that, nor is a `raise` of ours.

A save then begins again, and leaves that framework's objects to its own pickling. A load is
refused.
"""

import dis
import sys
from types import TracebackType

from ironpickle._base.errors import IncompatibleError, SaveError

SYMPTOMS = AttributeError, ImportError, LookupError, TypeError
_ADAPTERS = "ironpickle._adapters."


class UnknownVersionError(SaveError, IncompatibleError):
    """`adapter` is the name of the one that has failed."""

    adapter = ""


def diagnose(error: Exception, adapter: str) -> None:
    """Raises UnknownVersionError if that is what one of the `SYMPTOMS` means."""
    if isinstance(error, ModuleNotFoundError) and "." not in str(error.name):
        return  # The framework is not installed.
    if not _arose_in_adapter(error.__traceback__):
        return
    version = getattr(sys.modules.get(adapter), "__version__", "here")
    reason = str(error).partition("\n")[0].partition(" (")[0].rstrip(".")
    unknown = UnknownVersionError(
        f"ironpickle does not know the insides of {adapter} {version} ({type(error).__name__}: "
        f"{reason}). Upgrade ironpickle, or use a version of {adapter} that its manual lists."
    )
    unknown.adapter = adapter
    raise unknown from error


def _arose_in_adapter(step: TracebackType | None) -> bool:
    found = False
    while step and step.tb_frame.f_code.co_name != "__getattr__":
        frame = step.tb_frame
        is_meant = dis.opname[frame.f_code.co_code[step.tb_lasti]] == "RAISE_VARARGS"
        found = not is_meant and str(frame.f_globals.get("__name__")).startswith(_ADAPTERS)
        step = step.tb_next
    return found
