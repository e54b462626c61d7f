"""All that can be observed of a value, as facts that two processes can compare.

A fact's key is a path and an aspect. The outline of `x = [1]; {"a": x, "b": x}` has

    "['a'] type": "builtins.list",  "['a'][0] value": "1",  "['b'] is": "['a']"

So a difference says where it is and what it is about, and one difference does not hide another.
Functions of `__main__` that need no arguments are called, as is a method named `probe`.
"""

import collections
import dataclasses
import enum
import functools
import hashlib
import sys
import types
import weakref

import numpy as np

_ATOMS = {int, float, complex, bool, str, bytes, range, type(None), type(...)}


def outline(root):
    facts, first_paths, arrays = {}, {}, []
    waiting = [("", root)]  # It keeps each object alive, so no id is used twice.
    for path, obj in waiting:
        if type(obj) in _ATOMS:
            facts[f"{path} value"] = repr(obj)
        elif _has_identity(obj) and first_paths.setdefault(id(obj), path) != path:
            facts[f"{path} is"] = first_paths[id(obj)]
        else:
            facts[f"{path} type"] = _name_of(type(obj))
            for key, part in _parts_of(obj):
                if key[0] in ".[(":
                    waiting.append((path + key, part))
                else:
                    facts[f"{path} {key}"] = repr(part)
            if issubclass(type(obj), np.ndarray):
                arrays.append((path, obj))
    for path, array in arrays:
        sharers = [at for at, other in arrays if at != path and np.shares_memory(array, other)]
        facts.update({f"{path} and {at} share": "True" for at in sharers})
        facts[f"{path} backwards"] = repr(not sharers and _runs_backwards(array))
    return facts


def is_about_memory(key):
    """Whether a fact says how an array lies in memory, which pickle does not promise to keep."""
    aspects = "share", "backwards", "contiguous", "byte order", "aligned", "writeable"
    return key.endswith(aspects)


def _has_identity(obj):
    """No pickler promises that two equal immutable values stay one object, or stay two."""
    immutable = tuple, frozenset, types.MethodType, types.BuiltinMethodType, np.generic, np.dtype
    return not issubclass(type(obj), immutable)


def _name_of(definition):
    return f"{getattr(definition, '__module__', None)}.{definition.__name__}"


def _runs_backwards(array):
    steps = zip(array.shape, array.strides, strict=True)
    return array.size > 0 and any(length > 1 and stride < 0 for length, stride in steps)


def _parts_of(obj):
    """Pairs of a step and an object to go on with, or of an aspect and its plain value."""
    cls, pandas = type(obj), sys.modules.get("pandas")
    if issubclass(cls, type | types.FunctionType) and obj.__module__ != "__main__":
        yield "name", _name_of(obj)
    elif issubclass(cls, types.ModuleType | types.BuiltinFunctionType | np.ufunc):
        yield "name", obj.__name__
    elif issubclass(cls, type):
        yield from _of_class(obj)
    elif cls is types.FunctionType:
        yield from _of_function(obj)
    elif issubclass(cls, np.ndarray):
        yield from _of_array(obj)
    elif issubclass(cls, np.generic | np.dtype):
        yield "value", obj
    elif pandas and issubclass(cls, pandas.DataFrame | pandas.Series | pandas.Index):
        yield from _of_pandas(obj, pandas)
    elif cls.__module__.startswith("pyarrow."):
        yield from _of_arrow(obj)
    elif cls.__module__ == "__main__" or issubclass(cls, BaseException):
        yield from _of_instance(obj)
    elif cls in (list, tuple, dict, set, frozenset, types.MappingProxyType):
        yield from _items_of(obj)
    else:
        yield from _of_library_object(obj)


def _items_of(obj):
    if isinstance(obj, dict | types.MappingProxyType):
        yield "length", len(obj)
        for place, (key, item) in enumerate(obj.items()):
            if type(key) is str:
                yield f"key {place}", key
                yield f"[{key!r}]", item
            else:
                yield f"[item {place}]", (key, item)
    elif isinstance(obj, set | frozenset):
        yield "finds its members", all(member in obj for member in obj)
        yield ".members", tuple(sorted(obj, key=repr))
    elif isinstance(obj, list | tuple | collections.deque):
        yield "length", len(obj)
        yield from ((f"[{place}]", item) for place, item in enumerate(obj))


def _of_class(cls):
    slots = sorted(
        name for name, one in vars(cls).items() if type(one) is types.MemberDescriptorType
    )
    public = [name for name in vars(cls) if not name.startswith("_") and name not in slots]
    yield "slots", slots
    yield "name", (cls.__name__, cls.__doc__)
    yield "qualified name", cls.__qualname__
    yield "abstract", sorted(getattr(cls, "__abstractmethods__", ()))
    yield ".__bases__", cls.__bases__
    if issubclass(cls, enum.Enum):
        yield "members", [(name, member.name) for name, member in cls.__members__.items()]
    else:
        yield "order of attributes", public
        yield from ((f".{name}", vars(cls)[name]) for name in sorted(public))
    if dataclasses.is_dataclass(cls):
        fields = [(one.name, one.type, one.init, one.kw_only) for one in dataclasses.fields(cls)]
        yield "fields", (fields, cls.__dataclass_params__)


