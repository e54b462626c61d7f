"""Compares a message's requirements with what this process has, before any of the message runs.

What counts is whether a module can be found, since another distribution or a checkout may provide
it. Only a distribution's module stops a load this early. The user's own may become importable as
the load goes on, as when a `__setstate__` adds to `sys.path`, so it is reported once it has failed.
"""

import contextlib
import importlib
import importlib.util
import inspect
import re
import sys
import warnings
from collections.abc import Sequence

from ironpickle._base import distributions
from ironpickle._base.errors import LoadError, VersionWarning
from ironpickle._base.mixed_errors import also
from ironpickle._messages import requirements
from ironpickle._messages.requirements import Requirement

_SERIES = re.compile(r"v?(?:(\d+)!)?0*(\d+)(?:\.0*(\d+))?")
_MOST_TEXTS = 1024

# The texts that have passed. Their modules are imported by now, and so cannot go missing.
_met: set[bytes] = set()
_warned: set[tuple[str, str, str]] = set()


def require(text: bytes) -> None:
    """Raises one error for all that is missing, or warns of each other version."""
    if text in _met:
        return
    needed = requirements.parse(text)
    if lacking := _lacking(needed):
        _import_holders_of(lacking, needed)
    check(needed)
    if len(_met) >= _MOST_TEXTS:
        _met.clear()
    _met.add(text)


def check(needed: Sequence[Requirement], advice: str = "") -> None:
    """The same. It imports nothing for a module that has no package around it."""
    if lacking := _lacking(needed):
        absent = [one for one in needed if one in lacking or not is_found(one.module)]
        raise _error(lacking[0].module, _account_of(absent) + advice)
    for one in needed:
        if one.distribution:
            _compare_versions(one)


def missing(error: ModuleNotFoundError, text: bytes) -> Exception:
    """What to raise for an import that has failed during a load."""
    if isinstance(error, LoadError) or type(error).__name__ == "PackageNotFoundError":
        return error
    name, needed = str(error.name), requirements.parse(text)
    holders = [one for one in needed if f"{name}.".startswith(f"{one.module}.")]
    holder = max(holders, key=lambda one: len(one.module), default=None)
    absent = [one for one in needed if not is_found(one.module)]
    start = f"the data needs the module {error.name!r}, which this process cannot import."
    if error.name is None:  # A library has raised it, with advice of its own.
        lines = [f"the data needs a module that this process cannot import: {error}"]
    elif holder is None:
        lines = [f"{start} Install it here. If it is your own, {_carry([name.partition('.')[0]])}"]
    elif holder in absent:
        lines = []
    elif holder.distribution:
        lines = [
            f"{start} The sender has it from {_named(holder)}. Install that here:",
            f"  {requirements.install_line([holder])}",
        ]
    else:
        lines = [f"{start} It belongs to no distribution, so {_carry([holder.module])}"]
    return _error(error.name, "\n".join(filter(None, [*lines, _account_of(absent, bool(lines))])))


def _lacking(needed: Sequence[Requirement]) -> list[Requirement]:
    return [one for one in needed if one.distribution and not is_found(one.module)]


def is_found(module: str) -> bool:
    """In doubt it is, and the load will tell."""
    if module in sys.modules:
        return sys.modules[module] is not None
    try:
        return importlib.util.find_spec(module) is not None
    except ImportError as error:  # From a finder, or from the package around it.
        return "." in module and not f"{module}.".startswith(f"{error.name}.")
    except Exception:
        return True


def _import_holders_of(lacking: list[Requirement], needed: list[Requirement]) -> None:
    """Ray and setuptools have copies of other distributions, which their import makes available."""
    for one in needed:
        here = _installed(one)
        if here and any(here.has_copy_of(other.module.replace(".", "/")) for other in lacking):
            with contextlib.suppress(Exception):
                importlib.import_module(one.module)


def _installed(one: Requirement) -> distributions.Distribution | None:
    provided = distributions.provider_of(one.module)
    return provided[1] if provided else None


def _account_of(absent: Sequence[Requirement], is_sequel: bool = False) -> str:
    lines = []
    if installable := [one for one in absent if one.distribution]:
        names = dict.fromkeys(map(_named, installable))
        what, them = ("distributions", "them") if len(names) > 1 else ("a distribution", "it")
        lines += [
            f"{'It also' if is_sequel else 'the data'} needs {what} that this process lacks: "
            f"{', '.join(names)}. Install {them} here, for {_modules(installable)}:",
            f"  {requirements.install_line(installable)}",
        ]
    if own := [one for one in absent if not one.distribution]:
        lines.append(
            f"{'It also' if is_sequel or lines else 'the data'} needs {_modules(own)}, which this "
            f"process cannot import and no distribution provides. To send "
            f"{'them' if len(own) > 1 else 'it'} along, {_carry([one.module for one in own])}"
        )
    return "\n".join(lines)


def _named(one: Requirement) -> str:
    return f"{one.distribution} {one.version}".rstrip()


def _modules(listed: Sequence[Requirement]) -> str:
    return f"the module{'s' * (len(listed) > 1)} {', '.join(repr(one.module) for one in listed)}"


def _carry(modules: list[str]) -> str:
    advice = f"call ironpickle.carry({', '.join(modules)}) before saving."
    if len(modules) > 1:
        return advice
    return f"{advice} register_pickle_by_value({modules[0]}) sends only what the value uses."


def _error(name: str | None, message: str) -> Exception:
    error = also(LoadError, ModuleNotFoundError)(message)
    error.name = name  # type: ignore[attr-defined]
    return error


def _compare_versions(one: Requirement) -> None:
    here = _installed(one)
    if here is None:
        return
    theirs, ours = map(distributions.normalized, (one.distribution, here.name))
    # tensorflow-cpu counts as tensorflow does. The numbers of an unrelated provider say nothing.
    is_comparable = theirs.partition("-")[0] == ours.partition("-")[0]
    series = _series_of(one.version), _series_of(here.version)
    key = theirs, one.version, here.version
    if is_comparable and all(series) and series[0] != series[1] and key not in _warned:
        message = (
            f"the data was saved with {_named(one)}, and this process has {here.name} "
            f"{here.version}. If it behaves differently, run: {requirements.install_line([one])}"
        )
        warnings.warn(message, VersionWarning, stacklevel=_level_of_user())
        _warned.add(key)  # Only now: while warnings are errors, each load must fail.


def _series_of(version: str) -> tuple[str, ...] | None:
    """Its epoch, and its major and minor numbers."""
    found = _SERIES.match(version)
    return found.groups("0") if found else None


def _level_of_user() -> int:
    level, frame = 0, inspect.currentframe()
    while frame and str(frame.f_globals.get("__package__")).partition(".")[0] == "ironpickle":
        level, frame = level + 1, frame.f_back
    return level
