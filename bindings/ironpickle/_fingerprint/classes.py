"""Classes, without what tells where or when they were made."""

import enum
import re
import sys
from typing import Any

from ironpickle import _native
from ironpickle._base import stock
from ironpickle._definitions import c_types, skeletons, structs
from ironpickle._definitions.classes import virtual_subclasses
from ironpickle._fingerprint import compiled, functions, models
from ironpickle._fingerprint.outline import Outline, unordered, value
from ironpickle._fingerprint.passes import Pass
from ironpickle._kinds import pytrees
from ironpickle._kinds.bridges import wrapped

# The compiler makes these from the source's lines, and from code that counts anyway. torch counts
# out the last.
_DERIVED = "__firstlineno__", "__static_attributes__", "_autograd_function_id"
_OF_METACLASSES = "model_config", "_backward_cls"


def outline_of(cls: Any, session: Pass) -> Outline:
    native = vars(cls).get("__native_type__")
    if isinstance(native, _native.Type) and not _native.is_compiled(cls):
        return compiled.of_type(native, session.modules)
    if _native.is_compiled(cls) or wrapped.is_boosts(cls):
        return _outline_of_compiled(cls, session)
    if session.is_imported(cls.__module__) and stock.is_named(cls):
        return functions.by_name(cls, session)
    if c_types.is_c_type(cls) and (derived := c_types.reduce_derived(cls)):
        return value(b"C type", *derived)

    own = models.without_ids(cls, skeletons.attributes_of(cls))
    for name in (*_DERIVED, "__module__"):
        own.pop(name, None)
    written = own.pop("__annotations__", None)
    if _has_unstable_doc(cls):
        own["__doc__"] = None
    parts = [
        *(type(cls), functions.module_of(cls), cls.__name__, cls.__qualname__, cls.__bases__),
        functions.pairs_of(written) if isinstance(written, dict | None) else written,
        tuple(sorted(own.items(), key=_rank_of)),
        unordered(virtual_subclasses(cls)),
        session.modules.library_of(cls.__module__) if stock.is_named(cls) else None,
        session.modules.data_of(cls.__module__),
    ]
    if issubclass(cls, enum.Enum):
        parts += skeletons.members_of(cls), skeletons.member_attributes(cls)
    elif structs.is_struct(cls):
        parts.append(structs.layout_of(cls))
    if entries := pytrees.entries_of(cls):
        parts.append(tuple(sorted(entries.items())))
    return Outline(b"class", parts)


def _rank_of(attribute: tuple[str, object]) -> str:
    """Code may go through the user's attributes in their order. Those that Python or a metaclass
    adds are in another order in a copy."""
    name = attribute[0]
    return name if name[:1] == name[-1:] == "_" or name in _OF_METACLASSES else "~"


def _outline_of_compiled(cls: type, session: Pass) -> Outline:
    if session.is_imported(cls.__module__) or cls.__module__ in ("pybind11_builtins", "nanobind"):
        return functions.by_name(cls, session)
    reduced = session.reduction_of(cls)
    if isinstance(reduced, str):
        return value(b"compiled class", reduced, sys.modules[cls.__module__])
    return value(b"compiled class", cls.__qualname__, _holder_of(cls) or reduced)


def _holder_of(cls: type) -> object:
    """Its module, if that is imported. Its reduction would only name one that is carried."""
    return sys.modules[cls.__module__] if stock.is_named(cls) else None


def _has_unstable_doc(cls: type) -> bool:
    """A dataclass with no docstring gets its signature, which shows its defaults by their reprs."""
    return (
        "__dataclass_fields__" in vars(cls)
        and type(doc := vars(cls).get("__doc__")) is str
        and re.fullmatch(rf"{re.escape(cls.__name__)}\([^\n]*( at 0x|\{{)[^\n]*\)", doc) is not None
    )