def _of_function(function):
    code = function.__code__
    yield "name", (function.__name__, function.__qualname__, function.__doc__)
    yield "code", (code.co_name, code.co_firstlineno, code.co_varnames, code.co_flags)
    for name in ("__defaults__", "__kwdefaults__", "__annotations__", "__dict__", "__closure__"):
        if getattr(function, name):
            yield f".{name}", getattr(function, name)
    if code.co_argcount == len(function.__defaults__ or ()):
        yield "()", _result_of(function)


def _result_of(function):
    try:
        return function()
    except Exception as error:
        return f"raised {type(error).__name__}"


def _of_array(array):
    native = array.dtype if array.dtype.kind == "T" else array.dtype.newbyteorder("=")
    yield "shape", array.shape
    yield "dtype", (native, array.dtype.metadata)
    yield "byte order", array.dtype.str
    yield "contiguous", (array.flags.c_contiguous, array.flags.f_contiguous)
    yield "aligned", array.flags.aligned
    yield "writeable", array.flags.writeable
    if array.dtype.hasobject and not array.dtype.names:
        yield ".items", tuple(np.asarray(array).ravel())
    else:
        text = repr(array.tolist())
        yield "elements", text if len(text) < 200 else hashlib.sha1(text.encode()).hexdigest()
    if type(array).__module__ == "__main__":
        yield "attributes of the array", vars(array)


def _of_pandas(obj, pandas):
    if isinstance(obj, pandas.Index):
        yield "index", (obj.dtype, obj.names, getattr(obj, "freq", None), obj.tolist())
        return
    yield "labels", [(one.dtype, one.names, one.tolist()) for one in obj.axes]
    yield "settings", (obj.attrs, obj.flags, getattr(obj.index, "freq", None))
    if isinstance(obj, pandas.Series):
        yield "dtypes", (obj.name, obj.dtype)
        yield "cells", obj.tolist()
    else:
        columns = [column for _, column in obj.items()]
        yield "dtypes", [column.dtype for column in columns]
        yield "cells", [column.tolist() for column in columns]


def _of_arrow(obj):
    """Its reduction would show the buffers, which hold more than the value."""
    for name in ("type", "schema", "metadata", "null_count", "num_chunks"):
        yield name, getattr(obj, name, None)
    readers = "to_pylist", "as_py", "to_pybytes", "__str__"
    yield "cells", next(getattr(obj, name) for name in readers if hasattr(obj, name))()


def _of_instance(obj):
    cls = type(obj)
    yield ".__class__", cls
    yield from _items_of(obj)
    if isinstance(obj, enum.Enum):
        yield "member", (obj.name, cls(obj.value) is obj)
        yield "attributes of the member", [one for one in vars(obj).items() if one[0][0] != "_"]
        yield ".value", obj.value
    else:
        yield "has a __dict__", cls.__dictoffset__ != 0
        slots = [name for base in cls.__mro__ for name in vars(base).get("__slots__", ())]
        for name in sorted({*slots, *getattr(obj, "__dict__", ())} - {"__dict__", "__weakref__"}):
            yield f".{name}", getattr(obj, name, "unset")
    if isinstance(obj, BaseException):
        yield ".args", obj.args
        yield "cause", (obj.__cause__, obj.__context__, obj.__suppress_context__)
        details = "errno", "filename", "name", "lineno", "code"
        yield "details", [getattr(obj, name, None) for name in details]
    if hasattr(cls, "probe"):
        yield ".probe()", _result_of(obj.probe)


_ATTRIBUTES = {
    types.MethodType: ["__func__", "__self__"],
    types.CellType: ["cell_contents"],
    property: ["fget", "fset", "fdel"],
    classmethod: ["__func__"],
    staticmethod: ["__func__"],
    functools.cached_property: ["func", "attrname"],
}


def _of_library_object(obj):
    """Its reduction shows the state that a compiled class keeps out of its attributes."""
    if type(obj) in _ATTRIBUTES:
        yield from ((f".{name}", getattr(obj, name)) for name in _ATTRIBUTES[type(obj)])
    elif type(obj) is weakref.ref:
        yield "()", obj()
    elif type(obj) is bytearray:
        yield "value", obj
    else:
        try:
            _, *parts = obj.__reduce_ex__(4)
        except Exception:
            return
        items = [tuple(part or ()) for part in parts[2:4]]
        yield ".reduced", (*parts[:2], *items)
