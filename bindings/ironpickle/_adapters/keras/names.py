"""The names that a model's variables have in a file."""

import itertools
from collections.abc import Mapping
from typing import Any

import keras

_COMPILED = "optimizer", "_loss_tracker", "_compile_metrics"


def members(obj: Any) -> Mapping[str, object] | None:
    """Each by the public attribute that holds it, or else by its own name."""
    if isinstance(obj, keras.Layer):
        held = [*obj._trainable_variables, *obj._non_trainable_variables, *obj._layers]
        held += [*obj._seed_generators, *obj._metrics]
        held += [getattr(obj, name, None) for name in _COMPILED]
    elif isinstance(obj, keras.Optimizer | keras.Metric):
        held = list(obj.variables)
    elif isinstance(obj, keras.random.SeedGenerator):
        held = [obj.state]
    else:
        return None
    attributes = {} if isinstance(obj, keras.Optimizer) else attribute_names(obj)
    named: dict[str, object] = {}
    for one in held:
        if one is not None:
            name = attributes.get(id(one), one.name)
            choices = itertools.chain([name], (f"{name}_{n}" for n in itertools.count(1)))
            named[next(choice for choice in choices if choice not in named)] = one
    return named


def attribute_names(obj: object) -> dict[int, str]:
    """By the identity of what they hold, directly or in a list or a dict."""
    own = vars(obj) | vars(obj).get("_modules", {})  # torch keeps a layer's layers there.
    public = {name: value for name, value in own.items() if not name.startswith("_")}
    names: dict[int, str] = {}
    for name, value in public.items():
        if isinstance(value, list | tuple | dict):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            names |= {id(item): f"{name}.{key}" for key, item in items}
    return names | {id(value): name for name, value in public.items()}
