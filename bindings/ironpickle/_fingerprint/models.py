"""pydantic's models, whose schemas name each class by its address."""

import re
from typing import Any

# What pydantic builds from the schema, what it fills in as the class is used, and the variables of
# the function that defined the class, from which it has taken what it needs.
_DERIVED = {
    *("__pydantic_validator__", "__pydantic_serializer__", "__signature__"),
    *("__pydantic_setattr_handlers__", "__pydantic_parent_namespace__"),
}
_SCHEMA = "__pydantic_core_schema__"
_REFERENCES = "ref", "schema_ref", "cls_ref"
_ADDRESS = re.compile(r":\d{8,}")


def without_ids(cls: type, attributes: dict[str, Any]) -> dict[str, Any]:
    """Of a class's attributes."""
    if _SCHEMA not in attributes:
        return attributes
    kept = {name: one for name, one in attributes.items() if name not in _DERIVED}
    return kept | {_SCHEMA: schema_of(kept[_SCHEMA])}


def schema_of(schema: Any, key: object = None) -> Any:
    """A copy, in which each address is a class's place among those that the schema names."""
    return _Schema().copy_of(schema, key)


class _Schema(dict[str, int]):
    def copy_of(self, part: Any, key: object) -> Any:
        if key == "default":  # It is the user's.
            return part
        if type(part) is dict:
            return {name: self.copy_of(one, name) for name, one in part.items()}
        if type(part) in (list, tuple):
            return type(part)(self.copy_of(one, key) for one in part)
        if key in _REFERENCES and type(part) is str:
            return _ADDRESS.sub(lambda it: f":{self.setdefault(it[0], len(self))}", part)
        return part
