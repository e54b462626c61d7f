"""Outlines of data whose reduction would not do: it has a cache, an address or an order that means
nothing, it would copy much memory, or it leaves out what code can read."""

import contextvars
import sys
import threading
from hashlib import sha256
from typing import Any

import numpy

from ironpickle._fingerprint import arrays, models
from ironpickle._fingerprint.outline import Outline, unordered, value
from ironpickle._fingerprint.passes import Pass
from ironpickle._fingerprint.reductions import by_reduction
from ironpickle._kinds import exceptions

_GLOBAL_GENERATORS = ("random", "_inst"), ("numpy.random.mtrand", "_rand")


def of_text(text: str, session: Pass) -> Outline:
    return value(b"text", sha256(text.encode(errors="surrogatepass")).digest())


def of_bytes(data: bytes | bytearray, session: Pass) -> Outline:
    contents = arrays.contents_of(numpy.frombuffer(data, "uint8"))
    return Outline(type(data).__name__.encode(), [contents], type(data) is bytearray)


def of_buffer(buffer: Any, session: Pass) -> Outline:
    with memoryview(buffer) as view:
        data = numpy.frombuffer(view if view.c_contiguous else view.tobytes(), "uint8")
        outline = Outline(b"buffer", [view.format, view.shape, arrays.contents_of(data)])
        del data
    return outline


def of_array(array: Any, session: Pass) -> Outline:
    return arrays.outline_of(numpy.asarray(array), session.tokens)


def of_array_subclass(array: Any, session: Pass) -> Outline:
    return Outline(b"array", [type(array), numpy.asarray(array), array.__getstate__()])


def of_masked(array: Any, session: Pass) -> Outline:
    """It makes its mask and its filler when they are first read."""
    if type(array) is not numpy.ma.MaskedArray:
        return by_reduction(array, session)
    masks = numpy.ma.getmaskarray(array), numpy.asarray(array.fill_value)
    return Outline(b"masked", [array.data, *map(arrays.contents_of, masks), array.hardmask])


def of_scalar(scalar: Any, session: Pass) -> Outline:
    if not session.is_imported(type(scalar).__module__):
        return by_reduction(scalar, session)
    return value(b"scalar", arrays.contents_of(numpy.asarray(scalar)))


def of_set(members: Any, session: Pass) -> Outline:
    return Outline(type(members).__name__.encode(), list(members), type(members) is set, False)


def of_set_subclass(members: Any, session: Pass) -> Outline:
    base: Any = set if isinstance(members, set) else frozenset
    parts = [type(members), unordered(base.__iter__(members)), members.__getstate__()]
    return Outline(b"set subclass", parts)


def of_error(error: BaseException, session: Pass) -> Outline:
    """Without its traceback."""
    own = error.__reduce__(), tuple(exceptions.fields_of(error).items())
    context = None if error.__suppress_context__ else error.__context__
    return Outline(b"error", [type(error), *own, error.__cause__, context])


def of_variable(variable: contextvars.ContextVar[Any], session: Pass) -> Outline:
    """A receiver starts without its value, but code that runs here would read that."""
    try:
        return Outline(b"context variable", [variable.name, variable.get()])
    except LookupError:
        return Outline(b"context variable", [variable.name])


def of_local(local: threading.local, session: Pass) -> Outline:
    return Outline(b"thread-local", [type(local), vars(local)])


def of_generator(generator: Any, session: Pass) -> Outline:
    """A library's global one starts anew in each run. `from random import choice` leads to it."""
    for module, name in _GLOBAL_GENERATORS:
        if generator is getattr(sys.modules.get(module), name, None):
            return value(b"global generator", sys.modules[module])
    return by_reduction(generator, session)


def of_columns(manager: Any, session: Pass) -> Outline:
    """pandas keeps columns in blocks, by how the frame came about."""
    many = manager.ndim == 2
    columns = map(manager.iget_values, range(manager.shape[0])) if many else manager.arrays
    return Outline(b"columns", [*manager.axes, *columns], False, hides_sharing=True)


def of_schema(holder: Any, session: Pass) -> Outline:
    make, args = holder.__reduce__()[:2]
    return value(b"schema", make, models.schema_of(args))


def of_fields(obj: Any, session: Pass) -> Outline:
    state = obj.__getstate__()
    return Outline(b"fields", [type(obj), models.schema_of(state)])


def of_hook_handle(handle: Any, session: Pass) -> Outline:
    return Outline(b"hook handle", [session.tokens["hook", handle.id]])


def of_typed_storage(storage: Any, session: Pass) -> Outline:
    """Its reduction is a whole file, with the storage's address in it."""
    return Outline(b"storage", [storage.dtype, storage._untyped_storage])
