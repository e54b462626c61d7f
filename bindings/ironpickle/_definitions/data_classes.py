"""What another version of Python needs in order to load a dataclass.

`dataclasses` writes the text of a class's methods, compiles it, and throws it away. So a private
copy of that module, whose `exec` keeps what it is given, writes it again for a class with the same
fields. As any text, it travels only if it gives the code that runs.
"""

import ast
import contextlib
import copyreg
import dataclasses
import functools
import importlib.util
import threading
import types
import weakref
from collections.abc import Iterator
from typing import Any

from ironpickle import _native
from ironpickle._base.rebuilders import rebuilder, then
from ironpickle._definitions import compiling
from ironpickle._reducing.dispatch import reducer
from ironpickle._reducing.session import Session

_OPTIONS = "init", "repr", "hash", "compare", "kw_only"
# The slots that later versions have added to `Field` and to a class's parameters.
_NEWER = {"doc": None, "match_args": True, "kw_only": False, "slots": False, "weakref_slot": False}

_traced: weakref.WeakSet[type] = weakref.WeakSet()
_writing = threading.local()


def trace(cls: type) -> None:
    """Gives the rows of its generated methods their texts."""
    if cls in _traced:
        return
    rows = {code: _native.notes_of(code)[3] for code in _generated_in(cls)}
    for has_slots in ("__slots__" in vars(cls), "__slots__" not in vars(cls)):
        if waiting := [code for code, row in rows.items() if "proved" not in row.facts]:
            texts = dict(_methods_for(cls, has_slots))
            for code in waiting:
                text = texts.get(code.co_name, "")
                if context := compiling.proof_of(text, code):
                    rows[code].add_proof(context, text=text)
    _traced.add(cls)


def _generated_in(cls: type) -> Iterator[types.CodeType]:
    """A decorator may have wrapped them, as `dataclasses` itself does with `__repr__`."""
    functions = [one for one in vars(cls).values() if type(one) is types.FunctionType]
    for function in functions:
        if function.__code__.co_qualname.startswith("__create_fn__."):
            yield function.__code__
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # It is empty.
                if type(held := cell.cell_contents) is types.FunctionType and held not in functions:
                    functions.append(held)


@functools.cache
def _private_copy() -> Any:
    def keep_and_exec(text: str, *scopes: Any) -> None:
        _writing.texts.append(text)
        exec(text, *scopes)

    spec: Any = dataclasses.__spec__
    module = importlib.util.module_from_spec(spec)
    vars(module)["exec"] = keep_and_exec
    spec.loader.exec_module(module)
    return module


def _methods_for(cls: Any, has_slots: bool) -> Iterator[tuple[str, str]]:
    """The name and the text of every method that it could have."""
    _writing.texts = []
    with contextlib.suppress(Exception):  # Another library has made it, or changed its fields.
        copy = _private_copy()
        fields = []
        for name, field in cls.__dataclass_fields__.items():
            options = {option: getattr(field, option) for option in _OPTIONS}
            for kind in ("default", "default_factory"):
                if getattr(field, kind) is not dataclasses.MISSING:
                    options[kind] = object
            annotation = {"_FIELD": object, "_FIELD_INITVAR": copy.InitVar}.get(field._field_type.name)
            fields += [(name, annotation, copy.field(**options))] if annotation else []
        copy.make_dataclass(
            "Twin",
            fields,
            namespace={"__post_init__": id} if hasattr(cls, "__post_init__") else {},
            init=cls.__dataclass_params__.init,
            frozen=cls.__dataclass_params__.frozen,
            order=True,
            unsafe_hash=True,
            slots=has_slots,
        )
    for text in _writing.texts:
        for node in ast.parse(text).body[0].body:  # type: ignore[attr-defined]
            if isinstance(node, ast.FunctionDef):
                lines = text.split("\n")[node.lineno - 1 : node.end_lineno]
                yield node.name, "\n".join(lines) + "\n"


@reducer(dataclasses.Field, vars(dataclasses)["_DataclassParams"])
def _reduce_record(record: Any, session: Session) -> Any:
    """pickle would set exactly the sender's slots."""
    cls = type(record)
    blank = vars(copyreg)["__newobj__"], (cls,)
    return then(blank, "dataclass.record", record.__getstate__()[1])


@rebuilder("dataclass.record")
def _fill_record(record: Any, values: dict[str, Any]) -> None:
    for name in record.__slots__:
        setattr(record, name, values[name] if name in values else _NEWER.get(name))
