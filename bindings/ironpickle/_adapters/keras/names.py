"""The names that a model's variables have in a file."""

import itertools
from collections.abc import Mapping
from typing import Any

import keras


def members(obj: Any) -> Mapping[str, object] | None:
    """Each by the public attribute that holds it, or else by its own name."""
    if isinstance(obj, keras.Layer):
        held = [*obj._trainable_variables, *obj._non_trainable_variables, *obj._layers]
        held += [*obj._seed_generators, *obj._metrics, getattr(obj, "optimizer", None)]
    elif isinstance(obj, keras.Optimizer | keras.Metric):
        held = list(obj.variables)
    elif isinstance(obj, keras.random.SeedGenerator):
        held = [obj.state]
    else:
        return None
    attributes = {id(one): name for name, one in vars(obj).items() if not name.startswith("_")}
    named: dict[str, object] = {}
    for one in held:
        if one is not None:
            name = attributes.get(id(one), one.name)
            choices = itertools.chain([name], (f"{name}_{n}" for n in itertools.count(1)))
            named[next(choice for choice in choices if choice not in named)] = one
    return named
