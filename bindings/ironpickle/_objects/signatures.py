"""The signatures and docstrings of generated classes, methods and functions.

Annotations are text, in which every name but a plugin's own is written in full.
"""

import inspect
import keyword
import types
from collections.abc import Callable
from typing import Any, TypeAlias

from ironpickle import _native
from ironpickle._base.display import printable, printable_lines
from ironpickle._objects import bound_bases

_Parameter = inspect.Parameter
# How an annotation names a native class.
_NameOf: TypeAlias = Callable[[type], str]
_ANY = "typing.Any"
_ARRAY = "numpy.typing.NDArray[typing.Any]"
_SIMPLE = {"void": "None", "path": "pathlib.Path", "tensor": _ARRAY, "opaque": _ANY, "time": _ANY}
_TAKEN = {"path": "str | os.PathLike[str]", "tensor": "numpy.typing.ArrayLike"}
# The annotation of a result, and that of a parameter.
_CONTAINERS = {
    "sequence": ("list[{}]", "collections.abc.Iterable[{}]"),
    "set": ("set[{}]", "collections.abc.Iterable[{}]"),
    "map": ("dict[{}]", "collections.abc.Mapping[{}]"),
    "pairs": ("list[tuple[{}]]", "collections.abc.Iterable[tuple[{}]]"),
    "tuple": ("tuple[{}]", "tuple[{}]"),
}
_CHANGED_IN_PLACE = {"sequence", "set", "map", "pairs", "tensor", "class", "opaque"}


class _Text(str):
    """An annotation that shows without quotes."""

    __slots__ = ()
    __repr__ = str.__str__


def _plain_name(cls: type) -> str:
    return f"ironpickle.{cls.__name__}" if cls.__module__ == "ironpickle" else cls.__name__


def annotation_of(field: _native.Field, name_of: _NameOf, is_taken: bool) -> str:
    """Of what it reads as, or of what can be assigned to it."""
    return _annotation(field.shape, name_of, is_taken)


def overloads_of(
    declared: Any, name_of: _NameOf = _plain_name, with_self: bool = True
) -> list[inspect.Signature]:
    """Of a method, of a function, or of a generated class's constructors."""
    if not isinstance(declared, type):
        has_self = with_self and isinstance(declared, _native.Method)
        return [
            _unchecked(_parameters(shapes, name_of, has_self), _annotation(result, name_of))
            for shapes, result in declared._shapes
        ]
    constructors = _native.constructor_shapes(vars(declared)["__native_type__"])
    if constructors in ([], [[]]):
        constructors = [_fields_as_parameters(declared)]
    found = [_unchecked(_parameters(shapes, name_of)) for shapes in constructors]
    return list({str(one): one for one in found}.values())


def signature_of(declared: Any) -> inspect.Signature:
    """One for all overloads. It is the first, if the others only leave out its last parameters."""
    first, *others = overloads_of(declared)
    whole = list(first.parameters.values())
    shorter = [list(other.parameters.values()) for other in others]
    plain = [one.replace(kind=one.POSITIONAL_ONLY) for one in whole]
    if all([one.replace(kind=one.POSITIONAL_ONLY) for one in other] == plain[: len(other)]
           for other in shorter):  # fmt: skip
        needed = min(map(len, [whole, *shorter]))
        optional = [one.replace(default=...) if one.default is one.empty else one for one in whole]
        return _unchecked([*whole[:needed], *optional[needed:]], first.return_annotation)
    anything = [
        _Parameter("args", _Parameter.VAR_POSITIONAL),
        _Parameter("keywords", _Parameter.VAR_KEYWORD),
    ]
    return inspect.Signature(plain[: isinstance(declared, _native.Method)] + anything)


def doc_of(declared: Any) -> str:
    lines = [f"{declared.__name__}{one}" for one in overloads_of(declared)]
    if isinstance(declared, type):
        lines += ["", f"C++ type {vars(declared)['__native_type__'].name}."]
    return printable_lines("\n".join(lines))


class ClassSignature:
    """In a metaclass, whose `__call__` would make `inspect` say that a class accepts anything.

    It is no property, so that a class can have a `__signature__` of its own.
    """

    def __get__(self, cls: Any, metaclass: type) -> inspect.Signature | None:
        if cls is None:
            return None
        if cls.__init__ not in (_native.Instance.__init__, bound_bases.initialise_instance):
            return inspect.signature(types.MethodType(cls.__init__, cls))
        native = next((base for base in cls.__mro__ if "__native_type__" in vars(base)), None)
        return native and signature_of(native)


def _fields_as_parameters(cls: type) -> "list[_native.ParameterShape]":
    fields = {
        name: member
        for base in cls.__mro__[::-1]
        for name, member in vars(base).items()
        if isinstance(member, _native.Field)
    }
    names = vars(cls)["__native_type__"].fields
    return [(name, fields[name].shape, False, (...,)) for name in names if name in fields]


def _parameters(
    shapes: "list[_native.ParameterShape]", name_of: _NameOf, has_self: bool = False
) -> list[inspect.Parameter]:
    given = [name for name, *_ in shapes]
    names = [name if _is_usable(name) and given.count(name) == 1 else None for name in given]

    def unused(name: str) -> str:
        return unused(f"{name}_") if name in names else name

    last_unnamed = max((i for i, name in enumerate(names) if name is None), default=-1)
    kinds = _Parameter.POSITIONAL_OR_KEYWORD, _Parameter.POSITIONAL_ONLY
    parameters = [_Parameter(unused("self"), kinds[last_unnamed >= 0])] if has_self else []
    for i, (_, shape, is_changed, default) in enumerate(shapes):
        text = _annotation(shape, name_of, is_taken=not is_changed)
        if is_changed and shape[0] not in _CHANGED_IN_PLACE:
            text = _Text(f"ironpickle.Reference[{text}]")
        parameters.append(
            _Parameter(
                names[i] or unused(f"arg{i}"),
                kinds[i <= last_unnamed],
                default=default[0] if default else _Parameter.empty,
                annotation=text,
            )
        )
    return parameters


def _unchecked(
    parameters: list[inspect.Parameter], result: object = inspect.Signature.empty
) -> inspect.Signature:
    """A default may come before a parameter that has none."""
    return inspect.Signature(parameters, return_annotation=result, __validate_parameters__=False)


def _is_usable(name: str | None) -> bool:
    return name is not None and name.isidentifier() and not keyword.iskeyword(name)


def _annotation(shape: "_native.Shape", name_of: _NameOf, is_taken: bool = False) -> str:
    kind, native, inner = shape
    parts = [_annotation(part, name_of, is_taken and kind != "function") for part in inner]
    if native is not None:
        text = name_of(_native.upcalls.class_of(native))
    elif kind in _CONTAINERS:
        text = _CONTAINERS[kind][is_taken].format(", ".join(parts)) if parts else "None"
    elif kind in ("optional", "pointer", "variant"):
        text = " | ".join(parts if kind == "variant" else [*parts, "None"])
    elif kind == "function":
        text = f"collections.abc.Callable[[{', '.join(parts[1:])}], {parts[0]}]"
    elif kind == "enum":
        text = "int"
    else:
        text = (is_taken and _TAKEN.get(kind)) or _SIMPLE.get(kind, kind)
    return _Text(printable(text))


def _describe_method(method: Any, attribute: str) -> object:
    if attribute == "__reduce__":
        return getattr, method._found_at
    if attribute == "__repr__":
        return f"<C++ {type(method).__name__.lower()} {method.__qualname__}>"
    return doc_of(method) if attribute == "__doc__" else signature_of(method)


_native.upcalls.describe_method = _describe_method
