"""The objects of ctypes, cffi, f2py, Cython, SWIG and Boost.Python.

Only ctypes' classes can be listed. The others are known by their names, so none of those tools is
imported, and most are made anew by each compiled module.
"""

from ironpickle._kinds.bridges import (
    boost,
    cffi_data,
    cffi_declarations,
    cffi_libraries,
    cffi_types,
    ctypes_data,
    cython,
    fortran,
    swig,
    wrapped,
)
from ironpickle._reducing.dispatch import Family, Reducer, finder

__all__ = ["ctypes_data"]

_CFFI, _SWIG = "_cffi_backend", ("builtins", "swig_runtime_data")
# By a class's qualified name: how the name of its module begins, and its reducer.
_NAMED: dict[str, tuple[str | tuple[str, ...], Reducer]] = {
    "cython_function_or_method": ("", cython.reduce_function),
    "fused_cython_function": ("", cython.reduce_fused),
    "fortran": ("builtins", fortran.reduce),
    "function": (wrapped.BOOST, boost.reduce_function),
    "SwigPyObject": (_SWIG, swig.refuse_pointer),
    "SwigPyPacked": (_SWIG, swig.refuse_pointer),
    "swigvarlink": (_SWIG, swig.reduce_variables),
    "SwigVarLink": (_SWIG, swig.reduce_variables),
    "FFI": ((_CFFI, "cffi.api"), cffi_declarations.reduce_ffi),
    "Parser": ("cffi.cparser", cffi_declarations.refuse_subclass),
    "CType": (_CFFI, cffi_types.reduce_type),
    "_make_ffi_library.<locals>.FFILibrary": ("cffi.api", cffi_libraries.reduce_library),
    "Lib": (_CFFI, cffi_libraries.reduce_compiled_library),
    "_CDataBase": (_CFFI, cffi_data.reduce_plain),
    "__CDataOwn": (_CFFI, cffi_data.reduce_owner),
    "__CDataOwnGC": (_CFFI, cffi_data.reduce_callback_or_handle),
    "__CDataFromBuf": (_CFFI, cffi_data.reduce_borrower),
    "__CDataGCP": (_CFFI, cffi_data.reduce_guard),
    "buffer": (_CFFI, cffi_data.reduce_buffer),
}


@finder(Family.BRIDGES)
def _find_reducer(obj: object) -> Reducer | None:
    cls = type(obj)
    if (named := _NAMED.get(cls.__qualname__)) and str(cls.__module__).startswith(named[0]):
        return named[1]
    if type(cls) is type:
        is_enumerator = issubclass(cls, int) and wrapped.is_boost_enum(cls)
        return boost.reduce_enumerator if is_enumerator else None
    for metaclass in type(cls).__mro__:
        if metaclass.__name__ == wrapped.SWIG_METACLASS:
            return swig.reduce_instance
        if metaclass.__name__ == "class" and metaclass.__module__ == wrapped.BOOST:
            return boost.reduce_instance
    return None


@finder(Family.SWIG_PROXIES)
def _find_for_proxy(obj: object) -> Reducer | None:
    """One with no pickle support needs none: the pickler goes on to its pointer."""
    return swig.reduce_instance if hasattr(type(obj), "thisown") else None
