"""cffi's libraries, their functions, and the Python behind a compiled module's `extern "Python"`.

cffi keeps the latter in a table of the interpreter's. Without it the C function only prints a
complaint and returns zero, so it goes wherever the module goes.
"""

import contextlib
import ctypes
import functools
import gc
import os
import re
import sys
import types
import uuid
from collections.abc import Iterable
from typing import Any

from ironpickle._base import origins
from ironpickle._base.rebuilders import finish, make, rebuilder
from ironpickle._carried import extensions
from ironpickle._kinds.bridges import exports, libraries, loader, memory
from ironpickle._kinds.bridges.cffi_declarations import backend, is_compiled_by_cffi
from ironpickle._kinds.bridges.loader import Library
from ironpickle._reducing import steps
from ironpickle._reducing.session import Session
from ironpickle._reducing.steps import Step

_RUN = uuid.uuid4().hex
# By a `lib`'s id and a name in it: what a load has attached, and the process that first did so.
_attached: dict[tuple[int, str], tuple[object, str]] = {}


def reduce_library(library: Any, session: Session) -> Any:
    """What an `FFI` of the ABI mode has opened. Its class keeps the rest in closures."""
    cls = type(library)
    text = repr(_closed_over(cls.__cffi_close__, "backendlib"))
    name = text.removeprefix("<clibrary '").removesuffix("'>")
    opened = libraries.after_its_package(library, _refer_to(name, session))
    return Step(getattr, _closed_over(cls.__dir__, "ffi"), "dlopen"), (opened,)


def _closed_over(function: Any, name: str) -> Any:
    return function.__closure__[function.__code__.co_freevars.index(name)].cell_contents


def reduce_compiled_library(library: Any, session: Session) -> Any:
    """The `lib` of the API mode, or what the `FFI` of a module in Python has opened."""
    *_, name, ffi = gc.get_referents(library)
    if name == "<None>" or "/" in name or name.startswith("0x") or loader.library_named(name):
        return Step(getattr, ffi, "dlopen"), (_refer_to(name, session),)
    return exports.in_compiled_module(library, f"cffi's library {name}")


def _refer_to(name: str, session: Session) -> Step | None:
    if re.fullmatch("0x[0-9a-f]+", name):
        library: Library | None = Library(int(name, 16))
    else:
        library = loader.program() if name == "<None>" else loader.library_named(name)
    return libraries.refer_to(library, session)


def function_at(address: int, session: Session) -> Step | None:
    """What loads as the address of that function."""
    if symbol := libraries.symbol_at(address, session):
        return Step(make, "dlsym", *symbol)
    # A compiled module exports nothing, but lists its functions.
    for module in extensions.loaded_modules() if loader.library_at(address) else ():
        if is_compiled_by_cffi(module) and _holds(module, address):
            for name in dir(module.lib):
                with contextlib.suppress(AttributeError, NotImplementedError, module.ffi.error):
                    if memory.address_of(module.ffi.addressof(module.lib, name)) == address:
                        ffi, library = (Step(getattr, module, one) for one in ("ffi", "lib"))
                        return steps.method(ffi, "addressof", library, name)
    return None


def callback_parts(ctype: Any, function: Any, error: bytes, on_error: Any) -> tuple[Any, ...]:
    """What `ffi.callback` was given after the type, from what it keeps."""
    if not any(error):
        return function, None, on_error
    result = backend().newp(backend().new_pointer_type(ctype.result))
    contents = backend().buffer(result)
    contents[:] = error[: len(contents)]
    return function, result[0], on_error


def with_externs(module: types.ModuleType, reduced: Any) -> Any:
    """Adds the module's `extern "Python"` functions to its reduction, if cffi has compiled it. An
    installed package attaches its own as it is imported."""
    if not is_compiled_by_cffi(module) or not extensions.is_compiled(module):
        return reduced
    later = []
    for key, kept in list(_externs().items()):
        author = getattr(kept[1], "__module__", None)
        is_theirs = origins.is_installed(module.__name__) and origins.is_installed(author)
        if not is_theirs and _holds(module, key):
            name = os.fsdecode(ctypes.string_at(memory.word_at(key))).rpartition(".")[2]
            function, origin = _attached.get((id(module.lib), name), (None, ""))
            origin = origin if function is kept[1] else _this_process()
            state = "cffi.extern", name, origin, *callback_parts(*kept)
            later.append(Step(finish, module, state))
    return steps.followed_by(module, reduced, later)


def modules_with_externs(names: Iterable[str]) -> list[object]:
    """For a function that imports them in its body. Without those, C would get zeros there."""
    modules = (sys.modules.get(name) for name in names) if "_cffi_backend" in sys.modules else ()
    compiled = [one for one in modules if one and extensions.is_compiled(one)]
    return [
        one
        for one in compiled
        if is_compiled_by_cffi(one) and any(_holds(one, key) for key in _externs())
    ]


def _holds(module: types.ModuleType, address: int) -> bool:
    return loader.library_at(address) == loader.library_named(module.__file__ or "")


def _this_process() -> str:
    return f"{_RUN} {os.getpid()}"


@functools.cache
def _interpreters_table() -> dict[str, Any]:
    interpreter = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyInterpreterState_Get", ctypes.pythonapi))
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
    address = prototype(("PyInterpreterState_GetDict", ctypes.pythonapi))(interpreter())
    table: dict[str, Any] = ctypes.cast(address, ctypes.py_object).value
    return table


def _externs() -> dict[int, tuple[Any, ...]]:
    """By the address of a record that begins with the function's name."""
    externs: dict[int, tuple[Any, ...]] = _interpreters_table().get("__cffi_backend_extern_py", {})
    return externs


@rebuilder("cffi.extern")
def _attach(module: Any, name: str, origin: str, function: Any, error: Any, on_error: Any) -> None:
    """The process that attached it keeps its own, of which this is a copy."""
    if origin != _this_process():
        module.ffi.def_extern(name, error, on_error)(function)
        _attached[id(module.lib), name] = function, origin
