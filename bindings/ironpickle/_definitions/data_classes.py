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
import itertools
import threading
import types
import weakref
from collections.abc import Iterator
from typing import Any

from ironpickle._base.rebuilders import rebuilder, then
from ironpickle._definitions import compiling
from ironpickle._definitions.source_table import Row
from ironpickle._reducing.dispatch import reducer
from ironpickle._reducing.session import Session

_OPTIONS = "init", "repr", "hash", "compare", "kw_only"
# By the kind of a field. A class variable has no part in any method.
_ANNOTATIONS = {"_FIELD": object, "_FIELD_INITVAR": dataclasses.InitVar}
# The slots that later versions have added to `Field` and to a class's parameters.
_NEWER = {"doc": None, "match_args": True, "kw_only": False, "slots": False, "weakref_slot": False}

_writing = threading.local()


class _Methods:
    """The texts that a class's methods may have, by name."""

    def __init__(self, cls: Any) -> None:
        # Slots change only what `__init__` does with a field that it does not take.
        takes_all = all(getattr(one, "init", True) for one in cls.__dataclass_fields__.values())
        self._texts = {*_methods_for(cls, False), *(() if takes_all else _methods_for(cls, True))}
        self._tried: set[str] = set()

    def prove(self, code: types.CodeType, row: Row) -> bool:
        if row.key not in self._tried:
            for name, text in sorted(self._texts):
                is_alike = name == code.co_name and all(one in text for one in code.co_names)
                if is_alike and (context := compiling.proof_of(text, code)):
                    row.add_proof(context, text=text)
                    return True
            self._tried.add(row.key)
        return False


_methods: weakref.WeakKeyDictionary[type, _Methods] = weakref.WeakKeyDictionary()


class _Search:
    """Code does not know its class. That is nearly always the last that the pass met before it."""

    def __init__(self) -> None:
        self.wanted: list[tuple[types.CodeType, Row, int]] = []

    def has_learnt(self, session: Session) -> bool:
        met = session.manifest.definitions
        for code, row, place in self.wanted:
            for index in itertools.chain(reversed(range(place)), range(place, len(met))):
                cls = met[index]
                if isinstance(cls, type) and type(vars(cls).get("__dataclass_fields__")) is dict:
                    methods = _methods.get(cls) or _methods.setdefault(cls, _Methods(cls))
                    if methods.prove(code, row):
                        break
        return False


def is_generated(code: types.CodeType) -> bool:
    return code.co_qualname.startswith("__create_fn__.")


def find_text(code: types.CodeType, row: Row, session: Session) -> None:
    """For a generated method that has no proved text. Its row gets one in time."""
    session.review(_Search).wanted.append((code, row, len(session.manifest.definitions)))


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
            annotation = _ANNOTATIONS.get(field._field_type.name)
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
        for node in ast.parse(text).body[0].body:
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
