"""Layers, models, losses, metrics and optimizers. What Keras keys by identity is keyed anew."""

import collections
import gc
from typing import Any

import keras

from ironpickle._adapters.keras import backends
from ironpickle._base.errors import IncompatibleError
from ironpickle._base.rebuilders import made, rebuilder, set_attributes, then
from ironpickle._reducing.session import Session

_RELEASE = ".".join(keras.__version__.split(".")[:2])
# The nodes that travel enter themselves there, so that one layer does not bring its whole model.
_NODE_LISTS = "_inbound_nodes", "_outbound_nodes"
_STEP_FUNCTIONS = "train_function", "test_function", "predict_function"
_CONTAINERS = list, set, collections.OrderedDict, dict


def blank(obj: object) -> tuple[Any, Any]:
    return made("keras.blank", type(obj), _RELEASE, backends.NAME)


@rebuilder("keras.blank")
def _rebuild_blank(cls: Any, release: str, backend: str = "tensorflow") -> Any:
    backends.require(backend)
    if release != _RELEASE:
        raise IncompatibleError(
            f"this {cls.__name__} was saved with Keras {release}, and this process has "
            f"{_RELEASE}. Install the same release, or send only the weights."
        )
    obj = _container_of(cls).__new__(cls)
    if issubclass(cls, keras.Operation):
        vars(obj).update({name: [] for name in _NODE_LISTS})
    return obj


def _container_of(cls: type) -> Any:
    return next((base for base in _CONTAINERS if issubclass(cls, base)), object)


def reduce_object(obj: object, session: Session) -> Any:
    if isinstance(obj, keras.Sequential) and "_tracker" in vars(obj):
        session.once(lambda tracker: _config_for(obj), obj._tracker)
    return then(blank(obj), "keras.state", state_of(obj))


def state_of(obj: Any) -> Any:
    """A copy of what `__getstate__` gives, with the attributes fit for another process."""
    backends.before_save(obj)
    state = _method_of(obj, "__getstate__", object.__getstate__)(obj)
    if type(state) is tuple and len(state) == 2 and isinstance(state[0], dict):
        return _portable(obj, state[0]), state[1]
    return _portable(obj, state) if isinstance(state, dict) else state


def _method_of(obj: object, name: str, usual: Any) -> Any:
    """Not torch's, which a layer inherits on that backend, and which knows no slots."""
    found = getattr(type(obj), name, usual)
    return usual if str(getattr(found, "__module__", "")).startswith("torch.") else found


def attributes_in(state: Any) -> dict[str, Any]:
    first = state[0] if type(state) is tuple and state else state
    return first if isinstance(first, dict) else {}


def _portable(obj: object, attributes: dict[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, value in attributes.items() if name not in _NODE_LISTS}
    if not isinstance(obj, keras.Layer):
        return kept
    for name in _STEP_FUNCTIONS:
        if str(getattr(kept.get(name), "__module__", "")).startswith("keras."):
            kept[name] = None  # Keras traces it again when it is next needed.
    # These belong to a `fit` or a trace, and the next one replaces them.
    kept.pop("_eval_epoch_iterator", None)
    for name in kept.keys() & {"_losses", "_losses_override"}:
        kept[name] = [loss for loss in kept[name] if not backends.is_symbolic(loss)]
    if "_loss_ids" in kept:
        kept["_loss_ids"] = set()
    return kept


@rebuilder("keras.state")
def set_state(obj: object, state: Any) -> None:
    nodes = dict(vars(obj))
    _method_of(obj, "__setstate__", set_attributes)(obj, state)
    vars(obj).update({name: nodes[name] for name in _NODE_LISTS if name in nodes})
    backends.after_load(obj)


# What holds a layer's variables and sublayers.


def _config_for(sequential: Any) -> dict[str, Any]:
    """A `Sequential` does not read its tracker's list of layers, which only gathers the graphs
    that it has discarded. Those hold the layers that it has popped."""
    config: dict[str, Any] = sequential._tracker.config
    is_layer, store = config["layers"]
    return config if store is sequential._layers else config | {"layers": (is_layer, [])}


def reduce_tracker(tracker: Any, session: Session) -> Any:
    config = session.once(lambda tracker: tracker.config, tracker)
    stored = {
        name: [one for one in store if tracker.is_in_store(name, one)]
        for name, (_, store) in config.items()
    }
    attributes = vars(tracker) | {"config": config, "stored_ids": None}
    return then(blank(tracker), "keras.tracker", attributes, stored)


@rebuilder("keras.tracker")
def _set_tracker(tracker: Any, attributes: dict[str, Any], stored: dict[str, list[Any]]) -> None:
    ids = {name: set(map(id, store)) for name, store in stored.items()}
    vars(tracker).update(attributes, stored_ids=ids)


def reduce_tracked(container: Any, session: Session) -> Any:
    items = list(container.items() if isinstance(container, dict) else container)
    return then(blank(container), "keras.tracked", vars(container), items)


@rebuilder("keras.tracked")
def _fill_tracked(container: Any, attributes: dict[str, Any], items: list[Any]) -> None:
    """The tracker has these items already, and may not have loaded yet."""
    container.tracker = None
    (container.extend if isinstance(container, list) else container.update)(
        dict(items) if isinstance(container, dict) else items
    )
    vars(container).update(attributes)


def reduce_wrapper(wrapper: Any, session: Session) -> Any:
    """Its own reduction gives a plain dict or tuple, which a checkpoint cannot follow."""
    return type(wrapper), (wrapper.__wrapped__,)


# Optimizers. They know a variable by a key that only this process gives it.


def reduce_optimizer(optimizer: Any, session: Session) -> Any:
    variables = [*getattr(optimizer, "_trainable_variables", ())]
    if getattr(optimizer, "_exclude_from_weight_decay", None) and not optimizer.built:
        # It has these keys, and no reference to their variables yet.
        variables += [one for one in gc.get_objects() if backends.has_key(type(one))]
    keys = {key.here: key for key in map(backends.Key, variables)}
    keys.pop(None, None)

    state = state_of(optimizer)
    tables = [
        (table, [(key, keys.get(key, key)) for key in table])
        for table in attributes_in(state).values()
        if isinstance(table, dict | set) and any(key in keys for key in table)
    ]
    return then(blank(optimizer), "keras.optimizer", state, tables)


@rebuilder("keras.optimizer")
def _set_optimizer(optimizer: Any, state: Any, tables: list[tuple[Any, list[Any]]]) -> None:
    for table, keys in tables:
        if isinstance(table, set):
            table.clear()
            table.update(new for _, new in keys)
            continue
        renamed = {new: table[old] for old, new in keys}
        for old, _ in keys:
            del table[old]  # After `clear`, TensorFlow's wrapper refuses to be checkpointed.
        table.update(renamed)
    set_state(optimizer, state)
