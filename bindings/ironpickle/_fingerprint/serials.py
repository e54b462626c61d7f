"""Takes out of a reduction what a process has counted out or drawn at random.

Our reducers give some objects ids, by which a receiver knows them again. A graph has that knowledge
in its shape. torch and Paddle number each hook, and Paddle each layer and tensor, so a model that
is built second would differ from the same one built first.
"""

import re
from typing import Any

from ironpickle._base import rebuilders
from ironpickle._carried import libraries
from ironpickle._fingerprint import compiled
from ironpickle._fingerprint.outline import Outline, unordered
from ironpickle._fingerprint.passes import Pass

# By a rebuilder's name, the place of the id among its arguments, after that name.
_IDS = dict.fromkeys(["alias", "sentinel", "type_parameter", "type_variable"], 1) | dict.fromkeys(
    ["cffi.extern", "cffi.ffi", "cffi.tables"], 2
)
# The arguments of these have tables of hooks, and the next free number for one.
_WITH_HOOKS = {
    *("torch.parametrized", "torch.state", "torch.tensor.state", "paddle.hooks", "paddle.state"),
}
_PADDLES_NAME = re.compile(
    r"(\w+_\d+\.[wb]|\w*(generated_tensor|eager_tmp|learning_rate|_eager_param_base))_\d+(?!\d).*"
)


def without_serials(reduced: tuple[Any, ...], session: Pass) -> tuple[Any, ...]:
    make, args, *rest = reduced
    if make is rebuilders.make:
        args = _arguments(args, session)
    elif make is rebuilders.finish:
        args = args[0], _arguments(args[1], session)
    if len(rest) == 4 and rest[3] is rebuilders.finish:
        rest[0] = _arguments(rest[0], session)
    return make, args, *rest


def _arguments(args: tuple[Any, ...], session: Pass) -> tuple[Any, ...]:
    name = args[0]
    if name in _IDS:
        return *args[: _IDS[name]], *args[_IDS[name] + 1 :]
    if name == "library.open":
        return name, compiled.of_library(libraries.by_digest[args[1]], session.modules)
    if name == "library.find":
        return *args, compiled.of_installed(args[1], session.modules)
    if name in ("paddle.tensor", "paddle.subclass") and _PADDLES_NAME.fullmatch(args[-1]["name"]):
        _note_counted(args[-1]["name"], session)
    if name == "paddle.state" and isinstance(args[1], dict) and "_full_name" in args[1]:
        _note_counted(args[1]["_full_name"], session)
    if name == "paddle.state" and isinstance(args[1], dict) and args[1].get("helper"):
        _note_counted(args[1]["helper"].name, session)
    if name == "keras.optimizer":  # Its tables have TensorFlow's ids of the variables as keys.
        pairs = [pair for _, its in args[2] for pair in its if pair[0] is not pair[1]]
        for key, _ in pairs:
            _note_counted(key, session)
        return *args[:2], unordered(pairs)
    if name in _WITH_HOOKS:
        return tuple(_with_tokens(one, session) for one in args if type(one) is not int)
    return args


def _note_counted(name: str, session: Pass) -> None:
    """An optimizer or the user's own set may know a tensor by its name. So the next pass replaces
    that name in the whole value."""
    session.counted.setdefault(name, Outline(b"counted", [re.sub(r"_\d+(?![^._@])", "_#", name)]))


def _with_tokens(attributes: Any, session: Pass) -> Any:
    if type(attributes) is not dict:
        return attributes

    def renumbered(name: object, one: Any) -> object:
        if name == "_hook_id":
            return session.tokens["hook", one]
        if "_hooks" in str(name) and isinstance(one, dict):
            keys = (session.tokens["hook", key] if type(key) is int else key for key in one)
            return tuple(zip(keys, one.values(), strict=True))
        return one

    # A load sets the tables of hooks first, so the order of these attributes cannot count.
    names = sorted(attributes.keys() - {"_hooks_ref"}, key=str)
    return {name: renumbered(name, attributes[name]) for name in names}
