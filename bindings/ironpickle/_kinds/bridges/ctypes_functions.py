"""ctypes' libraries, their functions, and callbacks."""

import ctypes
import gc
from typing import Any

from ironpickle._base.rebuilders import made, make, rebuilder
from ironpickle._kinds.bridges import libraries, memory
from ironpickle._kinds.bridges.loader import Library
from ironpickle._kinds.bridges.memory import C_FUNCTION, Owners
from ironpickle._reducing import steps
from ironpickle._reducing.dispatch import reducer
from ironpickle._reducing.session import Session
from ironpickle._reducing.steps import Step


@reducer(ctypes.CDLL, subclasses=True)
def _reduce_library(library: Any, session: Session) -> Any:
    """Its attributes have the functions that were used, and their class, which has `use_errno`."""
    cls, attributes = type(library), dict(memory.attributes_of(library))
    handle = attributes.pop("_handle", None)
    if handle is None:  # A subclass that opens it on first use.
        blank = object.__new__, (cls,)
    else:
        attributes.pop("_name", None)
        name = libraries.refer_to(_library_of(library), session)
        blank = made("ctypes.library", cls, libraries.after_its_package(library, name))
    slots = steps.slots_of(library, cls.__mro__)
    return steps.followed_by(library, blank, steps.assign(library, attributes, slots))


def _library_of(library: Any) -> Library:
    handle = library._handle
    return Library(handle if isinstance(handle, int) else handle.value)


@rebuilder("ctypes.library")
def _open(cls: Any, name: str | None) -> Any:
    library: Any = object.__new__(cls)
    vars(library).update(_name=name, _handle=ctypes.CDLL(name)._handle)
    return library


def by_name(function: Any, session: Session) -> Any:
    """The reduction of a function that a library exports, without its signature. Otherwise None."""
    symbol = _symbol_of(memory.word_at(ctypes.addressof(function)), [function], session)
    return symbol and made("ctypes.function", type(function), *symbol, _parameters_of(function))


def _symbol_of(address: int, functions: list[Any], session: Session) -> Any:
    for function in functions:
        kept = function._objects
        if type(kept) is dict and isinstance(library := kept.get("0"), ctypes.CDLL):
            name = memory.attributes_of(function).get("__name__")
            return libraries.symbol_at(address, session, _library_of(library), name)
    return libraries.symbol_at(address, session)


def _parameters_of(function: Any) -> Any:
    """The `paramflags` that a prototype was given, which only the garbage collector is shown."""
    attributes = set(map(id, memory.attributes_of(function).values()))
    tuples = (one for one in gc.get_referents(function) if type(one) is tuple and one)
    return next(
        (one for one in tuples if type(one[0]) is tuple and id(one) not in attributes), None
    )


@rebuilder("ctypes.function")
def _find_function(cls: Any, library: str | None, name: str, parameters: Any) -> Any:
    libraries.address_of(library, name)  # It explains why, if there is none.
    return C_FUNCTION.__new__(cls, (name, ctypes.CDLL(library)), parameters)


def signature_of(function: Any) -> list[Any]:
    """The steps that assign what the function has, and its class does not."""
    cls = type(function)
    return [
        steps.method(Step(getattr, C_FUNCTION, name), "__set__", function, value)
        for name in ("argtypes", "restype", "errcheck")
        if (value := vars(C_FUNCTION)[name].__get__(function))
        is not getattr(cls, f"_{name}_", None)
    ]


class _Callbacks:
    """By the address of their code, so that pointers to one callback are equal there too."""

    def __init__(self) -> None:
        self.steps: dict[int, Step] = {}


def function_at(address: int, kind: Any, owners: list[Owners], session: Session) -> Step | None:
    """What loads as a function with that code. `kind` is the class of a pointer that has it."""
    functions = [function for one in owners for function in one.functions.get(address, ())]
    is_function = issubclass(kind, C_FUNCTION)
    thunk = next((one.thunks[address] for one in owners if address in one.thunks), None)
    if thunk is None:
        symbol = (is_function or functions) and _symbol_of(address, functions, session)
        plain = ctypes.CFUNCTYPE(None)
        return Step(make, "ctypes.function", plain, *symbol, None) if symbol else None
    callbacks = session.kept(_Callbacks).steps
    if address not in callbacks:
        makers = (one for one in functions if id(thunk) in map(id, gc.get_referents(one)))
        prototype = next(map(type, makers), kind if is_function else None)
        if prototype is None:
            return None
        *_, callee, _ = gc.get_referents(thunk)  # Between its arguments' classes and its result's.
        callbacks[address] = steps.method(C_FUNCTION, "__new__", prototype, callee)
    return callbacks[address]
