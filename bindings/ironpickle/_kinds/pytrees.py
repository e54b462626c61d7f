"""What makes a notebook's class a pytree. JAX, torch and flax keep that in tables of their own.

A class that goes by value takes its entries along, as the arguments of the call that registers it.
The receiver makes that call once it has imported the library, which it is not made to do.

Some classes are registered by a base's hook, as equinox's and flax's are. That hook runs on the
receiver's skeleton, which is empty, and JAX lets nobody register a class twice. So the skeleton of
a registered class gets an *outline*: its dataclass fields, and stand-ins for the methods that its
entry names. The real attributes replace those later.

No library lists its entries in public, so this file has the only uses of those tables.
"""

import dataclasses
import functools
import gc
import itertools
import operator
import sys
import types
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from ironpickle import _native
from ironpickle._base import internals, stock
from ironpickle._base.errors import LoadError, VersionWarning
from ironpickle._base.import_hooks import ImportWatcher

# By the module of the table: the function to call, and its arguments after the class.
Entries: TypeAlias = dict[str, tuple[str, tuple[Any, ...], dict[str, Any]]]
# Each own field's type, options and whether it has a default, and each method's name and wrapper.
Outline: TypeAlias = tuple[dict[str, tuple[object, dict[str, Any], bool]], dict[str, Any]]

_JAX = "jax._src.tree_util"
# The last reading of JAX's compiled table, by that one's size.
_compiled: dict[int, dict[type, list[Any]]] = {}
_CONSTANTS = type(None), bool, int, str


def _jax_table(module: Any) -> Any:
    """Since JAX 0.12 there is only the compiled table. It shows the collector each class twice, and
    then that one's two functions, or the names of its fields."""
    if hasattr(module, "_registry"):
        return module._registry
    held = gc.get_referents(module.default_registry)
    if len(held) not in _compiled:
        starts = [
            at for at, one in enumerate(held[:-1]) if one is held[at + 1] and isinstance(one, type)
        ]
        rows = itertools.pairwise([*starts, len(held)])
        _compiled.clear()
        _compiled[len(held)] = {held[start]: held[start + 2 : end] for start, end in rows}
    return _compiled.get(len(held), {})


def _in_jax(module: Any, cls: type) -> Any:
    held = list(_jax_table(module)[cls])
    if (names := _fields_in(module, cls, held)) is not None:
        data, meta = names
        fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
        dropped = [one.name for one in fields if one.init and one.name not in data + meta]
        return "register_dataclass", (data, meta, dropped), {}
    flatten, unflatten = held
    with_keys = _flatten_with_keys_of(cls)
    if type(flatten) is not types.FunctionType:  # What was entered may be one that it calls.
        with_keys = with_keys if with_keys is getattr(cls, "tree_flatten_with_keys", 0) else None
    if with_keys in (None, flatten):
        return "register_pytree_node", (flatten, unflatten), {}
    return "register_pytree_with_keys", (with_keys, unflatten, flatten), {}


def _fields_in(module: Any, cls: type, held: list[Any]) -> tuple[list[str], list[str]] | None:
    """Those with leaves and the others, if the class was registered as a dataclass."""
    if all(type(one) is str for one in held):
        blank = _blank_of(cls)
        for name in held:
            object.__setattr__(blank, name, None)
        count = len(module.default_registry.flatten_one_level(blank)[0])
        return held[:count], held[count:]
    if not getattr(held[0], "__qualname__", "").startswith("register_dataclass."):
        return None
    cells = dict(zip(held[0].__code__.co_freevars, held[0].__closure__, strict=True))
    return list(cells["data_fields"].cell_contents), list(cells["meta_fields"].cell_contents)


@functools.cache
def _blank_of(cls: Any) -> object:
    """It is kept, so that no `__del__` sees it."""
    base: Any = next(one for one in cls.__mro__ if type(vars(one).get("__new__")) is type(len))
    return base.__new__(cls)


class _EnteredError(Exception):
    pass


@functools.cache
def _flatten_with_keys_of(cls: type) -> object:
    """The function that names a node's children, which only JAX's compiled table holds.

    JAX is asked for the keys of a blank instance, and is stopped as it enters that function.
    """

    def stop(frame: types.FrameType, event: str, _: object) -> None:
        if event == "call":
            raise _EnteredError(frame)

    flatten = sys.modules[_JAX].default_registry.flatten_one_level_with_keys
    profiler, found = sys.getprofile(), []
    try:
        blank = _blank_of(cls)
        sys.setprofile(stop)
        flatten(blank)
    except _EnteredError as entered:
        code, held = entered.args[0].f_code, gc.get_referents(entered.args[0])
        if code.co_argcount + code.co_kwonlyargcount == 1:
            found = [
                one for one in held if type(one) is types.FunctionType and one.__code__ is code
            ]
    except Exception:  # It has no blanks, or no function of Python's.
        pass
    finally:
        sys.setprofile(profiler if callable(profiler) else None)
        if not callable(profiler) and profiler is not None:
            profiler.enable()  # It is cProfile's.
    return next(iter(found), None)


def _in_torch(module: Any, cls: type) -> Any:
    node, stored = module.SUPPORTED_NODES[cls], module.SUPPORTED_SERIALIZED_TYPES[cls]
    names = "serialized_type_name", "to_dumpable_context", "from_dumpable_context"
    options = {name: getattr(stored, name) for name in names}
    options["flatten_with_keys_fn"] = node.flatten_with_keys_fn
    return "register_pytree_node", (node.flatten_fn, node.unflatten_fn), options


