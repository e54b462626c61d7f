"""Subclasses of `msgspec.Struct`, whose compiled metaclass fixes their fields as it makes them.

It also keeps `__post_init__` and the default factories where no later message could replace them.
So it is given stand-ins, which call what the class has among its attributes at the time.
"""

import gc
import sys
import types
import typing
from typing import Any, NamedTuple

from ironpickle._base import stock
from ironpickle._base.errors import OptionalStep
from ironpickle._definitions.annotations import names_of

_FACTORIES = "__struct_factories__"
_CASES = "lower", "upper", "camel", "pascal", "kebab"
_OPTIONS = (
    *("frozen", "eq", "order", "array_like", "gc", "weakref", "dict", "cache_hash", "tag"),
    *("tag_field", "omit_defaults", "repr_omit_defaults", "forbid_unknown_fields"),
)


class _LatestFactory(NamedTuple):
    owner: list[type]
    field: str

    def __call__(self) -> object:
        return vars(self.owner[0])[_FACTORIES][self.field]()


def is_struct(cls: type) -> bool:
    if type(cls) is type or (msgspec := sys.modules.get("msgspec")) is None:
        return False
    return isinstance(cls, type(msgspec.Struct))


def _own_fields(cls: Any) -> dict[str, dict[str, Any]]:
    """For each, the keywords of `msgspec.field`."""
    msgspec = sys.modules["msgspec"]
    names = cls.__struct_fields__
    encoded = dict(zip(names, cls.__struct_encode_fields__, strict=True))
    fields = {name: {"name": encoded[name]} for name in names_of(cls) if name in encoded}
    for name, default in zip(reversed(names), reversed(cls.__struct_defaults__), strict=False):
        if name in fields and default is not msgspec.NODEFAULT:
            is_factory = type(default) is msgspec._core.Factory
            fields[name] |= (
                {"default_factory": default.factory} if is_factory else {"default": default}
            )
    return fields


def _goes_by_value(factory: Any) -> bool:
    return not (
        isinstance(factory, types.BuiltinFunctionType)
        or (isinstance(factory, type | types.FunctionType) and stock.goes_by_reference(factory))
    )


def hidden_attributes(cls: Any) -> dict[str, Any]:
    """What travels as its attributes, in addition to its own or in their place."""
    factories = vars(cls).get(_FACTORIES) or {
        name: field["default_factory"]
        for name, field in _own_fields(cls).items()
        if "default_factory" in field and _goes_by_value(field["default_factory"])
    }
    hidden: dict[str, Any] = {_FACTORIES: factories} if factories else {}
    # msgspec would look for the names in a quoted annotation in the receiver's own `__main__`.
    with OptionalStep():
        hints = typing.get_type_hints(cls, include_extras=True)
        if (annotations := {name: hints[name] for name in cls.__annotations__}) and (
            annotations != cls.__annotations__
        ):
            hidden["__annotations__"] = annotations
    return hidden


def layout_of(cls: Any) -> tuple[dict[str, Any], dict[str, Any], bool]:
    """Its fields, its keywords, and whether it has a `__post_init__` of its own."""
    fields, config = _own_fields(cls), cls.__struct_config__
    for field in fields.values():
        if "default_factory" in field and _goes_by_value(field["default_factory"]):
            field["default_factory"] = None
    keywords = {name: getattr(config, name) for name in _OPTIONS if hasattr(config, name)}
    keywords["kw_only"] = not fields.keys() <= set(cls.__match_args__)
    keywords["tag"] = False if config.tag is None else config.tag
    return fields, keywords | _rules_of(cls), "__post_init__" in vars(cls)


def _rules_of(cls: Any) -> dict[str, Any]:
    """`tag` and `rename` as they were given, for subclasses. Only the collector can see them."""
    rules, tag = {}, cls.__struct_config__.tag
    with OptionalStep():
        held = gc.get_referents(cls)
        start = max(i for i, one in enumerate(held) if one is cls.__struct_encode_fields__) + 1
        post_init = getattr(cls, "__post_init__", None)
        # After those two come its `__post_init__`, and its own attributes.
        given = [
            one
            for one in held[start : start + 2]
            if (isinstance(one, str | int) or callable(one))
            and one not in (False, post_init, _post_init)
        ]
        name = cls.__qualname__.rpartition("<locals>.")[2]
        if given and (
            given[0] is True or (given[0](name) if callable(given[0]) else given[0]) == tag
        ):
            rules["tag"] = given.pop(0)
        if given and (callable(given[0]) or given[0] in _CASES):
            rules["rename"] = given[0]
    return rules


def _post_init(self: Any) -> None:
    self.__post_init__()


def namespace_for(
    fields: dict[str, Any], has_post_init: bool, owner: list[type]
) -> dict[str, object]:
    """The class must be put in `owner` once it is made."""
    import msgspec

    namespace: dict[str, object] = {"__annotations__": dict.fromkeys(fields, Any)}
    for name, field in fields.items():
        if "default_factory" in field and field["default_factory"] is None:
            field = field | {"default_factory": _LatestFactory(owner, name)}
        namespace[name] = msgspec.field(**field)
    return namespace | ({"__post_init__": _post_init} if has_post_init else {})
