"""cffi's C types. A structure's type does not know its `FFI`, which is therefore searched for."""

import contextlib
import gc
import sys
import weakref
from collections.abc import Iterator
from typing import Any

from ironpickle._base.errors import SaveError
from ironpickle._base.rebuilders import made, rebuilder
from ironpickle._carried import extensions
from ironpickle._kinds.bridges import cffi_declarations
from ironpickle._kinds.bridges.cffi_declarations import backend
from ironpickle._reducing.session import Session
from ironpickle._reducing.steps import Step

# The names of fields, with None for what a pointer or an array holds.
_Way = tuple[str | None, ...]

# For each type: what gives its `FFI`, a name there, and the way from that name's type to it.
_places: weakref.WeakKeyDictionary[Any, tuple[Any, str, _Way]] = weakref.WeakKeyDictionary()


def reduce_type(ctype: Any, session: Session) -> Any:
    """cffi has one of each type that is made from others."""
    kind = ctype.kind
    if kind in ("struct", "union", "enum"):
        return made("cffi.named", *_place_of(ctype))
    parts: tuple[Any, ...] = (ctype.cname,) if kind == "primitive" else ()
    if kind == "function":
        parts = ctype.args, ctype.result, ctype.ellipsis
    elif kind == "array":
        parts = backend().new_pointer_type(ctype.item), ctype.length
    elif kind == "pointer":
        parts = (ctype.item,)
    return Step(getattr, backend(), f"new_{kind}_type"), parts


@rebuilder("cffi.named")
def _find_type(ffi: Any, name: str, way: _Way) -> Any:
    ctype = ffi.typeof(name)
    for field in way:
        ctype = ctype.item if field is None else dict(ctype.fields)[field].type
    return ctype


def _place_of(ctype: Any) -> tuple[Any, str, _Way]:
    holder, name, way = _places.get(ctype, (lambda: None, "", ()))
    if (ffi := holder()) is not None:
        return ffi, name, way
    for ffi in _all_ffis():
        if found := _name_in(ffi, ctype):
            # A compiled one takes no weak references.
            holder = (lambda ffi=ffi: ffi) if type(ffi) is backend().FFI else weakref.ref(ffi)
            _places[ctype] = holder, *found
            return ffi, *found
    raise SaveError(
        f"cannot save the C type {ctype.cname!r}: the FFI that declared it no longer exists. Keep "
        "that for as long as its data."
    )


def _all_ffis() -> Iterator[Any]:
    """Those that have been met come first, since the search for the others reads every object."""
    yield from cffi_declarations.known()
    yield from filter(None, [holder() for holder, _, _ in _places.values()])
    modules = filter(cffi_declarations.is_compiled_by_cffi, extensions.loaded_modules())
    yield from (module.ffi for module in modules)
    classes = backend().FFI, getattr(sys.modules.get("cffi"), "FFI", None)
    yield from [
        one for one in gc.get_objects() if type(one) is classes[0] or type(one) is classes[1]
    ]


def _name_in(ffi: Any, ctype: Any) -> tuple[str, _Way] | None:
    """A type that has no name is found from one that has."""
    if type(ffi) is not backend().FFI and ctype not in list(ffi._cached_btypes.values()):
        return None  # Asking it for a structure by name would declare one.
    typedefs, structs, unions = ffi.list_types()
    names = [*typedefs, *(f"struct {one}" for one in structs), *(f"union {one}" for one in unions)]
    for name in names if "$" in ctype.cname else [ctype.cname, *names]:
        with contextlib.suppress(Exception):  # It is unknown there, or not complete.
            if (way := _way_from(ffi.typeof(name), ctype)) is not None:
                return name, way
    return None


def _way_from(start: Any, ctype: Any, is_top: bool = True) -> _Way | None:
    if start is ctype:
        return ()
    parts = []
    if start.kind in ("pointer", "array"):
        parts = [(None, start.item)]
    elif start.kind in ("struct", "union") and (is_top or "$" in start.cname):
        parts = [(name, field.type) for name, field in start.fields or ()]
    ways = ((step, _way_from(part, ctype, False)) for step, part in parts)
    return next(((step, *way) for step, way in ways if way is not None), None)