def _in_flax(module: Any, cls: type) -> Any:
    return "register_serialization_state", tuple(module._STATE_DICT_REGISTRY[cls]), {}


class _Table(NamedTuple):
    of: Callable[[Any], Any]
    entry_of: Callable[[Any, type], Any]


_TABLES = {
    _JAX: _Table(_jax_table, _in_jax),
    "torch.utils._pytree": _Table(operator.attrgetter("SUPPORTED_NODES"), _in_torch),
    "flax.serialization": _Table(operator.attrgetter("_STATE_DICT_REGISTRY"), _in_flax),
}
# Entries that have arrived, for libraries that are not imported yet.
_waiting: dict[str, dict[type, Any]] = {}


def entries_of(cls: type) -> Entries:
    entries = {home: its[cls] for home, its in _waiting.items() if cls in its} if _waiting else {}
    for home, table in _TABLES.items():
        if home in sys.modules and _is_listed(home, cls):
            try:
                entries[home] = table.entry_of(sys.modules[home], cls)
            except (*internals.SYMPTOMS, ValueError) as error:
                warnings.warn(
                    f"ironpickle does not know how this {home} has registered {cls.__qualname__} "
                    f"({error!r}). Register it on the receiver too, or upgrade ironpickle.",
                    VersionWarning,
                    stacklevel=1,
                )
    return entries


def count() -> int:
    """It grows whenever a class is registered."""
    return sum(len(_classes_in(home)) for home in _TABLES)


def _is_listed(home: str, cls: type) -> bool:
    return cls in _classes_in(home)


def _classes_in(home: str) -> Any:
    try:
        return _TABLES[home].of(sys.modules[home]) if home in sys.modules else ()
    except AttributeError:  # It is being imported, or keeps them elsewhere.
        return ()


def register(cls: type, entries: Entries) -> None:
    for home, entry in entries.items():
        is_checked = entry[0] == "register_dataclass" and _is_listed(home, cls)
        if is_checked and _in_jax(sys.modules[home], cls)[1][:2] != entry[1][:2]:
            raise LoadError(
                f"a base of {cls.__qualname__} has registered it as a pytree with other leaves "
                "than on the sender. Register it with a decorator, or in an imported module."
            )
        is_watched = home in _waiting
        _waiting.setdefault(home, {})[cls] = entry
        if home in sys.modules:
            _register_waiting(sys.modules[home])
        elif not is_watched:
            ImportWatcher([home], _register_waiting)


def _register_waiting(module: types.ModuleType) -> None:
    waiting = _waiting[module.__name__]
    while waiting:
        cls, (function, args, keywords) = waiting.popitem()
        if not _is_listed(module.__name__, cls):
            getattr(module, function)(cls, *args, **keywords)


def outline_of(cls: type, entries: Entries) -> Outline:
    own = vars(cls)
    fields = {
        field.name: (_type_of(field), _options_of(field), _has_default(field))
        for field in (dataclasses.fields(cls) if "__dataclass_fields__" in own else ())
        if not _is_inherited(cls, field)
    }
    named = [_function_in(one) for _, args, _ in entries.values() for one in args]
    methods = {
        name: type(one) if isinstance(one, classmethod | staticmethod) else None
        for name, one in own.items()
        if isinstance(function := _function_in(one), types.FunctionType)
        and (function in named or (name == "__init__" and _is_written(function)))
    }
    return fields, methods


def _type_of(field: dataclasses.Field[Any]) -> object:
    """Any other may lead back to the class."""
    kind = field.type
    is_named = isinstance(kind, type) and (
        stock.goes_by_reference(kind) or _native.is_compiled(kind)
    )
    return kind if is_named or type(kind) is str else object


def _options_of(field: dataclasses.Field[Any]) -> dict[str, Any]:
    metadata = {key: one for key, one in field.metadata.items() if type(one) in _CONSTANTS}
    return {"init": field.init, "kw_only": field.kw_only is True, "metadata": metadata}


def _has_default(field: dataclasses.Field[Any]) -> bool:
    return not (field.default is field.default_factory is dataclasses.MISSING)


def _is_inherited(cls: type, field: dataclasses.Field[Any]) -> bool:
    tables = (getattr(base, "__dataclass_fields__", {}) for base in cls.__bases__)
    return any(table.get(field.name) is field for table in tables)


def _is_written(function: types.FunctionType) -> bool:
    return not function.__code__.co_qualname.startswith("__create_fn__.")


def _function_in(held: Any) -> object:
    held = held.func if isinstance(held, functools.partial) else held
    is_wrapper = isinstance(held, types.MethodType | classmethod | staticmethod)
    return held.__func__ if is_wrapper else held


def namespace_for(outline: Outline, made_here: list[type]) -> dict[str, Any]:
    """`made_here` gets the class, once there is one."""
    fields, methods = outline
    namespace: dict[str, Any] = {}
    for name, (annotation, options, has_default) in fields.items():
        namespace.setdefault("__annotations__", {})[name] = annotation
        default: Any = None if has_default else dataclasses.MISSING
        namespace[name] = dataclasses.field(default=default, **options)
    for name, wrapper in methods.items():
        stand_in = _stand_in(name, made_here)
        namespace[name] = wrapper(stand_in) if wrapper else stand_in
    return namespace


def _stand_in(name: str, made_here: list[type]) -> Callable[..., Any]:
    def method(*args: Any, **keywords: Any) -> Any:
        real: Any = _function_in(vars(made_here[0])[name])
        return real(*args, **keywords)

    return method
